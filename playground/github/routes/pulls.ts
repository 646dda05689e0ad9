import { z } from "zod";
import { ApiError, invalid } from "../errors.ts";
import { mergePull } from "../merge.ts";
import { type Account, isPull, type Pull, type Repo, sameName } from "../model.ts";
import { announce, demandAuthorOr, fileIssue, newIssue } from "../posts.ts";
import { mergeability, propose, writePullRef } from "../pulls.ts";
import { created, input, noContent, ok, paged, pullOf, type RepoCall, repoRoute, signedIn, wanted } from "../route.ts";
import { atLeast, canSee, need, PUSH, roleOf } from "../rules/access.ts";
import { record } from "../timeline.ts";
import { commitView, fileView } from "../views/commits.ts";
import { pullView, simplePullView } from "../views/pulls.ts";
import { editThread, inState, sorted, threadEdit, title } from "./issues.ts";

export const READ_PULLS = need("read", "pull_requests:read");
export const WRITE_PULLS = need("read", "pull_requests:write");

/** Only someone who can write to a person's fork can open its branch to the base's maintainers. */
const canInviteEdits = (base: Repo, head: Repo, user: Account): boolean =>
  head !== base && head.owner.type !== "Organization" && atLeast(roleOf(head, user), "write");

async function openPull(call: RepoCall) {
  const { hub, actor, repo } = call;
  const asked = input(
    call,
    z.object({
      title,
      head: z.string(),
      base: z.string(),
      body: z.string().nullish(),
      draft: z.boolean().default(false),
      maintainer_can_modify: z.boolean().default(true),
    }),
  );
  const [headRef = "", owner = repo.owner.login] = asked.head.split(":").reverse();
  const headRepo = [repo, ...hub.repos.values()].find(
    (other) => sameName(other.owner.login, owner) && other.git.sharesObjectsWith(repo.git) && canSee(actor, other),
  );
  if (!headRepo) throw invalid("PullRequest", "head", `${owner} has no fork of ${repo.fullName}`, "invalid");
  const issue = newIssue(hub, repo, signedIn(call), asked.title, asked.body ?? null);
  const proposal = await propose(repo, asked.base, headRepo, headRef);
  const pr: Pull = Object.assign(issue, {
    pull: {
      id: hub.nextId(),
      headRepo,
      headRef,
      draft: asked.draft,
      maintainerCanModify: asked.maintainer_can_modify && canInviteEdits(repo, headRepo, issue.user),
      reviews: [],
      reviewComments: [],
      requestedReviewers: [],
      requestedTeams: [],
      timeline: [],
      lastPush: { by: issue.user, id: issue.id },
      ...proposal,
    },
    lag: hub.faults.lag("pulls"),
  });
  await writePullRef(pr, pr.pull.headSha);
  fileIssue(hub, pr);
  headRepo.proposed.set(headRef, [...(headRepo.proposed.get(headRef) ?? []), pr]);
  announce(hub, pr, "opened", pr.user);
  return created(pullView(pr));
}

async function editPull(call: RepoCall) {
  const pr = pullOf(call);
  const { repo, pull } = pr;
  const edit = input(call, threadEdit.extend({ base: z.string(), maintainer_can_modify: z.boolean() }).partial());
  demandAuthorOr(call, pr, Object.keys(edit).every((key) => key === "state") ? "triage" : "write");
  if (edit.maintainer_can_modify !== undefined && edit.maintainer_can_modify !== pull.maintainerCanModify) {
    if (!canInviteEdits(repo, pull.headRepo, signedIn(call)))
      throw invalid("PullRequest", "fork_collab", "Fork collab can't be granted by someone without permission");
    pull.maintainerCanModify = edit.maintainer_can_modify;
  }
  let changes = {};
  if (edit.base !== undefined && edit.base !== pull.baseRef) {
    if (pr.closedAt)
      throw invalid("PullRequest", "base", "Cannot change the base branch of a closed pull request.", "invalid");
    changes = { base: { ref: { from: pull.baseRef }, sha: { from: pull.baseSha } } };
    const names = { previousRefName: pull.baseRef, currentRefName: edit.base };
    Object.assign(pull, await propose(repo, edit.base, pull.headRepo, pull.headRef, pr));
    record(pr, "BaseRefChangedEvent", signedIn(call), names);
  }
  await editThread(call, pr, edit, changes);
  return ok(pullView(pr, await mergeability(pr)));
}

const mergeSchema = z.object({
  merge_method: z.enum(["merge", "squash", "rebase"]).default("merge"),
  sha: z.string().optional(),
  commit_title: z.string().optional(),
  commit_message: z.string().optional(),
});

export const pullRoutes = [
  repoRoute("GET /pulls/{pull_number}", READ_PULLS, async (call) =>
    ok(pullView(pullOf(call), await mergeability(pullOf(call)))),
  ),
  repoRoute("GET /pulls", READ_PULLS, (call) => {
    // GitHub ignores a `head` without its owner.
    const byHead = call.query("head")?.includes(":");
    const pulls = call.repo.issues
      .filter(isPull)
      .filter((pr) => inState(call, pr) && wanted(call, "base", pr.pull.baseRef))
      .filter(({ pull }) => !byHead || wanted(call, "head", `${pull.headRepo.owner.login}:${pull.headRef}`));
    return paged(call, sorted(call, pulls, wanted(call, "sort", "created") ? "desc" : "asc"), simplePullView);
  }),
  repoRoute("POST /pulls", WRITE_PULLS, openPull),
  repoRoute("PATCH /pulls/{pull_number}", WRITE_PULLS, editPull),
  repoRoute("GET /pulls/{pull_number}/files", READ_PULLS, (call) => {
    const { files, headSha } = pullOf(call).pull;
    return paged(call, files.slice(0, 3000), (file) => fileView(call.repo, headSha, file));
  }),
  repoRoute("GET /pulls/{pull_number}/commits", READ_PULLS, (call) =>
    paged(call, pullOf(call).pull.commits.slice(0, 250), (commit) => commitView(call.hub, call.repo, commit)),
  ),
  repoRoute("GET /pulls/{pull_number}/merge", READ_PULLS, (call) => {
    if (!pullOf(call).pull.merged) throw new ApiError(404, "Not Found");
    return noContent;
  }),
  repoRoute("PUT /pulls/{pull_number}/merge", PUSH, async (call) =>
    ok({
      sha: await mergePull(call, pullOf(call), input(call, mergeSchema)),
      merged: true,
      message: "Pull Request successfully merged",
    }),
  ),
];

import { suiteFor } from "../checks.ts";
import { ApiError } from "../errors.ts";
import type { Hub } from "../hub.ts";
import {
  type Account,
  type Actor,
  branchesOf,
  branchTip,
  openPulls,
  pullsFrom,
  type Repo,
  timestamp,
} from "../model.ts";
import { closePull, synchronize } from "../pulls.ts";
import { allows, editablePulls, need, PUSH } from "../rules/access.ts";
import { suitesOn } from "../rules/checks.ts";
import { apiMessage, pushRefusal, type Refusal } from "../rules/protection.ts";
import { startOnPush } from "../runner.ts";
import { suiteView } from "../views/checks.ts";
import { pushView } from "../views/commits.ts";
import { type Commit, EMPTY_TREE, NO_COMMIT } from "./store.ts";

/** No `before` creates the ref, and no `after` deletes it. */
export interface RefUpdate {
  ref: string;
  before?: string;
  after?: string;
  /** No webhook tells of it. */
  isSilent?: boolean;
}

const branchOf = (ref: string): string | undefined => /^refs\/heads\/(.+)/.exec(ref)?.[1];

/** A branch, tag or SHA, as the API takes them. */
export function findCommit(repo: Repo, name: string): Promise<Commit | undefined> {
  const given = name === "HEAD" ? repo.settings.default_branch : name;
  const sha = ["refs/heads/", "refs/tags/", "refs/", ""].map((prefix) => repo.refs.get(prefix + given)).find(Boolean);
  const number = /^(?:refs\/)?pull\/(\d+)\/head$/.exec(name)?.[1];
  return repo.git.findCommit(sha ?? repo.issues[Number(number) - 1]?.pull?.headSha ?? name);
}

export async function commitAt(repo: Repo, name: string, status = 422): Promise<Commit> {
  const commit = await findCommit(repo, name);
  if (!commit) throw new ApiError(status, `No commit found for SHA: ${name}`);
  return commit;
}

export async function workflowRefusal(actor: Actor, repo: Repo, from: string, to: string): Promise<string | undefined> {
  if (actor.kind !== "installation" || allows(actor, repo, need("write", "workflows:write"))) return undefined;
  const file = (await repo.git.diff(from, to)).find(({ filename }) => filename.startsWith(".github/workflows/"));
  return (
    file &&
    `refusing to allow a GitHub App to create or update workflow \`${file.filename}\` without \`workflows\` permission`
  );
}

/** A refused update as git shows it, in `remote:` lines and a summary, and as the API does. */
export interface Declined {
  remote: string;
  summary: string;
  message: string;
}

export const plainly = (reason: string): Declined => ({ remote: reason, summary: reason, message: reason });

function byProtection(repo: Repo, ref: string, refusal: Refusal): Declined {
  if (!refusal.byRuleset) {
    const message = `Protected branch update failed for ${ref}. ${refusal.reason}`;
    return { remote: `GH006: ${message}`, summary: "protected branch hook declined", message };
  }
  const page = `${repo.htmlUrl}/rules?ref=${encodeURIComponent(ref)}`;
  return {
    remote: `GH013: Repository rule violations found for ${ref}.\nReview all repository rules at ${page}\n\n- ${refusal.reason}\n`,
    summary: "push declined due to repository rule violations",
    message: apiMessage(refusal),
  };
}

export async function updateRefusal(
  hub: Hub,
  actor: Actor,
  repo: Repo,
  { ref, before, after }: RefUpdate,
): Promise<Declined | undefined> {
  const branch = branchOf(ref);
  if (ref.startsWith("refs/pull/")) return plainly("deny updating a hidden ref");
  if (
    !allows(actor, repo, PUSH) &&
    !(after && editablePulls(actor, repo, hub.repos.values()).some(({ pull }) => pull.headRef === branch))
  )
    return plainly("permission denied");
  const clash = after && [...repo.refs.keys()].find((it) => it.startsWith(`${ref}/`) || ref.startsWith(`${it}/`));
  if (clash)
    return {
      ...plainly(`cannot lock ref '${ref}': '${clash}' exists; cannot create '${ref}'`),
      message: "Reference update failed",
    };
  if (!branch) return undefined;
  if (!after && branch === repo.settings.default_branch)
    return plainly(`refusing to delete the current branch: ${ref}`);
  if (after && (await repo.git.findCommit(after))?.sha !== after) return plainly("a branch must point to a commit");
  const protection = await pushRefusal(actor, repo, branch, before, after);
  if (protection) return byProtection(repo, ref, protection);
  const start = before ?? branchTip(repo, repo.settings.default_branch) ?? EMPTY_TREE;
  const workflow = after && (await workflowRefusal(actor, repo, start, after));
  return workflow ? plainly(workflow) : undefined;
}

/** Moves a ref for an API call, under the same rules as a push. */
export async function updateRef(
  hub: Hub,
  actor: Actor,
  repo: Repo,
  update: RefUpdate,
  refusalStatus = 422,
): Promise<void> {
  const refusal = await updateRefusal(hub, actor, repo, update);
  if (refusal) throw new ApiError(refusal.message.includes("`workflows`") ? 403 : refusalStatus, refusal.message);
  if (actor.user && update.before !== update.after) await moveRef(hub, repo, update, actor.user);
}

export async function moveRef(
  hub: Hub,
  repo: Repo,
  update: RefUpdate,
  sender: Account,
  alongside?: () => void,
): Promise<void> {
  await repo.git.writeRefs([[update.ref, update.after]]);
  await refMoved(hub, repo, update, sender, alongside);
}

/**
 * Brings the model up to a ref that has moved on disk, and tells the App.
 * `alongside` runs in the same instant, so that no reader sees a merge's commit beside an open pull request.
 */
export async function refMoved(
  hub: Hub,
  repo: Repo,
  update: RefUpdate,
  sender: Account,
  alongside?: () => void,
): Promise<void> {
  const { ref, before, after } = update;
  const branch = branchOf(ref);
  const head = after ? await repo.git.findCommit(after) : undefined;
  const start = before ?? branchTip(repo, repo.settings.default_branch);
  const commits =
    !head || !branch ? [] : await (start ? repo.git.range(start, head.sha) : repo.git.log([head.sha, "--"]));
  const forced = Boolean(branch && before && after && !(await repo.git.isAncestor(before, after)));
  const changes = await Promise.all(
    commits
      .slice(-20)
      .map(async (commit) => ({ commit, files: await repo.git.diff(commit.parents[0] ?? EMPTY_TREE, commit.sha) })),
  );
  if (branch && after && !branchTip(repo, repo.settings.default_branch) && branchesOf(repo).length === 0) {
    repo.settings.default_branch = branch;
    await repo.git.setHead(branch);
  }
  const following = branch ? pullsFrom(repo, branch).filter((pr) => !pr.repo.deleted) : [];
  const publishers = after ? await Promise.all(following.map((pr) => synchronize(hub, pr, after, sender))) : [];

  if (after) repo.refs.set(ref, after);
  else repo.refs.delete(ref);
  repo.pushedAt = timestamp();
  if (branch) {
    const move = alongside ? "pr_merge" : forced ? "force_push" : "push";
    repo.activity.push({
      id: hub.nextId(),
      ref,
      before: before ?? NO_COMMIT,
      after: after ?? NO_COMMIT,
      timestamp: repo.pushedAt,
      type: before ? (after ? move : "branch_deletion") : "branch_creation",
      actor: sender,
    });
  }
  if (!update.isSilent) hub.emit(repo, "push", sender, () => pushView(repo, update, sender, { head, forced, changes }));
  if (branch && head) startOnPush(hub, repo, branch, head, update);
  alongside?.();
  for (const publish of publishers) publish();
  if (!after) for (const pr of following) closePull(hub, pr, sender);
  // A new branch is nobody's base.
  for (const pr of before ? openPulls(repo).filter(({ pull }) => pull.baseRef === branch) : []) {
    if (!after) closePull(hub, pr, sender);
    else if (commits.some(({ sha }) => sha === pr.pull.headSha))
      closePull(
        hub,
        pr,
        sender,
        commits.find(({ parents }) => parents.indexOf(pr.pull.headSha) > 0)?.sha ?? pr.pull.headSha,
      );
  }
  if (branch && head && hub.installationOn(repo) && !suitesOn(repo, head.sha).some((suite) => suite.app === hub.app)) {
    const suite = suiteFor(hub, repo, hub.app, head);
    hub.emit(repo, "check_suite", sender, () => ({ action: "requested", check_suite: suiteView(suite) }));
  }
}

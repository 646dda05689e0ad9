import picomatch from "picomatch";
import { type Account, branchTip, type Guard, type Pull, type Repo, type Review, sameName } from "../model.ts";
import { atLeast, roleOf } from "./access.ts";

const CODEOWNERS = [".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS"];

const canWrite = (repo: Repo, user: Account): boolean =>
  user.app?.permissions.contents === "write" || atLeast(roleOf(repo, user), "write");

/** Each writer's last verdict. */
function verdicts({ repo, pull }: Pull, state: Review["state"]): Review[] {
  const counted = pull.reviews.filter((review) => review.state !== "COMMENTED" && canWrite(repo, review.user));
  return [...new Map(counted.map((review) => [review.user, review])).values()].filter((it) => it.state === state);
}

function owns(pattern: string, path: string): boolean {
  const glob = (/\/./.test(pattern) ? pattern : `**/${pattern}`).replace(/^\/|\/$/g, "");
  const globs = pattern.endsWith("/*") ? [glob] : [glob, `${glob}/**`];
  return glob === "" || picomatch.isMatch(path, globs, { dot: true });
}

/** The people behind `@login` or `@org/team`. */
function answersTo(repo: Repo, owner: string, user: Account): boolean {
  const teams = [...repo.teams.keys()].filter(({ members }) => members.has(user));
  return [user.login, ...teams.map(({ org, slug }) => `${org.login}/${slug}`)].some((it) => sameName(`@${it}`, owner));
}

/** The owners of the first changed file that none of its owners has approved. */
async function awaitedOwners({ repo, pull }: Pull, approvals: Review[]): Promise<string[] | undefined> {
  const tree = await repo.git.tree(branchTip(repo, pull.baseRef) ?? pull.baseSha);
  const file = CODEOWNERS.map((path) => tree.get(path)).find(Boolean);
  const lines = (file ? (await repo.git.blob(file.sha)).toString() : "")
    .split("\n")
    .map((line) => line.replace(/#.*/, "").trim().split(/\s+/));
  return pull.files
    .map(({ filename }) => lines.findLast(([pattern]) => pattern && owns(pattern, filename))?.slice(1) ?? [])
    .find(
      (owners) => owners.length > 0 && !owners.some((it) => approvals.some(({ user }) => answersTo(repo, it, user))),
    );
}

export async function unmetReviews(pr: Pull, { reviews }: Guard): Promise<string | undefined> {
  if (!reviews) return undefined;
  if (verdicts(pr, "CHANGES_REQUESTED").length > 0)
    return "1 review requesting changes by reviewers with write access.";
  const approvals = verdicts(pr, "APPROVED");
  if (approvals.length < reviews.count)
    return `At least ${reviews.count} approving review${reviews.count === 1 ? " is" : "s are"} required by reviewers with write access.`;
  const { lastPush } = pr.pull;
  if (reviews.lastPush && !approvals.some(({ id, user }) => user !== lastPush.by && id > lastPush.id))
    return "New changes require approval from someone other than the last pusher.";
  const owners = reviews.codeOwners ? await awaitedOwners(pr, approvals) : undefined;
  return owners && `Waiting on code owner review from ${owners.map((owner) => owner.slice(1)).join(" and/or ")}.`;
}

export const threadsOf = ({ pull }: Pull) => pull.reviewComments.filter(({ inReplyTo }) => !inReplyTo);

export const unmetThreads = (pr: Pull, guard: Guard): string | undefined =>
  guard.threads && threadsOf(pr).some(({ resolved }) => !resolved)
    ? "A conversation must be resolved before this pull request can be merged."
    : undefined;

/** Null where no rule asks for a review. It is the same for everyone, whatever they may bypass. */
export async function reviewDecision(pr: Pull, guards: Guard[]): Promise<string | null> {
  if (!guards.some(({ reviews }) => reviews)) return null;
  if (verdicts(pr, "CHANGES_REQUESTED").length > 0) return "CHANGES_REQUESTED";
  for (const guard of guards) if (await unmetReviews(pr, guard)) return "REVIEW_REQUIRED";
  const asked = guards.some(({ reviews }) => reviews?.count || reviews?.codeOwners || reviews?.lastPush);
  return asked && verdicts(pr, "APPROVED").length > 0 ? "APPROVED" : null;
}

import picomatch from "picomatch";
import {
  type Actor,
  branchTip,
  type Guard,
  openPulls,
  type Pull,
  type Repo,
  type Role,
  type Ruleset,
} from "../model.ts";
import { atLeast, roleOf } from "./access.ts";
import { resultsOn, unmetCheck } from "./checks.ts";
import { commitsRefusal, unsigned, updateRuleRefusal } from "./commits.ts";
import { unmetReviews, unmetThreads } from "./reviews.ts";

/** The repository roles that a ruleset can name, by their ids. */
const ROLE_IDS: Record<number, Role> = { 2: "maintain", 4: "write", 5: "admin" };

/** GitHub words a ruleset's refusal differently from classic protection's. */
export interface Refusal {
  reason: string;
  byRuleset: boolean;
}

export function rulesetsOn(repo: Repo, branch: string): Ruleset[] {
  const matches = (pattern: string) =>
    pattern === "~ALL" ||
    (pattern === "~DEFAULT_BRANCH"
      ? branch === repo.settings.default_branch
      : picomatch.isMatch(`refs/heads/${branch}`, pattern));
  return repo.rulesets.filter(
    ({ enforcement, conditions: { ref_name } }) =>
      enforcement === "active" && ref_name.include.some(matches) && !ref_name.exclude.some(matches),
  );
}

export const guardsOn = (repo: Repo, branch: string): Guard[] =>
  [repo.protections.get(branch) ?? [], rulesetsOn(repo, branch).map((set) => set.guard)].flat();

export function bypassMode({ user }: Actor, repo: Repo, guard: Guard) {
  if (!user) return "never";
  if (guard.adminsBypass && !user.app && roleOf(repo, user) === "admin") return "always";
  const modes = (guard.ruleset?.bypass_actors ?? [])
    .filter(({ actor_type, actor_id }) => {
      if (user.app) return actor_type === "Integration" && actor_id === user.app.id;
      if (actor_type === "User") return actor_id === user.id;
      if (actor_type === "Team") return [...repo.teams.keys()].some((it) => it.id === actor_id && it.members.has(user));
      const role = ROLE_IDS[actor_id ?? 0];
      return actor_type === "RepositoryRole" && role && atLeast(roleOf(repo, user), role);
    })
    .map(({ bypass_mode }) => bypass_mode);
  return (["exempt", "always", "pull_request"] as const).find((mode) => modes.includes(mode)) ?? "never";
}

/** The guards that hold for someone who merges a pull request, or who pushes. */
export const guardsFor = (actor: Actor, repo: Repo, branch: string, way: "merge" | "push"): Guard[] =>
  guardsOn(repo, branch)
    .filter((guard) => ["never", way === "push" && "pull_request"].includes(bypassMode(actor, repo, guard)))
    .map((guard) =>
      guard.reviews?.exemptApps?.includes(actor.user?.app?.slug ?? "") ? { ...guard, reviews: undefined } : guard,
    );

export async function firstRefusal(
  guards: Guard[],
  judge: (guard: Guard) => string | undefined | Promise<string | undefined>,
): Promise<Refusal | undefined> {
  for (const guard of guards) {
    const reason = await judge(guard);
    if (reason) return { reason, byRuleset: guard.ruleset !== undefined };
  }
  return undefined;
}

export const apiMessage = ({ reason, byRuleset }: Refusal): string =>
  byRuleset ? `Repository rule violations found\n\n${reason}\n\n` : reason;

function unmetChecks(repo: Repo, guard: Guard, sha: string): string | undefined {
  const results = resultsOn(repo, sha);
  return guard.checks?.required.map((check) => unmetCheck(results, check)).find(Boolean);
}

function unmetMethod({ reviews, linear, signatures }: Guard, method: string): string | undefined {
  if (reviews?.methods && !reviews.methods.includes(method))
    return `The ${method} method is not allowed on this branch.`;
  if (linear && method === "merge") return "This branch must not contain merge commits.";
  if (signatures && method === "rebase")
    return "Base branch requires signed commits. Rebase merges cannot be automatically signed by GitHub";
  return undefined;
}

export const mergeRefusal = (pr: Pull, guards: Guard[], method?: string): Promise<Refusal | undefined> =>
  firstRefusal(
    guards,
    async (guard) =>
      updateRuleRefusal(pr.repo, guard, pr.pull.headSha) ??
      (await unmetReviews(pr, guard)) ??
      unmetThreads(pr, guard) ??
      unmetChecks(pr.repo, guard, pr.pull.headSha) ??
      (method ? unmetMethod(guard, method) : undefined) ??
      unsigned(guard, pr.pull.commits),
  );

export async function isBehind({ repo, pull }: Pull, guards: Guard[]): Promise<boolean> {
  if (!guards.some(({ checks }) => checks?.strict && checks.required.length > 0)) return false;
  return !(await repo.git.isAncestor(branchTip(repo, pull.baseRef) ?? pull.baseSha, pull.headSha));
}

/** Why a protected branch may not move straight from `before` to `after`. */
export async function pushRefusal(actor: Actor, repo: Repo, branch: string, before?: string, after?: string) {
  const guards = guardsFor(actor, repo, branch, "push");
  // Classic protection stops even an admin's deletion or force-push.
  const strict = [repo.protections.get(branch) ?? [], guards].flat();
  if (!after)
    return firstRefusal(strict, (guard) => (guard.allowDeletion ? undefined : "Cannot delete this protected branch"));
  if (!before) return firstRefusal(guards, (guard) => creationRefusal(repo, guard, branch, after));
  const forced = await firstRefusal(strict, async (guard) =>
    guard.allowForce || (await repo.git.isAncestor(before, after)) ? undefined : "Cannot force-push to this branch",
  );
  const pr = openPulls(repo).find(({ pull }) => pull.baseRef === branch && pull.headSha === after);
  return (
    forced ??
    firstRefusal(
      guards,
      async (guard) =>
        updateRuleRefusal(repo, guard, after) ??
        commitsRefusal(guard, branch, await repo.git.range(before, after)) ??
        (guard.reviews && !pr ? "Changes must be made through a pull request." : undefined) ??
        (pr && ((await unmetReviews(pr, guard)) ?? unmetThreads(pr, guard))) ??
        unmetChecksOfPush(repo, guard, branch, before, after),
    )
  );
}

async function creationRefusal(repo: Repo, guard: Guard, branch: string, sha: string) {
  if (guard.ruleset?.rules.some(({ type }) => type === "creation"))
    return "Cannot create ref due to creations being restricted.";
  return commitsRefusal(guard, branch, await repo.git.log([sha, "--not", "--branches", "--"]));
}

/** An up-to-date pull request that passes can be merged by hand and pushed, with no checks on the merge commit. */
async function unmetChecksOfPush(repo: Repo, guard: Guard, branch: string, before: string, after: string) {
  const unmet = unmetChecks(repo, guard, after);
  if (!unmet) return undefined;
  const {
    parents: [first, head, ...more],
    tree,
  } = await repo.git.commit(after);
  const isPull = openPulls(repo).some(({ pull }) => pull.baseRef === branch && pull.headSha === head);
  if (first !== before || !head || more.length > 0 || !isPull || unmetChecks(repo, guard, head)) return unmet;
  return (await repo.git.isAncestor(before, head)) && (await repo.git.commit(head)).tree === tree ? undefined : unmet;
}

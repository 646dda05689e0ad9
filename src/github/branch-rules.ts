// What a branch's rulesets demand, and the facts that only they need.

import { PART_OF_THE_GATE } from "../policy/checks/own-checks.ts";
import type { ExternalCheck, Pull } from "../policy/facts.ts";
import { STATUS_SOURCE, statusAttempt } from "./checks.ts";
import { unlessStatus } from "./errors.ts";
import { type listBranchRules, listPullCommits, listStatuses, type RepoApi } from "./repo.ts";

type Rule = Awaited<ReturnType<typeof listBranchRules>>[number];

/** These rules are about who may push, or how, and demand nothing of a pull request. */
const UNDEMANDING = [
  "creation",
  "update",
  "deletion",
  "non_fast_forward",
  "required_linear_history",
  "merge_queue",
  "copilot_code_review",
  "branch_name_pattern",
];

function demandsOf(rule: Rule): (Demand | false | undefined)[] {
  if (UNDEMANDING.includes(rule.type)) return [];
  if (rule.type === "required_signatures") return [{ type: "signatures" }];
  if (rule.type === "required_status_checks" && rule.parameters) {
    const { required_status_checks: checks, strict_required_status_checks_policy: strict } = rule.parameters;
    return [
      ...checks
        .filter(({ context }) => !PART_OF_THE_GATE.includes(context))
        .map(
          ({ context, integration_id }): Demand => ({ type: "check", name: context, app: integration_id ?? undefined }),
        ),
      strict && checks.length > 0 && { type: "up-to-date" },
    ];
  }
  if (rule.type === "pull_request" && rule.parameters) {
    const asks = rule.parameters;
    // Newer than Octokit's types.
    const teams: ({ minimum_approvals?: number } | null)[] =
      "required_reviewers" in asks && Array.isArray(asks.required_reviewers) ? asks.required_reviewers : [];
    const count = asks.required_approving_review_count;
    return [
      count > 0 && { type: "approvals", count, ofThisVersion: asks.dismiss_stale_reviews_on_push },
      asks.require_code_owner_review && { type: "review-decision", of: "a code owner's approval" },
      asks.require_last_push_approval && { type: "review-decision", of: "approval of the last push by somebody else" },
      asks.required_review_thread_resolution && { type: "resolved-threads" },
      teams.some((team) => team?.minimum_approvals !== 0) && { type: "unknown", rule: "required_reviewers" },
    ];
  }
  return rule.type === "pull_request" ? [] : [{ type: "unknown", rule: rule.type }];
}

/** Keyed by ruleset id. Rulesets that demand nothing are left out. */
export function demandsByRuleset(rules: Rule[]): Map<number, Demand[]> {
  const rulesets = new Map<number, Demand[]>();
  for (const rule of rules) {
    const id = rule.ruleset_id ?? 0;
    const demands = demandsOf(rule).flatMap((demand) => demand || []);
    if (demands.length > 0) rulesets.set(id, [...(rulesets.get(id) ?? []), ...demands]);
  }
  return rulesets;
}

/** A ruleset that can't be read counts as bypassed. */
export async function readRuleset({ octokit, at }: RepoApi, ruleset_id: number) {
  const { data } = (await unlessStatus([403, 404], octokit.rest.repos.getRepoRuleset({ ...at, ruleset_id }))) ?? {};
  return { name: data?.name ?? String(ruleset_id), isBypassed: data?.current_user_can_bypass !== "never" };
}

/** Undefined when the App may not read those fields. */
async function askOfPull<Answer>({ octokit }: RepoApi, id: string, fields: string): Promise<Answer | undefined> {
  const query = `query($id: ID!) { node(id: $id) { ... on PullRequest { ${fields} } } }`;
  try {
    return (await octokit.graphql<{ node: Answer | null }>(query, { id })).node ?? undefined;
  } catch (error) {
    if (error instanceof Error && error.name === "GraphqlResponseError" && /not accessible/i.test(error.message))
      return undefined;
    throw error;
  }
}

export const readReviewDecision = async (api: RepoApi, { nodeId }: Pull) =>
  (await askOfPull<{ reviewDecision: ReviewDecision | null }>(api, nodeId, "reviewDecision"))?.reviewDecision;

interface Threads {
  reviewThreads: { nodes: ({ isResolved: boolean } | null)[]; pageInfo: { hasNextPage: boolean; endCursor: string } };
}

export async function countUnresolvedThreads(api: RepoApi, { nodeId }: Pull): Promise<number | undefined> {
  let unresolved = 0;
  for (let after = ""; ; ) {
    const fields = `reviewThreads(first: 100${after}) { nodes { isResolved } pageInfo { hasNextPage endCursor } }`;
    const threads = (await askOfPull<Threads>(api, nodeId, fields))?.reviewThreads;
    if (!threads) return undefined;
    unresolved += threads.nodes.filter((thread) => !thread?.isResolved).length;
    if (!threads.pageInfo.hasNextPage) return unresolved;
    after = `, after: ${JSON.stringify(threads.pageInfo.endCursor)}`;
  }
}

/** Undefined unless GitHub lists every commit: it stops at 250. */
export async function readUnsignedCommits(api: RepoApi, pull: Pull): Promise<string[] | undefined> {
  const commits = await listPullCommits(api, pull.number);
  if (commits.length < pull.commitCount || !commits.some(({ sha }) => sha === pull.head)) return undefined;
  return commits.filter(({ commit }) => !commit.verification?.verified).map(({ sha }) => sha);
}

/** Adds the posting App to the statuses in `names`. Only the full list of statuses names their creators. */
export async function withStatusApps(
  api: RepoApi,
  ref: string,
  checks: ExternalCheck[],
  names: string[],
): Promise<ExternalCheck[]> {
  const isWanted = ({ source, name }: ExternalCheck) => source === STATUS_SOURCE && names.includes(name);
  if (!checks.some(isWanted)) return checks;
  const statuses = await listStatuses(api, ref);
  return Promise.all(
    checks.map(async (check) => {
      const creator = isWanted(check)
        ? statuses.find((each) => statusAttempt(each) === check.attempt)?.creator
        : undefined;
      const app_slug = creator?.login.match(/^(.+)\[bot\]$/)?.[1];
      if (!app_slug) return check;
      const found = await unlessStatus([403, 404], api.octokit.rest.apps.getBySlug({ app_slug }));
      return { ...check, app: found?.data?.id };
    }),
  );
}

/** One thing that a ruleset asks of a pull request. */
export type Demand =
  | { type: "approvals"; count: number; ofThisVersion: boolean }
  | { type: "review-decision"; of: "a code owner's approval" | "approval of the last push by somebody else" }
  | { type: "check"; name: string; app: number | undefined }
  | { type: "resolved-threads" | "up-to-date" | "signatures" }
  | { type: "unknown"; rule: string };

export type ReviewDecision = "APPROVED" | "CHANGES_REQUESTED" | "REVIEW_REQUIRED";

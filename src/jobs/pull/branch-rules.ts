// Reads what the rules that Slipway bypasses need, and no more.
import {
  countUnresolvedThreads,
  readReviewDecision,
  readRuleset,
  readUnsignedCommits,
  withStatusApps,
} from "../../github/branch-rules.ts";
import { readChecks } from "../../github/checks.ts";
import { readRoles } from "../../github/repository.ts";
import {
  classicReviewProblems,
  type Demand,
  type RuleFacts,
  rulesetProblems,
  standingApprovals,
} from "../../policy/branch-rules.ts";
import type { Contribution } from "../../policy/contribution.ts";
import { standingOf } from "../../policy/ledger.ts";
import { atLeast, roleOf } from "../../policy/roles.ts";
import type { Surroundings } from "./gather.ts";
import { standingWaivers } from "./orders.ts";
import type { Step } from "./step.ts";

/** No webhook that the App gets says that a conversation was resolved. */
const THREADS_AGAIN_MS = 60_000;

export async function branchRulesContribution(
  step: Step,
  surroundings: Surroundings,
): Promise<Contribution | undefined> {
  const { api, pull, record } = step;
  const { base, config, contents } = surroundings;
  if (!base) return undefined;
  const rulesets = await Promise.all(
    [...base.demands].map(async ([id, demands]) => ({ ...(await readRuleset(api, id)), demands })),
  );
  const bypassed = rulesets.filter(({ isBypassed }) => isBypassed);
  const queuesPastClassic = base.hasClassicProtection && config.merge.queue !== undefined;
  if (bypassed.length === 0 && !queuesPastClassic) return undefined;

  const demands = bypassed.flatMap((ruleset) => ruleset.demands);
  const needs = (type: Demand["type"]) => demands.some((demand) => demand.type === type);
  const [approvals, reviewDecision, unresolvedThreads, unsignedCommits, checks] = await Promise.all([
    needs("approvals") ? gatherApprovals(step, surroundings) : [],
    needs("review-decision") || queuesPastClassic ? readReviewDecision(api, pull) : undefined,
    needs("resolved-threads") ? countUnresolvedThreads(api, pull) : undefined,
    needs("signatures") ? readUnsignedCommits(api, pull) : undefined,
    needs("check") ? gatherReported(step, demands) : { external: [], own: [] },
  ]);
  const facts: RuleFacts = {
    ...{ approvals, reviewDecision, unresolvedThreads, unsignedCommits },
    checks: checks.external,
    overridden: standingWaivers(step, surroundings).map(({ check }) => check),
    own: { app: api.app.id, checks: checks.own.map(({ name }) => name) },
    isBehind: !config.merge.queue && contents.doubts.length === 0 && contents.comparison.mergeBase !== base.tip,
  };
  return {
    blockers: [
      ...bypassed.flatMap((ruleset) => rulesetProblems(ruleset.name, ruleset.demands, facts)),
      ...(queuesPastClassic ? classicReviewProblems(reviewDecision) : []),
    ],
    ...(unresolvedThreads && standingOf(record.ledger).merge ? { againInMs: THREADS_AGAIN_MS } : {}),
  };
}

async function gatherApprovals({ api, pull, thread }: Step, { roles: known, revision }: Surroundings) {
  const approvals = standingApprovals(thread.reviews, pull);
  const unknown = approvals.map(({ author }) => author.toLowerCase()).filter((login) => !known.has(login));
  const roles = new Map([...known, ...(await readRoles(api, unknown))]);
  return approvals
    .filter(({ author }) => atLeast(roleOf(roles, author), "write"))
    .map(({ commit }) => ({ isOfThisVersion: revision.equivalents.has(commit) }));
}

async function gatherReported({ api, pull }: Step, demands: Demand[]) {
  const { external, own } = await readChecks(api, pull.head);
  const pinned = demands.flatMap((demand) => (demand.type === "check" && demand.app !== undefined ? demand.name : []));
  return { external: await withStatusApps(api, pull.head, external, pinned), own };
}

// Combines the separate rules into one assessment of an open pull request.

import { CONFIG_PATH } from "../config/location.ts";
import type { MergeMethod } from "../config/merge.ts";
import { atLeast, roleOf } from "../config/roles.ts";
import { forTheAuthor, type Problem } from "../lib/problem.ts";
import { hasName, sameName } from "../lib/text/patterns.ts";
import { quoted } from "../lib/text/words.ts";
import { type CheckFacts, checkProblems, type JudgedCheck, judgeChecks } from "./checks/checks.ts";
import { steadyBlockers } from "./checks/steady-blockers.ts";
import type { CommandState, LogEntry } from "./command-log.ts";
import { howToUnhold, LGTM, leastRole, MERGE, roleAllows } from "./commands/permissions.ts";
import type { Comparison, Review } from "./facts.ts";
import { besideTheQueue, type Contribution, pullProblems, wantedLabels } from "./gate.ts";
import { isInGroup } from "./groups.ts";
import { atBest, covers, interruptedSince } from "./heads.ts";
import {
  HOLD_LABEL,
  hasWipTitle,
  type LabelMemory,
  type LabelPlan,
  LGTM_LABEL,
  labelProblems,
  labelsByPath,
  NEEDS_REBASE_LABEL,
  neededLabels,
  planLabels,
  WIP_LABEL,
} from "./labels.ts";
import { awaitingChanges, judgeLgtm, type LgtmVerdict, lgtmProblems, requestedChangesProblems } from "./lgtm.ts";
import { judgeMethod } from "./merge-method.ts";
import type { PullSnapshot } from "./snapshot.ts";
import { authorIsTrusted, mayHaveSecrets } from "./trust.ts";
import { waitsFor } from "./waits-for.ts";

export interface GateInputs extends PullSnapshot, CheckFacts {
  commandState: CommandState;
  /** Where Slipway's record of this pull request begins. */
  recordedSince: number;
  reviews: Review[];
  comparison: Comparison;
  /** Problems in the configuration as this pull request would leave it; undefined if it doesn't edit the file. */
  proposedConfigProblems: Problem[] | undefined;
  labelMemory: LabelMemory;
  /** Some run on a merge queue's candidate may take Secrets, privileges or a private repository. */
  queueTakesSecrets: boolean;
  /** Anything that Slipway needed to know and couldn't. */
  doubts: Problem[];
  /** Approval by OWNERS, where enabled. */
  approval: Contribution | undefined;
  contributions: Contribution[];
}

export interface Assessment {
  lgtm: LgtmVerdict;
  labels: LabelPlan;
  labelProblems: Problem[];
  configProblems: Problem[];
  checks: JudgedCheck[];
  blockers: Problem[];
  /** The same, as the gate and the status comment say it. */
  steady: ReturnType<typeof steadyBlockers>;
  lacksOnlyChecks: boolean;
  /** Who can lift a blocker. Lower case. */
  waitsFor: string[];
  /** The same with teams in place of their members, whom GitHub shows only to the organisation. */
  waitsForNames: string[];
  /** What features add to the status comment, as Markdown. */
  sections: string[];
  /** Why GitHub refuses the merge although nothing blocks it. */
  refusal?: string;
  /** Set when the pull request is to be merged once nothing blocks it. `by` is undefined under `merge.auto`. */
  merge: { by: string | undefined; method: MergeMethod } | undefined;
}

/** Why a `/merge` no longer stands; undefined while it does. */
function mergeLapse({ revision, config, roles }: PullSnapshot, request: LogEntry<"merge">): string | undefined {
  if (!roleAllows(MERGE, config, roleOf(roles, request.author))) return "you may no longer use `/merge` here";
  if (covers(revision, request) && !interruptedSince(revision, request.at)) return undefined;
  return revision.equivalents.has(request.sha) && !covers(revision, request)
    ? "the base branch changed"
    : "a push changed the pull request";
}

/** Like `mergeLapse`, but assuming that every unproven push turns out to be a pure rebase. */
export const certainLapse = (snapshot: PullSnapshot, request: LogEntry<"merge">): string | undefined =>
  mergeLapse({ ...snapshot, revision: atBest(snapshot.revision) }, request);

/** Whether the `/merge` or any vote depends on proving that a push was a pure rebase. */
export function awaitingProof(facts: PullSnapshot & { commandState: CommandState }) {
  const { merge, lgtms, approvals, trusts } = facts.commandState;
  const heads = facts.revision.unproven?.heads ?? [];
  return {
    merge: !!merge && !!mergeLapse(facts, merge) && !certainLapse(facts, merge),
    votes: [...lgtms, ...approvals, ...trusts].some(({ sha }) => sha && heads.includes(sha)),
  };
}

/** Leaves out causes that already block the gate. */
const unprovenProblems = ({ revision, doubts }: GateInputs): Problem[] =>
  (revision.unproven?.problems ?? [])
    .filter(({ cause }) => !doubts.some((doubt) => doubt.cause === cause))
    .map(({ cause, remedy }) => ({
      cause: `Slipway can't tell yet whether the last push was a pure rebase, which would keep earlier consent. ${cause}`,
      remedy: `${remedy} Consent that is given again counts at once.`,
    }));

export function assess(facts: GateInputs): Assessment {
  const { pull, config, commandState, comparison } = facts;
  const request = commandState.merge && !mergeLapse(facts, commandState.merge) ? commandState.merge : undefined;
  const automatic = config.merge.auto && !commandState.mergeCancel && commandState.ejected !== pull.head;

  const voterRole = leastRole(LGTM, config);
  // With the command off, approving reviews still count.
  const mayVote = (login: string) =>
    facts.isOwner(login) ||
    isInGroup(facts, "voters", login) ||
    atLeast(roleOf(facts.roles, login), voterRole === "off" ? LGTM.role : voterRole);
  const hasWriteAccess = (login: string) => atLeast(roleOf(facts.roles, login), "write");
  const votes = (lgtms: LogEntry<"lgtm">[]) =>
    judgeLgtm({
      ...facts,
      lgtms,
      approvals: commandState.approvals,
      author: pull.author,
      mayVote,
      hasWriteAccess,
    });
  const lgtm = votes(commandState.lgtms);
  const resting = awaitingChanges(lgtm, facts, pull.requestedReviewers);

  const inProgress = pull.draft || hasWipTitle(pull.title);
  const contributions = [...(facts.approval ? [facts.approval] : []), ...facts.contributions];
  const own = {
    mirrored: {
      [LGTM_LABEL]: lgtm.by.length >= Math.max(1, config.approval.lgtm),
      [NEEDS_REBASE_LABEL]: comparison.conflicts.length > 0,
    },
    kept: [...(commandState.holds.length > 0 ? [HOLD_LABEL] : []), ...(inProgress ? [WIP_LABEL] : [])],
    offered: labelsByPath(comparison.changedFiles, config.labels),
  };
  const labels = planAllLabels(facts, [{ blockers: [], labels: own }, ...contributions]);
  // The gate gives the reason behind these labels, and "remove the label" would be no remedy.
  const explained = (name: string) =>
    (inProgress && sameName(name, WIP_LABEL)) ||
    [
      own,
      ...contributions.filter((each) => each === facts.approval || each.explainsLabels).map((each) => each.labels),
    ].some((wanted) => Object.keys(wanted?.mirrored ?? {}).some((each) => sameName(each, name)));

  // While the configuration is broken, an admin's `/merge` replaces its rules, but only to land the repair.
  const repairs =
    facts.configProblems.length > 0 &&
    facts.proposedConfigProblems?.length === 0 &&
    pull.baseBranch === pull.baseRepo.defaultBranch;
  const adminRepairs = repairs && request !== undefined && roleOf(facts.roles, request.author) === "admin";
  const onlyRepairs = adminRepairs && comparison.changedFiles.length === 1;
  const configProblems = [
    ...(adminRepairs ? [] : facts.configProblems.map((problem) => brokenOnDefaultBranch(problem, repairs))),
    ...(facts.proposedConfigProblems ?? []).map(forTheAuthor),
  ];

  const howToVote = `A reviewer other than the author ${voterRole === "off" ? "" : "comments `/lgtm` or "}approves it in a review.`;
  const problemsOfLabels = labelProblems(
    labels.resulting.filter((name) => !explained(name)),
    commandState.holds,
    config.labels,
    howToUnhold(config),
  );
  const { method, isByLabel } = judgeMethod(request?.method, labels.resulting, config, facts.mergeMethods);
  const checks = judgeChecks(facts, config);
  const problemsOfChecks = checkProblems(checks, facts.requiredChecks, config.merge.ignoreChecks);
  const missingVotes = lgtmProblems(lgtm, onlyRepairs ? 0 : config.approval.lgtm, howToVote);
  const missingApprovals = onlyRepairs ? [] : (facts.approval?.blockers ?? []);
  const awaiting = awaitingProof(facts);
  const needsProof = awaiting.merge || (awaiting.votes && missingVotes.length + missingApprovals.length > 0);
  const blockers = [
    ...facts.doubts,
    ...(needsProof ? unprovenProblems(facts) : []),
    ...(config.merge.queue && facts.mergedByGitHub ? [besideTheQueue(facts.mergedByGitHub)] : []),
    ...((request || automatic || isByLabel) && typeof method !== "string" ? [method] : []),
    ...configProblems,
    ...pullProblems(pull, comparison.conflicts),
    ...missingVotes,
    ...requestedChangesProblems(lgtm, resting),
    ...(request || automatic ? queueConsentProblems(facts, [...lgtm.by, ...(request ? [request.author] : [])]) : []),
    ...missingApprovals,
    ...facts.contributions.flatMap(({ blockers }) => blockers),
    ...problemsOfLabels,
    ...problemsOfChecks,
  ];

  // A review from before the record began may have been cancelled by a comment that is no longer known.
  const recordedVotes = votes(commandState.lgtms.filter(({ at }) => at >= facts.recordedSince)).by.length;
  // Even where no lgtm is needed, an untrusted author's work is never merged without someone's consent.
  const votesToMergeUnasked = Math.max(config.approval.lgtm, authorIsTrusted(facts) ? 0 : 1);
  const awaitsVotes = lgtm.by.length < config.approval.lgtm;
  const wanted = request !== undefined || (automatic && (awaitsVotes || recordedVotes >= votesToMergeUnasked));
  // Without OWNERS, a role is read only once its holder has spoken. Until then, being asked will do.
  const isUnread = (login: string) => !facts.roles.has(login.toLowerCase());
  const parties = {
    author: pull.author,
    asked: [...pull.requestedReviewers, ...pull.assignees, ...contributions.flatMap(({ asks = [] }) => asks)],
    awaitingChanges: resting,
    canVote: (login: string) => (mayVote(login) || isUnread(login)) && !hasName(lgtm.by, login),
    canWrite: (login: string) => hasWriteAccess(login) || isUnread(login),
  };
  const ejection = commandState.ejected === pull.head && !wanted ? [{ liftedBy: { author: true } } as const] : [];
  // Nobody is to review work in progress.
  const turns = inProgress ? pullProblems(pull, []) : [...blockers, ...ejection];
  const inPerson = waitsFor(turns, parties);
  const everyone = waitsFor(turns, { ...parties, asked: [...parties.asked, ...(facts.groups?.requested ?? [])] });
  return {
    lgtm,
    labels,
    labelProblems: problemsOfLabels,
    configProblems,
    checks,
    blockers,
    steady: steadyBlockers(blockers, checks, facts.requiredChecks),
    lacksOnlyChecks: blockers.length === problemsOfChecks.length,
    waitsFor: everyone,
    waitsForNames: everyone.length > inPerson.length ? [...inPerson, ...pull.requestedTeams] : inPerson,
    sections: contributions.flatMap(({ status }) => status || []),
    merge: wanted && !facts.mergedByGitHub && typeof method === "string" ? { by: request?.author, method } : undefined,
  };
}

/** `labels.needs` goes by the labels as this plan leaves them, so the gate never waits for one to be written. */
function planAllLabels({ pull, config, labelMemory }: GateInputs, contributions: Contribution[]): LabelPlan {
  const wanted = wantedLabels(contributions);
  const needed = neededLabels(planLabels(pull.labels, wanted, labelMemory).resulting, config.labels, "pull-request");
  return planLabels(pull.labels, { ...wanted, mirrored: { ...needed, ...wanted.mirrored } }, labelMemory);
}

/** A merge queue candidate is a branch of the repository itself, so code that runs on it gets its Secrets. */
function queueConsentProblems(facts: GateInputs, consenters: string[]): Problem[] {
  const { config, roles, commandState } = facts;
  const isVouchedFor =
    mayHaveSecrets(facts, commandState) ||
    consenters.some((login) => atLeast(roleOf(roles, login), "write")) ||
    (authorIsTrusted(facts) && !facts.queueTakesSecrets);
  if (!config.merge.queue || isVouchedFor) return [];
  const cause =
    "The merge queue tests with this repository's Secrets, and nobody with write access has consented to this version.";
  return [
    { cause, remedy: "One of them can comment `/lgtm`, `/ok-to-test` or `/merge`.", liftedBy: { asked: "writers" } },
  ];
}

const brokenOnDefaultBranch = ({ cause }: Problem, repairedHere: boolean): Problem => ({
  cause: `The configuration on the default branch is broken. ${cause}`,
  remedy: repairedHere
    ? "This pull request repairs it: an admin can comment `/merge`."
    : `Open a pull request that repairs ${quoted(CONFIG_PATH)}; an admin can \`/merge\` that one.`,
});

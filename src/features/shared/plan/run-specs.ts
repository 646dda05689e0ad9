// The specs for the runs controller: which runs the head should have.

import type { Placeholders } from "../../../config/placeholders.ts";
import { atLeast, roleOf } from "../../../config/roles.ts";
import { unique } from "../../../lib/collections.ts";
import { commandStateOf } from "../../../policy/command-log.ts";
import { namespaceFor } from "../../../policy/namespace.ts";
import {
  isForBranch,
  isForPulls,
  isStaged,
  type RunDefinition,
  runDefinitions,
} from "../../../policy/runs/definitions.ts";
import { grantFor } from "../../../policy/runs/grants.ts";
import { planRuns, type RunView, runAgain, type Waiver } from "../../../policy/runs/planner.ts";
import { isPrivileged } from "../../../policy/runs/pod-profiles.ts";
import { type Ask, pullRunRules, type Requests, withAsked } from "../../../policy/runs/pull-runs.ts";
import type { PendingTask } from "../../../store/pull-record.ts";
import type { PullState, RecordPatch } from "./state.ts";

export const placeholdersFor = ({ ref, settings }: PullState, sha: string): Placeholders => ({
  sha,
  pr: String(ref.number),
  owner: ref.owner,
  repo: ref.repo,
  namespace: namespaceFor(settings.instance, ref),
});

export const requestsOf = ({ record, pull }: PullState): Requests =>
  record.requests?.sha === pull.head ? record.requests : { sha: pull.head, asked: {} };

export const waiversOf = ({ record, pull }: PullState): Waiver[] =>
  (record.waivers ?? []).filter(({ sha }) => sha === pull.head);

export const requiredChecksOf = ({ base, config }: Pick<PullState, "base" | "config">): string[] =>
  unique([...(base?.requiredChecks ?? []), ...config.merge.requiredChecks]);

/** A result outlives the environment that it tested, so that removing that takes no failure away. */
function withDeployment({ record: { staging, runs }, pull }: PullState, definition: RunDefinition): RunDefinition {
  if (!isStaged(definition)) return definition;
  const last = runs.find(({ check, sha }) => check === definition.check && sha === pull.head)?.deployment;
  const isOfHead = staging?.want === "deployed" && staging.sha === pull.head;
  // Promise "the pull request doesn't set its own rules": what its own keys deploy decides no check.
  return { ...definition, deployment: isOfHead && (definition.rehearsal || !staging.rehearsal) ? staging.id : last };
}

function stagingOf({ record: { staging }, stagingStatus: status }: PullState) {
  if (staging?.want !== "deployed") return undefined;
  return { running: status?.phase === "ready" && status.id === staging.id && !status.paused ? status.id : undefined };
}

/** Every run that this head could have. */
export const definitionsOf = (state: PullState): RunDefinition[] =>
  [
    ...runDefinitions(state.config, placeholdersFor(state, state.pull.head), state.pull.baseBranch),
    ...(requestsOf(state).rehearsal ?? []),
  ]
    .filter((each) => isForBranch(each, state.pull.baseBranch))
    .map((each) => withDeployment(state, each));

/** The checks of its jobs and generators, whose names needn't start with `slipway/`. */
export const runChecksOf = (state: PullState): string[] =>
  definitionsOf(state)
    .filter(isForPulls)
    .map(({ check }) => check);

export function queueTakesSecrets(state: PullState): boolean {
  if (!state.config.merge.queue) return false;
  const allowance = grantFor(state.settings, state.ref);
  return definitionsOf(state).some((each) => isPrivileged(each, allowance));
}

/** Anyone can `/skip`, so a skip counts only while its job is optional, unrequired and needed by no other. */
export function standingWaivers(state: PullState): Waiver[] {
  const definitions = definitionsOf(state);
  const isDispensable = (name: string) =>
    definitions.some(({ check, optional }) => check === name && optional) &&
    !requiredChecksOf(state).includes(name) &&
    !definitions.some(({ needs }) => needs.includes(name));
  return waiversOf(state).filter(({ kind, check }) => kind !== "skip" || isDispensable(check));
}

export function waive(
  state: PullState,
  checks: string[],
  kind: Waiver["kind"],
  { asker, at }: PendingTask,
): RecordPatch {
  const others = waiversOf(state).filter(({ check }) => !checks.includes(check));
  return {
    waivers: [...others, ...checks.map((check) => ({ check, sha: state.pull.head, by: asker.author, kind, at }))],
  };
}

/** While the configuration or the changed files are unknown, no run is started or stopped, and the gate is blocked. */
export const runsAreUnknown = ({ contents, configProblems }: PullState): boolean =>
  contents.doubts.length + configProblems.length > 0;

/** Starts these runs, or starts them again. */
export const askForRuns = (state: PullState, checks: string[], ask: Ask): RecordPatch => ({
  requests: withAsked(requestsOf(state), definitionsOf(state), checks, ask),
  runs: runAgain(state.record.runs, ({ check }) => checks.includes(check)),
  waivers: waiversOf(state).filter(({ check }) => !checks.includes(check)),
});

export function planPullRuns(state: PullState): { patch: RecordPatch; views: RunView[] } {
  const { record, pull, base, contents, roles, runResults } = state;
  if (!base || runsAreUnknown(state))
    return { patch: { runs: record.runs.filter(({ sha }) => sha === pull.head) }, views: [] };

  const waivers = standingWaivers(state);
  const definitions = definitionsOf(state);
  const { runs, views } = planRuns({
    ...pullRunRules({
      snapshot: state,
      commandState: commandStateOf(record.ledger),
      comparison: contents.comparison,
      requests: requestsOf(state),
      definitions,
      allowance: grantFor(state.settings, state.ref),
      active: record.active,
      staging: stagingOf(state),
    }),
    definitions,
    current: record.runs,
    outcomes: runResults.outcomes,
    outages: runResults.outages,
    waits: runResults.waits,
    lastAttempt: record.lastAttempt,
    waiverOf: (name) => waivers.find(({ check }) => check === name),
    context: {
      trigger: "pull-request",
      baseBranch: pull.baseBranch,
      baseSha: base.tip,
      headBranch: pull.headBranch,
      title: pull.title,
      isPublic: pull.baseRepo.isPublic,
      writesCache: atLeast(roleOf(roles, pull.author), "write"),
    },
  });
  const lastAttempt = Math.max(record.lastAttempt ?? 0, ...runs.map(({ attempt }) => attempt));
  return { patch: { runs, lastAttempt }, views };
}

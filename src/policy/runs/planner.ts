// Which runs start now, and what their results mean.
import { createHash } from "node:crypto";
import type { Outage } from "../../lib/outage.ts";
import type { Problem } from "../../lib/problem.ts";
import { listed, plural, quoted } from "../../lib/text/words.ts";
import type { CheckState } from "../facts.ts";
import type { RunDefinition, Workload } from "./definitions.ts";
import type { Changes, RunOutcome } from "./types.ts";

/** The circumstances of one attempt. They can change without making a new run. */
interface RunContext {
  trigger: "pull-request" | "push" | "queue" | "tag" | "schedule";
  /** For a tag's run, the tag. */
  baseBranch: string;
  baseSha: string;
  headBranch?: string;
  title?: string;
  /** The pull requests in a merge queue candidate. */
  pulls?: { number: number; head: string; title: string }[];
  isPublic: boolean;
  /** Only code from people with write access may fill a cache that later runs read. */
  writesCache: boolean;
}

export interface WantedRun extends RunDefinition {
  /** The same commit and workload give the same fingerprint, so nothing runs twice unasked. */
  fingerprint: string;
  attempt: number;
  context: RunContext;
  /** The next plan makes a new attempt, on the base as it is then. */
  again?: true;
}

export const runId = ({ fingerprint, attempt }: WantedRun): string => `${fingerprint}-${attempt}`;

export const fingerprintFor = (value: object): string =>
  createHash("sha256").update(JSON.stringify(value)).digest("hex").slice(0, 16);

function fingerprintOf(definition: RunDefinition): string {
  const {
    group,
    key,
    triggers,
    paths,
    branches,
    skipBranches,
    optional,
    concurrency,
    needs,
    rehearsal,
    repeats,
    ...workload
  } = definition;
  return fingerprintFor(workload satisfies Workload);
}

export const runAgain = (runs: WantedRun[], again: (run: WantedRun) => boolean): WantedRun[] =>
  runs.map((run) => (again(run) ? { ...run, again: true } : run));

/** The generated files that a run found out of date, if any. */
export const driftOf = (outcome: RunOutcome | undefined): Changes | undefined =>
  outcome?.kind === "exited" && outcome.changes?.fileCount ? outcome.changes : undefined;

export const hasPassed = (outcome: RunOutcome): boolean =>
  outcome.kind === "exited" && outcome.exitCode === 0 && !driftOf(outcome);

export const secondsTaken = ({ startedAt, finishedAt }: Extract<RunOutcome, { kind: "exited" }>): number =>
  (Date.parse(finishedAt) - Date.parse(startedAt)) / 1000;

/** A run that is wanted, and how far it has got. */
export interface RunView {
  definition: RunDefinition;
  /** Undefined while the run may not start. */
  id: string | undefined;
  /** Why the run may not start. */
  heldBack: Problem | undefined;
  outcome: RunOutcome | undefined;
  outage?: Outage;
  /** What the run waits for on the cluster. */
  wait?: string;
  waiver?: Waiver;
}

export interface RunPlanning {
  definitions: RunDefinition[];
  current: WantedRun[];
  outcomes: Record<string, RunOutcome>;
  outages?: Record<string, Outage>;
  waits?: Record<string, string>;
  /** For attempts that start now. */
  context: RunContext;
  /** New attempts are numbered above this, so that they never take an earlier attempt's result. */
  lastAttempt?: number;
  /** The runs that a wanted run needs are planned too. */
  wants(definition: RunDefinition): boolean;
  holdBack?(definition: RunDefinition, progress: "new" | "started" | "finished"): Problem | undefined;
  waiverOf?(check: string): Waiver | undefined;
}

export function planRuns(planning: RunPlanning): { runs: WantedRun[]; views: RunView[] } {
  const { definitions, current, outcomes, context, lastAttempt = 0 } = planning;
  const planned = new Map<string, { view: RunView; run?: WantedRun }>();

  const plan = (definition: RunDefinition): RunView => {
    const known = planned.get(definition.check);
    if (known) return known.view;
    const needed = definitions.filter(({ check }) => definition.needs.includes(check)).map(plan);
    const fingerprint = fingerprintOf(definition);
    const previous = current.find(
      (run) => run.fingerprint === fingerprint && run.context.baseBranch === context.baseBranch,
    );
    const kept = previous?.again ? undefined : previous;
    const waiver = planning.waiverOf?.(definition.check);

    const progress = !kept ? "new" : outcomes[runId(kept)] ? "finished" : "started";
    const heldBack = planning.holdBack?.(definition, progress) ?? (kept ? undefined : unmetNeeds(needed));
    const attempt = kept?.attempt ?? Math.max(lastAttempt, previous?.attempt ?? 0) + 1;
    const stopped = heldBack || (waiver && progress !== "finished");
    const run = stopped ? undefined : { ...definition, fingerprint, attempt, context: kept?.context ?? context };
    const id = run && runId(run);
    const ofRun = <T>(byId: Record<string, T> | undefined) => byId?.[id ?? ""];
    const [outcome, outage, wait] = [ofRun(outcomes), ofRun(planning.outages), ofRun(planning.waits)];
    const view = { definition, heldBack, waiver, id, outcome, outage, wait };
    planned.set(definition.check, { view, run });
    return view;
  };

  for (const definition of definitions.filter(planning.wants)) plan(definition);
  const inOrder = definitions.flatMap(({ check }) => planned.get(check) ?? []);
  return { runs: inOrder.flatMap(({ run }) => run ?? []), views: inOrder.map(({ view }) => view) };
}

export const stateOf = ({ outcome, waiver }: RunView): CheckState =>
  waiver ? "passed" : !outcome ? "pending" : hasPassed(outcome) ? "passed" : "failed";

function unmetNeeds(needed: RunView[]): Problem | undefined {
  const names = (state: CheckState) =>
    needed.filter((view) => stateOf(view) === state).map(({ definition }) => quoted(definition.name));
  const [failed, pending] = [names("failed"), names("pending")];
  const remedy = "It starts once that passes.";
  if (failed.length > 0) return { cause: `It needs ${listed(failed)}, which failed.`, remedy };
  return pending.length > 0 ? { cause: `It waits for ${listed(pending)}.`, remedy, justWaits: true } : undefined;
}

export function runProblem({ definition, heldBack, outcome, waiver }: RunView): Problem | undefined {
  const check = quoted(definition.check);
  if (waiver) return undefined;
  if (!outcome) return heldBack && { ...heldBack, cause: `${check} hasn't started. ${heldBack.cause}` };
  if (outcome.kind === "broken")
    return {
      cause: `${check} ${outcome.reason === "setup" ? "failed" : "couldn't finish"}. ${outcome.problem.cause}`,
      remedy: outcome.problem.remedy,
    };
  if (outcome.exitCode !== 0) {
    const what = definition.kind === "job" ? `${check} failed` : `The generator of ${check} crashed`;
    return {
      cause: `${what} with exit code ${outcome.exitCode}.`,
      remedy: "Read the end of its log in the check, then push a fix or run it again.",
    };
  }
  const drift = driftOf(outcome);
  if (!drift) return undefined;
  return {
    cause: `${check} found ${plural(drift.fileCount, "generated file")} out of date.`,
    remedy: "Run the generator, commit what it changes and push.",
  };
}

/** A person's decision that a check needn't pass on one head. */
export interface Waiver {
  check: string;
  sha: string;
  by: string;
  kind: "override" | "skip" | "rehearsal";
  /** When the command was typed. */
  at?: number;
}

/** A pull request's job tests the merge result. A push is its own base, and a generator has no base. */
export const revisionOf = ({ kind, sha, context, atHead }: WantedRun) =>
  kind === "job"
    ? {
        sha,
        baseSha: context.baseSha,
        baseBranch: context.trigger === "tag" ? undefined : context.baseBranch,
        asItIs: atHead || context.trigger === "queue",
      }
    : { sha };

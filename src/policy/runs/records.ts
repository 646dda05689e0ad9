// The records behind a run's page. Nothing is decided from them. A stored format: add only optional fields.
import { isDeepStrictEqual } from "node:util";
import type { Outage } from "../../lib/outage.ts";
import type { Problem } from "../../lib/problem.ts";
import { clip } from "../../lib/text/words.ts";
import { hasPassed, runId, type WantedRun } from "./planner.ts";
import type { RunOutcome, RunSecret, StoredResults } from "./types.ts";

const MAX_LISTED = 50;

/** Where an unfinished run stands. */
export interface RunState {
  state: "waiting" | "running";
  /** Why the run waits, or what can't be reached. */
  note?: string;
  /** Set while running. A replacement pod has another id, and a log of its own. */
  pod?: { id: string; secrets: RunSecret[]; cluster?: string };
}

export interface RunEnding {
  result: "passed" | "failed" | "broken";
  exitCode?: number;
  problem?: Problem;
  /** The first of `count` generated files that are out of date. */
  stale?: { count: number; paths: string[] };
  results?: Pick<StoredResults, "key" | "notes" | "tests" | "missing">;
}

/** Times are in milliseconds. */
export interface RunRecord extends Omit<RunState, "state"> {
  id: string;
  state: RunState["state"] | "finished" | "cancelled";
  check: string;
  sha: string;
  attempt: number;
  trigger: WantedRun["context"]["trigger"];
  branch: string;
  /** The pull requests in a merge queue candidate. */
  pulls: number[];
  image: string;
  dir: string;
  commands: string[];
  queuedAt: number;
  startedAt?: number;
  endedAt?: number;
  ending?: RunEnding;
}

export const hasEnded = ({ state }: RunRecord): boolean => state === "finished" || state === "cancelled";

export const newRunRecord = (run: WantedRun, now: number): RunRecord => ({
  id: runId(run),
  state: "waiting",
  check: run.check,
  sha: run.sha,
  attempt: run.attempt,
  trigger: run.context.trigger,
  branch: run.context.baseBranch,
  pulls: run.context.pulls?.map(({ number }) => number) ?? [],
  image: run.image,
  dir: run.dir,
  commands: run.commands.slice(0, MAX_LISTED).map((command) => clip(command, 2000)),
  queuedAt: now,
});

export function resultOf(outcome: RunOutcome): RunEnding["result"] {
  if (outcome.kind === "broken") return outcome.reason === "setup" ? "failed" : "broken";
  return hasPassed(outcome) ? "passed" : "failed";
}

function endingOf(outcome: RunOutcome): RunEnding {
  const { results: stored } = outcome;
  const kept = stored && {
    results: { key: stored.key, notes: stored.notes, tests: stored.tests, missing: stored.missing },
  };
  if (outcome.kind === "broken") return { result: resultOf(outcome), problem: outcome.problem, ...kept };
  const { exitCode, changes } = outcome;
  const paths = changes?.files.slice(0, MAX_LISTED).map(({ path }) => clip(path, 300)) ?? [];
  const stale = changes?.fileCount ? { stale: { count: changes.fileCount, paths } } : {};
  return { result: resultOf(outcome), exitCode, ...stale, ...kept };
}

export function finishedRecord({ note, pod, ...record }: RunRecord, outcome: RunOutcome, now: number): RunRecord {
  const times =
    outcome.kind === "exited"
      ? { startedAt: Date.parse(outcome.startedAt), endedAt: Date.parse(outcome.finishedAt) }
      : { endedAt: now };
  return { ...record, ...times, state: "finished", ending: endingOf(outcome) };
}

const cancelledRecord = ({ note, pod, ...record }: RunRecord, now: number): RunRecord => ({
  ...record,
  state: "cancelled",
  endedAt: now,
});

function movedRecord({ note, pod, startedAt = 0, ...record }: RunRecord, to: RunState, now: number): RunRecord {
  const isSamePod = startedAt > 0 && pod?.id === to.pod?.id;
  return { ...record, ...to, ...(to.state === "running" && { startedAt: isSamePod ? startedAt : now }) };
}

export interface RunsSeen {
  /** The records that have yet to end. */
  open: RunRecord[];
  wanted: WantedRun[];
  /** By run id, like the next three. */
  standings: Record<string, RunState>;
  outages?: Record<string, Outage>;
  outcomes: Record<string, RunOutcome>;
  earlierOutcomes: Record<string, RunOutcome>;
  now: number;
}

/** Only the records that differ, so that a reconcile in which nothing happened writes nothing. */
export function changedRecords(seen: RunsSeen): RunRecord[] {
  const { open, wanted, standings, outages, outcomes, earlierOutcomes, now } = seen;
  const isNew = (id: string) => !earlierOutcomes[id] && !open.some((record) => record.id === id);
  const added = wanted.filter((run) => isNew(runId(run))).map((run) => newRunRecord(run, now));
  const next = (record: RunRecord): RunRecord => {
    const outcome = outcomes[record.id] ?? earlierOutcomes[record.id];
    const state = standings[record.id];
    if (outcome) return finishedRecord(record, outcome, now);
    if (!wanted.some((run) => runId(run) === record.id)) return cancelledRecord(record, now);
    const outage = outages?.[record.id];
    if (outage?.isLasting) return { ...record, note: outage.cause };
    return state ? movedRecord(record, state, now) : record;
  };
  const isStored = (record: RunRecord) => open.some((each) => isDeepStrictEqual(asStored(each), asStored(record)));
  return [...open, ...added].map(next).filter((record) => !isStored(record));
}

/** JSON drops what is undefined. */
const asStored = (record: RunRecord): unknown => JSON.parse(JSON.stringify(record));

// The table of failed checks, and automatic retests.
import { type CheckResult, isFromActions, type JudgedCheck } from "../checks/checks.ts";
import { typedName } from "./definitions.ts";
import { driftOf } from "./planner.ts";

export interface FailureRow {
  name: string;
  attemptId: string;
  sha: string;
  url: string | undefined;
  required: boolean;
  /** Undefined for a check that only its own CI can start. */
  rerun: string | undefined;
  failedTests: string[];
  /** The check failed, and a new attempt has no result yet. */
  rerunning?: boolean;
}

export interface FailureMemory {
  rows: FailureRow[];
  /** Changes with each failure that somebody must look at. */
  notice: string | undefined;
  /** The attempts that people have been told of. */
  announced: string[];
}

export const NO_FAILURES: FailureMemory = { rows: [], notice: undefined, announced: [] };
const MAX_TESTS = 5;

const identity = ({ name, attemptId }: { name: string; attemptId: string }) => `${name} ${attemptId}`;
const isDrift = ({ run }: CheckResult) => driftOf(run?.outcome) !== undefined;

/** A row stays until its check passes or is gone. Drift has a comment of its own. */
export function withFailures(
  memory: FailureMemory,
  checks: JudgedCheck[],
  { head, urlOf, willRetest }: { head: string; willRetest?: boolean; urlOf(check: CheckResult): string | undefined },
): FailureMemory {
  const rows = checks.flatMap((check): FailureRow[] => {
    const { name, attemptId, state, run, external } = check;
    // The gate explains an awaited check, and nothing is being run again.
    if (check.isAwaited) return [];
    if (state === "pending") {
      return memory.rows
        .filter((row) => row.name === name)
        .slice(0, 1)
        .map((row) => ({ ...row, rerunning: true }));
    }
    if (state === "passed" || isDrift(check)) return [];
    const rerun = run ? `/test ${typedName(run.definition)}` : isFromActions(check) ? "/retest" : undefined;
    const failedTests = (run?.outcome?.results?.tests?.failed ?? []).slice(0, MAX_TESTS).map((test) => test.name);
    const url = external ? external.url : urlOf(check);
    return [{ name, attemptId, sha: head, url, required: check.counts, rerun, failedTests }];
  });
  const failed = rows.filter(({ rerunning }) => !rerunning);
  // Some CI reports one failure over and over, so it is announced again only after another state came between.
  const occasion = (row: FailureRow) => (row.rerun ? identity(row) : `${row.name} ${row.sha}`);
  const news = failed.some(
    (row) => row.required && !(willRetest && row.rerun) && !memory.announced.includes(occasion(row)),
  );
  const notice = news ? String(Number(memory.notice ?? 0) + 1) : memory.notice;
  return { rows, notice, announced: failed.map(occasion) };
}

export interface RetestMemory {
  sha: string;
  used: number;
  /** The attempts that the last retest replaced, which GitHub may go on showing for a moment. */
  replaced: string[];
}

type RetestDecision = { do: "retest" | "hold"; failed: JudgedCheck[]; memory: RetestMemory };

/** For a pull request that lacks nothing but passing checks. A round starts once every check that counts has ended. */
export function decideRetest(
  checks: JudgedCheck[],
  budget: number,
  head: string,
  stored: RetestMemory | undefined,
): RetestDecision | undefined {
  const memory = stored?.sha === head ? stored : { sha: head, used: 0, replaced: [] };
  const counted = checks.filter((check) => check.counts);
  const failed = counted.filter(({ state }) => state === "failed");
  const running = counted.some(({ state, run, isAwaited }) => state === "pending" && !run?.heldBack && !isAwaited);
  const worthIt = failed.every(
    (check) => (check.run ? !isDrift(check) : isFromActions(check)) && !memory.replaced.includes(identity(check)),
  );
  if (budget === 0 || failed.length === 0 || running || !worthIt) return undefined;
  // Lifting the hold grants a fresh budget.
  if (memory.used >= budget) return { do: "hold", failed, memory: { sha: head, used: 0, replaced: [] } };
  return { do: "retest", failed, memory: { sha: head, used: memory.used + 1, replaced: failed.map(identity) } };
}

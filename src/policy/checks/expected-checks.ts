// A missing result is not a pass: works out which external checks must still report on a head.
import { unique } from "../../lib/collections.ts";
import type { Problem } from "../../lib/problem.ts";
import { matchesName } from "../../lib/text/patterns.ts";
import { lengthOfTime, listed, quoted, shortSha } from "../../lib/text/words.ts";
import type { ExternalCheck, Pull } from "../facts.ts";
import { arrival, earlierHeads, type HeadHistory } from "../heads.ts";
import type { CheckResult } from "./checks.ts";
import { isRealFailure, latestAttempts } from "./standing-checks.ts";

/** The checks found on some commits. `any` also covers CI that left no name worth waiting for. */
interface EarlierChecks {
  names: string[];
  any: boolean;
}

interface EarlierHead {
  sha: string;
  overridden: string[];
}

interface Failure {
  name: string;
  sha: string;
  /** Undefined where any check of that name will do. */
  reporter?: string;
}

/** The external checks that must still report on a head. A stored format. */
export interface ExpectedChecks {
  head: string;
  baseBranch: string;
  /** When the grace period began. */
  since: number;
  draft: boolean;
  /** When the pull request stopped being a draft, with this head. */
  readyAt?: number;
  /** The checks overridden on this head, remembered for the next head. */
  overridden: string[];
  /** Earlier heads whose results have been read, or that are in `unsettled`. */
  known: string[];
  /** Earlier heads whose results are unread or unfinished. Oldest first. */
  unsettled: EarlierHead[];
  seen: EarlierChecks;
  failed: Failure[];
  /** The checks on the base's recent pull requests. Undefined until they have been read. */
  usual?: EarlierChecks;
  skipsCi?: boolean;
  /** The checks that the last reconcile was waiting for. */
  awaited?: string[];
}

/** Stands for whichever check comes first, where no name can be predicted. */
const ANY_CI = "other-ci";
const MAX_HEADS = 10;
const MAX_NAMES = 500;

/** Never earlier than the real arrival, since an observation only says that the head was there by then. */
function arrivalOf({ sightings: observations }: HeadHistory, { head, createdAt, readAt }: Pull): number {
  const firstSeen = arrival(observations, (sha) => sha === head);
  return Math.max(createdAt, Math.min(readAt, firstSeen));
}

/** Follows a push, a change of base or the end of a draft. `parent` stands in for heads that nobody recorded. */
export function following(
  before: ExpectedChecks | undefined,
  pull: Pull,
  heads: HeadHistory,
  parent?: string,
): ExpectedChecks {
  const { head, baseBranch, draft, readAt } = pull;
  const { known = [], unsettled = [], seen = { names: [], any: false }, failed = [] } = before ?? {};
  const earlier = earlierHeads(heads, head).reverse();
  const left = before && before.head !== head ? [{ sha: before.head, overridden: before.overridden }] : [];
  const found = unique([...(parent && !earlier.includes(parent) ? [parent] : []), ...earlier])
    .filter((sha) => !known.includes(sha) && sha !== before?.head)
    .slice(-MAX_HEADS)
    .map((sha) => ({ sha, overridden: [] }));
  const isReady = before?.draft === true && !draft;
  const isMoved = before !== undefined && before.baseBranch !== baseBranch;
  return {
    ...(before?.head === head ? before : { head, since: arrivalOf(heads, pull), overridden: [], seen, failed }),
    ...(isReady && { since: readAt, readyAt: before.head === head ? readAt : undefined }),
    ...(isMoved && { since: readAt, usual: undefined }),
    baseBranch,
    draft,
    known: earlier,
    unsettled: [...unsettled, ...left, ...found],
  };
}

/** A workflow's name is not a check's name, and an unexpanded matrix's name never recurs. */
const mayRecur = ({ name, isWholeRun }: ExternalCheck) => !isWholeRun && !name.includes("${{");

const heeded = (checks: ExternalCheck[], ignored: string[]) =>
  latestAttempts(checks).filter(({ name }) => !matchesName(ignored, name));

/** The App or the workflow, whatever event started it. */
const reporterOf = ({ source, workflowRun }: ExternalCheck) => workflowRun?.workflow.split(" ")[0] ?? source;

const answers = (check: ExternalCheck, { name, reporter }: Failure) =>
  check.name === name && !check.isWholeRun && (reporter === undefined || reporter === reporterOf(check));

function withHead(expected: ExpectedChecks, { sha, overridden }: EarlierHead, latest: ExternalCheck[]) {
  const named = latest.filter(mayRecur);
  const failing = named.filter((it) => isRealFailure(it) || it.followsFailure);
  const ended = [...failing, ...named.filter(({ state }) => state === "passed")];
  const failed = [
    ...expected.failed.filter((failure) => !ended.some((check) => answers(check, failure))),
    ...failing.map((check) => ({ name: check.name, sha, reporter: reporterOf(check) })),
  ];
  const names = unique([...named.map(({ name }) => name), ...expected.seen.names]).slice(0, MAX_NAMES);
  return {
    ...expected,
    failed: failed.filter(({ name }) => !overridden.includes(name)).slice(-MAX_NAMES),
    seen: { names, any: expected.seen.any || latest.length > 0 },
  };
}

/**
 * Adds the unsettled heads' results. `now` includes every head. `kept` stops before the first earlier head that is
 * still running a check which the current head lacks.
 */
export function withEarlierResults(
  expected: ExpectedChecks,
  results: ExternalCheck[][],
  present: ExternalCheck[],
  ignored: string[],
): { now: ExpectedChecks; kept: ExpectedChecks } {
  let [now, kept] = [expected, expected];
  let isSettled = true;
  for (const [index, earlier] of expected.unsettled.entries()) {
    const latest = heeded(results[index] ?? [], ignored);
    const later = expected.unsettled.slice(index + 1);
    const mayYetFail = (check: ExternalCheck) =>
      check.state === "pending" &&
      !present.some(({ name, workflowRun }) => (check.isWholeRun ? workflowRun?.name : name) === check.name);
    now = withHead(now, earlier, latest);
    isSettled &&= later.length >= MAX_HEADS || !latest.some(mayYetFail);
    if (isSettled) kept = { ...now, unsettled: later };
  }
  return { now, kept };
}

/** The checks that ran on at least half of the sampled pull requests that had any CI. */
export function usualChecks(samples: ExternalCheck[][], ignored: string[]): EarlierChecks {
  const withCi = samples.map((checks) => heeded(checks, ignored)).filter((checks) => checks.length > 0);
  const lists = withCi.map((checks) => checks.filter(mayRecur).map(({ name }) => name));
  const isUsual = (name: string) => lists.filter((names) => names.includes(name)).length * 2 >= lists.length;
  return { names: unique(lists.flat()).filter(isUsual).slice(0, MAX_NAMES), any: withCi.length > 0 };
}

interface Awaiting {
  present: ExternalCheck[];
  /** Required checks block while absent anyway. */
  required: string[];
  ignored: string[];
  grace: number;
  now: number;
}

/** The checks that haven't reported, as pending results. `lapsesAt` is the end of the grace period. */
export function awaitedChecks(
  { failed, seen, usual, since, skipsCi, readyAt, overridden }: ExpectedChecks,
  { present, required, ignored, grace, now }: Awaiting,
): { awaited: CheckResult[]; lapsesAt: number | undefined } {
  const latest = heeded(present, ignored);
  const isWanted = (name: string) =>
    !required.includes(name) && !overridden.includes(name) && !matchesName(ignored, name);
  const isMissing = (name: string) => isWanted(name) && !present.some((it) => it.name === name && !it.isWholeRun);
  // Any check of the same name satisfies a required check, so once one has reported, the failed check is owed here.
  const isOwed = (name: string) =>
    isWanted(name) || (required.includes(name) && !overridden.includes(name) && present.some((it) => it.name === name));
  const owed = failed.filter((failure) => isOwed(failure.name) && !present.some((check) => answers(check, failure)));

  const foretold = unique([...seen.names, ...(usual?.names ?? [])]).filter((name) => !matchesName(ignored, name));
  const expectsAny = (seen.any || usual?.any) && foretold.length + latest.length === 0;
  // Many workflows skip their jobs on a draft, and start them once it is ready.
  const skippedAsDraft = unique(latest.map(({ name }) => name)).filter(
    (name) =>
      readyAt !== undefined &&
      !overridden.includes(name) &&
      latest.every((it) => it.name !== name || (it.skipped && (it.changedAt ?? 0) <= readyAt)),
  );
  const inGrace = now < since + grace;
  const silent = (expectsAny ? [ANY_CI] : foretold).filter(
    (name) => isMissing(name) && !owed.some((each) => each.name === name),
  );
  const skipped = skipsCi ? silent : [];
  const starting = inGrace ? [...(skipsCi ? [] : silent), ...skippedAsDraft] : [];

  const all = (names: string[], problem: (names: string) => Problem): CheckResult[] => {
    const shared = problem(names[0] === ANY_CI ? "other CI" : listed(names.map(quoted), "and", 30));
    return names.map((name) => ({ name, state: "pending", attemptId: "", problem: shared, isAwaited: true }));
  };
  const override = (names: string[]) => quoted(`/override ${names.length === 1 ? typed(names[0] ?? "") : "NAME…"}`);
  const owedNames = unique(owed.map(({ name }) => name));
  const failedOn = listed(unique(owed.map(({ sha }) => quoted(shortSha(sha)))));
  const reword = "Take the marker out of the commit's message and push";
  return {
    awaited: [
      ...all(owedNames, (names) => ({
        cause: `${names} failed on ${failedOn}, and this head has no result yet.`,
        remedy: `${skipsCi ? reword : "Wait for that CI, or start it"}. If it no longer applies, an admin can ${override(owedNames)}.`,
      })),
      ...all(skipped, (names) => ({
        cause: `The head's commit message tells CI to skip it, so there is no result from ${names}.`,
        remedy: `${reword}, or an admin can ${override(skipped)}.`,
      })),
      ...all(starting, (names) => ({
        cause: `Waiting for ${names} to start.`,
        remedy: `Nothing to do: what doesn't start within ${lengthOfTime(grace)} isn't waited for.`,
        justWaits: true,
      })),
    ],
    lapsesAt: starting.length > 0 ? since + grace : undefined,
  };
}

const typed = (name: string) => (/[\s,]/.test(name) ? `"${name}"` : name);

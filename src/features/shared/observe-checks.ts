// Reads the head's checks, and infers which checks to expect from earlier heads and other pull requests.

import { readCommit } from "../../git/patch.ts";
import { readExternalChecks, recentHeads, withStatusStarts } from "../../github/earlier-checks.ts";
import { unique } from "../../lib/collections.ts";
import { judgeChecks } from "../../policy/checks/checks.ts";
import { awaitedChecks, following, usualChecks, withEarlierResults } from "../../policy/checks/expected-checks.ts";
import { dependsOnBase, followOtherBases, mayBeForOtherBase } from "../../policy/checks/other-bases.ts";
import { commandStateOf } from "../../policy/command-log.ts";
import { turnsCiOff } from "../../policy/commit-messages.ts";
import type { ExternalCheck } from "../../policy/facts.ts";
import type { Reader } from "./feature.ts";
import { planChecks, type SeenChecks } from "./plan/check-facts.ts";
import { requiredChecksOf, runChecksOf, waiversOf } from "./plan/run-specs.ts";
import { statusesSetAside } from "./plan/stand-ins.ts";
import type { PullState } from "./plan/state.ts";

export async function observeChecks(io: Reader, state: PullState): Promise<SeenChecks> {
  const { pull, record } = state;
  const commit = await io.checks();
  const [otherBases, awaited] = await Promise.all([
    observeOtherBases(io, state, commit.external),
    observeAwaited(io, state, commit.external),
  ]);
  const needsDates = record.heads.retargetedAt !== undefined || otherBases.length > 0;
  const external = needsDates ? await withStatusStarts(io.api, pull.head, commit.external) : commit.external;
  return { ...commit, ...awaited, external, otherBases };
}

/** For tasks. A task's own patch must build on `patch`, which has the runs behind the checks. */
export async function observeJudgedChecks(io: Reader, state: PullState) {
  const { facts, patch } = planChecks(state, await observeChecks(io, state));
  return { ...facts, judged: judgeChecks(facts, state.config), patch };
}

/** While this is false the gate is closed anyway, so other pull requests needn't be read. */
function mayOpenSoon({ record, config, revision }: PullState): boolean {
  const { lgtms, merge } = commandStateOf(record.ledger);
  return config.approval.lgtm === 0 || merge !== undefined || lgtms.some(({ sha }) => revision.equivalents.has(sha));
}

/** The index lacks a twin whose webhook is late or lost, so GitHub is asked before a merge or a green gate. */
export const looksForTwins = (state: PullState): boolean =>
  state.isConfirming || (mayOpenSoon(state) && !state.record.gate?.mayBeGreen);

/** GitHub is asked only where a twin is known or hinted at, or the gate is about to rest on these checks. */
async function observeOtherBases(
  { repos, ref, proposals, openAtHead }: Reader,
  state: PullState,
  checks: ExternalCheck[],
) {
  const { pull, record } = state;
  const known = record.otherBases ?? [];
  const twins = unique([
    ...(await repos.openAtHead(ref, pull.head)),
    ...known.flatMap(({ number, closedAt }) => (closedAt === undefined ? number : [])),
  ]).filter((number) => number !== pull.number);
  const asks =
    twins.length > 0 || mayBeForOtherBase(checks, pull.createdAt) || (checks.some(dependsOnBase) && mayOpenSoon(state));
  const [read, open] = await Promise.all([
    asks ? proposals(twins) : [],
    looksForTwins(state) ? openAtHead() : undefined,
  ]);
  return followOtherBases(known, [...read, ...(open?.found ?? [])], pull);
}

async function observeAwaited({ api, mirror }: Reader, state: PullState, present: ExternalCheck[]) {
  const { pull, record, contents, config } = state;
  // Git can't be asked, which blocks the gate already.
  if (contents.doubts.length > 0) return { awaited: [], expected: record.expected };

  const { ignoreChecks, checkGrace: grace } = config.merge;
  const ignored = [...ignoreChecks, ...statusesSetAside(state)];
  const read = (shas: string[]) => readExternalChecks(api, shas);
  const readUsual = async () => usualChecks(await read(await recentHeads(api, pull)), ignored);
  const lacksPast = !record.expected && record.heads.openedWith === undefined && pull.commitCount > 1;
  const parent = lacksPast ? (await readCommit(mirror, pull.head)).parents[0] : undefined;
  const ownParent = parent === contents.comparison.mergeBase ? undefined : parent;
  const expected = {
    ...following(record.expected, pull, record.heads, ownParent),
    overridden: waiversOf(state).map(({ check }) => check),
  };

  const looksAround = !expected.usual && mayOpenSoon(state);
  const inGrace = pull.readAt < expected.since + grace;
  if (looksAround && inGrace) expected.usual = await readUsual();
  const results = await read(expected.unsettled.map(({ sha }) => sha));
  const expectsCi = expected.seen.any || expected.usual?.any || results.flat().length > 0;
  if (expectsCi || (looksAround && !inGrace))
    expected.skipsCi ??= turnsCiOff((await readCommit(mirror, pull.head)).message);
  if (looksAround && expected.skipsCi) expected.usual ??= await readUsual();

  const { now, kept } = withEarlierResults(expected, results, present, ignored);
  // A job that has taken over another CI's check answers for it.
  const required = [...requiredChecksOf(state), ...runChecksOf(state)];
  const { awaited, lapsesAt } = awaitedChecks(now, { present, required, ignored, grace, now: pull.readAt });
  return {
    awaited,
    expected: { ...kept, awaited: awaited.map(({ name }) => name) },
    requeueInMs: lapsesAt && (lapsesAt - pull.readAt) * 1000,
  };
}

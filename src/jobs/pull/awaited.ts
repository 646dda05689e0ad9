// Reads what tells which checks a head should get: its earlier heads, and its base's recent pull requests.
import { commitId, git } from "../../git/run.ts";
import { readExternalChecks, recentHeads } from "../../github/earlier-checks.ts";
import type { CheckResult } from "../../policy/checks.ts";
import { awaitedChecks, following, turnsCiOff, usualChecks, withEarlierResults } from "../../policy/expected-checks.ts";
import type { ExternalCheck } from "../../policy/facts.ts";
import { standingOf } from "../../policy/ledger.ts";
import type { Surroundings } from "./gather.ts";
import { waiversOf } from "./orders.ts";
import type { Step } from "./step.ts";

async function readHeadCommit({ mirror, pull }: Step) {
  await mirror.fetch(pull.head);
  const { text } = await git(mirror.dir, ["log", "-1", "--format=%P%n%B", commitId(pull.head)]);
  return { parent: /^\w+/.exec(text)?.[0], skipsCi: turnsCiOff(text) };
}

/** Until then the gate is closed anyway, and looking at other pull requests would be wasted. */
function mayOpenSoon({ record }: Step, { config, revision }: Surroundings): boolean {
  const { lgtms, merge } = standingOf(record.ledger);
  return config.approval.lgtm === 0 || merge !== undefined || lgtms.some(({ sha }) => revision.equivalents.has(sha));
}

export async function gatherAwaited(
  step: Step,
  surroundings: Surroundings,
  present: ExternalCheck[],
  required: string[],
): Promise<{ awaited: CheckResult[]; againInMs?: number | undefined }> {
  const { api, pull, record } = step;
  const { contents, config } = surroundings;
  // Git can't be asked, and the gate has that doubt.
  if (contents.doubts.length > 0) return { awaited: [] };
  const { ignoreChecks: ignored, checkGrace: grace } = config.merge;
  const read = (shas: string[]) => Promise.all(shas.map((sha) => readExternalChecks(api, sha)));

  const lacksPast = !record.expected && record.heads.openedWith === undefined && pull.commitCount > 1;
  const parent = lacksPast ? (await readHeadCommit(step)).parent : undefined;
  const ownParent = parent === contents.comparison.mergeBase ? undefined : parent;
  const expected = following(record.expected, pull, record.heads, ownParent);
  expected.overridden = waiversOf(step).map(({ check }) => check);

  const looksAround = !expected.usual && mayOpenSoon(step, surroundings);
  const inGrace = pull.readAt < expected.since + grace;
  if (looksAround && inGrace) expected.usual = usualChecks(await read(await recentHeads(api, pull)), ignored);
  const results = await read(expected.unsettled.map(({ sha }) => sha));
  const expectsCi = expected.seen.any || expected.usual?.any || results.flat().length > 0;
  if (expectsCi || (looksAround && !inGrace)) expected.skipsCi ??= (await readHeadCommit(step)).skipsCi;
  if (looksAround && expected.skipsCi)
    expected.usual ??= usualChecks(await read(await recentHeads(api, pull)), ignored);

  const { now, kept } = withEarlierResults(expected, results, present, ignored);
  const { awaited, lapsesAt } = awaitedChecks(now, { present, required, ignored, grace, now: pull.readAt });
  record.expected = { ...kept, awaited: awaited.map(({ name }) => name) };
  return { awaited, againInMs: lapsesAt && (lapsesAt - pull.readAt) * 1000 };
}

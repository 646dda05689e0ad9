// Shows each push job as a check run on its commit.
import { createHash } from "node:crypto";
import { pageUrl, runPath } from "../../../config/page-urls.ts";
import type { Settings } from "../../../config/settings.ts";
import { cancelCheck, readChecks, showCheck } from "../../../github/checks.ts";
import type { RepoApi } from "../../../github/repo.ts";
import { listed, quoted } from "../../../lib/text/words.ts";
import { latestOwn } from "../../../policy/checks/own-checks.ts";
import { hasPassed, runId } from "../../../policy/runs/planner.ts";
import { resultUrls } from "../../../policy/runs/result-urls.ts";
import type { RunResults } from "../../../store/pull-record.ts";
import { type Build, PUSHES_NUMBER, type PushJob } from "../../../store/pushes.ts";
import { runReport } from "../../shared/plan/run-reports.ts";
import { awaitedBy, hasHopelessNeed, refKey } from "../plan/push-builds.ts";
import { UNREAD_TAG } from "../plan/tag-builds.ts";

const PREFIX = `v1/${PUSHES_NUMBER}/`;

export const isPushCheck = (externalId: string | null | undefined): boolean => externalId?.startsWith(PREFIX) ?? false;

/** A stored format. Branches and tags can share a commit, and each keeps to its own check runs. */
const tagOf = (build: Build) => createHash("sha256").update(refKey(build)).digest("hex").slice(0, 12);

export const isCheckOf = (build: Build, { run }: PushJob, externalId: string): boolean =>
  externalId.startsWith(`${PREFIX}${tagOf(build)}/${run.fingerprint}-`);

/** Brings one job's check run up to date, and records that in the job. Answers whether anything changed. */
export async function showJob(
  api: RepoApi,
  settings: Settings,
  build: Build,
  job: PushJob,
  { outcomes, outages, waits }: RunResults,
): Promise<boolean> {
  const { run } = job;
  const id = runId(run);
  const outcome = outcomes[id];
  const awaited = awaitedBy(build, job);
  const phase = awaited.length > 0 ? "waiting" : "started";
  const hopeless = hasHopelessNeed(build, job) ? "A job that it needs didn't pass." : undefined;
  const cancellation = outcome ? undefined : (job.cancel ?? hopeless);
  const outage = outages?.[id];
  const wait = waits?.[id];
  const shownDelay = outage?.isLasting ? outage.cause : wait;
  if (job.ended || (job.shown === phase && job.shownDelay === shownDelay && !outcome && !cancellation)) return false;

  const tag = tagOf(build);
  const own = (await readChecks(api, build.sha)).own.filter(({ externalId }) => externalId.startsWith(PREFIX + tag));
  if (cancellation) {
    const check = latestOwn(own, PUSHES_NUMBER, run.check);
    if (cancellation === UNREAD_TAG) {
      // The check is made only to carry the reason and the Re-run button.
      const report = { name: run.check, runId: `${tag}/${id}`, title: "Not started", summary: cancellation };
      await showCheck(api, { number: PUSHES_NUMBER, head: build.sha }, own, { ...report, state: "cancelled" });
    } else if (check && !check.completed) await cancelCheck(api, check.id, cancellation);
    job.ended = "cancelled";
    return true;
  }

  const heldBack =
    awaited.length > 0
      ? { cause: `It needs ${listed(awaited.map(quoted))}.`, remedy: "It starts once that has passed." }
      : undefined;
  const links = outcome?.results && resultUrls(settings, outcome.results);
  const report = runReport({ definition: run, id: heldBack ? undefined : id, heldBack, outcome, outage, wait }, links);
  const detailsUrl = heldBack
    ? undefined
    : pageUrl(settings, runPath({ ...api.at, number: PUSHES_NUMBER }, id), run.context.isPublic);
  await showCheck(api, { number: PUSHES_NUMBER, head: build.sha }, own, {
    ...report,
    detailsUrl,
    runId: `${tag}/${id}`,
  });
  job.shown = phase;
  job.shownDelay = shownDelay;
  if (outcome) job.ended = hasPassed(outcome) ? "passed" : "failed";
  return true;
}

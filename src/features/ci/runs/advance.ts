// Advances one run by a step, or lets it wait out an outage.
import { Readable } from "node:stream";
import { MAIN_CLUSTER } from "../../../config/staging-grant.ts";
import { checkoutFor } from "../../../git/job-checkout.ts";
import { readTestedFiles } from "../../../git/tested-files.ts";
import { outageIn } from "../../../k8s/outage.ts";
import { advanceRun, cannotStart, isNearDeadline, patienceOf } from "../../../k8s/runs/index.ts";
import type { RunIo, RunProgress } from "../../../k8s/runs/job.ts";
import { prolonged, Unavailable } from "../../../lib/outage.ts";
import { type Problem, ProblemError } from "../../../lib/problem.ts";
import { NoRoom } from "../../../lib/system/room.ts";
import { lengthOfTime } from "../../../lib/text/words.ts";
import { trialOf } from "../../../policy/runs/flakes.ts";
import { confidentialFor, privilegesOf, refusalOf } from "../../../policy/runs/grants.ts";
import { layoutOf, placedRepos } from "../../../policy/runs/layout.ts";
import { revisionOf, runId, type WantedRun } from "../../../policy/runs/planner.ts";
import { type Allowance, profileOf } from "../../../policy/runs/pod-profiles.ts";
import type { RunOutcome, RunPast, RunSpec, SetupProgress } from "../../../policy/runs/types.ts";
import { resultsKey, storeResults } from "../../../results/index.ts";
import type { RunResults } from "../../../store/pull-record.ts";
import { isPushes } from "../../../store/pushes.ts";
import { problemsFrom } from "../../shared/retry.ts";
import type { ClusterRun, RunClusters, SetupStep } from "../../shared/run-clusters.ts";
import { NO_CLUSTER, type ReconcileContext } from "../../shared/services.ts";
import { withProwVariables } from "../plan/prow-env.ts";
import { furtherCheckout } from "./further-checkouts.ts";

/** About two minutes of retries, for an error that is no outage. */
const MAX_FAILURES = 9;
/** Ten minutes for a run's pod to start, and half an hour for its result to be read. */
const BEYOND_TIMEOUT_SECONDS = 40 * 60;

export const podId = (run: WantedRun, { losses }: RunResults) => `${runId(run)}-${losses[runId(run)] ?? 0}`;

const hasKubeconfig = ({ cluster, deployment }: WantedRun): boolean => Boolean(cluster ?? deployment);

export function specOf(
  { ref: pull, settings }: Pick<ReconcileContext, "ref" | "settings">,
  run: WantedRun,
  id: string,
  grant: Allowance,
): RunSpec {
  const { name, sha, image, dir, commands, env, timeoutSeconds, collectChanges } = run;
  const layout = layoutOf(run, `${pull.owner}/${pull.repo}`, new URL(settings.github.webUrl).hostname);
  const work = { name, sha, image, dir, commands, env, timeoutSeconds, collectChanges, layout };
  const spec = { id, pull, ...work, ...privilegesOf(run, grant, pull), hasKubeconfig: hasKubeconfig(run) };
  if (run.kind !== "job") return spec;
  return withProwVariables(spec, run, { id, pull, webUrl: settings.github.webUrl, nowMs: Date.now() });
}

/** A full disk says nothing about the code, so the run waits as in any outage. */
function waitForRoom(error: unknown): never {
  const cause = "Slipway is out of disk space for this run's checkout, and whoever runs it can add some.";
  throw error instanceof NoRoom ? new Unavailable(cause, { cause: error }) : error;
}

const howToRetry = ({ ref }: ReconcileContext, { context }: WantedRun): string =>
  context.trigger === "schedule"
    ? "Wait for its next run"
    : context.trigger === "queue"
      ? "Try again"
      : isPushes(ref)
        ? "Re-run the check"
        : "Comment `/retest`";

const lostToOutage = (problem: Problem): RunOutcome => ({
  kind: "broken",
  reason: "cannot-start",
  problem,
  logTail: "",
  isOutage: true,
});

export interface RunsContext extends ReconcileContext {
  runClusters: RunClusters;
}

/** `setup` is what the next step needs of this one, and `requeueInMs` how soon it is due. */
export type Advanced = RunProgress & { setup?: SetupProgress; requeueInMs?: number };

/** Rejects while an outage holds the run up. `excusedMs` is how long outages have held it up so far. */
async function advance(
  ctx: RunsContext,
  run: WantedRun,
  id: string,
  grant: Allowance,
  excusedMs: number,
  past: RunPast | undefined,
): Promise<Advanced> {
  const { ref, settings, mirrors, storage, lease, runClusters } = ctx;
  const cluster = ctx.clusters.get(profileOf(run, grant)?.cluster ?? MAIN_CLUSTER);
  if (!cluster) return { state: "finished", outcome: cannotStart(NO_CLUSTER) };
  try {
    lease.assertHeld();
    let passedTests: string[] = [];
    const runs = { ...settings.runs, patienceSeconds: patienceOf(settings.runs) + Math.round(excusedMs / 1000) };
    const job: ClusterRun = { run, id, setup: past?.setup };
    const io: RunIo = {
      checkout: () => checkoutFor(mirrors.of(ref), revisionOf(run)).catch(waitForRoom),
      furtherCheckouts: placedRepos(run, new URL(settings.github.webUrl).hostname).map((each) => ({
        folder: each.folder,
        checkout: () => furtherCheckout(ctx, each, confidentialFor(run, grant).repos).catch(waitForRoom),
      })),
      async collect(given, hasFailed) {
        const key = resultsKey(ref.repoId, `${ref.number}-${id}`);
        const isLastChance = excusedMs > 0 && (await isNearDeadline(cluster, runs, ref, id));
        const {
          files,
          notes = [],
          secrets = [],
        } = hasFailed && hasKubeconfig(run) ? await runClusters.evidence(ctx, job, given.secrets) : {};
        const sources = {
          ...given,
          files,
          notes: [...notes, ...(job.setup?.notes ?? [])],
          secrets: [...given.secrets, ...secrets],
        };
        const results = await storeResults(storage, key, sources, {
          isPublic: run.context.isPublic,
          dir: run.dir,
          // A result is worth more than its annotations.
          readTested: () =>
            readTestedFiles(mirrors.of(ref), run.sha).catch((error: unknown) => {
              ctx.log.warn({ err: error, check: run.check }, "Can't place a run's failed tests");
              return undefined;
            }),
          waitsOut: (error) => (outageIn(error) ? !isLastChance : ctx.failures < MAX_FAILURES),
          onLoss: (error) => ctx.log.error({ err: error, check: run.check }, "Can't store a run's results"),
        });
        passedTests = results.passedTests;
        return results.stored;
      },
    };
    const build = async (other: WantedRun, otherId: string): Promise<RunProgress> => {
      const refusal = refusalOf(other, grant, ref);
      return refusal
        ? { state: "finished", outcome: cannotStart(refusal) }
        : advance(ctx, other, otherId, grant, excusedMs, undefined);
    };
    const step = run.cluster && (await runClusters.prepare(ctx, job, build).catch(waitForRoom));
    if (step?.state === "ended") return { state: "finished", outcome: step.outcome };
    if (step?.state === "failed") return { state: "finished", outcome: await failedSetup(step, io) };
    job.setup = step?.setup;
    const waiting = step?.state === "waiting" ? step : undefined;
    if (waiting && !waiting.mayStart) return waiting;
    if (hasKubeconfig(run)) io.access = async () => (waiting ? undefined : runClusters.access(ctx, job));
    const progress = await advanceRun(cluster, runs, specOf(ctx, run, id, grant), io, past);
    if (progress.state === "finished" && run.kind === "job" && !run.rehearsal) {
      const work = [
        run.image,
        run.dir,
        run.commands,
        run.env,
        run.timeoutSeconds,
        run.resources,
        run.secrets,
        ...(run.pod ? [run.pod] : []),
      ];
      const trial = trialOf(run.check, work, progress.outcome, passedTests);
      if (trial) await ctx.flakes.record(ref, trial);
    }
    return waiting && progress.state === "waiting" ? waiting : { ...progress, setup: job.setup };
  } catch (error) {
    if (outageIn(error)) throw error;
    const remedy = `${howToRetry(ctx, run)} once the server's owner has looked at its log.`;
    const [problem] = problemsFrom(error, ctx.failures >= MAX_FAILURES, remedy) ?? [];
    if (!problem) throw error;
    ctx.log.warn({ err: error, check: run.check }, "Gave up on a run");
    return { state: "finished", outcome: (error instanceof ProblemError ? cannotStart : lostToOutage)(problem) };
  }
}

/** The commands never ran, so the log is what was found. */
async function failedSetup(
  { problem, findings }: Extract<SetupStep, { state: "failed" }>,
  io: RunIo,
): Promise<RunOutcome> {
  const lines = findings.flatMap(({ cause, remedy, detail }) => [
    `${cause} ${remedy}`,
    ...(detail ? [detail] : []),
    "",
  ]);
  const log = Readable.from([Buffer.from([problem.cause, "", ...lines].join("\n"))]);
  const results = await io.collect({ log, secrets: [] }, true);
  return { kind: "broken", reason: "setup", problem, findings, results, logTail: results.logTail };
}

/** Undefined while an outage holds the run up, which is tolerated until the run's deadline. */
export async function advanceOrWait(
  ctx: RunsContext,
  results: Required<RunResults>,
  run: WantedRun,
  grant: Allowance,
): Promise<Advanced | undefined> {
  const { outages, excusedMs, pasts } = results;
  const id = runId(run);
  const triedAtMs = Date.now();
  // How long outages have held the run up. Its pod gets that much longer to start.
  const excused = () => (excusedMs[id] ?? 0) + triedAtMs - (outages[id]?.sinceMs ?? triedAtMs);
  const endOutage = () => {
    if (outages[id]) excusedMs[id] = excused();
    delete outages[id];
  };
  try {
    const progress = await advance(ctx, run, podId(run, results), grant, excused(), pasts[id]);
    endOutage();
    return progress;
  } catch (error) {
    const cause = outageIn(error);
    if (!cause) {
      endOutage();
      throw error;
    }
    ctx.log.warn({ err: error, check: run.check }, "An outage holds a run up");
    outages[id] = prolonged(outages[id], cause, triedAtMs, Date.now());
    const deadline = run.timeoutSeconds + BEYOND_TIMEOUT_SECONDS;
    if (Date.now() - outages[id].sinceMs <= deadline * 1000) return undefined;
    endOutage();
    const outcome = lostToOutage({
      cause: `${cause} That has lasted past the run's deadline of ${lengthOfTime(deadline)}.`,
      remedy: `${howToRetry(ctx, run)} once it is back. The server's log has the details.`,
    });
    return { state: "finished", outcome };
  }
}

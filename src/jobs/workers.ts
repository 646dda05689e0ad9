import { Worker, type WorkerOptions } from "bullmq";
import { followWatchedLogs } from "../features/ci/runs/live-logs.ts";
import { noteTick } from "../features/ci/schedules/prompts.ts";
import { retryDelay } from "../features/shared/retry.ts";
import type { Services } from "../features/shared/services.ts";
import { issueKubeconfig } from "../features/staging/throwaway/for-people.ts";
import { keepPool } from "../features/staging/throwaway/pool.ts";
import { clustersOfJobs } from "../k8s/clusters.ts";
import { watchOwned } from "../k8s/watch.ts";
import type { KubeconfigRequest } from "../store/kubeconfigs.ts";
import {
  ADOPTIONS_QUEUE,
  type AdoptionJob,
  BACKGROUND_QUEUE,
  CLUSTERS_QUEUE,
  CONTROLLERS,
  EVENTS_QUEUE,
  QUEUE_PREFIX,
  SWEEP_QUEUE,
  TICKS_QUEUE,
  TIMER_JOB,
  TURNS_QUEUE,
  URGENT_QUEUE,
} from "../store/queues.ts";
import { tickOf } from "../store/schedulers.ts";
import { opened, type Versioned } from "../store/store.ts";
import { keepDiskInOrder } from "./disk.ts";
import { runEvents } from "./events.ts";
import { adopt } from "./installations.ts";
import { runReconcile } from "./reconcile.ts";
import { startRecovery } from "./recovery/index.ts";
import { sweep } from "./sweep.ts";
import { giveTurns } from "./turns.ts";

/** Each controller has its own concurrency, so that uploads and renders never keep a command waiting. */
export async function startWorkers(services: Services): Promise<{ stop(): Promise<void> }> {
  const disk = await keepDiskInOrder(services);
  const { settings, redis, log, cluster, clusters, workQueues } = services;
  const options: WorkerOptions = {
    connection: redis,
    prefix: QUEUE_PREFIX,
    concurrency: settings.concurrency,
    lockDuration: settings.leaseMs,
    stalledInterval: settings.leaseMs / 2,
    // A job whose worker was killed is always picked up again.
    maxStalledCount: Number.MAX_SAFE_INTEGER,
    runRetryDelay: 500,
    settings: { backoffStrategy: (failures, _type, error) => retryDelay(error, failures) },
  };
  const oneAtATime = { ...options, concurrency: 1 };
  const workers = [
    // One at a time keeps GitHub's order where possible; each event takes only a few Redis calls.
    new Worker(EVENTS_QUEUE, (job) => runEvents(services, job), oneAtATime),
    ...CONTROLLERS.map(
      (controller) => new Worker(controller, (job) => runReconcile(services, controller, job), options),
    ),
    new Worker(URGENT_QUEUE, (job) => runReconcile(services, "pull", job), options),
    new Worker(BACKGROUND_QUEUE, (job) => runReconcile(services, "pull", job), { ...options, concurrency: 2 }),
    new Worker<Versioned<AdoptionJob>>(ADOPTIONS_QUEUE, (job) => adopt(services, opened(job.data)), oneAtATime),
    new Worker(TICKS_QUEUE, (job) => noteTick(services, tickOf(job)), options),
    new Worker(
      TURNS_QUEUE,
      ({ name }) => (name === TIMER_JOB ? workQueues.giveTurns() : giveTurns(services)),
      oneAtATime,
    ),
    new Worker(SWEEP_QUEUE, () => sweep(services), oneAtATime),
    new Worker<Versioned<KubeconfigRequest>>(
      CLUSTERS_QUEUE,
      ({ name, data }) =>
        name === "kubeconfig" ? issueKubeconfig(services, opened(data)) : keepPool(services, name === "follow-up"),
      { ...options, concurrency: 4 },
    ),
  ];
  for (const worker of workers) {
    worker.on("error", (error) => log.debug({ err: error, queue: worker.name }, "A worker's connection failed"));
    worker.on("failed", (job, error) =>
      log.warn({ err: error, queue: worker.name, delivery: job?.data.delivery }, "A job failed"),
    );
  }

  const askForSweep = () =>
    workQueues.sweep(settings.sweepMs).catch((error) => log.warn({ err: error }, "Can't queue a sweep"));
  const sweeps = setInterval(askForSweep, settings.sweepMs);
  void askForSweep();

  const pods = clustersOfJobs(clusters, Object.values(settings.podProfiles)).map((each) =>
    watchOwned(each, {
      path: `/api/v1/namespaces/${settings.runs.namespace}/pods`,
      onChange: (pull) => workQueues.enqueue("runs", { pull }),
      onError: (error) => log.warn({ err: error }, "Watching pods failed; trying again"),
    }),
  );
  // Only for speed, since timers check every environment too. A server that may not stage is denied this watch.
  const rollouts = [...clusters.values()].map((each) =>
    watchOwned(each, {
      path: "/apis/apps/v1/deployments",
      onChange: (pull) => workQueues.enqueue("staging", { pull }),
      onError: (error) => log.debug({ err: error }, "Watching Deployments failed; trying again"),
    }),
  );
  const recovery = startRecovery(services);
  const liveLogs = cluster && followWatchedLogs(services, cluster);

  return {
    async stop() {
      clearInterval(sweeps);
      for (const each of [...pods, ...rollouts]) each.stop();
      disk.stop();
      liveLogs?.stop();
      await Promise.all([recovery.stop(), ...workers.map((worker) => worker.close())]);
      await workQueues.close();
    },
  };
}

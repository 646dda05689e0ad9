// Follows the logs that somebody is watching. It takes no controller's slot or lease, and nothing waits for it.
import { setTimeout as pause } from "node:timers/promises";
import type { Cluster } from "../../../k8s/cluster.ts";
import { followLog } from "../../../k8s/runs/index.ts";
import { withLease } from "../../../store/lease.ts";
import {
  extendLiveLog,
  KEEP_LIVE_LOG_MS,
  liveLogBytes,
  type Watched,
  watchedName,
  watchedRuns,
} from "../../../store/live-logs.ts";
import { runRecord } from "../../../store/runs.ts";
import type { Services } from "../../shared/services.ts";

const LOOK_MS = 1000;
const RETRY_MS = 3000;
/** How long a dead worker keeps the others from taking over. */
const CLAIM_MS = 8000;
const MAX_FOLLOWED = 32;

type Reach = Pick<Services, "redis" | "settings" | "log" | "clusters">;

export function followWatchedLogs(services: Reach, cluster: Cluster): { stop(): void } {
  const { redis, log } = services;
  const following = new Set<string>();
  const stopping = new AbortController();
  const rest = (ms: number) => pause(ms, undefined, { signal: stopping.signal }).catch(() => {});
  let names = new Set<string>();

  async function follow(watched: Watched, name: string): Promise<void> {
    const isWatched = () => names.has(name) && !stopping.signal.aborted;
    following.add(name);
    try {
      await withLease(redis, `live-log:${name}`, CLAIM_MS, () => relay(services, cluster, watched, isWatched));
    } catch (error) {
      log.debug({ err: error, run: name }, "Following a log failed");
    }
    await rest(RETRY_MS);
    following.delete(name);
  }

  async function keepLooking(): Promise<void> {
    while (!stopping.signal.aborted) {
      const all = await watchedRuns(redis).catch((error: unknown) => {
        log.debug({ err: error }, "Can't tell which logs are watched");
        return [];
      });
      names = new Set(all.map(watchedName));
      for (const watched of stopping.signal.aborted ? [] : all) {
        const name = watchedName(watched);
        if (!following.has(name) && following.size < MAX_FOLLOWED) void follow(watched, name);
      }
      await rest(LOOK_MS);
    }
  }

  void keepLooking();
  return { stop: () => stopping.abort() };
}

async function relay({ redis, settings, clusters }: Reach, main: Cluster, watched: Watched, isWatched: () => boolean) {
  const { pod } = (await runRecord(redis, watched.pull, watched.runId)) ?? {};
  if (pod?.id !== watched.podId) return;
  const cluster = (pod.cluster && clusters.get(pod.cluster)) || main;
  const most = liveLogBytes(settings.results.caps);
  let offset = 0;
  let writtenAt = performance.now();
  for await (const batch of followLog(cluster, settings.runs, { pull: watched.pull, ...pod }, most)) {
    if (!isWatched()) return;
    const bytes = batch.subarray(0, most - offset);
    if (bytes.length === 0 && performance.now() - writtenAt < KEEP_LIVE_LOG_MS / 3) continue;
    if (!(await extendLiveLog(redis, watched, offset, bytes))) return;
    offset += bytes.length;
    writtenAt = performance.now();
  }
}

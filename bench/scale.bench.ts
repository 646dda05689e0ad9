// Ten times the pull requests: the time to take them in, Redis's size, and the process's.
import type { Redis } from "ioredis";
import { cpuTime } from "./cpu-time.ts";
import { megabytes, openBranches, openCrowd, pushBranches, quiet, redisOf, slipwayPid } from "./crowd.ts";
import type { Figure } from "./measure.ts";
import { AUTHOR, createProject, LATENCY_MS, withPlayground } from "./project.ts";

const PULLS = 10 * Number(process.env.BENCH_PULLS ?? 1000);
const TENTH = PULLS / 10;
/** Their branches are pushed off the clock, a batch at a time. */
const BATCH = TENTH / 2;

/** What the keys take, without the buffers and scripts that `used_memory` also counts. */
async function storedBytes(redis: Redis): Promise<number> {
  const sizes = await Promise.all((await redis.keys("*")).map((key) => redis.memory("USAGE", key, "SAMPLES", 0)));
  return sizes.reduce<number>((sum, size) => sum + (size ?? 0), 0);
}

/** The first tenth are part of the whole. A few go before them, so that neither pays for a cold start. */
export const run = (): Promise<Figure[]> =>
  withPlayground({ latencyMs: LATENCY_MS }, async (playground) => {
    const redis = redisOf(playground);
    try {
      const repo = await createProject(playground, "harbour");
      for (const pr of await openCrowd(playground, repo, 25, AUTHOR)) await pr.close(AUTHOR);
      await quiet(playground);
      // The webhooks for hundreds of new branches at once would only delay each start.
      const unheard = { kind: "webhook", effect: "drop", event: "push" };
      await fetch(`${playground.git}/_playground/faults`, { method: "POST", body: JSON.stringify(unheard) });
      const before = await storedBytes(redis);
      let [opened, seconds] = [0, 0];
      const pid = slipwayPid(playground);
      const openUpTo = async (count: number) => {
        const cpuMs = new Map<string, number>();
        for (; opened < count; opened += BATCH) {
          const branches = await pushBranches(repo, BATCH, AUTHOR);
          await quiet(playground);
          const [earlier, start] = [cpuTime(pid), performance.now()];
          await openBranches(playground, repo, branches, AUTHOR);
          seconds += (performance.now() - start) / 1000;
          for (const [part, ms] of cpuTime(pid))
            cpuMs.set(part, (cpuMs.get(part) ?? 0) + ms - (earlier.get(part) ?? 0));
        }
        return { seconds, cpuMs, bytes: (await storedBytes(redis)) - before, mb: megabytes(playground, "VmHWM") };
      };
      const few = await openUpTo(TENTH);
      await openUpTo(PULLS - TENTH);
      const all = await openUpTo(PULLS);
      const profile = (tenth: string, { cpuMs }: typeof few): Figure[] =>
        [...cpuMs].map(([part, ms]) => ({
          ...{ name: `CPU time of ${part} for each of the ${tenth} ${TENTH}`, unit: "ms", value: ms / TENTH },
        }));
      const times = (what: string, value: number, atMost: number): Figure => ({
        ...{ name: `${what} for ${PULLS} over that for ${TENTH}`, unit: "times", value, atMost, digits: 2 },
      });
      return [
        { name: `taking in ${TENTH} pull requests`, unit: "s", value: few.seconds, baseline: 154 },
        { name: `taking in ${PULLS}`, unit: "s", value: seconds },
        times("the time", seconds / few.seconds, 12),
        ...profile("first", few),
        ...profile("last", all),
        { name: "Redis memory for a pull request", unit: "KB", value: all.bytes / PULLS / 1000, baseline: 3.6 },
        times("Redis memory", all.bytes / few.bytes, 12),
        { name: `the process at its highest, with ${PULLS}`, unit: "MB", value: all.mb },
        times("the process's memory", all.mb / few.mb, 1.5),
      ];
    } finally {
      redis.disconnect();
    }
  });

// Many pull requests, cheaply, and ways to tell when Slipway has finished with them.
import { readFileSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { Redis } from "ioredis";
import { type PullRequest, type Repository, until } from "../playground/client/index.ts";
import { QueueProbe } from "../playground/idle.ts";
import type { Playground } from "../playground/index.ts";
import { openQueue, SWEEP_QUEUE } from "../src/store/queues.ts";
import { versioned } from "../src/store/store.ts";

const PATIENCE_MS = 900_000;

/** The Redis that the playground's Slipway uses. The caller disconnects. */
export const redisOf = ({ env }: Playground): Redis =>
  new Redis(env.REDIS_URL ?? join(env.SLIPWAY_DATA_DIR ?? "", "redis/redis.sock")).on("error", () => {});

/** Waits until every webhook has arrived and no job is waiting or running. Long timers may remain. */
export async function quiet(playground: Playground): Promise<void> {
  const redis = redisOf(playground);
  const probe = new QueueProbe(redis);
  const isBusy = () => probe.hasJobs();
  const isIdle = async () => !((await isBusy()) || (await probe.hasWorkDue()) || (await isBusy()));
  try {
    // A pass can cause webhooks, and those another pass.
    for (let calm = 0; calm < 2; ) {
      await playground.hub.webhooksSettled();
      calm = (await isIdle()) ? calm + 1 : 0;
      if (calm === 0) await until("Slipway has nothing left to do", isIdle, { timeoutMs: PATIENCE_MS, intervalMs: 25 });
    }
  } finally {
    probe.disconnect();
    redis.disconnect();
  }
}

/** Pushes `count` branches off `main`, each adding a file of its own, and gives their names. */
export async function pushBranches(repo: Repository, count: number, by = repo.admin): Promise<string[]> {
  const copy = await repo.clone(by);
  const taken = (await copy.git("branch", "--remotes", "--list", "origin/crowd-*")).split("\n").filter(Boolean).length;
  const branches = Array.from({ length: count }, (_, index) => `crowd-${taken + index + 1}`);
  const base = await copy.git("rev-parse", "origin/main");
  const data = (text: string) => `data ${Buffer.byteLength(text)}\n${text}`;
  const commits = branches.map((branch) =>
    [
      `commit refs/heads/${branch}`,
      `committer ${by} <${by}@example.org> now`,
      data(`Add ${branch}`),
      `from ${base}`,
      `M 100644 inline ${branch}.txt`,
      data(`${branch}\n`),
    ].join("\n"),
  );
  await writeFile(join(copy.dir, ".git/crowd"), commits.join("\n"));
  await copy.run("sh", "-c", "git fast-import --quiet --date-format=now < .git/crowd");
  await copy.git("push", "--quiet", "origin", "refs/heads/crowd-*:refs/heads/crowd-*");
  return branches;
}

/** Opens a pull request for each branch, and waits until Slipway has taken them all in. */
export async function openBranches(
  playground: Playground,
  repo: Repository,
  branches: string[],
  by = repo.admin,
): Promise<PullRequest[]> {
  const pulls: PullRequest[] = [];
  for (const head of branches) pulls.push(await repo.openPull(by, { head }));
  await quiet(playground);
  // A pass that failed waits on a timer, which `quiet` doesn't see.
  for (const pr of pulls) await until(`pull request ${pr.number} has its gate`, () => pr.check("slipway/gate"));
  return pulls;
}

/** Adds `count` open pull requests to the repository. `by` must be able to push. */
export const openCrowd = async (playground: Playground, repo: Repository, count: number, by = repo.admin) =>
  openBranches(playground, repo, await pushBranches(repo, count, by), by);

export async function askForSweep(playground: Playground): Promise<void> {
  const redis = redisOf(playground);
  const sweeps = openQueue(SWEEP_QUEUE, redis);
  await sweeps.add("sweep", versioned({}));
  await sweeps.close();
  redis.disconnect();
}

export const sweepNow = (playground: Playground): Promise<void> =>
  askForSweep(playground).then(() => quiet(playground));

export const slipwayPid = ({ bot }: Pick<Playground, "bot">): number =>
  Number([...bot.logs().matchAll(/"pid":(\d+).*"Slipway is running"/g)].at(-1)?.[1]);

/** Of the playground's Slipway. Needs Linux. */
export function megabytes(playground: Pick<Playground, "bot">, field: "VmRSS" | "VmHWM"): number {
  const status = readFileSync(`/proc/${slipwayPid(playground)}/status`, "utf8");
  return Number(new RegExp(`${field}:\\s*(\\d+) kB`).exec(status)?.[1]) / 1024;
}

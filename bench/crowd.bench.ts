// One repository with a thousand open pull requests: sweeping them, a push to their base, and answering meanwhile.
import type { Redis } from "ioredis";
import { type PullRequest, type Repository, until } from "../playground/client/index.ts";
import type { Playground } from "../playground/index.ts";
import { BACKGROUND_QUEUE, openQueue, WorkQueues } from "../src/store/queues.ts";
import { askForSweep, openCrowd, quiet, redisOf, sweepNow } from "./crowd.ts";
import { calls, type Figure, median } from "./measure.ts";
import { APPROVER, AUTHOR, createProject, DEFAULT_PACING, LATENCY_MS, REACTION } from "./project.ts";
import { isWrite, quotaOf } from "./traffic.ts";
import { type Scene as Workers, withWorkers } from "./workers.ts";

const PULLS = Number(process.env.BENCH_PULLS ?? 1000);
const ROUNDS = 5;
const ORG = "harbour";

interface Scene extends Workers {
  redis: Redis;
  repo: Repository;
}

export const run = (): Promise<Figure[]> =>
  withWorkers({ latencyMs: LATENCY_MS }, async (workers) => {
    const { playground, renew } = workers;
    const redis = redisOf(playground);
    try {
      const scene = { ...workers, redis, repo: await createProject(playground, ORG) };
      // One process has all the commits, so a reaction's time has no fetch in it.
      await renew({}, 1);
      const pulls = await openCrowd(playground, scene.repo, PULLS, AUTHOR);
      const sweeping = await sweepUnchanged(scene);
      // At the default pace, opening them would have taken hours.
      await renew(DEFAULT_PACING, 1);
      return [...sweeping, ...(await answerMeanwhile(scene, pulls)), ...(await pushToBase(scene, pulls))];
    } finally {
      redis.disconnect();
    }
  });

/** Ten of them come to conflict, just after a renewal. */
async function pushToBase({ playground, traffic, renew, repo }: Scene, pulls: PullRequest[]): Promise<Figure[]> {
  const conflicting = pulls.filter((_, index) => index % (PULLS / 10) === 0);
  const files = await Promise.all(conflicting.map(async (pr) => [`${(await pr.get()).head.ref}.txt`, "other\n"]));
  const copy = await repo.clone();
  await copy.commit("Add the same files", Object.fromEntries(files));
  await renew();
  await quiet(playground);
  const start = performance.now();
  const made = await traffic.during(() => copy.push().then(() => quiet(playground)));
  const seconds = (performance.now() - start) / 1000;
  for (const pr of conflicting)
    if (!(await pr.get()).labels.some(({ name }) => name === "needs-rebase")) throw new Error("A conflict was missed");
  return [
    calls(
      `quota for a push to the base of ${PULLS} pull requests, ten of which now conflict`,
      quotaOf(made),
      7000,
      100,
    ),
    { name: "the time until all are checked", unit: "s", value: seconds },
  ];
}

/** Resolves once the sweep has begun to list the pull requests. */
async function startSweep({ playground, traffic }: Scene): Promise<void> {
  const from = traffic.calls.length;
  await askForSweep(playground);
  const isListing = () => traffic.calls.slice(from).some(({ path }) => path.endsWith("/pulls"));
  await until("the sweep lists the pull requests", isListing, { intervalMs: 5 });
}

/** The first sweep has to compare them all with what their passes left. The next goes on from where that stopped. */
async function sweepUnchanged(scene: Scene): Promise<Figure[]> {
  const figures: Figure[] = [];
  for (const [which, baseline] of Object.entries({ "the first sweep": 13, "the next sweep": 9 })) {
    const made = await scene.traffic.during(() => sweepNow(scene.playground));
    const about = `${which} of ${PULLS} unchanged pull requests`;
    figures.push(
      calls(`writes in ${about}`, made.filter(isWrite).length, 0, 0),
      calls(`quota for ${about}`, quotaOf(made), baseline, 20),
    );
  }
  return figures;
}

async function answerMeanwhile(scene: Scene, pulls: PullRequest[]): Promise<Figure[]> {
  const { playground, traffic, redis, repo } = scene;
  const where = {
    ...repo.ref,
    repoId: (await repo.api.repos.get(repo.ref)).data.id,
    installationId: await onlyInstallation(playground),
  };
  const since = performance.now();
  const unasked = [...pulls];
  const reaction = async (before: () => Promise<void>) => {
    const times: number[] = [];
    while (times.length < ROUNDS) {
      const pr = unasked.pop();
      if (!pr) throw new Error(`BENCH_PULLS must be at least ${3 * ROUNDS}`);
      await traffic.rested(ORG, since);
      await before();
      times.push(await traffic.timeUntil(REACTION, () => pr.comment(APPROVER, "/assign")));
    }
    return { unit: "round trips", value: median(times) / LATENCY_MS };
  };
  const alone = await reaction(() => quiet(playground));
  const swept = await reaction(async () => {
    await quiet(playground);
    // Without its marks, a sweep lists every pull request again.
    if ((await redis.del(`slipway:swept:${where.repoId}`)) === 0) throw new Error("No sweep has left its marks");
    await startSweep(scene);
  });

  // The most that a sweep can set off: a background pass for every pull request.
  const workQueues = new WorkQueues(redis);
  const background = openQueue(BACKGROUND_QUEUE, redis);
  const passed = await reaction(async () => {
    if ((await background.getWaitingCount()) > PULLS / 2) return;
    await Promise.all(pulls.map(({ number }) => workQueues.inBackground({ pull: { ...where, number } })));
  });
  await background.drain();
  await Promise.all([workQueues.close(), background.close()]);
  return [
    { name: `command to its reaction, among ${PULLS} pull requests`, ...alone, atMost: 4, baseline: 3.5 },
    { name: "the same while a sweep lists them", ...swept, atMost: 8, baseline: 6.5 },
    { name: "the same while all of them get a background pass", ...passed, atMost: 8, baseline: 5.9 },
  ];
}

async function onlyInstallation({ git }: Playground): Promise<number> {
  const requests = await (await fetch(`${git}/_playground/requests`)).text();
  return Number(/\/app\/installations\/(\d+)\//.exec(requests)?.[1]);
}

// How long people wait, in round trips to GitHub, with writes paced as they are by default.
import type { PullRequest } from "../playground/client/index.ts";
import type { Playground } from "../playground/index.ts";
import { openCrowd, quiet } from "./crowd.ts";
import { type Figure, median } from "./measure.ts";
import {
  APPROVER,
  AUTHOR,
  createProject,
  DEFAULT_PACING,
  LATENCY_MS,
  REACTION,
  REVIEWER,
  reportBuild,
} from "./project.ts";
import type { Call } from "./traffic.ts";
import { withWorkers } from "./workers.ts";

const ROUNDS = Number(process.env.BENCH_ROUNDS ?? 5);
const WARM_UP = 15;
const MERGE = /\/merge$/;

const CLEAR = {
  "a check": (pr: PullRequest, sha: string) => reportBuild(pr, sha, "success"),
  "a /lgtm": (pr: PullRequest) => pr.comment(REVIEWER, "/lgtm"),
};
type Blocker = keyof typeof CLEAR;
const BLOCKERS = Object.keys(CLEAR) as Blocker[];
const BASELINES = { "a check": 6.2, "a /lgtm": 8.3 };

/** The most calls, up to the merge, of which each could have waited for the one before. `calls` are in order. */
function longestChain(calls: Call[]): number {
  const chain: Call[] = [];
  for (const call of calls.slice(0, calls.findIndex(({ path }) => MERGE.test(path)) + 1))
    if (call.at - (chain.at(-1)?.at ?? Number.NEGATIVE_INFINITY) >= LATENCY_MS) chain.push(call);
  return chain.length;
}

/** In an installation of its own, so that no round spends another's allowance of writes. */
async function nearlyReady(playground: Playground, org: string, last: Blocker) {
  const repo = await createProject(playground, org);
  const [pr] = await openCrowd(playground, repo, 1, AUTHOR);
  if (!pr) throw new Error("No pull request was opened");
  return { org, last, pr, sha: await pr.head() };
}

export const run = (): Promise<Figure[]> =>
  withWorkers({ latencyMs: LATENCY_MS, env: DEFAULT_PACING }, async ({ playground, traffic }) => {
    const rounds = await Promise.all(
      Array.from({ length: ROUNDS }, () => BLOCKERS)
        .flat()
        .map((last, index) => nearlyReady(playground, `team-${index}`, last)),
    );
    // A server that has been up for a while has compiled its code, and each worker has the commits.
    for (let count = 0; count < WARM_UP; count++) {
      for (const { pr, sha } of rounds) await reportBuild(pr, sha, "pending");
      await quiet(playground);
    }
    for (const { pr, sha, last } of rounds) {
      for (const blocker of BLOCKERS) if (blocker !== last) await CLEAR[blocker](pr, sha);
      if (last === "a check") await reportBuild(pr, sha, "pending");
    }
    await quiet(playground);

    const reactions: number[] = [];
    for (const { org, pr } of rounds) {
      await traffic.rested(org);
      reactions.push(await traffic.timeUntil(REACTION, () => pr.comment(APPROVER, "/approve\n/merge")));
      await quiet(playground);
    }
    const merges: Record<Blocker, number[]> = { "a check": [], "a /lgtm": [] };
    const chains: number[] = [];
    for (const { org, pr, sha, last } of rounds) {
      await traffic.rested(org);
      if ((await pr.get()).merged) throw new Error(`It merged without ${last}`);
      const calls = await traffic.during(async () =>
        merges[last].push(await traffic.timeUntil(MERGE, () => CLEAR[last](pr, sha))),
      );
      chains.push(longestChain(calls.filter(({ path }) => path.includes(`/${org}/`) || path.endsWith("/graphql"))));
      await quiet(playground);
    }

    const unit = "round trips";
    return [
      ...BLOCKERS.map((last) => ({
        name: `last blocker (${last}) cleared to merged`,
        unit,
        value: median(merges[last]) / LATENCY_MS,
        atMost: last === "a check" ? 6 : 10,
        baseline: BASELINES[last],
      })),
      { name: "requests in a row before a merge, at most", unit, value: Math.max(...chains), atMost: 8, baseline: 6 },
      { name: "command to its reaction", unit, value: median(reactions) / LATENCY_MS, atMost: 4, baseline: 3.8 },
    ];
  });

// What an hour costs in which nothing happens in 300 repositories.
import { Client } from "../playground/client/index.ts";
import { openCrowd, quiet, sweepNow } from "./crowd.ts";
import { calls, type Figure } from "./measure.ts";
import { quotaOf } from "./traffic.ts";
import { withWorkers } from "./workers.ts";

const REPOSITORIES = Number(process.env.BENCH_REPOSITORIES ?? 300);
/** By default there is one every five minutes, and a renewal after nine of them. So an hour can have two renewals. */
const [SWEEPS, SWEEPS_A_TOKEN] = [12, 9];

export const run = (): Promise<Figure[]> =>
  withWorkers({}, async ({ playground, traffic, renew }) => {
    const client = new Client(playground);
    for (let index = 0; index < REPOSITORIES; index++) {
      const files = { "README.md": "# A project\n" };
      const repo = await client.createRepository("ada", { name: `project-${index}`, org: "harbour", files });
      if (index % 10 === 0) await openCrowd(playground, repo, 1);
    }
    // The sweep reads the last five seconds again, so until they are over the repositories aren't idle.
    for (let second = 0; second < 7; second++) await client.nextSecond();
    await sweepNow(playground);

    const hour = await traffic.during(async () => {
      for (let sweep = 0; sweep < SWEEPS; sweep++) {
        if (sweep % SWEEPS_A_TOKEN === 0) await renew();
        await quiet(playground);
        await sweepNow(playground);
      }
    });
    return [
      calls(`quota for an idle hour with ${REPOSITORIES} repositories`, quotaOf(hour), undefined, 700),
      calls("requests in each of its sweeps", hour.length / SWEEPS, 600),
    ];
  });

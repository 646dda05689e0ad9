// What a pull request costs of GitHub's allowances. Slipway finishes with each step, and its echoes, before the next.
import type { Repository } from "../playground/client/index.ts";
import type { Playground } from "../playground/index.ts";
import { quiet } from "./crowd.ts";
import { calls, type Figure } from "./measure.ts";
import { APPROVER, AUTHOR, createProject, REVIEWER, reportBuild } from "./project.ts";
import { isWrite, quotaOf, type Traffic } from "./traffic.ts";
import { withWorkers } from "./workers.ts";

/** A token is used for 45 minutes, in which a busy installation sees about three times as many. */
const LIVES_A_TOKEN = 5;

/** Opened, built, pushed to once, built again, then `/lgtm`, `/approve` and `/merge`. */
async function live(playground: Playground, traffic: Traffic, repo: Repository, branch: string) {
  const step = (act: () => Promise<unknown>) => traffic.during(() => act().then(() => quiet(playground)));
  const copy = await repo.clone(AUTHOR);
  await copy.branch(branch);
  const push = async (text: string) => {
    await copy.commit("Make a change", { [`${branch}.txt`]: text });
    await copy.push();
  };
  const from = traffic.calls.length;
  await push("one\n");
  const pr = await repo.openPull(AUTHOR, { head: branch });
  await quiet(playground);
  const build = async () => {
    const sha = await copy.head();
    for (const state of ["pending", "success"] as const) await step(() => reportBuild(pr, sha, state));
  };
  await build();
  await step(() => push("two\n"));
  await build();
  await repo.client.nextSecond();
  await step(() => pr.comment(REVIEWER, "/lgtm"));
  const approval = await step(() => pr.comment(APPROVER, "/approve"));
  await step(() => pr.comment(APPROVER, "/merge"));
  if (!(await pr.get()).merged) throw new Error("The pull request wasn't merged");
  return { approval, life: traffic.calls.slice(from) };
}

export const run = (): Promise<Figure[]> =>
  withWorkers({}, async ({ playground, traffic, renew }) => {
    const repo = await createProject(playground, "harbour");
    await quiet(playground);
    await live(playground, traffic, repo, "first");
    await renew();
    await quiet(playground);
    const lives = [];
    for (let count = 0; count < LIVES_A_TOKEN; count++)
      lives.push(await live(playground, traffic, repo, `change-${count}`));
    const all = lives.flatMap(({ life }) => life);
    const writes = all.filter(isWrite);
    return [
      calls("quota for /approve", Math.max(...lives.map(({ approval }) => quotaOf(approval))), 8, 7),
      calls("quota for a pull request's life", quotaOf(all) / LIVES_A_TOKEN, 75, 40),
      calls("the same for the first life of a new token", quotaOf(lives[0]?.life ?? []), undefined),
      calls("writes in a pull request's life", writes.length / LIVES_A_TOKEN, 33, 20),
      calls("of those, POSTs", writes.filter(({ method }) => method === "POST").length / LIVES_A_TOKEN, 17),
    ];
  });

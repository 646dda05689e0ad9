// Pull requests with ten jobs each: what a job costs, and what goes first when fifty arrive at once. Needs a cluster.
import { stringify } from "yaml";
import { Client, type Repository, until } from "../playground/client/index.ts";
import type { Playground } from "../playground/index.ts";
import { openCrowd, pushBranches, quiet } from "./crowd.ts";
import { calls, type Figure } from "./measure.ts";
import { APPROVER, AUTHOR, createProject, DEFAULT_PACING, LATENCY_MS, REVIEWER, reportBuild } from "./project.ts";
import { type Call, isWrite } from "./traffic.ts";
import { type Scene, withWorkers } from "./workers.ts";

const [PULLS, JOBS] = [50, 10];
const ORG = "harbour";
const GATE = "slipway/gate";
const PATIENTLY = { timeoutMs: 300_000, intervalMs: 50 };

async function withJobs(playground: Playground, org: string, name: string, count: number, run: string) {
  const job = { image: playground.toolboxImage, run };
  const jobs = Object.fromEntries(Array.from({ length: count }, (_, index) => [`job-${index}`, job]));
  const files = { ".github/slipway.yml": stringify({ approval: { lgtm: 0 }, jobs }) };
  return new Client(playground).createRepository("ada", { name, org, files });
}

/** The writes until the gate is green. Nothing but the jobs blocks it, so the gate and the comment are about them. */
async function writesWith({ playground, traffic }: Scene, count: number): Promise<number> {
  const repo = await withJobs(playground, "dock", `with-${count}`, count, "true");
  const made = await traffic.during(async () => {
    const [pr] = await openCrowd(playground, repo, 1);
    await until("every job has passed", async () => (await pr?.check(GATE))?.conclusion === "success", PATIENTLY);
    await quiet(playground);
  });
  return made.filter(isWrite).length;
}

/** One pull request whose gate is green, and one that merges once its build passes. */
async function bystanders(playground: Playground, repo: Repository) {
  const [green, ready] = await openCrowd(playground, repo, 2, AUTHOR);
  if (!green || !ready) throw new Error("No pull request was opened");
  await repo.client.nextSecond();
  await reportBuild(green, await green.head(), "success");
  for (const pr of [green, ready]) await pr.comment(REVIEWER, "/lgtm");
  await green.comment(APPROVER, "/approve");
  await ready.comment(APPROVER, "/approve\n/merge");
  await quiet(playground);
  if ((await green.check(GATE))?.conclusion !== "success") throw new Error("The gate isn't green");
  return { green, ready, sha: await ready.head() };
}

async function burst({ playground, traffic, renew }: Scene): Promise<Figure[]> {
  const { green, ready, sha } = await bystanders(playground, await createProject(playground, ORG));
  const busy = await withJobs(playground, ORG, "busy", JOBS, "sleep 600");
  const branches = await pushBranches(busy, PULLS);
  await renew(DEFAULT_PACING);
  await quiet(playground);
  await fetch(`${playground.git}/_playground/faults`, { method: "POST", body: JSON.stringify({ kind: "limits" }) });

  const from = traffic.calls.length;
  const ofBusy = (made: Call[]) => made.filter((call) => isWrite(call) && call.path.includes("/busy/")).length;
  /** The burst's writes from `act` until a write of the other repository to such a path. */
  const ahead = async (path: RegExp, act: () => Promise<unknown>) => {
    const start = traffic.calls.length;
    const ms = await traffic.timeUntil(path, act);
    const made = traffic.calls.slice(start);
    const end = made.findIndex((call) => isWrite(call) && path.test(call.path));
    return { ms, writes: ofBusy(made.slice(0, end)) };
  };
  const pulls = await Promise.all(branches.map((head) => busy.openPull("ada", { head })));
  await until("the burst is being paced", () => ofBusy(traffic.calls.slice(from)) >= 20, PATIENTLY);
  const beforeClosing = await ahead(/\/operator\/check-runs$/, () => green.comment(APPROVER, "/hold"));
  const beforeMerging = await ahead(/\/merge$/, () => reportBuild(ready, sha, "success"));
  for (const pr of pulls) await until(`pull request ${pr.number} has its gate`, () => pr.check(GATE), PATIENTLY);

  const made = traffic.calls.slice(from);
  return [
    calls(`writes until each of ${PULLS} pull requests has its gate`, ofBusy(made), 100, 75),
    calls("other writes ahead of a hold's closing its gate", beforeClosing.writes, 100, 2),
    { name: "from that hold to its closed gate", unit: "ms", value: beforeClosing.ms, digits: 0 },
    calls("other writes ahead of a ready merge", beforeMerging.writes, 100, 10),
    calls("refused by GitHub's limits", made.filter(({ status }) => status === 403).length, undefined, 0),
  ];
}

export const run = (): Promise<Figure[]> =>
  withWorkers({ cluster: true, latencyMs: LATENCY_MS }, async (scene) => {
    const { kubeconfig, missing } = scene.playground;
    if (!kubeconfig) throw new Error(`This benchmark needs a cluster. ${missing.join(" ")}`);
    const further = ((await writesWith(scene, 1 + JOBS)) - (await writesWith(scene, 1))) / JOBS;
    return [calls("further writes for each job that passes", further, undefined, 2), ...(await burst(scene))];
  });

// From `/test NAME` to a job's first line in the large repository, against a shallow clone in the same pod.
import { cp, mkdir, readdir, readFile, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { stringify } from "yaml";
import { Client, type PullRequest, Repository, until } from "../playground/client/index.ts";
import type { Playground } from "../playground/index.ts";
import { buildJob, JOB_CONTAINER } from "../src/k8s/runs/job.ts";
import { CHECKOUT } from "../src/policy/runs/types.ts";
import { megabytes } from "./crowd.ts";
import { kubectlFor } from "./kubectl.ts";
import { addCommit, git } from "./large-repository.ts";
import { compared, type Figure, median } from "./measure.ts";

const ROUNDS = 3;
const JOBS = Array.from({ length: 10 }, (_, index) => `job${index}`);
const CLOSELY = { timeoutMs: 180_000, intervalMs: 200 };
/** Pods share this machine's clock, and busybox's `date` has no fractions of a second. */
const UPTIME = "cut -d ' ' -f 1 /proc/uptime";
const uptimeMs = async () => 1000 * Number.parseFloat(await readFile("/proc/uptime", "utf8"));
const printedMs = (log: string, label: string) => 1000 * Number(new RegExp(`^${label} ([\\d.]+)$`, "m").exec(log)?.[1]);

/** The playground's GitHub borrows the packed objects, since it would unpack a push of them into loose files. */
async function publish(playground: Playground, origin: string): Promise<PullRequest> {
  const client = new Client(playground);
  await client.as("ada").repos.createForAuthenticatedUser({ name: "operator" });
  const repo = new Repository(client, { owner: "ada", repo: "operator" }, "ada");
  const stored = join(playground.dir, "github");
  const objects = (await readdir(stored, { recursive: true })).find((path) => path.endsWith("/objects"));
  await mkdir(join(stored, `${objects}/info`), { recursive: true });
  await writeFile(join(stored, `${objects}/info/alternates`), join(origin, "objects"));
  await git(origin, ["push", "--quiet", "--tags", repo.gitUrl.replace("//", "//ada:ada@"), "main", "change"]);
  return repo.openPull("ada", { head: "change" });
}

export async function measureJobs(playground: Playground, origin: string): Promise<Figure[]> {
  const { kubeconfig, toolboxImage: image, bot, missing } = playground;
  if (!kubeconfig || !image) throw new Error(`This benchmark needs a cluster. ${missing.join(" ")}`);
  const job = { on: "manual", image, run: [`echo ready $(${UPTIME})`, "test -e change.txt", "git describe"] };
  const config = stringify({ jobs: Object.fromEntries(JOBS.map((name) => [name, structuredClone(job)])) });
  await addCommit(origin, "main", { ".github/slipway.yml": config });
  await addCommit(origin, "change", { "change.txt": "one\n" });
  await addCommit(origin, "main", { "later.txt": "The base has moved on.\n" });
  // The node sees only this folder of the machine's.
  const onNode = join(dirname(kubeconfig), "large.git");
  await cp(origin, onNode, { recursive: true });

  const pr = await publish(playground, origin);
  await until("Slipway has seen the pull request", () => pr.check("slipway/gate"), CLOSELY);

  const kubectl = kubectlFor(playground);
  const noPods = () => until("no pod is left", async () => !(await kubectl("get pods -A -o name")), CLOSELY);

  /** The time until the last of the jobs has printed its first line. */
  async function withSlipway(names: string[]): Promise<number> {
    const checks = () => Promise.all(names.map((name) => pr.check(`slipway/job/${name}`)));
    await noPods();
    const last = await checks();
    const start = await uptimeMs();
    await pr.comment("ada", names.map((name) => `/test ${name}`).join("\n"));
    const printed: number[] = [];
    for (const [index, name] of names.entries()) {
      const isNew = async () => {
        const now = await pr.check(`slipway/job/${name}`);
        return now?.status === "completed" && now.id !== last[index]?.id && now;
      };
      const { conclusion, output } = await until(`${name} has finished`, isNew, CLOSELY);
      if (conclusion !== "success") throw new Error(`The job didn't pass: ${JSON.stringify(output)}`);
      printed.push(printedMs(output.summary ?? "", "ready"));
    }
    return Math.max(...printed) - start;
  }

  /** Slipway's own Job, whose commands clone from the node's disk: no network, no TLS and no history. */
  async function byCloning(id: string, helperImage: string): Promise<{ all: number; clone: number }> {
    const pull = { installationId: 1, repoId: 1, owner: "ada", repo: "operator", number: 1 };
    const spec = { id, pull, name: "clone", sha: "", dir: ".", commands: [], env: {}, collectChanges: false };
    const settings = { namespace: "default", helperImage };
    const made = buildJob("bare", settings, { ...spec, image: helperImage, timeoutSeconds: 60 });
    const pod = made.spec?.template.spec;
    const container = pod?.containers.find(({ name }) => name === JOB_CONTAINER);
    if (!pod || !container) throw new Error("The Job has no container for its commands.");
    const clone = `git clone --quiet --depth 1 --branch change file:///origin ${CHECKOUT}`;
    container.command = ["sh", "-ec", `echo began $(${UPTIME}); ${clone}; echo ready $(${UPTIME})`];
    container.volumeMounts?.push({ name: "origin", mountPath: "/origin", readOnly: true });
    pod.volumes?.push({ name: "origin", hostPath: { path: onNode } });

    await noPods();
    const start = await uptimeMs();
    await kubectl("create -f -", JSON.stringify(made));
    const name = `job/${made.metadata?.name}`;
    const follow = () => kubectl(`logs --follow ${name}`).catch(() => "");
    const log = await until("the clone has ended", follow, { ...CLOSELY, intervalMs: 1000 });
    await kubectl(`delete ${name} --wait=false`);
    const ready = printedMs(log, "ready");
    if (!ready) throw new Error(`The clone failed: ${log}`);
    return { all: ready - start, clone: ready - printedMs(log, "began") };
  }

  const slipway: number[] = [];
  const cloned: { all: number; clone: number }[] = [];
  for (let round = 0; round <= ROUNDS; round++) {
    slipway.push(await withSlipway(JOBS.slice(0, 1)));
    cloned.push(await byCloning(`round-${round}`, image));
  }
  const cloneAlone = median(cloned.slice(1).map(({ clone }) => clone));
  const together = await withSlipway(JOBS);
  const peak = megabytes({ bot }, "VmHWM");
  return [
    ...compared(
      { name: "comment to first line", rounds: slipway, baseline: 5430 },
      { name: "the same pod with kubectl and a shallow clone", rounds: cloned.map(({ all }) => all), baseline: 5850 },
      { target: 150, baseline: 93 },
    ),
    { name: "the clone alone, without the pod's start", unit: "ms", value: cloneAlone, baseline: 5140 },
    { name: "comment to first line in the last of ten jobs", unit: "ms", value: together, baseline: 41480 },
    { name: "the worker's memory at its highest", unit: "MB", value: peak, target: 250, baseline: 199 },
  ];
}

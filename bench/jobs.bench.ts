// From `/test NAME` to a finished check, against kubectl running the same pod.
import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { promisify } from "node:util";
import { stringify } from "yaml";
import { Client, until } from "../playground/client/index.ts";
import { startPlayground } from "../playground/index.ts";
import { buildJob, HELPER_CONTAINER, JOB_CONTAINER } from "../src/k8s/runs/job.ts";
import { checkoutHeader, RECEIVE_PACK } from "../src/k8s/runs/scripts.ts";
import { compared, type Figure } from "./measure.ts";

const ROUNDS = 7;
const CHECK = "slipway/job/unit";
const COMMAND = "test -e change.txt";
const CLOSELY = { timeoutMs: 120_000, intervalMs: 50 };

export async function run(): Promise<Figure[]> {
  const playground = await startPlayground({ cluster: true });
  try {
    const { kubeconfig, toolboxImage: image, env, missing } = playground;
    if (!kubeconfig || !image) throw new Error(`This benchmark needs a cluster. ${missing.join(" ")}`);
    const config = stringify({ jobs: { unit: { on: "manual", image, run: COMMAND } } });
    const files = { ".github/slipway.yml": config };
    const repo = await new Client(playground).createRepository("ada", { name: "operator", files });
    const copy = await repo.clone("ada");
    await copy.branch("change");
    const sha = await copy.commit("Make a change", { "change.txt": "one\n" });
    await copy.push();
    const pr = await repo.openPull("ada", { head: "change" });
    await until("Slipway has seen the pull request", () => pr.check("slipway/gate"), CLOSELY);

    async function withSlipway(): Promise<number> {
      const last = await pr.check(CHECK);
      const start = performance.now();
      await pr.comment("ada", "/test unit");
      const check = await until(
        "the job has finished",
        async () => {
          const now = await pr.check(CHECK);
          return now?.status === "completed" && now.id !== last?.id && now;
        },
        CLOSELY,
      );
      if (check.conclusion !== "success") throw new Error(`The job didn't pass: ${JSON.stringify(check.output)}`);
      return performance.now() - start;
    }

    // The baseline's checkout is packed beforehand, off the clock.
    const namespace = "slipway-jobs";
    const prefix = `${playground.dir}/checkout`;
    const pack = await copy.run("sh", "-c", 'echo HEAD | git pack-objects -q --revs "$0"', prefix);
    const header = checkoutHeader({ commit: sha, shallow: [], refs: {} });
    const upload = Buffer.concat([Buffer.from(header), readFileSync(`${prefix}-${pack.trim()}.pack`)]);
    const kubectl = async (args: string[], input?: string | Buffer) => {
      const flags = ["--kubeconfig", kubeconfig, "--cache-dir", `${prefix}-cache`, "-n", namespace];
      const running = promisify(execFile)("kubectl", [...flags, ...args], { env: { PATH: env.PATH } });
      running.child.stdin?.end(input);
      return (await running).stdout;
    };

    async function withKubectl(id: string): Promise<number> {
      const pull = { installationId: 1, repoId: 1, owner: "ada", repo: "operator", number: 1 };
      const spec = { id, pull, name: "unit", sha, dir: ".", commands: [COMMAND], env: {}, collectChanges: false };
      const settings = { namespace, helperImage: image ?? "" };
      const job = buildJob("bare", settings, { ...spec, image: settings.helperImage, timeoutSeconds: 60 });
      const name = job.metadata?.name;
      const wait = (condition: string) =>
        kubectl(["wait", "pod", "-l", `job-name=${name}`, "--timeout=120s", `--for=${condition}`]);

      const start = performance.now();
      await kubectl(["create", "-f", "-"], JSON.stringify(job));
      const ready = () => wait("condition=Ready");
      // It fails while the Job has no pod yet.
      await ready().catch(() => wait("create").then(ready));
      const receive = ["sh", "-c", RECEIVE_PACK, "sh", String(upload.length), "checkout"];
      await kubectl(["exec", "-i", `job/${name}`, "-c", HELPER_CONTAINER, "--", ...receive], upload);
      await wait(`jsonpath={.status.containerStatuses[?(@.name=="${JOB_CONTAINER}")].state.terminated.exitCode}=0`);
      const elapsed = performance.now() - start;
      await kubectl(["delete", "job", `${name}`, "--wait=false"]);
      return elapsed;
    }

    const noPods = () => until("no pod is left", async () => !(await kubectl(["get", "pods", "-o", "name"])), CLOSELY);
    const slipway: number[] = [];
    const bare: number[] = [];
    for (let round = 0; round <= ROUNDS; round++) {
      slipway.push(await withSlipway());
      await noPods();
      bare.push(await withKubectl(`round-${round}`));
      await noPods();
    }
    return compared(
      { name: "comment to finished check", rounds: slipway, baseline: 2261 },
      { name: "the same pod with kubectl", rounds: bare, baseline: 1940 },
      { target: 130, baseline: 117 },
    );
  } finally {
    await playground.stop();
  }
}

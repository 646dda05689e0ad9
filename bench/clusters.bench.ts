// From `/test NAME` to the first line of a job with a throwaway cluster: warm against a plain job, cold against kubectl.
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { stringify } from "yaml";
import { Client, until } from "../playground/client/index.ts";
import { startPlayground } from "../playground/index.ts";
import { TEMPLATE_FILE } from "../playground/throwaway/template.ts";
import { kubectlFor } from "./kubectl.ts";
import { compared, type Figure } from "./measure.ts";

const ROUNDS = 5;
const CLOSELY = { timeoutMs: 180_000, intervalMs: 100 };
const CLUSTERS = "slipway.dev/environment=cluster";

export async function run(): Promise<Figure[]> {
  const playground = await startPlayground({ cluster: true, clusterTemplate: { warm: 1 } });
  try {
    const { kubeconfig, controlPlaneImage: image, dir, missing } = playground;
    if (!kubeconfig) throw new Error(`This benchmark needs a cluster. ${missing.join(" ")}`);
    const plain = { on: "manual", image, run: [`node -p '"at " + Date.now()'`] };
    const warm = { ...plain, cluster: "empty", run: [...plain.run, "kubectl get namespace default"] };
    // Only the first version is kept warm.
    const jobs = { plain, warm, cold: { ...warm, kubernetes: "1.33" } };
    const files = { ".github/slipway.yml": stringify({ jobs }, { aliasDuplicateObjects: false }) };
    const repo = await new Client(playground).createRepository("ada", { name: "operator", files });
    const copy = await repo.clone("ada");
    await copy.branch("change");
    await copy.commit("Make a change", { "change.txt": "one\n" });
    await copy.push();
    const pr = await repo.openPull("ada", { head: "change" });
    await until("Slipway has seen the pull request", () => pr.check("slipway/gate"), CLOSELY);

    const kubectl = kubectlFor(playground);
    const atRest = () =>
      until(
        "only a warm cluster is left",
        async () => {
          const { items } = JSON.parse(await kubectl(`get namespaces -l ${CLUSTERS} -o json`));
          const { annotations } = items[0]?.metadata ?? {};
          const isWarm = annotations?.["slipway.dev/progress"].includes("ready") && !annotations["slipway.dev/claim"];
          return items.length === 1 && isWarm;
        },
        { ...CLOSELY, intervalMs: 500 },
      );

    async function withSlipway(name: string): Promise<number> {
      await atRest();
      const last = await pr.check(`slipway/job/${name}`);
      const start = Date.now();
      await pr.comment("ada", `/test ${name}`);
      const { conclusion, output } = await until(
        "the job has finished",
        async () => {
          const now = await pr.check(`slipway/job/${name}`);
          return now?.status === "completed" && now.id !== last?.id && now;
        },
        CLOSELY,
      );
      const printed = /^at (\d+)$/m.exec(output.summary ?? "")?.[1];
      if (conclusion !== "success" || !printed) throw new Error(`The job didn't pass: ${JSON.stringify(output)}`);
      return Number(printed) - start;
    }

    const template = (await readFile(join(dir, TEMPLATE_FILE), "utf8"))
      .replaceAll("{{namespace}}", "by-hand")
      .replaceAll("{{kubernetes}}", "1.33");
    async function byHand(): Promise<number> {
      await atRest();
      const start = Date.now();
      await kubectl("create namespace by-hand");
      await kubectl("-n by-hand apply --server-side -f -", template);
      await kubectl("-n by-hand rollout status deployment/cluster");
      await kubectl("-n by-hand get secret cluster-kubeconfig");
      const elapsed = Date.now() - start;
      await kubectl("delete namespace by-hand");
      return elapsed;
    }

    const rounds: Record<"plain" | "warm" | "cold" | "byHand", number[]> = {
      plain: [],
      warm: [],
      cold: [],
      byHand: [],
    };
    for (let round = 0; round <= ROUNDS; round++) {
      for (const name of ["plain", "warm", "cold"] as const) rounds[name].push(await withSlipway(name));
      rounds.byHand.push(await byHand());
    }
    return [
      ...compared(
        { name: "comment to first line, from the warm pool", rounds: rounds.warm, baseline: 2130 },
        { name: "the same for a plain job", rounds: rounds.plain, baseline: 1849 },
        { target: 150, baseline: 115 },
      ),
      ...compared(
        { name: "comment to first line, from cold", rounds: rounds.cold, baseline: 5684 },
        { name: "installing the template with kubectl", rounds: rounds.byHand, baseline: 5049 },
        { target: 120, baseline: 113 },
      ),
    ];
  } finally {
    await playground.stop();
  }
}

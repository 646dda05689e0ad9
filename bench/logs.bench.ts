// A 200 MB log, from a real pod into the data folder.
import { WorkingCopy } from "../playground/client/working-copy.ts";
import { startPlayground } from "../playground/index.ts";
import { until } from "../playground/until.ts";
import { readSettings } from "../src/config/settings.ts";
import { checkoutFor } from "../src/git/job-checkout.ts";
import { type Mirror, Mirrors } from "../src/git/mirror.ts";
import { connectCluster } from "../src/k8s/cluster.ts";
import { advanceRun } from "../src/k8s/runs/index.ts";
import type { RunIo } from "../src/k8s/runs/job.ts";
import type { RunSpec } from "../src/policy/runs/types.ts";
import { openStorage, storeResults } from "../src/results/index.ts";
import type { Figure } from "./measure.ts";

const MB = 1024 * 1024;
const LOG_BYTES = 200 * MB;
const PULL = { installationId: 1, repoId: 1, owner: "acme", repo: "operator", number: 1 };
const SECRET = "not-for-the-log";

export async function run(): Promise<Figure[]> {
  const playground = await startPlayground({ cluster: true, bot: false });
  try {
    const { kubeconfig, toolboxImage: image, dir, env, missing } = playground;
    if (!kubeconfig || !image) throw new Error(`This benchmark needs a cluster. ${missing.join(" ")}`);
    // With the cap raised, all of the log is masked and written.
    const settings = readSettings({ ...env, SLIPWAY_MAX_LOG_MB: "256", SLIPWAY_JOBS_NAMESPACE: "bench" });
    const cluster = connectCluster("bench", kubeconfig);
    const { namespace } = settings.runs;
    await cluster.core.createNamespace({ body: { metadata: { name: namespace } } });
    const secret = { metadata: { name: "bench" }, stringData: { value: SECRET } };
    await cluster.core.createNamespacedSecret({ namespace, body: secret });

    const copy = new WorkingCopy(`${dir}/repository`, "ada");
    await copy.write({ "README.md": "# A project\n" });
    await copy.git("init");
    const sha = await copy.commit("Start");
    const mirror: Mirror = {
      ...new Mirrors(dir, "", async () => "").of(PULL),
      dir: `${dir}/repository/.git`,
      fetch: async () => {},
      tags: async () => [],
    };
    const spec: RunSpec = {
      id: "log",
      pull: PULL,
      name: "log",
      sha,
      image,
      dir: ".",
      commands: [`yes "$SECRET $(seq -s ' ' 250)" | head -c ${LOG_BYTES}`],
      env: {},
      secrets: [{ name: "bench", env: { SECRET: "value" } }],
      timeoutSeconds: 600,
      collectChanges: false,
    };

    let [before, peak, seconds] = [0, 0, 0];
    const io: RunIo = {
      checkout: () => checkoutFor(mirror, { sha }),
      async collect(sources) {
        const start = performance.now();
        before = process.memoryUsage.rss();
        peak = before;
        const sampler = setInterval(() => {
          peak = Math.max(peak, process.memoryUsage.rss());
        }, 5);
        try {
          return (await storeResults(openStorage(settings), "1-log", sources, { isPublic: false })).stored;
        } finally {
          clearInterval(sampler);
          seconds = (performance.now() - start) / 1000;
        }
      },
    };
    const outcome = await until(
      "the run has finished",
      async () => {
        const progress = await advanceRun(cluster, settings.runs, spec, io);
        return progress.state === "finished" && progress.outcome;
      },
      { timeoutMs: 600_000, intervalMs: 500 },
    );
    if (outcome.results?.logBytes !== LOG_BYTES || outcome.logTail.includes(SECRET)) {
      throw new Error(
        `The log didn't arrive whole and masked: ${outcome.results?.logBytes} of ${LOG_BYTES} bytes came.`,
      );
    }
    return [
      { name: "memory added by a 200 MB log", unit: "MB", value: (peak - before) / MB, target: 100, baseline: 25 },
      { name: "fetching, masking and storing it", unit: "s", value: seconds, baseline: 3.7 },
    ];
  } finally {
    await playground.stop();
  }
}

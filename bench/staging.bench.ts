// From `/deploy-staging` to ready, with the image built, against Helm installing the same chart.
import { execFile } from "node:child_process";
import { mkdir, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { parseDocument } from "yaml";
import { Client, until } from "../playground/client/index.ts";
import { greetingWith, sampleOperator } from "../playground/demo/sample-operator.ts";
import { startPlayground } from "../playground/index.ts";
import { compared, type Figure } from "./measure.ts";

const ROUNDS = 7;
const CONFIG = ".github/slipway.yml";
const CLOSELY = { timeoutMs: 180_000, intervalMs: 50 };

export async function run(): Promise<Figure[]> {
  const playground = await startPlayground({ cluster: true });
  try {
    const { kubeconfig, registry, env, dir, missing } = playground;
    if (!kubeconfig) throw new Error(`This benchmark needs a cluster. ${missing.join(" ")}`);
    const files = sampleOperator(playground);
    const config = parseDocument(files[CONFIG] ?? "");
    config.delete("codegen");
    files[CONFIG] = config.toString();
    for (const [path, text] of Object.entries(files)) {
      await mkdir(dirname(join(dir, "operator", path)), { recursive: true });
      await writeFile(join(dir, "operator", path), text);
    }

    const repo = await new Client(playground).createRepository("ada", { name: "greeter", files });
    const copy = await repo.clone("ada");
    await copy.branch("change");
    const sha = await copy.commit("Greet like a sailor", greetingWith("Ahoy"));
    await copy.push();
    const pr = await repo.openPull("ada", { head: "change" });
    const says = (words: string) =>
      until(words, async () => (await pr.botComment("staging"))?.body?.includes(words), CLOSELY);

    async function withSlipway(): Promise<number> {
      const start = performance.now();
      await pr.comment("ada", `/deploy-staging ${sha}`);
      await says("is running in staging");
      const elapsed = performance.now() - start;
      await pr.comment("ada", "/undeploy-staging");
      await says("has been removed");
      return elapsed;
    }

    const program = (name: string, ...args: string[]) =>
      promisify(execFile)(name, args, {
        cwd: join(dir, "operator"),
        env: { PATH: env.PATH, HOME: dir, KUBECONFIG: kubeconfig },
      });
    async function withHelm(): Promise<number> {
      const release = ["greeter", "--namespace", "by-helm"];
      const image = `image=${registry}/greeter:${sha}`;
      const start = performance.now();
      await program(
        "helm",
        "upgrade",
        "--install",
        "--wait",
        ...release,
        "deploy/chart",
        "--create-namespace",
        "--set",
        image,
      );
      const elapsed = performance.now() - start;
      await program("helm", "uninstall", ...release);
      await program("kubectl", "delete", "-f", "deploy/chart/crds");
      await program("kubectl", "delete", "namespace", "by-helm");
      return elapsed;
    }

    const slipway: number[] = [];
    const helm: number[] = [];
    // The first round builds and pulls the image, and isn't counted.
    for (let round = 0; round <= ROUNDS; round++) {
      slipway.push(await withSlipway());
      helm.push(await withHelm());
    }
    return compared(
      { name: "comment to ready", rounds: slipway, baseline: 1753 },
      { name: "the same chart with Helm", rounds: helm, baseline: 1481 },
      { target: 125, baseline: 118 },
    );
  } finally {
    await playground.stop();
  }
}

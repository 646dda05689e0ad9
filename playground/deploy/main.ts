import assert from "node:assert/strict";
import { mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import { allFinished } from "../../src/lib/collections.ts";
import { messageOf } from "../../src/lib/problem.ts";
import { startLinkedCluster } from "../cluster/index.ts";
import { runCommand } from "../command.ts";
import { terminalNarrator } from "../demo/narrator.ts";
import { run } from "../run.ts";
import { ensureClusterTools, ensureTools } from "../tools/index.ts";
import { ensureDeployTools } from "./base.ts";
import { buildImage, type Image } from "./image.ts";
import { LAYOUTS, type Layout, tryLayout } from "./in-cluster.ts";
import { installPackage, snapshot, tryInstalled } from "./package.ts";

const HELP = `Usage: npm run test:deploy -- [part...]

Tries each way of installing Slipway, against the playground. By default, all of these:

  package    Install from npm pack's tarball and from a git URL, then serve and review
  compose    Have Compose validate deploy/compose.yaml
  one-pod    Build the image, install the chart, and play the demo's story through its pod
  split      The same, with web and workers apart
  jobs-only  Run a generator with the chart's default rights
  clusters   Stage on a throwaway cluster and test there, with the rights of clusters.enabled`;

const CHECKOUT = fileURLToPath(new URL("../..", import.meta.url));
const PARTS = ["package", "compose", ...Object.keys(LAYOUTS)];
const narrator = terminalNarrator();
const failed: string[] = [];
const megabytes = (bytes: number) => `${Math.round(bytes / 1e6)} MB`;

/** One failure doesn't keep the other parts from being tried. */
async function attempt(name: string, signal: AbortSignal, part: () => Promise<void>): Promise<void> {
  try {
    await part();
  } catch (error) {
    signal.throwIfAborted();
    failed.push(name);
    console.error(`✗ ${name}: ${messageOf(error)}`);
  }
}

async function validateCompose(source: string): Promise<void> {
  narrator.chapter("The Compose file is validated");
  const { compose } = await ensureDeployTools();
  await mkdir(join(source, ".slipway/app"), { recursive: true });
  await writeFile(join(source, ".slipway/app/credentials.env"), "APP_ID=7\n");
  await writeFile(join(source, ".env"), "HOST=localhost\n");
  const output = await run(compose, ["--file=deploy/compose.yaml", "config", "--format=json"], { cwd: source });
  const { APP_ID, HOST } = JSON.parse(output).services.slipway.environment;
  assert.deepEqual({ APP_ID, HOST }, { APP_ID: "7", HOST: "0.0.0.0" });
  narrator.say("✓ It is valid, and takes the credentials that `slipway setup` writes.");
}

async function build(scratch: string): Promise<Image> {
  narrator.chapter("The image is built");
  return buildImage(await ensureDeployTools(), await snapshot(CHECKOUT, join(scratch, "context")), scratch);
}

/** Gives each installation's `slipway`. Compose goes first, to leave credentials that the package must not ship. */
async function install(parts: string[], scratch: string, signal: AbortSignal): Promise<Record<string, string>> {
  const source = await snapshot(CHECKOUT, join(scratch, "source"));
  let installed: Record<string, string> = {};
  if (parts.includes("compose")) await attempt("compose", signal, () => validateCompose(source));
  if (parts.includes("package"))
    await attempt("package", signal, async () => {
      narrator.chapter("The package is installed");
      installed = await installPackage(CHECKOUT, source, join(scratch, "npm"));
    });
  return installed;
}

async function tryChart(built: Image, layouts: Layout[], signal: AbortSignal): Promise<void> {
  narrator.chapter("The cluster is started");
  const linked = await startLinkedCluster();
  try {
    const { registry } = linked.cluster;
    const pushed = await built.push(registry, "slipway", "test");
    narrator.say(`The image is ${megabytes(built.size)}, of which the base is ${megabytes(built.baseSize)}.`);
    narrator.say(`Compressed, it is ${megabytes(pushed)}.`);
    const image = { repository: `${registry}/slipway`, tag: "test" };
    for (const layout of layouts) {
      await attempt(layout, signal, () => tryLayout(layout, { linked, image }, narrator, signal));
    }
  } finally {
    await linked.cluster.stop();
  }
}

await runCommand(async (signal) => {
  const { values, positionals } = parseArgs({ options: { help: { type: "boolean" } }, allowPositionals: true });
  if (values.help) return console.log(HELP);
  const unknown = positionals.find((part) => !PARTS.includes(part));
  if (unknown) throw new Error(`There is no part called "${unknown}".\n\n${HELP}`);
  const parts = positionals.length > 0 ? positionals : PARTS;
  const layouts = parts.filter((part): part is Layout => part in LAYOUTS);

  const scratch = await mkdtemp(join(tmpdir(), "slipway-deploy-"));
  try {
    // All that fetches comes first, since the first playground confines this process to loopback.
    await ensureTools();
    if (layouts.length > 0) {
      const cluster = await ensureClusterTools();
      if ("missing" in cluster) throw new Error(cluster.missing);
      await ensureDeployTools();
    }
    // At once, since each takes a minute or two and mostly one core.
    const [built, installed] = await allFinished([
      layouts.length > 0 && build(scratch),
      install(parts, scratch, signal),
    ]);
    await attempt("package", signal, async () => {
      for (const [from, slipway] of Object.entries(installed)) {
        narrator.chapter(`It is used as installed from: ${from}`);
        await tryInstalled(slipway, narrator, signal);
      }
    });
    if (built) await tryChart(built, layouts, signal);
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
  if (failed.length > 0) throw new Error(`Failed: ${failed.join(", ")}.`);
  narrator.chapter(`Passed: ${parts.join(", ")}`);
});

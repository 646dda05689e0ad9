// The toolbox with Kubernetes' own kubectl: a client-go program that knows nothing of Slipway.
import { mkdtemp, readFile, realpath, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { pushImage } from "../../playground/cluster/registry.ts";
import { run } from "../../playground/run.ts";
import { digestOf } from "../../playground/tools/images.ts";
import { ensureClusterTools } from "../../playground/tools/index.ts";
import { findProgram } from "../../playground/tools/path.ts";

export async function pushKubectlImage(registry) {
  const { path, layers } = await ensureClusterTools();
  const kubectl = await realpath(findProgram("kubectl", path));
  const dir = await mkdtemp(join(tmpdir(), "slipway-kubectl-"));
  try {
    const file = join(dir, "layer.tar");
    await run("tar", [
      "--create",
      `--file=${file}`,
      `--directory=${dirname(kubectl)}`,
      "--transform=s,^,usr/bin/,",
      "kubectl",
    ]);
    await pushImage(registry, "kubectl", [
      layers.toolbox,
      { file, digest: digestOf(await readFile(file)), user: "65534" },
    ]);
  } finally {
    await rm(dir, { recursive: true });
  }
  return `${registry}/kubectl:1`;
}

import { fileURLToPath } from "node:url";
import type { TestProject } from "vitest/node";
import { builtFile } from "../../playground/built.ts";
import { accessTo } from "../../playground/cluster/access.ts";
import { type ClusterAccess, startCluster } from "../../playground/cluster/index.ts";
import { ensureChromium } from "../../playground/tools/browser.ts";
import { ensureClusterTools, ensureRclone, ensureTools } from "../../playground/tools/index.ts";
import { withImports } from "./imports.ts";

declare module "vitest" {
  interface ProvidedContext {
    path: string;
    cluster: ClusterAccess | undefined;
    clusterMissing: string | undefined;
  }
}

const CLUSTER_SUPPORT = fileURLToPath(new URL("cluster.ts", import.meta.url));

export default async function setup(project: TestProject) {
  const [, stop] = await Promise.all([ensureChromium(), setUpTheRest(project)]);
  return stop;
}

async function setUpTheRest(project: TestProject) {
  const tools = await ensureTools();
  for (const reason of Object.values(tools.missing)) console.error(reason);
  project.provide("path", tools.path);
  await ensureRclone();
  // Once, rather than by each worker at the same moment.
  builtFile("");

  // In watch mode, any file may be run later.
  const { config, state } = project.vitest;
  if (!config.watch && !withImports(state.getPaths()).has(CLUSTER_SUPPORT)) return;

  const { SLIPWAY_TEST_KUBECONFIG: kubeconfig, SLIPWAY_TEST_REGISTRY: registry } = process.env;
  if (kubeconfig && registry) return project.provide("cluster", accessTo(kubeconfig, registry));
  if (kubeconfig)
    throw new Error("Set SLIPWAY_TEST_REGISTRY to the `registry` of SLIPWAY_TEST_KUBECONFIG's playground.");

  const clusterTools = await ensureClusterTools();
  if ("missing" in clusterTools) {
    console.error(`${clusterTools.missing} The tests that use it can't run.`);
    return project.provide("clusterMissing", clusterTools.missing);
  }
  const { stop, ...access } = await startCluster(clusterTools);
  project.provide("cluster", access);
  return stop;
}

// Renders what an order deploys, and finds the grants in it that need acknowledging.
import { allFinished } from "../../collections.ts";
import { withFiles } from "../../git/contents.ts";
import { openRenderer, type Release, type Renderer } from "../../k8s/render/index.ts";
import { renderStaged, sourcesOf } from "../../k8s/render/staged.ts";
import { chartViewOf } from "../../k8s/staging/index.ts";
import type { DeployOrder } from "../../policy/staging.ts";
import { stagingGrantFor } from "../../policy/staging-grant.ts";
import { ProblemError } from "../../problem.ts";
import { chartFetcher } from "../../registry/index.ts";
import { layArtifactsOver } from "../../results/index.ts";
import type { Rendering } from "../../store/environments.ts";
import { quoted } from "../../text/words.ts";
import type { Pass } from "../services.ts";
import { gainedGrants } from "./gained-grants.ts";
import { clusterNamed } from "./place.ts";

export interface Target {
  namespace: string;
  /** Until it has been placed, any that it may be. */
  clusters: string[];
  /** Known for certain only once the rollout begins. */
  isUpgrade?: boolean;
}

const fits = ({ chartSaw }: Rendering, { clusters, isUpgrade }: Target): boolean =>
  !chartSaw || (clusters.includes(chartSaw.cluster) && chartSaw.isUpgrade === (isUpgrade ?? chartSaw.isUpgrade));

async function viewOf(pass: Pass, { clusters, isUpgrade }: Target) {
  const views = clusters.map(async (name) => ({ name, view: await chartViewOf(clusterNamed(pass, name), pass.ref) }));
  const { name, view } = await Promise.any(views).catch(({ errors }: AggregateError) => Promise.reject(errors[0]));
  return { name, view: { ...view, isUpgrade: isUpgrade ?? view.isUpgrade } };
}

async function layArtifacts({ storage }: Pass, { config, builds }: DeployOrder, root: string): Promise<void> {
  for (const key of (builds?.state === "passed" && builds.artifacts) || []) {
    if (await layArtifactsOver(storage, key, root)) continue;
    throw new ProblemError({
      cause: `The artifacts of ${quoted(config.artifacts ?? "")} are no longer stored.`,
      remedy: `Comment ${quoted(`/test ${config.artifacts}`)} to make them again.`,
    });
  }
}

export async function renderingFor(pass: Pass, order: DeployOrder, target: Target): Promise<Rendering> {
  const { environments, mirrors, settings, ref, lease } = pass;
  const stored = await environments.rendering(ref, order.id);
  if (stored && fits(stored, target)) return stored;

  const { registries, chartRepositories } = stagingGrantFor(settings.grants, ref);
  const fetchChart = chartFetcher(settings.registries, [...registries, ...chartRepositories]);
  const open = (root: string): Promise<Renderer> => openRenderer(root, {}, { fetchChart });
  const viewing = sourcesOf(order.config).some((source) => "helm" in source) ? viewOf(pass, target) : undefined;
  const release = async (): Promise<Release> => ({
    namespace: target.namespace,
    release: `pr-${ref.number}`,
    cluster: (await viewing)?.view,
  });
  const [seen, { objects, notes }] = await allFinished([
    viewing,
    withFiles(mirrors.of(ref), order.sha, async (root) => {
      await layArtifacts(pass, order, root);
      return renderStaged(await open(root), order.config, await release());
    }),
  ]);

  const main = objects.filter(({ source }) => source !== "activate");
  const rendering = {
    orderId: order.id,
    manifests: main.map(({ manifest }) => manifest),
    sourceStarts: main.flatMap(({ source }, index) => (index > 0 && source !== main[index - 1]?.source ? index : [])),
    activate: objects.filter(({ source }) => source === "activate").map(({ manifest }) => manifest),
    notes,
    chartSaw: seen && { cluster: seen.name, isUpgrade: seen.view.isUpgrade },
    ...(await gainedGrants(mirrors.of(ref), order, { open, release: await release() }, objects)),
  };
  await environments.saveRendering(lease, ref, rendering);
  return rendering;
}

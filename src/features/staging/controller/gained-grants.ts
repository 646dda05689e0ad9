// The review may have rendered other values, or ignored these files, so staging compares with the base for itself.
import { posix } from "node:path";
import { withFiles } from "../../../git/contents.ts";
import type { Mirror } from "../../../git/mirror.ts";
import type { ManifestSource, Release, Renderer } from "../../../k8s/render/index.ts";
import { renderStaged, sourcesOf } from "../../../k8s/render/staged.ts";
import { ProblemError } from "../../../lib/problem.ts";
import { NoRoom } from "../../../lib/system/room.ts";
import type { ReviewedObject } from "../../../manifests/findings.ts";
import { objectsIn } from "../../../manifests/kubernetes-yaml.ts";
import { RBAC_GROUP } from "../../../manifests/manifest.ts";
import { riskyGrants } from "../../../policy/risky-grants.ts";
import type { Rendering } from "../../../store/environments.ts";
import type { DeploySpec } from "../../../store/staging.ts";
import { openSnapshot, type SourceTree } from "../../shared/source-tree.ts";

const MAX_CHARTS = 10;

interface Renderers {
  open(root: string): Promise<Renderer>;
  release: Release;
}

async function unlessProblem(
  read: () => Promise<ReviewedObject[]> | ReviewedObject[],
): Promise<ReviewedObject[] | undefined> {
  try {
    return await read();
  } catch (error) {
    if (error instanceof ProblemError && !(error instanceof NoRoom)) return undefined;
    throw error;
  }
}

async function renderEach(render: Renderer, sources: ManifestSource[], release: Release): Promise<ReviewedObject[]> {
  const objects: ReviewedObject[] = [];
  for (const source of sources) objects.push(...((await unlessProblem(() => render(source, release))) ?? []));
  return objects;
}

/** No job has run on the base, so reads what a job would generate roles from: plain files and unstaged charts. */
async function rawMaterialOf(snapshot: SourceTree, staged: ManifestSource[], render: Renderer, release: Release) {
  const { layout } = snapshot;
  const texts = await snapshot.read(await snapshot.manifestsMentioning([RBAC_GROUP]));
  const plain = await Promise.all([...texts].map(([file, text]) => unlessProblem(() => objectsIn(text, file))));
  const isStaged = (folder: string) =>
    staged.some((source) => "helm" in source && posix.join(source.helm.chart, ".") === folder);
  const charts = layout.recipes.filter(
    ({ tool, standsAlone, folder }) => tool === "helm" && standsAlone && !isStaged(folder),
  );
  const sources = charts.slice(0, MAX_CHARTS).map(({ folder }) => ({ helm: { chart: folder } }));
  return [...plain.flatMap((objects) => objects ?? []), ...(await renderEach(render, sources, release))];
}

export async function gainedGrants(
  mirror: Mirror,
  { base, config }: Pick<DeploySpec, "base" | "config">,
  { open, release }: Renderers,
  head: ReviewedObject[],
): Promise<Pick<Rendering, "risky" | "isBaseUnseen">> {
  const all = riskyGrants([], head);
  if (all.length === 0 || !base) return { risky: all, isBaseUnseen: true };
  return withFiles(mirror, base, async (root) => {
    const [render, snapshot] = await Promise.all([open(root), openSnapshot(mirror, base)]);
    const whole = await unlessProblem(
      async () => (await renderStaged(render, { ...config, activate: [] }, release)).objects,
    );
    // The base lacks the values files that the job generates.
    const sources = sourcesOf(config).map((source) =>
      "helm" in source
        ? { helm: { ...source.helm, valuesFiles: source.helm.valuesFiles?.filter(snapshot.layout.has) } }
        : source,
    );
    const activated = config.activate.map((path) => ({ manifests: { paths: [path] } }));
    const rendered = [
      ...(whole ?? []),
      ...(await renderEach(render, [...(whole ? [] : sources), ...activated], release)),
    ];
    const rawMaterial = config.artifacts ? await rawMaterialOf(snapshot, sources, render, release) : [];
    return { risky: riskyGrants(rendered, head, rawMaterial), isBaseUnseen: !whole || config.artifacts !== undefined };
  });
}

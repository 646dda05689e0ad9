// Reads and renders what a plan asks of one commit.
import { setImmediate as breathe } from "node:timers/promises";
import { openRenderer, type Renderer } from "../../k8s/render/index.ts";
import { badLink } from "../../k8s/render/tree.ts";
import { type Problem, ProblemError } from "../../lib/problem.ts";
import { NoRoom } from "../../lib/system/room.ts";
import type { ReviewedObject } from "../../manifests/findings.ts";
import { DEFAULT_NAMESPACE } from "../../manifests/identity.ts";
import { objectsIn } from "../../manifests/kubernetes-yaml.ts";
import { type Recipe, withFolders, withParts } from "../../manifests/layout.ts";
import { DEFAULT_LIMITS, describeSize } from "../../manifests/manifest.ts";
import { MAX_TOTAL_BYTES, type SourceTree } from "../shared/source-tree.ts";
import { filesNeeded, kustomizedFolders, namedBy } from "./plan/needs.ts";
import { traceKustomized, traceSubcharts, withoutRandomness } from "./plan/origins.ts";
import type { Reading } from "./plan/pairing.ts";
import { recipeId, type Scope } from "./plan/sources.ts";

const RELEASE = { release: "release", namespace: DEFAULT_NAMESPACE };
const MAX_RENDERING_MS = 3 * 60_000;

/** By a plain file's path, or a recipe's id. */
export type Readings = Map<string, Reading & { file: string; excused?: boolean; withheld?: boolean }>;

export interface SideRequest {
  snapshot: SourceTree;
  files: string[];
  recipes: Recipe[];
  valuesFiles(chart: Recipe): string[];
  isIgnored: Scope["isIgnored"];
  /** Called before anything is rendered. Gives a problem when rendering isn't allowed. */
  beforeRendering?: (() => Promise<Problem | undefined>) | undefined;
}

const refused = (...problems: Problem[]): Reading => ({ objects: [], problems });

async function attempt(read: () => Promise<ReviewedObject[]> | ReviewedObject[]): Promise<Reading> {
  try {
    return { objects: await read() };
  } catch (error) {
    if (error instanceof ProblemError && !(error instanceof NoRoom)) return refused(...error.problems);
    throw error;
  }
}

const tooLarge = (file: string): Problem => ({
  cause: `\`${file}\` is larger than ${describeSize(DEFAULT_LIMITS.maxBytes)}, or takes the review past ${describeSize(MAX_TOTAL_BYTES)}.`,
  remedy: "Make it smaller, or list it in `review.ignore`.",
});

async function readFiles({ snapshot, files }: SideRequest, readings: Readings): Promise<void> {
  const { layout } = snapshot;
  const texts = await snapshot.read(files.map(layout.resolve));
  const charts = new Set(layout.recipes.filter(({ tool }) => tool === "helm").map(({ folder }) => folder));
  const unread = new Set(files.map(layout.resolve).filter((target) => !texts.has(target)));
  let manifests: Set<string> | undefined;
  for (const file of files) {
    const target = layout.resolve(file);
    const text = texts.get(target);
    if (!layout.has(target) || layout.links.includes(target)) readings.set(file, { file, ...refused(badLink(file)) });
    else if (text === undefined) {
      manifests ??= new Set(await snapshot.manifestsMentioning(["apiVersion"], (path) => unread.has(path)));
      if (manifests.has(target)) readings.set(file, { file, ...refused(tooLarge(file)) });
    } else {
      const reading = await attempt(() => objectsIn(text, target));
      // A chart can pass any of its files through `tpl`.
      const excused = text.includes("{{") && withFolders(file).some((folder) => charts.has(folder));
      readings.set(file, { file, text, excused, ...reading });
      await breathe();
    }
  }
}

async function renderRecipe(request: SideRequest, render: Renderer, recipe: Recipe, readings: Readings) {
  if (recipe.tool === "kustomize") {
    const rendered = await render({ kustomize: { path: recipe.folder } }, RELEASE);
    return traceKustomized(recipe, rendered, (file) => readings.get(file)?.objects ?? []);
  }
  const { has, resolve } = request.snapshot.layout;
  const source = { helm: { chart: recipe.folder, valuesFiles: request.valuesFiles(recipe) } };
  const rendered = withoutRandomness(await render(source, RELEASE), await render(source, RELEASE));
  return traceSubcharts(
    // A packed subchart's templates are no files of the repository.
    rendered.map(({ manifest, file }) => ({ manifest, file: has(resolve(file)) ? resolve(file) : recipe.file })),
    withParts(recipe).map((part) => readings.get(recipeId(part))?.objects ?? []),
  );
}

async function renderRecipes(request: SideRequest, root: string, deadline: number, readings: Readings) {
  const render = await openRenderer(root);
  let allowance = MAX_TOTAL_BYTES;
  const innermostFirst = request.recipes
    .map((recipe) => ({ recipe, parts: withParts(recipe).slice(1) }))
    .sort((a, b) => a.parts.length - b.parts.length);

  for (const { recipe, parts } of innermostFirst) {
    const reading =
      Date.now() < deadline && allowance > 0
        ? await attempt(() => renderRecipe(request, render, recipe, readings))
        : refused({
            cause: `The review had rendered for ${MAX_RENDERING_MS / 60_000} minutes, or ${describeSize(MAX_TOTAL_BYTES)}, before it came to \`${recipe.file}\`.`,
            remedy: "List what needs no review in `review.ignore`.",
          });
    allowance -= JSON.stringify(reading.objects).length;
    const objects = reading.objects.filter(({ file }) => !request.isIgnored(file));
    readings.set(recipeId(recipe), { ...reading, objects, file: recipe.file });
    // Excuse a part that renders only inside its parent, unless the parent leaves it switched off.
    for (const part of reading.problems ? [] : parts) {
      const alone = readings.get(recipeId(part));
      const isUsed = part.tool === "kustomize" || objects.some(({ file }) => file.startsWith(`${part.folder}/`));
      if (alone && isUsed) alone.excused = true;
    }
  }
}

async function renderFromNeededFiles(request: SideRequest, readings: Readings): Promise<void> {
  const { snapshot, recipes } = request;
  const { paths, layout } = snapshot;
  let deadline = Number.POSITIVE_INFINITY;
  const renderFrom = (files: Set<string>) =>
    snapshot.withFiles(files, (root) => {
      deadline = Math.min(deadline, Date.now() + MAX_RENDERING_MS);
      return renderRecipes(request, root, deadline, readings);
    });
  if (!snapshot.isLayoutExact) return renderFrom(new Set(paths));

  const values = recipes.flatMap(request.valuesFiles).map(layout.resolve);
  const roots = [...values, ...recipes.flatMap((recipe) => namedBy(recipe, layout))];
  const named = filesNeeded(paths, layout, roots);
  await renderFrom(named);

  // A kustomization can use a file that the layout doesn't know of, and then fails for want of it.
  const failed = recipes.filter((recipe) => readings.get(recipeId(recipe))?.problems);
  if (failed.length === 0 || Date.now() >= deadline) return;
  const wider = filesNeeded(paths, layout, [...roots, ...failed.flatMap(kustomizedFolders)]);
  if (wider.size > named.size) await renderFrom(wider);
}

/** Adds to `readings`: plain files first, then what is made from them. */
export async function readSide(request: SideRequest, readings: Readings): Promise<void> {
  await readFiles(request, readings);
  if (request.recipes.length === 0) return;
  const objection = await request.beforeRendering?.();
  if (objection) {
    for (const recipe of request.recipes) {
      readings.set(recipeId(recipe), { ...refused(objection), file: recipe.file, withheld: true });
    }
    return;
  }
  await renderFromNeededFiles(request, readings);
}

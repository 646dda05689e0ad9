// Chooses the files that must be on disk for Helm and kustomize to render as they would in a whole checkout.
import { posix } from "node:path";
import { groupBy } from "../../../lib/collections.ts";
import { KUSTOMIZATION_NAMES } from "../../../manifests/kustomization.ts";
import { type Layout, type Recipe, withFolders, withParts } from "../../../manifests/layout.ts";

/** The files and folders that a recipe and its parts name. */
export const namedBy = (recipe: Recipe, { has }: Layout): string[] =>
  withParts(recipe).flatMap(({ tool, folder, inputs, resources }) => [
    ...inputs,
    ...resources,
    // Kustomize refuses a folder that has two.
    ...(tool === "kustomize" ? KUSTOMIZATION_NAMES.map((name) => posix.join(folder, name)).filter(has) : []),
  ]);

/** Kustomize reads nothing outside these, even for a transformer that is inline or is itself built. */
export const kustomizedFolders = (recipe: Recipe): string[] =>
  withParts(recipe).flatMap(({ tool, folder }) => (tool === "kustomize" ? folder : []));

function foldersOf(paths: string[]): Set<string> {
  const folders = new Set(paths.map((path) => posix.dirname(path)));
  for (const folder of folders) folders.add(posix.dirname(folder));
  return folders;
}

/** Those of a commit's `paths` that lie under `roots`, or under whatever a link or a chart there leads to. */
export function filesNeeded(paths: string[], layout: Layout, roots: string[]): Set<string> {
  const { links, recipes, resolve, has } = layout;
  const leads = [
    ...links.map((link) => ({ from: link, to: [resolve(link)] })),
    ...recipes.filter(({ tool }) => tool === "helm").map(({ file, inputs }) => ({ from: file, to: inputs })),
  ];
  const leadsUnder = groupBy(
    leads.flatMap(({ from, to }) => withFolders(from).map((path) => ({ path, to }))),
    ({ path }) => path,
  );
  const folders = foldersOf(paths);
  const linked = new Set(links.map(resolve));

  const wanted = new Set(roots);
  for (const path of wanted) {
    for (const { to } of leadsUnder.get(path) ?? []) for (const each of to) wanted.add(each);
    if (has(path) || folders.has(path)) continue;
    // Without its folder, a link on the way would be blamed for a file that is merely missing.
    const target = withFolders(path).find((each) => linked.has(each));
    if (target) wanted.add(target);
  }

  const whole = new Set([...folders].filter((folder) => withFolders(folder).some((each) => wanted.has(each))));
  const chosen = paths.filter((path) => wanted.has(path) || whole.has(posix.dirname(path)));
  // Any link may be on the way to a file, and attributes change what git writes.
  const attributes = [...foldersOf(chosen)].map((folder) => posix.join(folder, ".gitattributes")).filter(has);
  return new Set([...chosen, ...links, ...attributes]);
}

// Which charts and kustomizations a commit has, and what each is made from.
import { posix } from "node:path";

import { ProblemError } from "../lib/problem.ts";
import { parseDocuments } from "./kubernetes-yaml.ts";
import { dataFiles, KUSTOMIZATION_NAMES, pluginsOf, resourcesOf, valuesAt } from "./kustomization.ts";
import { DEFAULT_LIMITS, fieldsAt, itemsOf, stringsOf } from "./manifest.ts";

export const MANIFEST_ENDINGS = ["yaml", "yml", "json"];

const { basename, dirname } = posix;
const MAX_LINKS = 40;

export interface Recipe {
  tool: "helm" | "kustomize";
  folder: string;
  /** Its `Chart.yaml` or `kustomization.yaml`. */
  file: string;
  /** Library charts and components render only as part of something else. */
  standsAlone: boolean;
  /** Subcharts, bases and components. */
  parts: Recipe[];
  /** Files of whole objects. */
  resources: string[];
  /** Other files, and whole folders, that rendering reads. */
  inputs: string[];
  prefix: string;
  suffix: string;
  namespace?: string;
}

export interface Layout {
  recipes: Recipe[];
  has(file: string): boolean;
  links: string[];
  /** Follows symbolic links. */
  resolve(path: string): string;
}

export const describesRecipe = (path: string): boolean =>
  ["Chart.yaml", "requirements.yaml", ...KUSTOMIZATION_NAMES].includes(basename(path));

const join = (...parts: string[]): string => posix.join(...parts).replace(/(?<=.)\/$/, "");

/** The path and every folder above it, nearest first. */
export function withFolders(path: string): string[] {
  const parent = dirname(path);
  return parent === path ? [path] : [path, ...withFolders(parent)];
}

function followLinks(links: Map<string, string>, path: string): string {
  let current = path;
  for (let hops = 0; links.size > 0 && hops < MAX_LINKS; hops++) {
    const link = withFolders(current).findLast((each) => links.has(each));
    if (link === undefined) break;
    const target = links.get(link) ?? "";
    current = join(target.startsWith("/") ? "/" : dirname(link), target, current.slice(link.length));
  }
  return current;
}

/** `texts` has the files that describe recipes, and any of their inputs that name further files. */
export function layoutOf(files: Set<string>, links: Map<string, string>, texts: Map<string, string>): Layout {
  const resolve = (path: string) => followLinks(links, path);
  const read = (file: string): unknown[] => {
    try {
      return parseDocuments(texts.get(resolve(file)) ?? "", file, DEFAULT_LIMITS.maxBytes);
    } catch (error) {
      // Rendering the recipe will report the error.
      if (error instanceof ProblemError) return [];
      throw error;
    }
  };
  const named = (tool: Recipe["tool"], names: string[]) =>
    new Map(
      [...files]
        .filter((file) => names.includes(basename(file)))
        .map((file): [string, Recipe] => {
          const blank = { standsAlone: true, parts: [], resources: [], inputs: [], prefix: "", suffix: "" };
          return [dirname(file), { tool, folder: dirname(file), file, ...blank }];
        }),
    );
  const charts = named("helm", ["Chart.yaml"]);
  const kustomizations = named("kustomize", KUSTOMIZATION_NAMES);

  for (const chart of charts.values()) {
    const { folder } = chart;
    const description = fieldsAt(read(chart.file)[0]);
    const dependencies = fieldsAt(read(join(folder, "requirements.yaml"))[0]).dependencies ?? description.dependencies;
    const local = itemsOf(dependencies).flatMap(({ repository }) =>
      typeof repository === "string" && repository.startsWith("file://") ? join(folder, repository.slice(7)) : [],
    );
    const ownLinks = [...links.keys()].filter((link) => folder === "." || link.startsWith(`${folder}/`));
    const vendored = [...charts.keys(), ...ownLinks].filter((path) => dirname(path) === join(folder, "charts"));
    chart.standsAlone = description.type !== "library";
    chart.parts = [...local, ...vendored].flatMap((path) => charts.get(resolve(path)) ?? []);
    chart.inputs = [folder, ...[...local, ...ownLinks].map(resolve)];
  }

  for (const recipe of kustomizations.values()) {
    const documents = read(recipe.file);
    const locate = (reference: string) => resolve(join(recipe.folder, reference));
    const setting = (key: string) => stringsOf(valuesAt(documents, key))[0];
    const resources = resourcesOf(documents).map(locate);
    const plugins = pluginsOf(documents).map(locate);
    recipe.standsAlone = setting("kind") !== "Component";
    recipe.parts = [...resources, ...plugins].flatMap((path) => kustomizations.get(path) ?? []);
    recipe.resources = resources.filter((path) => !kustomizations.has(path));
    recipe.inputs = [
      resolve(recipe.file),
      ...plugins,
      ...dataFiles([...documents, ...plugins.flatMap(read)]).map(locate),
    ];
    recipe.prefix = setting("namePrefix") ?? "";
    recipe.suffix = setting("nameSuffix") ?? "";
    recipe.namespace = setting("namespace");
  }

  const recipes = [...charts.values(), ...kustomizations.values()];
  return { recipes, has: (file) => files.has(file), links: [...links.keys()], resolve };
}

/** A recipe and all that it includes, however indirectly. */
export function withParts(recipe: Recipe): Recipe[] {
  const found = new Set([recipe]);
  for (const { parts } of found) for (const part of parts) found.add(part);
  return [...found];
}

/** The files in which kustomizations configure generators and transformers. */
export const pluginFiles = (texts: Map<string, string>, { recipes }: Layout): string[] =>
  recipes
    .filter(({ tool, file }) => tool === "kustomize" && /^(generators|transformers):/im.test(texts.get(file) ?? ""))
    .flatMap(({ inputs }) => inputs);

// Keys that several jobs share. A job takes them with `use`, before anything is validated.
import { isMapping, uniqueBy } from "../lib/collections.ts";
import { fieldsAt } from "../manifests/manifest.ts";

/** These lists add up. Any other list replaces the one before it. */
export const ADDING_UP = ["secrets", "capabilities", "repos"];

/** Mappings merge key by key; anything else, lists included, is replaced. */
export function overlay(below: unknown, above: unknown): unknown {
  if (!isMapping(below) || !isMapping(above)) return above;
  const merged = new Map(Object.entries(below));
  for (const [key, value] of Object.entries(above)) merged.set(key, overlay(merged.get(key), value));
  return Object.fromEntries(merged);
}

/** The names of the fragments that a job uses and the configuration has, in order. */
export const usedBy = (job: unknown, fragments: Record<string, unknown>): string[] =>
  [fieldsAt(job).use]
    .flat()
    .filter((name): name is string => typeof name === "string" && Object.hasOwn(fragments, name));

/** How much JSON the jobs take from fragments, so that a small file can't expand without bound. */
export function copiedChars(config: unknown): number {
  const fragments = fieldsAt(fieldsAt(config).fragments);
  const sizes = new Map(Object.entries(fragments).map(([name, keys]) => [name, JSON.stringify(keys).length]));
  return Object.values(fieldsAt(fieldsAt(config).jobs))
    .flatMap((job) => usedBy(job, fragments))
    .reduce((sum, name) => sum + (sizes.get(name) ?? 0), 0);
}

/** The configuration with each job's keys laid over those of its fragments. */
export function withFragments(config: unknown): unknown {
  if (!isMapping(config) || !isMapping(config.jobs) || !isMapping(config.fragments)) return config;
  const { fragments } = config;
  const expand = (job: unknown) => {
    const layers = [...usedBy(job, fragments).map((name) => fieldsAt(fragments[name])), fieldsAt(job)];
    if (layers.length === 1) return job;
    const sums = ADDING_UP.flatMap((key) => {
      const items = layers.flatMap((layer) => layer[key] ?? []);
      return items.length > 0 ? [[key, uniqueBy(items, (item) => JSON.stringify(item))]] : [];
    });
    return { ...fieldsAt(layers.reduce<unknown>(overlay, {})), ...Object.fromEntries(sums) };
  };
  return { ...config, jobs: Object.fromEntries(Object.entries(config.jobs).map(([name, job]) => [name, expand(job)])) };
}

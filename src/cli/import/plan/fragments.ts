// Shortens a repository's jobs by moving the keys that they share into fragments.
import { ADDING_UP } from "../../../config/fragments.ts";
import { isMapping } from "../../../lib/collections.ts";
import { fieldsAt } from "../../../manifests/manifest.ts";
import { bare, freeName, type Keys, slug } from "./compact.ts";

/** The least that a fragment can hold, as JSON: `[key, value]`, with one entry for `env`, and one item for a list that adds up. */
type Item = string;

/** A reader looks for these on the job itself. */
const OWN = ["name", "cron", "every"];
/** And its command, unless that is longer than this. */
const LONG_COMMAND = 300;
/** In characters. A fragment that saves less isn't worth looking up. */
const LEAST_SAVING = 150;
const COST_OF_A_USE = 14;

const ORDER = [
  ...[
    "use",
    "name",
    "check",
    "on",
    "cron",
    "every",
    "branches",
    "skipBranches",
    "tags",
    "skipTags",
    "paths",
    "optional",
  ],
  ...["concurrency", "timeout", "pod", "image", "gopath", "repos", "workdir", "run", "command", "env", "secrets"],
  ...["capabilities", "resources"],
];

const itemsOf = (keys: Keys): Item[] =>
  Object.entries(keys).flatMap(([key, value]) => {
    if (key === "env" && isMapping(value))
      return Object.entries(value).map(([name, text]) => JSON.stringify([key, { [name]: text }]));
    return (ADDING_UP.includes(key) ? [value].flat().map((each) => [each]) : [value]).map((each) =>
      JSON.stringify([key, each]),
    );
  });

const parse = (item: Item): [string, unknown] => JSON.parse(item);

function keysOf(items: Iterable<Item>): Keys {
  const keys: Keys = {};
  for (const [key, value] of [...items].map(parse).sort(([a], [b]) => ORDER.indexOf(a) - ORDER.indexOf(b))) {
    const before = keys[key];
    keys[key] = Array.isArray(before) ? before.concat(value) : isMapping(before) ? Object.assign(before, value) : value;
  }
  return keys;
}

const KINDS: Record<string, string> = { manual: "manual", push: "postsubmit", schedule: "periodic" };

/** After the keys that say most about it, and as few of them as tell it from the others. */
function nameFor(keys: Keys, isTaken: (name: string) => boolean): string {
  const { on, check, optional, pod, image, branches, run, command, env, repos, resources } = keys;
  const lastWord = (value: unknown) =>
    JSON.stringify([value].flat()[0])
      .replace(/"}$|"$/, "")
      .split(/[/"]/)
      .at(-1) ?? "";
  const { cpu } = fieldsAt(fieldsAt(resources).requests);
  const traits = [
    (on && KINDS[String([on].flat()[0])]) || (check && "presubmit"),
    branches && `on-${String([branches].flat()[0]).replace(/^regex:|\\/g, "")}`,
    image && lastWord(image).replace(/[:@].*/, ""),
    cpu && `${cpu}-cpu`,
    pod,
    repos && `with-${lastWord(repos).replace(/@.*/, "")}`,
    (run || command) && "script",
    isMapping(env) && Object.keys(env)[0]?.toLowerCase(),
    optional && "optional",
    Object.keys(keys)[0],
  ].flatMap((each) => (each ? slug(String(each).slice(0, 30)) || [] : []));
  const names = [traits[0] ?? "shared", ...traits.slice(1, -1).map((each) => `${traits[0]}-${each}`)];
  return names.find((name) => !isTaken(name)) ?? freeName(names[0] ?? "", isTaken);
}

interface Draft {
  items: Set<Item>;
  use: string[];
}

/** Of each item, with all that its jobs also have in common: the bundle that saves most, if any saves enough. */
function bestBundle(drafts: Draft[], isShareable: (item: Item) => boolean) {
  const users = new Map<Item, Draft[]>();
  for (const draft of drafts)
    for (const item of draft.items) if (isShareable(item)) users.get(item)?.push(draft) ?? users.set(item, [draft]);
  let best: { items: Item[]; jobs: Draft[]; saving: number } | undefined;
  for (const jobs of users.values()) {
    if (jobs.length < 2) continue;
    const items = [...(jobs[0]?.items ?? [])].filter(
      (item) => users.has(item) && jobs.every((job) => job.items.has(item)),
    );
    const size = items.join("").length;
    // A short value reads better than the name of a fragment that holds it.
    if (size < 4 * COST_OF_A_USE) continue;
    const saving = size * (jobs.length - 1) - COST_OF_A_USE * jobs.length;
    if (saving > (best?.saving ?? LEAST_SAVING)) best = { items, jobs, saving };
  }
  return best;
}

export interface Unshared {
  key: string;
  keys: Keys;
  /** What each of its presets added, under the preset's name. */
  presets: { name: string; keys: Keys }[];
}

/** No two of a job's fragments set the same thing, so their order doesn't matter. */
export function withSharedKeys(jobs: Unshared[]): { fragments: Record<string, Keys>; jobs: Record<string, Keys> } {
  const fragments = new Map<string, Keys>();
  const names = new Map<string, string>();
  const isTaken = (name: string) => fragments.has(name);
  const share = (items: Item[], drafts: Draft[], wanted?: string) => {
    const keys = keysOf(items);
    const name = names.get(items.join()) ?? (wanted ? freeName(wanted, isTaken) : nameFor(keys, isTaken));
    names.set(items.join(), name);
    fragments.set(name, keys);
    for (const draft of drafts) {
      for (const item of items) draft.items.delete(item);
      draft.use.push(name);
    }
  };

  const drafts = jobs.map(({ key, keys, presets }) => {
    const draft = { key, items: new Set(itemsOf(keys)), use: [] };
    for (const preset of presets) {
      const items = itemsOf(preset.keys).filter((item) => draft.items.has(item));
      if (items.length > 0) share(items, [draft], preset.name);
    }
    return draft;
  });
  const isShareable = (item: Item) =>
    ![...OWN, ...(item.length > LONG_COMMAND ? [] : ["run", "command"])].some((key) => item.startsWith(`["${key}"`));
  for (let best = bestBundle(drafts, isShareable); best; best = bestBundle(drafts, isShareable))
    share(best.items, best.jobs);
  return {
    fragments: Object.fromEntries(fragments),
    jobs: Object.fromEntries(
      drafts.map(({ key, items, use }) => [key, { ...(use.length > 0 && { use: bare(use) }), ...keysOf(items) }]),
    ),
  };
}

import { createHash } from "node:crypto";
import { LRUCache } from "lru-cache";
import { type Problem, ProblemError, problemsOf } from "../lib/problem.ts";
import { sameName } from "../lib/text/patterns.ts";
import { quoted } from "../lib/text/words.ts";
import { fieldsAt } from "../manifests/manifest.ts";
import { CONFIG_PATH, type Location, type ReadFile } from "./location.ts";
import { type Config, type ConfigSchema, DEFAULT_CONFIG } from "./schema.ts";
import { validateConfig } from "./validate.ts";
import { readYamlFile, type YamlFile } from "./yaml-file.ts";

interface LoadedConfig {
  /** The defaults when there are problems. */
  config: Config;
  problems: Problem[];
}

const MAX_CHAIN_LENGTH = 5;
const EXTENDS = /^(?:([\w-]+)\/)?([\w.-]+)(?::([\w./-]+\.ya?ml))?$/;

interface Source extends YamlFile {
  digest: string;
  size: number;
}

/** In bytes of YAML. The parsed values take many times more. */
const CACHE_BYTES = 1536 * 1024;
const ENTRY_BYTES = 1024;
// Cached by content, since every reconcile loads the configuration. Errors aren't cached.
const sources = new LRUCache<string, Source>({ maxSize: CACHE_BYTES });
const configs = new LRUCache<string, Config>({ maxSize: CACHE_BYTES });

function sourceOf(name: string, bytes: Buffer): Source {
  const digest = createHash("sha256").update(`${name}\0`).update(bytes).digest("base64");
  const source = sources.get(digest) ?? { ...readYamlFile(name, bytes), digest, size: bytes.length };
  sources.set(digest, source, { size: ENTRY_BYTES + source.size });
  return source;
}

/** The result is shared, so callers must not change it. */
function validated(schema: ConfigSchema, chain: Source[], branch: string | undefined): Config {
  const variesByBranch = chain.some(({ value }) => fieldsAt(value).branches);
  const key = JSON.stringify([variesByBranch && branch, ...chain.map(({ digest }) => digest)]);
  const config = configs.get(key) ?? validateConfig(schema, chain, branch);
  configs.set(key, config, { size: chain.reduce((sum, { size }) => sum + size, ENTRY_BYTES) });
  return config;
}

/** Loads the repository's file, or else its owner's, merged over what it extends, with `branch`'s overrides. */
export async function loadConfig(
  schema: ConfigSchema,
  { owner, repo }: Omit<Location, "path">,
  read: ReadFile,
  branch?: string,
): Promise<LoadedConfig> {
  try {
    const chain = await readChain({ owner, repo, path: CONFIG_PATH }, read);
    return { config: validated(schema, chain, branch), problems: [] };
  } catch (error) {
    return { config: DEFAULT_CONFIG, problems: problemsOf(error) };
  }
}

/** The configuration as a pull request would leave it. */
export async function loadProposedConfig(
  schema: ConfigSchema,
  { owner, repo }: Omit<Location, "path">,
  proposed: Buffer,
  read: ReadFile,
  branch?: string,
): Promise<LoadedConfig> {
  const isOwn = (location: Location) =>
    location.path === CONFIG_PATH && sameName(`${location.owner}/${location.repo}`, `${owner}/${repo}`);
  const readProposed: ReadFile = async (location) => (isOwn(location) ? proposed : read(location));
  const { config, problems } = await loadConfig(schema, { owner, repo }, readProposed, branch);
  // Anyone can propose to extend a private file.
  return { config, problems: withoutInherited(problems) };
}

/** Hides the problems of extended files, which the reader may not be allowed to see. */
export function withoutInherited(problems: Problem[]): Problem[] {
  const own = problems.filter(({ cause }) => cause.startsWith(quoted(CONFIG_PATH)));
  const inherited = {
    cause: `The file that ${quoted(CONFIG_PATH)} extends is not valid.`,
    remedy: "Run `slipway config check` on that file.",
  };
  return own.length < problems.length ? [...own, inherited] : own;
}

async function readChain(own: Location, read: ReadFile): Promise<Source[]> {
  const nameOf = ({ owner, repo, path }: Location) =>
    sameName(`${owner}/${repo}`, `${own.owner}/${own.repo}`) ? path : `${owner}/${repo}:${path}`;
  let location = own;
  let bytes = await read(location);
  if (!bytes) {
    location = { ...own, repo: ".github" };
    bytes = await read(location);
  }

  const files: Source[] = [];
  while (bytes) {
    const file = sourceOf(nameOf(location), bytes);
    files.push(file);
    const parent = extendedLocation(file, location.owner);
    if (!parent) break;
    if (files.length >= MAX_CHAIN_LENGTH || files.some(({ name }) => name === nameOf(parent))) {
      const cause = `goes round in a circle or through more than ${MAX_CHAIN_LENGTH} files.`;
      throw badExtends(file, cause, "Shorten the chain.");
    }
    location = parent;
    bytes = await read(location);
    if (!bytes) {
      const remedy = "Check the name, and that the App is installed on that repository if it is private.";
      throw badExtends(file, `names ${quoted(nameOf(location))}, which Slipway can't find.`, remedy);
    }
  }
  return files;
}

export function extendedLocation(file: YamlFile, defaultOwner: string): Location | undefined {
  const target = fieldsAt(file.value)._extends;
  if (target === undefined || target === null) return undefined;
  const [, owner = defaultOwner, repo, path = CONFIG_PATH] = (typeof target === "string" && EXTENDS.exec(target)) || [];
  if (!repo || [repo, ...path.split("/")].some((part) => part === ".." || part === ".")) {
    throw badExtends(file, "can't be understood.", "Write it as `repo`, `owner/repo` or `owner/repo:path.yml`.");
  }
  return { owner, repo, path };
}

const badExtends = (file: YamlFile, cause: string, remedy: string) =>
  new ProblemError({
    cause: `${quoted(file.name)} line ${file.locate(["_extends"]).line}: \`_extends\` ${cause}`,
    remedy,
  });

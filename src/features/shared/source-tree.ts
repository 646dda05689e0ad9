// One commit's files, read straight from git, and only when they are asked for.
import { type Entry, isFile, listEntries, readStored, type StoredFile, withSizes } from "../../git/contents.ts";
import { filesMentioning, type Repository, withEntries } from "../../git/selection.ts";
import { unique } from "../../lib/collections.ts";
import { decodeVerbatim } from "../../lib/text/decode.ts";
import { describesRecipe, type Layout, layoutOf, MANIFEST_ENDINGS, pluginFiles } from "../../manifests/layout.ts";
import { DEFAULT_LIMITS } from "../../manifests/manifest.ts";

/** The limit on all the texts of one `read` together. */
export const MAX_TOTAL_BYTES = 64 * 1024 ** 2;

export interface SourceTree {
  layout: Layout;
  /** Whether `layout` knows every link and recipe, and where each link leads on a disk. */
  isLayoutExact: boolean;
  /** Submodules too. */
  paths: string[];
  /** Leaves out files that are missing or too large. */
  read(paths: Iterable<string>): Promise<Map<string, string>>;
  /** The YAML and JSON files, of all or of those chosen, that hold one of the words. */
  manifestsMentioning(words: string[], isChosen?: (path: string) => boolean): Promise<string[]>;
  /** Writes some of `paths` to a folder that lasts as long as `use` does. */
  withFiles<T>(paths: Set<string>, use: (root: string) => Promise<T>): Promise<T>;
}

const isManifest = ({ path, isLink }: Entry): boolean =>
  !isLink && MANIFEST_ENDINGS.some((ending) => path.endsWith(`.${ending}`));

/** On a disk, `a/../b` starts from wherever `a` leads. A layout takes it for `b`. */
function doublesBack(target: string): boolean {
  const steps = target.split("/").filter((step) => step !== "" && step !== ".");
  return steps.some((step, index) => step !== ".." && steps[index + 1] === "..");
}

export async function openSnapshot(repository: Repository, sha: string): Promise<SourceTree> {
  const entries = await listEntries(repository.dir, sha);
  const files = new Map(entries.filter(isFile).map((file) => [file.path, file]));
  let hasSkipped = false;
  const read = async (paths: Iterable<string>) => {
    const wanted: StoredFile[] = [];
    let allowance = MAX_TOTAL_BYTES;
    const named = unique(paths).flatMap((path) => files.get(path) ?? []);
    for (const file of await withSizes(repository, named)) {
      if (file.size > Math.min(allowance, DEFAULT_LIMITS.maxBytes)) continue;
      allowance -= file.size;
      wanted.push(file);
    }
    hasSkipped ||= wanted.length < named.length;
    const texts = new Map<string, string>();
    for await (const [{ path }, bytes] of readStored(repository.dir, wanted)) texts.set(path, decodeVerbatim(bytes));
    return texts;
  };

  const paths = new Set(files.keys());
  const links = await read([...paths].filter((path) => files.get(path)?.isLink));
  const { resolve } = layoutOf(new Set(), links, new Map());
  const texts = await read([...paths].filter(describesRecipe).map(resolve));
  const first = layoutOf(paths, links, texts);
  const plugins = await read(pluginFiles(texts, first));
  const hasOddNames = entries.some(({ path }) => path.includes("\uFFFD"));
  return {
    layout: plugins.size === 0 ? first : layoutOf(paths, links, new Map([...texts, ...plugins])),
    isLayoutExact: !hasSkipped && !hasOddNames && ![...links.values()].some(doublesBack),
    paths: entries.map(({ path }) => path),
    read,
    manifestsMentioning(words, isChosen = () => true) {
      const chosen = entries.filter((entry) => isFile(entry) && isManifest(entry) && isChosen(entry.path));
      return filesMentioning(repository, chosen, words);
    },
    withFiles(wanted, use) {
      const chosen = entries.filter(({ path }) => wanted.has(path));
      return withEntries(repository, chosen, use);
    },
  };
}

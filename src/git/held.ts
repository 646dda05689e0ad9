// `git for-each-ref` lists all of `refs/` whatever it is asked for, and a mirror has a folder there for each pull request.
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { unique } from "../lib/collections.ts";
import { namesIn, unlessGone } from "../lib/system/disk.ts";

/** Git may pack a ref, and remove its file, at any time. */
const textOf = async (file: string): Promise<string> => (await unlessGone(readFile(file, "utf8"))) ?? "";

/** The commits of the refs directly under these prefixes, such as `refs/pull-7/`. */
export async function heldCommits(dir: string, ...prefixes: string[]): Promise<string[]> {
  const loose = new Map<string, string>();
  for (const prefix of prefixes)
    for (const name of await namesIn(join(dir, prefix)))
      if (!name.endsWith(".lock")) loose.set(prefix + name, (await textOf(join(dir, prefix, name))).trim());
  // Read last, so that a ref which is being packed is in one place or the other.
  const lines = (await textOf(join(dir, "packed-refs"))).matchAll(
    new RegExp(`^(\\w+) ((?:${prefixes.join("|")}).+)$`, "gm"),
  );
  const packed = [...lines].flatMap(([, sha = "", ref = ""]) => (loose.get(ref) ? [] : sha));
  return unique([...loose.values(), ...packed].filter(Boolean));
}

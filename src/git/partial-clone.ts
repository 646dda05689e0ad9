// Fetches the blobs that a person's partial clone lacks. Git would do that by itself, but with a request for each.
import { unique } from "../lib/collections.ts";
import { ProblemError } from "../lib/problem.ts";
import { runProgram } from "../lib/system/programs.ts";
import { plural, quoted } from "../lib/text/words.ts";
import type { Blobs } from "./contents.ts";
import { git } from "./run.ts";

const LIMITS = { timeoutMs: 10 * 60_000, maxOutputBytes: 1024 ** 2 };
const SETTINGS = ["core.hooksPath=/dev/null", "maintenance.auto=false", "fetch.negotiationAlgorithm=noop"];
const FLAGS = ["--quiet", "--no-tags", "--no-write-fetch-head", "--recurse-submodules=no", "--filter=blob:none"];

/** The remotes that have promised the missing objects. A whole clone has none. */
async function promisorsOf(dir: string): Promise<string[]> {
  const list = async (...args: string[]) => (await git(dir, ["config", ...args], { accept: [1] })).text;
  const [marked, named] = await Promise.all([
    list("--type=bool", "--get-regexp", "^remote[.].*[.]promisor$"),
    list("extensions.partialClone"),
  ]);
  const remotes = Array.from(marked.matchAll(/^remote\.(.*)\.promisor true$/gm), ([, name = ""]) => name);
  return unique([...remotes, named]).filter(Boolean);
}

async function missingAmong(dir: string, blobs: string[]): Promise<string[]> {
  // Unlike `cat-file`, this looks for an object without fetching it.
  const args = ["rev-list", "--objects", "--no-object-names", "--missing=allow-any", "--ignore-missing", "--stdin"];
  const present = new Set((await git(dir, args, { input: `${blobs.join("\n")}\n` })).text.split("\n"));
  return blobs.filter((blob) => !present.has(blob));
}

/** With the person's own environment and configuration, which are where git finds their credentials. */
function fetchFrom(dir: string, remote: string, blobs: string[]) {
  const own = Object.entries(process.env).flatMap(([name, value]) => (value === undefined ? [] : [[name, value]]));
  const settings = SETTINGS.flatMap((setting) => ["-c", setting]);
  return runProgram("git", [`--git-dir=${dir}`, ...settings, "fetch", ...FLAGS, "--stdin", "--", remote], {
    ...LIMITS,
    env: { ...Object.fromEntries(own), GIT_TERMINAL_PROMPT: "0" },
    input: `${blobs.join("\n")}\n`,
  });
}

async function fetchMissing(dir: string, remotes: string[], blobs: string[]): Promise<void> {
  const missing = await missingAmong(dir, unique(blobs));
  if (missing.length === 0) return;
  let said = "";
  for (const remote of remotes) {
    const { exitCode, stderr } = await fetchFrom(dir, remote, missing);
    if (exitCode === 0) return;
    said = stderr.trim().split("\n")[0] || "no answer";
  }
  throw new ProblemError({
    cause: `This partial clone lacks ${plural(missing.length, "file")} that the review needs, and fetching from ${remotes.map(quoted).join(" or ")} failed (${said}).`,
    remedy: "Run this again once `git fetch` works without a prompt, or use a clone made without `--filter`.",
  });
}

/** The blobs of the git directory `dir`, fetched as they are needed if it is a partial clone's. */
export async function blobsOf(dir: string): Promise<Blobs> {
  const remotes = await promisorsOf(dir);
  if (remotes.length === 0) return { dir };
  // In turn, since the two sides of a change share most of their blobs.
  let turn = Promise.resolve();
  const supply = (blobs: string[]) => {
    turn = turn.then(() => fetchMissing(dir, remotes, blobs));
    return turn;
  };
  return { dir, supply };
}

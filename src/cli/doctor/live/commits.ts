// The history that a run works with. It shares no commit with the repository's own, so it has none of its workflows,
// and GitHub can't merge it into any branch that was there before.
import { mkdir } from "node:fs/promises";
import { git } from "../../../git/run.ts";
import { unique } from "../../../lib/collections.ts";

/** Each commit's parents. All but the merges add a file of their own name. */
const PARENTS = {
  root: [],
  first: ["root"],
  second: ["first"],
  amended: ["root"],
  early: ["root"],
  late: ["early"],
  aside: ["root"],
  left: ["root"],
  right: ["root"],
  leftMerged: ["root", "left"],
  bothMerged: ["leftMerged", "right"],
  /** Leads to all the others, so one push brings them all. It is no pull request's head. */
  all: ["second", "amended", "late", "aside", "bothMerged"],
} as const;

export type CommitName = keyof typeof PARENTS;
export type Commits = Record<CommitName, string>;

const NAMES = Object.keys(PARENTS) as CommitName[];
const markOf = (name: CommitName) => `:${NAMES.indexOf(name) + 1}`;
const data = (text: string) => `data ${Buffer.byteLength(text)}\n${text}`;

function filesOf(name: CommitName): string[] {
  const parents: readonly CommitName[] = PARENTS[name];
  return unique([...parents.flatMap(filesOf), ...(parents.length > 1 ? [] : [name])]);
}

/** Makes a bare repository in `dir`. The commits name the run, so no earlier run's checks are on them. */
export async function makeCommits(dir: string, run: string): Promise<Commits> {
  await mkdir(dir, { recursive: true });
  await git(dir, ["init", "--quiet", "--bare", "--template="]);
  const lines = NAMES.flatMap((name) => [
    "commit refs/made",
    `mark ${markOf(name)}`,
    `committer Slipway <doctor@slipway.invalid> ${Math.floor(Date.now() / 1000)} +0000`,
    data(`Commit ${name} of ${run} [skip ci]`),
    ...PARENTS[name].map((parent, index) => `${index === 0 ? "from" : "merge"} ${markOf(parent)}`),
    ...filesOf(name).flatMap((file) => [`M 100644 inline ${file}.txt`, data(`${file}\n`)]),
    `get-mark ${markOf(name)}`,
  ]);
  const shas = (await git(dir, ["fast-import", "--quiet"], { input: `${lines.join("\n")}\n` })).text.split("\n");
  return Object.fromEntries(NAMES.map((name, index) => [name, shas[index]])) as Commits;
}

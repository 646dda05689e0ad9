// A bare repository of 20,000 files and 200 MB, with years of history, packed as a server would keep it.
import { execFile } from "node:child_process";
import { Readable } from "node:stream";
import { promisify } from "node:util";
import { PLAIN_ENV } from "./built.ts";
import { below, type Files, firstFiles, goSource, pick, sentence } from "./large-contents.ts";

const COMMITS = 5000;
/** The last release is then 150 commits back. */
const isRelease = (commit: number) => commit % 250 === 100;
const START_SECONDS = 1_600_000_000;

type Part = string | Buffer;

export async function git(cwd: string, args: string[], input: Iterable<Part> = []): Promise<string> {
  const running = promisify(execFile)("git", args, { cwd, env: PLAIN_ENV, maxBuffer: 1 << 26 });
  if (running.child.stdin) Readable.from(input).pipe(running.child.stdin);
  return (await running).stdout.trim();
}

const data = (content: Part): Part[] => [`data ${Buffer.byteLength(content)}\n`, content, "\n"];
const ada = (commit: number) => `Ada <ada@example.org> ${START_SECONDS + commit * 6 * 3600} +0000`;

function* commitOf(branch: string, number: number, files: Iterable<[string, Part]>, from?: string): Generator<Part> {
  yield* [`commit refs/heads/${branch}\ncommitter ${ada(number)}\n`, ...data(sentence())];
  if (from) yield `from ${from}\n`;
  for (const [path, content] of files) yield* [`M 100644 inline ${path}\n`, ...data(content)];
}

/** Most commits edit a few of the project's own files. One in a hundred updates dependencies. */
function* history(): Generator<Part> {
  const files = new Map(firstFiles());
  yield* commitOf("main", 0, files);
  const under = (folder: string) => [...files.keys()].filter((path) => path.startsWith(folder));
  const [own, vendored] = [under("internal/"), under("vendor/")];
  const edit = (path: string): [string, string] => {
    const functions = String(files.get(path)).split(/(?=^func )/m);
    functions[below(functions.length)] = goSource(1);
    const text = functions.join("");
    files.set(path, text);
    return [path, text];
  };
  for (let number = 1; number < COMMITS; number++) {
    const [paths, count] = number % 100 === 0 ? [vendored, 60] : [own, 1 + below(3)];
    const edits = Array.from({ length: count }, () => edit(pick(paths)));
    yield* commitOf("main", number, edits);
    if (isRelease(number))
      yield* [
        `tag v1.${Math.floor(number / 250)}.0\nfrom refs/heads/main\ntagger ${ada(number)}\n`,
        ...data("Release"),
      ];
  }
}

export async function generateRepository(dir: string): Promise<void> {
  await git(".", ["init", "--quiet", "--bare", "--initial-branch=main", dir]);
  await git(dir, ["config", "uploadpack.allowFilter", "true"]);
  await git(dir, ["-c", "pack.compression=0", "fast-import", "--quiet"], history());
  await git(dir, ["repack", "-adFq"]);
}

/** Puts one commit on `main`, or on a new branch from it. */
export async function addCommit(dir: string, branch: string, files: Files): Promise<void> {
  await git(dir, ["fast-import", "--quiet"], commitOf(branch, COMMITS, Object.entries(files), "refs/heads/main^0"));
}

import { posix } from "node:path";
import { listCommit, readLocalBlob } from "./contents.ts";
import type { Mirror } from "./mirror.ts";

const MAX_MODULES = 50;

/** A commit's files, and the folder of each of its Go modules. */
export async function readTestedFiles(mirror: Mirror, sha: string) {
  await mirror.fetch(sha);
  const paths = new Set((await listCommit(mirror.dir, sha)).map(({ path }) => path));
  const files = [...paths].filter(
    (path) => posix.basename(path) === "go.mod" && !/(^|\/)(vendor|testdata)\//.test(path),
  );
  const goModules = new Map<string, string>();
  for (const file of files.sort((a, b) => a.length - b.length).slice(0, MAX_MODULES)) {
    const text = (await readLocalBlob(mirror, sha, file))?.toString() ?? "";
    const [, module] = /^[^\S\n]*module[\s(]+"?([^\s"]+)/m.exec(text) ?? [];
    if (module && !goModules.has(module)) goModules.set(module, posix.dirname(file));
  }
  return { has: (path: string) => paths.has(path), goModules };
}

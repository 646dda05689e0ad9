// Where in the repository a test failed.
import { posix } from "node:path";
import { CHECKOUT, GOPATH } from "../policy/runs/types.ts";
import type { TestCase } from "./junit.ts";

const MAX_PATH_BYTES = 256;

/** The tested commit. */
export interface TestedFiles {
  has(path: string): boolean;
  /** From each Go module's path to its folder, as the `go.mod` files have them. */
  goModules: Map<string, string>;
}

export type Clues = Pick<TestCase, "file" | "line" | "classname"> & { text: string };

/** The file that the report names, or else the first in the failure's text. Only a file of the commit counts. */
export function locate(clues: Clues, dir: string, tested: TestedFiles): { file?: string; line?: number } {
  const { file, line, classname, text } = clues;
  const find = (path: string, folder: string) => {
    // A GOPATH layout and `-trimpath` both give a file by its import path.
    const imported = inModule(path.replace(`${GOPATH}/src/`, ""), tested);
    return [imported && inRepository(imported, "."), inRepository(path, folder)].find((it) => it && tested.has(it));
  };
  const mentioned = text.split(/[\s()[\]"'<>,]+/).flatMap((word) => {
    const [, path, number] = /^(?:file:\/\/)?([^:]+\.[a-z]\w{0,5}):([1-9]\d{0,6})(?:[:.]|$)/i.exec(word) ?? [];
    const found = path && find(path, folderOf(path, classname, dir, tested));
    return found ? [{ file: found, line: Number(number) }] : [];
  });
  const named = file && find(file, dir);
  if (!named) return mentioned[0] ?? {};
  // The attribute is where the test begins; the text has the line that failed.
  const declared = /^[1-9]\d{0,6}$/.test(line ?? "") ? { line: Number(line) } : {};
  return mentioned.find((each) => each.file === named) ?? { file: named, ...declared };
}

/** The place of an import path in the repository. Modules can nest, so the longest path wins. */
function inModule(path: string, { goModules }: TestedFiles): string | undefined {
  const [module] = [...goModules.keys()]
    .filter((each) => `${path}/`.startsWith(`${each}/`))
    .sort((a, b) => b.length - a.length);
  return module && posix.join(goModules.get(module) ?? "", path.slice(module.length));
}

/** Go prints a bare file name, and Java too; the class name has the package. */
function folderOf(path: string, classname: string, dir: string, tested: TestedFiles): string {
  if (path.includes("/")) return dir;
  if (path.endsWith(".go")) return inModule(classname, tested) ?? dir;
  if (!path.endsWith(".java")) return dir;
  const parts = classname.split(".");
  // Frames of other classes are mostly the framework's, so they are placed outside the checkout.
  return `${parts.pop()?.split("$")[0]}.java` === path ? posix.join(dir, "src/test/java", ...parts) : "/";
}

function inRepository(path: string, folder: string): string | undefined {
  const absolute = posix.resolve(CHECKOUT, folder, path);
  const isOurs = absolute.startsWith(`${CHECKOUT}/`) && !/\/(node_modules|site-packages|vendor)\/|\n/.test(absolute);
  return isOurs && Buffer.byteLength(absolute) <= MAX_PATH_BYTES ? absolute.slice(CHECKOUT.length + 1) : undefined;
}

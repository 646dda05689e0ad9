import { posix } from "node:path";
import type { FailedTest } from "../../policy/runs/types.ts";

/** Shorter text would be found in lines that have nothing to do with the test. */
const LEAST_CHARS = 8;

/** Text that marks a test's failure in a log, the surest first. The page's script looks for each in turn. */
export function cluesTo({ name, message, file, line }: FailedTest): string[] {
  const own = name.split(" › ").at(-1) ?? name;
  const firstLine = message.split("\n").find((each) => !/^\s*(===|$)/.test(each)) ?? "";
  return [
    // Go's own test runner, and pytest.
    `--- FAIL: ${own} `,
    `_ ${own} _`,
    file && line ? `${posix.basename(file)}:${line}` : "",
    firstLine.replace(/…$/, "").trim(),
    own.replace(/^\[It\] /, ""),
  ].filter((clue) => clue.length >= LEAST_CHARS);
}

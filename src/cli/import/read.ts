// Reads Prow's files as Prow does. A fault that would stop Prow is named with its file and line.
import { readdir, readFile, stat } from "node:fs/promises";
import { basename, dirname, join, relative, resolve } from "node:path";
import type { z } from "zod";
import { type Outline, outlineOf } from "../../config/outline.ts";
import { wording } from "../../config/validate.ts";
import { readYamlFile } from "../../config/yaml-file.ts";
import { isMapping } from "../../lib/collections.ts";
import { messageOf, type Problem, ProblemError, problemsOf } from "../../lib/problem.ts";
import { decodeVerbatim } from "../../lib/text/decode.ts";
import { pathMatcher, sameName } from "../../lib/text/patterns.ts";
import { quoted } from "../../lib/text/words.ts";
import { parseDocuments } from "../../manifests/kubernetes-yaml.ts";
import { configFile, pluginsFile } from "./plan/prow-config.ts";
import { jobFile } from "./plan/prow-jobs.ts";
import type { Installation } from "./plan/repositories.ts";

const MAX_BYTES = 64 * 1024 * 1024;
const MAX_PROBLEMS = 20;

const unreadable = (path: string) => (error: unknown) => {
  throw new ProblemError({ cause: `Can't read ${quoted(path)}: ${messageOf(error)}.`, remedy: "Correct the path." });
};

const outlines = new Map<z.ZodType, Outline>();

/** Go ignores the case of a known key. To Go, a key without a value is absent, and an item without one is empty. */
function asGoReads(value: unknown, { shape }: Partial<Outline> = {}): unknown {
  if (Array.isArray(value)) {
    const item = shape?.type === "list" ? shape.item : undefined;
    return value.map((each) => asGoReads(each ?? (item?.shape.type === "scalar" ? "" : {}), item));
  }
  if (!isMapping(value)) return value;
  const entries = Object.entries(value).flatMap(([key, each]) => {
    const known = shape?.type === "section" ? shape.keys.find(({ name }) => sameName(name, key)) : undefined;
    return each === null
      ? []
      : [[known?.name ?? key, asGoReads(each, shape?.type === "mapping" ? shape.value : known)]];
  });
  return Object.fromEntries(entries);
}

function documentsIn(path: string, bytes: Buffer): unknown[] {
  const text = decodeVerbatim(bytes);
  try {
    return parseDocuments(text, path, MAX_BYTES);
  } catch (error) {
    const hint = text.startsWith("```")
      ? "It starts with a Markdown code fence."
      : text.includes("\u00a0") && "It has no-break spaces, which YAML doesn't take for spaces.";
    throw new ProblemError(
      ...problemsOf(error).map(({ cause, remedy, detail }) => ({
        cause: [cause, hint || (detail && `The parser says: ${detail}.`)].filter(Boolean).join(" "),
        remedy,
      })),
    );
  }
}

async function readAs<Schema extends z.ZodType>(schema: Schema, path: string): Promise<z.infer<Schema>> {
  const bytes = await readFile(path).catch(unreadable(path));
  if (bytes.length > MAX_BYTES)
    throw new ProblemError({ cause: `${quoted(path)} is larger than 64 MB.`, remedy: "Split it." });
  const [first = {}, ...others] = documentsIn(path, bytes);
  if (others.length > 0) console.error(`${path} has several documents. As in Prow, only the first is read.`);
  if (!outlines.has(schema)) outlines.set(schema, outlineOf(schema));
  const { data, error } = schema.safeParse(asGoReads(first, outlines.get(schema)), { error: wording });
  if (!error) return data;
  // The slower parser knows lines, so it runs only for a file with a fault.
  const { locate } = readYamlFile(path, bytes, "prow", MAX_BYTES);
  throw new ProblemError(
    ...error.issues.slice(0, MAX_PROBLEMS).map(({ path: steps, message }) => {
      const key = steps.findLast((step) => typeof step === "string");
      const cause = `${quoted(path)} line ${locate(steps).line}: ${key ? quoted(key) : "The file"} ${message}.`;
      return { cause, remedy: "Correct that line." };
    }),
  );
}

/** A `.prowignore` has git's rules, for its own folder. The last rule that matches decides. */
async function ignoreRules(file: string) {
  const lines = decodeVerbatim(await readFile(file))
    .split("\n")
    .map((line) => line.trim());
  return lines
    .filter((line) => line && !line.startsWith("#"))
    .map((line) => {
      const rule = line.replace(/^!/, "").replace(/\/$/, "");
      const glob = rule.includes("/") ? rule : `**/${rule}`;
      const matches = pathMatcher([glob, `${glob}/**`]);
      const covers = (path: string) =>
        !relative(dirname(file), path).startsWith("..") && matches(relative(dirname(file), path));
      return { covers, ignores: !line.startsWith("!") };
    });
}

async function jobFilesIn(dir: string): Promise<string[]> {
  if (!(await stat(dir).catch(unreadable(dir))).isDirectory()) return [dir];
  const entries = await readdir(dir, { recursive: true, withFileTypes: true });
  const paths = entries
    .filter((entry) => !entry.isDirectory())
    .map(({ parentPath, name }) => join(parentPath, name))
    // A mounted ConfigMap keeps a second copy of each file in a folder such as `..data`.
    .filter(
      (path) =>
        !relative(dir, path)
          .split("/")
          .some((part) => part.startsWith("..")),
    )
    .sort();
  const rules = (await Promise.all(paths.filter((path) => basename(path) === ".prowignore").map(ignoreRules))).flat();
  return paths.filter((path) => /\.ya?ml$/.test(path) && !rules.findLast(({ covers }) => covers(path))?.ignores);
}

export async function readInstallation(given: {
  config: string;
  plugins?: string;
  jobs: string;
  home?: string;
}): Promise<Installation> {
  const config = await readAs(configFile, given.config);
  const plugins = given.plugins === undefined ? undefined : await readAs(pluginsFile, given.plugins);
  const isSettings = (path: string) =>
    [given.config, given.plugins].some((each) => each && resolve(each) === resolve(path));
  const files: Installation["files"] = [{ name: given.config, content: config }];
  const problems: Problem[] = [];
  for (const name of (await jobFilesIn(given.jobs)).filter((path) => !isSettings(path))) {
    try {
      files.push({ name, content: await readAs(jobFile, name) });
    } catch (error) {
      problems.push(...problemsOf(error));
    }
  }
  if (problems.length > 0) throw new ProblemError(...problems.slice(0, MAX_PROBLEMS));
  return { config, plugins, files, home: given.home };
}

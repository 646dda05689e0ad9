import type { z } from "zod";
import { uniqueBy } from "../lib/collections.ts";
import { type Problem, ProblemError } from "../lib/problem.ts";
import { matchesRef } from "../lib/text/patterns.ts";
import { plural, quoted } from "../lib/text/words.ts";
import { fieldsAt } from "../manifests/manifest.ts";
import { REQUIRED } from "./fields.ts";
import { copiedChars, overlay, usedBy, withFragments } from "./fragments.ts";
import type { Config, ConfigSchema } from "./schema.ts";
import type { YamlFile } from "./yaml-file.ts";

const MAX_PROBLEMS = 20;
/** Each pattern costs another validation of the configuration. */
const MAX_BRANCH_PATTERNS = 50;
const MAX_RECHECKED_CHARS = 256 * 1024;
const MAX_COPIED_CHARS = 4 * 1024 * 1024;
/** The keys that can be large, and those that are checked against them. */
const ABOUT_JOBS = ["jobs", "fragments", "staging"];

export const SAME_ON_EVERY_BRANCH = ["branches", "_extends"];

const EXPECTED: Record<string, string> = {
  string: "text; put quotes round a value that YAML would read as something else",
  number: "a number",
  int: "a whole number",
  boolean: "`true` or `false`",
  array: "a list",
  object: "a mapping of keys to values",
  record: "a mapping of keys to values",
};

export function wording(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.code === "invalid_key") return issue.issues[0]?.message;
  if (issue.code !== "invalid_type") return undefined;
  return issue.input === undefined ? REQUIRED : `must be ${EXPECTED[issue.expected] ?? issue.expected}`;
}

const mergedValue = (files: YamlFile[]): unknown =>
  files.reduceRight<unknown>((below, file) => overlay(below, file.value ?? {}), {});

function check(
  schema: ConfigSchema,
  files: YamlFile[],
  branch?: string,
): { config?: Config; issues: z.core.$ZodIssue[] } {
  const parse = (value: unknown): { data?: Config; error?: { issues: z.core.$ZodIssue[] } } =>
    copiedChars(value) > MAX_COPIED_CHARS
      ? { error: { issues: [{ code: "custom", path: ["fragments"], message: "add more than 4 MB to the jobs" }] } }
      : schema.safeParse(withFragments(value), { error: wording });
  const merged = mergedValue(files);
  const general = parse(merged);
  if (!general.data) return { issues: general.error?.issues ?? [] };

  // Every branch's overrides are checked, so that a fault shows in the pull request that makes it.
  const overrides = Object.entries(general.data.branches);
  // Overrides that leave the jobs alone are checked without them.
  const rechecked = overrides.some(([, override]) => ABOUT_JOBS.some((key) => key in override))
    ? merged
    : Object.fromEntries(Object.entries(fieldsAt(merged)).filter(([key]) => !ABOUT_JOBS.includes(key)));
  const size = JSON.stringify(rechecked).length + copiedChars(rechecked);
  const most = Math.min(MAX_BRANCH_PATTERNS, Math.ceil(MAX_RECHECKED_CHARS / size));
  if (overrides.length > most) {
    const message = `has more than ${plural(most, "pattern")}, which is the most for a configuration of this size`;
    return { issues: [{ code: "custom", path: ["branches"], message }] };
  }
  const issues = overrides.flatMap(([pattern, override]) => {
    const nested = SAME_ON_EVERY_BRANCH.filter((key) => key in override);
    const faults = nested.map(
      (key): z.core.$ZodIssue => ({ code: "custom", path: [key], message: "can't differ by branch" }),
    );
    return [...faults, ...(parse(overlay(rechecked, override)).error?.issues ?? [])].map((issue) => ({
      ...issue,
      path: ["branches", pattern, ...issue.path],
    }));
  });
  if (issues.length > 0) return { issues };
  const matching = overrides.filter(([pattern]) => branch !== undefined && matchesRef([pattern], branch));
  if (matching.length === 0) return { config: general.data, issues };
  const specific = parse(matching.reduce((below, [, override]) => overlay(below, override), merged));
  return { config: specific.data, issues: specific.error?.issues ?? [] };
}

/** A fault in a fragment shows in every job that uses it, and is named once. */
function refusal(files: YamlFile[], issues: z.core.$ZodIssue[]): ProblemError {
  const merged = fieldsAt(mergedValue(files));
  const problems = issues.slice(0, MAX_PROBLEMS).map((issue) => blame(files, merged, issue));
  return new ProblemError(...uniqueBy(problems, ({ cause }) => cause));
}

/** Validates a file over those that it extends, nearest first, and blames each fault on the file that has it. */
export function validateConfig(schema: ConfigSchema, files: YamlFile[], branch?: string): Config {
  const { config, issues } = check(schema, files, branch);
  if (config) return config;
  throw refusal(files, issues);
}

/** For files whose extended file isn't available. It may supply missing keys, so those aren't reported. */
export function validatePartOfConfig(schema: ConfigSchema, files: YamlFile[]): void {
  const issues = check(schema, files).issues.filter(({ message }) => !message.startsWith(REQUIRED));
  if (issues.length > 0) throw refusal(files, issues);
}

/** The places that may have supplied a value: its own, and for a job's key, the job's fragments, the last first. */
function sourcesOf({ jobs, fragments }: Record<string, unknown>, path: PropertyKey[]): PropertyKey[][] {
  const [section, name, ...rest] = path;
  const used = section === "jobs" ? usedBy(fieldsAt(jobs)[String(name)], fieldsAt(fragments)) : [];
  return [path, ...used.toReversed().map((fragment) => ["fragments", fragment, ...rest])];
}

function blame(files: YamlFile[], merged: Record<string, unknown>, { path, message }: z.core.$ZodIssue): Problem {
  const [place] = sourcesOf(merged, path)
    .flatMap((source) => files.map((file) => ({ name: file.name, source, ...file.locate(source) })))
    .sort((a, b) => b.depth - a.depth);
  const key = (place?.source ?? path).filter((step) => typeof step === "string").join(".");
  return {
    cause: `${quoted(place?.name ?? "")} line ${place?.line}: ${key ? quoted(key) : "The file"} ${message}.`,
    remedy: "Correct that line.",
  };
}

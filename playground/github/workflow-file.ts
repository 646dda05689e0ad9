import picomatch from "picomatch";
import { parse } from "yaml";
import { z } from "zod";

const list = z.union([z.string().transform((one) => [one]), z.array(z.string())]);
const filters = z
  .object({
    types: list,
    branches: list,
    "branches-ignore": list,
    tags: list,
    "tags-ignore": list,
    paths: list,
    "paths-ignore": list,
  })
  .partial();
type Filters = z.infer<typeof filters>;

const job = z
  .object({
    name: z.coerce.string().optional(),
    "runs-on": z.unknown().optional(),
    uses: z.string().optional(),
    strategy: z.object({ matrix: z.unknown().optional() }).optional(),
  })
  .refine((it) => it["runs-on"] ?? it.uses);

const workflowSchema = z.object({
  name: z.string().optional(),
  on: z.union([
    list.transform((events): Record<string, Filters> => Object.fromEntries(events.map((event) => [event, {}]))),
    // `push:` alone is null, and `schedule` is a list.
    z.record(z.string(), z.union([filters, z.union([z.null(), z.array(z.unknown())]).transform((): Filters => ({}))])),
  ]),
  jobs: z.record(z.string(), job).refine((jobs) => Object.keys(jobs).length > 0),
});
export type Workflow = z.infer<typeof workflowSchema>;

/** Nothing for an invalid file. */
export function parseWorkflow(text: string): Workflow | undefined {
  try {
    return workflowSchema.parse(parse(text, { logLevel: "error" }));
  } catch {
    return undefined;
  }
}

export interface Trigger {
  event: "push" | "pull_request" | "merge_group";
  action?: string;
  /** The branch pushed, or the base. */
  branch: string;
  paths: string[];
}

/** The last pattern that matches decides, and one that starts with `!` excludes. */
function selects(patterns: string[], name: string): boolean {
  // GitHub's `**` crosses slashes wherever it stands.
  const matches = (pattern: string) =>
    picomatch.isMatch(name, pattern.replace(/\*\*(?!\/)/g, "{*,*/**/*}"), { dot: true });
  return patterns.findLast((pattern) => matches(pattern.replace(/^!/, "")))?.startsWith("!") === false;
}

const passes = (name: string, only?: string[], ignored: string[] = []): boolean =>
  (!only || selects(only, name)) && !selects(ignored, name);

const USUAL_TYPES = ["opened", "synchronize", "reopened", "checks_requested"];

export function startsOn({ on }: Workflow, { event, action, branch, paths }: Trigger): boolean {
  const wanted = on[event];
  if (!wanted || (action && !(wanted.types ?? USUAL_TYPES).includes(action))) return false;
  const onlyTags = (wanted.tags || wanted["tags-ignore"]) && !wanted.branches && !wanted["branches-ignore"];
  if (onlyTags || !passes(branch, wanted.branches, wanted["branches-ignore"])) return false;
  if (event === "merge_group" || !(wanted.paths || wanted["paths-ignore"])) return true;
  return paths.some((path) => passes(path, wanted.paths, wanted["paths-ignore"]));
}

/** Every combination of a matrix's lists, leaving `include` and `exclude` aside. */
function combinations(matrix: unknown): Record<string, string>[] {
  let all: Record<string, string>[] = [{}];
  for (const [key, values] of Object.entries(matrix ?? {}))
    if (Array.isArray(values) && key !== "include" && key !== "exclude")
      all = all.flatMap((others) => values.map((value) => ({ ...others, [key]: String(value) })));
  return all;
}

export const jobNames = ({ jobs }: Workflow): string[] =>
  Object.entries(jobs).flatMap(([id, { name = id, strategy }]) =>
    combinations(strategy?.matrix).map((values) => {
      const filled = name.replace(/\$\{\{\s*matrix\.([\w-]+)\s*\}\}/g, (_, key: string) => values[key] ?? "");
      const suffix = Object.values(values).join(", ");
      return filled === name && suffix ? `${name} (${suffix})` : filled;
    }),
  );

export const skipsCi = (message: string): boolean =>
  /\[(skip ci|ci skip|no ci|skip actions|actions skip)\]/i.test(message) || /\n\nskip-checks: ?true$/.test(message);

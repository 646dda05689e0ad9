import type { Problem } from "../problem.ts";
import { matchesName } from "../text/patterns.ts";
import { listed, quoted } from "../text/words.ts";
import type { CheckState, ExternalCheck } from "./facts.ts";
import type { RunView } from "./runs.ts";

export const GATE_CHECK = "slipway/gate";
export const LABELS_CHECK = "slipway/labels";
export const CONFIG_CHECK = "slipway/config";
export const REVIEW_CHECK = "slipway/review";
export const codegenCheck = (name: string): string => `slipway/codegen/${name}`;
export const jobCheck = (name: string): string => `slipway/job/${name}`;
export const headCheck = (check: string): string => check.replace("slipway/", "slipway/staging/");
export const rehearsalCheck = (check: string): string => check.replace("slipway/", "slipway/rehearsal/");

export const ACTIONS_APP = "github-actions";

/** The gate states these checks' reasons itself, so requiring them adds nothing. */
export const PART_OF_THE_GATE = [GATE_CHECK, LABELS_CHECK, CONFIG_CHECK, REVIEW_CHECK];

/** Somebody's word that a check needn't pass on one head. */
export interface Waiver {
  check: string;
  sha: string;
  by: string;
  kind: "override" | "skip" | "rehearsal";
}

export interface CheckResult {
  name: string;
  state: CheckState;
  /** Changes when it is run again. */
  attemptId: string;
  optional?: boolean | undefined;
  /** Slipway's own runs know better than "look at its log". */
  problem?: Problem | undefined;
  run?: RunView;
  external?: ExternalCheck;
}

export type JudgedCheck = CheckResult & { counts: boolean };

export function latestAttempts(checks: readonly ExternalCheck[]): ExternalCheck[] {
  const latest = new Map<string, ExternalCheck>();
  for (const check of checks) {
    const key = JSON.stringify([check.source, check.name]);
    if (check.attempt > (latest.get(key)?.attempt ?? -1)) latest.set(key, check);
  }
  return [...latest.values()].sort((a, b) => a.name.localeCompare(b.name));
}

export const externalResults = (checks: readonly ExternalCheck[], waivers: Waiver[]): CheckResult[] =>
  latestAttempts(checks).map((external) => ({
    name: external.name,
    state: waivers.some(({ check }) => check === external.name) ? "passed" : external.state,
    attemptId: String(external.attempt),
    external,
  }));

export const isFromActions = ({ external }: CheckResult): boolean => external?.source.startsWith(ACTIONS_APP) ?? false;

/** Whether the check holds the gate while it is failed or pending. */
export const counts = ({ name, optional }: CheckResult, required: string[], ignored: string[]): boolean =>
  required.includes(name) || !(optional || matchesName(ignored, name));

/** Promise 6: failed and pending checks block unless optional or ignored, and required ones block while absent too. */
export function checkProblems(results: readonly CheckResult[], required: string[], ignored: string[]): Problem[] {
  const counted = results.filter((check) => counts(check, required, ignored));
  const plainly = (state: CheckState) =>
    counted.filter((check) => check.state === state && !check.problem).map(({ name }) => name);
  const absent = required.filter((name) => !PART_OF_THE_GATE.includes(name) && !results.some((c) => c.name === name));

  const about = (names: string[], cause: (names: string) => string, remedy: string): Problem[] =>
    names.length > 0 ? [{ cause: cause(listed([...new Set(names)].map(quoted), "and", 30)), remedy }] : [];
  return [
    ...counted.flatMap(({ problem }) => problem ?? []),
    ...about(
      plainly("failed"),
      (names) => `${names} failed.`,
      "Push a fix, or run it again: `/retest` does that for GitHub Actions.",
    ),
    ...about(plainly("pending"), (names) => `Waiting for ${names}.`, "Nothing to do unless it hangs."),
    ...about(
      absent,
      (names) => `No result yet from required ${names}.`,
      "If none comes, start that CI, or correct the name in `merge.requiredChecks` or the branch's protection.",
    ),
  ];
}

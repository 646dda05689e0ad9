// Slipway's own checks: their names, what they are to show, and what they show now.

import type { Problem } from "../../lib/problem.ts";
import { clip } from "../../lib/text/words.ts";

export const GATE_CHECK = "slipway/gate";

export const LABELS_CHECK = "slipway/labels";

export const CONFIG_CHECK = "slipway/config";

export const REVIEW_CHECK = "slipway/review";

export const codegenCheck = (name: string): string => `slipway/codegen/${name}`;

export const jobCheck = (name: string): string => `slipway/job/${name}`;

export const headCheck = (check: string): string => check.replace(/^(slipway\/)?/, "slipway/staging/");

export const rehearsalCheck = (check: string): string => check.replace(/^(slipway\/)?/, "slipway/rehearsal/");

/** The gate states these checks' reasons itself, so requiring them adds nothing. */
export const PART_OF_THE_GATE = [GATE_CHECK, LABELS_CHECK, CONFIG_CHECK, REVIEW_CHECK];

export interface Annotation {
  path: string;
  line: number;
  level: "notice" | "warning" | "failure";
  title: string;
  message: string;
}

export interface CheckReport {
  name: string;
  state: "queued" | "in_progress" | "success" | "failure" | "skipped" | "neutral" | "cancelled";
  title: string;
  summary: string;
  annotations?: Annotation[];
  /** The check's page on Slipway's own site. */
  detailsUrl?: string;
  /** Each run gets a check run of its own, so that earlier attempts stay readable. */
  runId?: string;
}

export const headline = ([first, ...others]: Problem[]): string =>
  clip(first?.cause.replaceAll("`", "") ?? "", 150) + (others.length > 0 ? ` (and ${others.length} more)` : "");

/** For a required check that has nothing to run, so that branch protection doesn't wait for it. */
export const notNeeded = (name: string, summary: string): CheckReport => ({
  name,
  state: "skipped",
  title: "Not needed",
  summary,
});

export interface OwnCheck {
  id: number;
  name: string;
  externalId: string;
  completed: boolean;
  state: string;
  title: string;
  summary: string;
  url: string | undefined;
}

// A stored format. Two pull requests can share a head, and each keeps to its own check runs.
export const externalId = (number: number, runId?: string) => `v1/${number}/${runId ?? ""}`;

export const latestOwn = (own: OwnCheck[], number: number, name: string): OwnCheck | undefined =>
  own.findLast((check) => check.name === name && check.externalId.startsWith(externalId(number)));

/** The check run of that name that GitHub goes by, whichever pull request it was made for. */
const latestOfAnyPull = (own: OwnCheck[], name: string): OwnCheck | undefined =>
  own.findLast((check) => check.name === name && /^v1\/[1-9]/.test(check.externalId));

export const isGreen = (own: OwnCheck[]): boolean => latestOfAnyPull(own, GATE_CHECK)?.state === "success";

/** Hides our check runs if another pull request's is newer and disagrees, so that a new check run is made. */
export function inTheLead(own: OwnCheck[], number: number, { name, state }: Pick<CheckReport, "name" | "state">) {
  const last = latestOfAnyPull(own, name);
  const isOutranked =
    last && last !== latestOwn(own, number, name) && (last.state === "success") !== (state === "success");
  return isOutranked ? own.filter((check) => check.name !== name) : own;
}

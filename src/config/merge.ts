import { z } from "zod";

import { alsoWritten, duration, intFrom, labelName, listOf, oneOf, pattern, section, text } from "./fields.ts";

export const MERGE_METHODS = ["merge", "squash", "rebase"] as const;
export type MergeMethod = (typeof MERGE_METHODS)[number];

const upTo = (most: number) => intFrom(1).max(most, `must be ${most} or less`);

const queue = section({
  batch: upTo(32).default(8).describe("Pull requests tested together, up to 32"),
  depth: upTo(10).default(3).describe("Candidates under test at once, stacked on each other, up to 10"),
  timeout: duration.prefault("2h").describe("How long another CI may take over a candidate"),
  priorityLabel: labelName
    .default("merge-priority")
    .describe("A pull request with this label goes ahead of all others, even those under test"),
  pullRequestChecks: listOf(pattern)
    .default([])
    .describe("Checks that report only on pull requests, and so never on a candidate, such as a CLA's"),
});

const methodLabel = (method: MergeMethod) => labelName.optional().describe(`Such as \`tide/merge-method-${method}\``);

const methodLabels = section({
  merge: methodLabel("merge"),
  squash: methodLabel("squash"),
  rebase: methodLabel("rebase"),
}).refine((labels) => {
  const names = Object.values(labels).map((name) => name.toLowerCase());
  return new Set(names).size === names.length;
}, "must give each method a label of its own");

export const mergeSchema = section({
  method: oneOf(MERGE_METHODS)
    .optional()
    .describe("`merge`, `squash` or `rebase`. Unset, the first that the repository allows"),
  methodLabels: methodLabels.prefault({}).describe("[Labels that pick the method](merging.md#the-merge-method)"),
  auto: z.boolean().default(false).describe("Merge when the gate opens, without `/merge`"),
  requiredChecks: listOf(text).default([]).describe("Checks that must be present, on top of branch protection's"),
  ignoreChecks: listOf(pattern).default([]).describe("Patterns for checks that don't block, unless they are required"),
  checkGrace: duration
    .prefault("3m")
    .describe("How long [another CI](merging.md#other-ci) gets to show its first sign on a new head"),
  queue: alsoWritten(
    z.literal([true, false, "off"]),
    z.preprocess(
      (given) => (given === true ? {} : given === false || given === "off" ? undefined : given),
      queue.optional(),
    ),
  ).describe(
    "Turns [the merge queue](merging.md#the-merge-queue) on. `true` takes the defaults, and `off` turns it off",
  ),
});

export type QueueConfig = z.infer<typeof queue>;

import type { ThreadKind } from "../config/habits.ts";
import type { Config } from "../config/schema.ts";
import { forTheAuthor, type Problem } from "../lib/problem.ts";
import { hasName, matchesName, pathMatcher, sameName } from "../lib/text/patterns.ts";
import { clip, listed, quoted } from "../lib/text/words.ts";

import type { LogEntry } from "./command-log.ts";

export const APPROVED_LABEL = "approved";
export const INVALID_OWNERS_LABEL = "do-not-merge/invalid-owners-file";

export const LGTM_LABEL = "lgtm";
export const HOLD_LABEL = "do-not-merge/hold";
export const WIP_LABEL = "do-not-merge/work-in-progress";
export const NEEDS_REBASE_LABEL = "needs-rebase";

export const INVALID_MESSAGE_LABEL = "do-not-merge/invalid-commit-message";
export const SIGNED_OFF_LABEL = "dco-signoff: yes";
export const NOT_SIGNED_OFF_LABEL = "dco-signoff: no";

export const HELP_WANTED_LABEL = "help wanted";
export const GOOD_FIRST_ISSUE_LABEL = "good first issue";
const HELP_LABELS: LabelDefinition[] = [
  { name: HELP_WANTED_LABEL, color: "008672", description: "Anyone is welcome to take this on" },
  { name: GOOD_FIRST_ISSUE_LABEL, color: "7057ff", description: "It suits a new contributor" },
];

export const LIFECYCLE_LABELS: LabelDefinition[] = [
  { name: "lifecycle/active", color: "8fc951", description: "Somebody is working on it" },
  { name: "lifecycle/frozen", color: "d3e2f0", description: "It stays open however quiet it is" },
  { name: "lifecycle/stale", color: "795548", description: "It has gone quiet, and anyone may close it" },
  { name: "lifecycle/rotten", color: "604460", description: "It has long been quiet, and anyone may close it" },
];

const signsOff = ({ commits }: Config) => commits.signOff;

/** Names are patterns. These labels show Slipway's own state, so no command sets them directly. */
const OWN_LABELS: (LabelDefinition & { on?(config: Config): boolean })[] = [
  { name: LGTM_LABEL, color: "15a83a", description: "A reviewer said /lgtm to this version" },
  { name: HOLD_LABEL, color: "e11d21", description: "Not to be merged until /unhold" },
  { name: APPROVED_LABEL, color: "0ffa16", description: "An owner of each changed file has approved" },
  { name: WIP_LABEL, color: "e11d21", description: "A draft, or its title starts with WIP" },
  { name: INVALID_OWNERS_LABEL, color: "e11d21", description: "It leaves an OWNERS file invalid" },
  { name: NEEDS_REBASE_LABEL, color: "e11d21", description: "It conflicts with its base branch" },
  { name: "size/*", color: "ee9900", description: "How many lines it changes", on: ({ labels }) => labels.size },
  { name: "jira/*", color: "0052cc", description: "From the Jira issues in the title", on: ({ jira }) => !!jira },
  {
    name: INVALID_MESSAGE_LABEL,
    color: "e11d21",
    description: "A commit message or the title must be reworded",
    on: ({ commits }) => commits.refuse.length > 0,
  },
  { name: SIGNED_OFF_LABEL, color: "bfe5bf", description: "Its commits are signed off", on: signsOff },
  { name: NOT_SIGNED_OFF_LABEL, color: "e11d21", description: "A commit isn't signed off", on: signsOff },
];

export const isSlipwaysLabel = (name: string, config: Config): boolean =>
  config.labels.needs.some(({ label }) => sameName(label, name)) ||
  OWN_LABELS.some((own) => matchesName([own.name], name) && (own.on?.(config) ?? true));

/** For a label that Slipway is about to add. */
export function definitionOf(name: string): LabelDefinition {
  const { color = "d4c5f9", description = "" } = OWN_LABELS.find((own) => matchesName([own.name], name)) ?? {};
  return { name, color, description };
}

export const hasWipTitle = (title: string): boolean => /^\W?WIP(\W|$)/i.test(title.trim());

type LabelRules = Config["labels"];

/** The rules of `labels.needs` that these labels don't meet. No rule is met by another's label, or its own. */
export function unmetNeeds(labels: string[], { needs }: LabelRules, kind: ThreadKind): LabelRules["needs"] {
  const given = labels.filter((name) => !needs.some(({ label }) => sameName(label, name)));
  return needs.filter(({ on, unless }) => on.includes(kind) && !given.some((name) => matchesName(unless, name)));
}

/** For each label that `labels.needs` keeps in such a thread, whether it is to be on. */
export function neededLabels(labels: string[], rules: LabelRules, kind: ThreadKind): WantedLabels["mirrored"] {
  const unmet = unmetNeeds(labels, rules, kind).map(({ label }) => label);
  const kept = rules.needs.filter(({ on }) => on.includes(kind));
  return Object.fromEntries(kept.map(({ label }) => [label, hasName(unmet, label)]));
}

export function labelProblems(
  labels: string[],
  holds: LogEntry<"hold">[],
  rules: LabelRules,
  howToLift: string,
): Problem[] {
  const missing = Object.entries(rules.require)
    .filter(([, group]) => !Object.keys(group).some((name) => hasName(labels, name)))
    .map(([name, group]) => ({
      cause: `It needs a ${quoted(name)} label.`,
      remedy: `Add ${listed(Object.keys(group).map(quoted), "or", 30)}.`,
    }))
    .map(forTheAuthor);
  const held = holds.map(({ author, reason }) => ({
    cause: reason ? `${author} put it on hold: ${quoted(clip(reason, 200))}.` : `${author} put it on hold.`,
    remedy: howToLift,
    liftedBy: { named: [author] },
  }));
  const blocking = labels
    .filter((name) => (sameName(name, HOLD_LABEL) ? holds.length === 0 : matchesName(rules.block, name)))
    .sort()
    .map((name) => {
      const need = unmetNeeds(labels, rules, "pull-request").find(({ label }) => sameName(label, name));
      return {
        cause: `The label ${quoted(name)} blocks it.`,
        remedy: need
          ? `Add a label that matches ${listed(need.unless.map(quoted), "or")}, and Slipway takes that one off.`
          : "Remove the label once it no longer applies.",
      };
    });
  return [...missing, ...held, ...blocking];
}

export const labelsByPath = (changedFiles: readonly string[], rules: LabelRules): string[] =>
  Object.entries(rules.paths)
    .filter(([, globs]) => changedFiles.some(pathMatcher(globs)))
    .map(([name]) => name);

export interface LabelDefinition {
  name: string;
  color: string;
  description: string;
}

/** The labels that a repository must have for its rules to be usable. */
export const labelDefinitions = ({ labels: rules, review, merge }: Config): LabelDefinition[] =>
  [
    ...Object.values(rules.require)
      .flatMap((group) => Object.entries(group))
      .map(([name, description]) => ({ name, color: "c7def8", description: description ?? "" })),
    ...Object.keys(rules.paths).map(definitionOf),
    ...(review.breakingLabel
      ? [{ name: review.breakingLabel, color: "e11d21", description: "It breaks the API" }]
      : []),
    ...(rules.lifecycle ? LIFECYCLE_LABELS : []),
    ...(rules.helpWanted ? HELP_LABELS : []),
    ...Object.entries(merge.methodLabels).map(([method, name]) => ({
      name,
      color: "ffaa00",
      description: `It lands by the ${method} method`,
    })),
    ...[LGTM_LABEL, HOLD_LABEL].map(definitionOf),
  ].filter((label, index, all) => all.findIndex(({ name }) => sameName(name, label.name)) === index);

/** The labels that Slipway has taken charge of on one pull request. */
export interface LabelMemory {
  /** Offered once each, so that a person can take a wrong one off. */
  offered: string[];
  /** Slipway removes these labels when their reason ends. The same label added by a person stays. */
  placed: string[];
}

export interface WantedLabels {
  /** Present exactly when true, whoever adds or removes them. */
  mirrored: Record<string, boolean>;
  /** Kept on while wanted. */
  kept: string[];
  offered: string[];
}

export interface LabelPlan {
  add: string[];
  remove: string[];
  /** What to remember before the writes, and after them. */
  during: LabelMemory;
  after: LabelMemory;
  resulting: string[];
}

export function planLabels(present: string[], wanted: WantedLabels, memory: LabelMemory): LabelPlan {
  const mirrored = (shown: boolean) => Object.keys(wanted.mirrored).filter((name) => wanted.mirrored[name] === shown);
  const offers = wanted.offered.filter((name) => !hasName(memory.offered, name));
  const add = [...new Set([...mirrored(true), ...wanted.kept, ...offers])].filter((name) => !hasName(present, name));
  const unwanted = [...mirrored(false), ...memory.placed.filter((name) => !hasName(wanted.kept, name))];
  const remove = present.filter((name) => hasName(unwanted, name));
  const placed = [...new Set([...memory.placed, ...add.filter((name) => hasName(wanted.kept, name))])];
  return {
    add,
    remove,
    during: { ...memory, placed },
    after: { offered: [...memory.offered, ...offers], placed: placed.filter((name) => hasName(wanted.kept, name)) },
    resulting: [...present.filter((name) => !remove.includes(name)), ...add],
  };
}

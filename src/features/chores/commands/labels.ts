import { atLeast, type Role } from "../../../config/roles.ts";
import { changeLabels, createMissingLabels } from "../../../github/issues.ts";
import { type Problem, ProblemError, problemsOf } from "../../../lib/problem.ts";
import { hasName, matchesName, sameName } from "../../../lib/text/patterns.ts";
import { listed, nearest, quoted } from "../../../lib/text/words.ts";
import { listingCommand, refusal, type ThreadContext, unquoted, wordsOf } from "../../../policy/commands/command.ts";
import { isSlipwaysLabel, labelDefinitions } from "../../../policy/labels.ts";
import type { ThreadCommand } from "../../shared/feature.ts";

export interface Label {
  type: "label";
  names: string[];
  undo: boolean;
  /** The labels that these take the place of. */
  replaces?: string[];
  /** Why the command's other labels are left out. */
  problems?: Problem[];
}

/** A remark after the labels would otherwise get a complaint for each word. */
const MAX_PROBLEMS = 3;

function existingLabel({ repoLabels, subject, undo }: ThreadContext, typed: string, choices: string[]): string {
  const found = [...repoLabels, ...subject.labels].find((name) => sameName(name, typed));
  if (found) return found;
  const meant = nearest(typed, undo ? subject.labels : choices, 3);
  throw refusal(
    `This repository has no label ${quoted(typed)}.`,
    meant
      ? `Did you mean ${quoted(meant)}?`
      : choices.length > 0
        ? `It has ${listed(choices.map(quoted), "and", 20)}.`
        : "Create it first.",
  );
}

/** `isOpen` says whether anyone may change the label, unless it is restricted or holds a merge back. */
export function assertMayChange(context: ThreadContext, name: string, isOpen = true): void {
  const { config, role, undo } = context;
  if (isSlipwaysLabel(name, config)) {
    const need = config.labels.needs.find(({ label }) => sameName(label, name));
    throw refusal(
      `${quoted(name)} shows what Slipway has recorded.`,
      need
        ? `It is on until a label matches ${listed(need.unless.map(quoted), "or")}.`
        : `Use the command that it stands for; ${listingCommand(context)} lists them.`,
    );
  }
  const restrictions = Object.entries(config.labels.restricted).filter(([pattern]) => matchesName([pattern], name));
  const lifts = undo && matchesName(config.labels.block, name);
  const needed: Role[] = [
    ...restrictions.map(([, least]) => least),
    ...(lifts || !(isOpen || restrictions.length > 0) ? ["triage" as const] : []),
  ];
  const lacking = needed.find((least) => !atLeast(role, least));
  if (lacking)
    throw refusal(
      `${undo ? "Removing" : "Adding"} ${quoted(name)} takes the ${lacking} role.`,
      "Ask someone who has it.",
    );
}

/** Changes the labels that it can, and names the others. */
function changeEach(context: ThreadContext, typed: string[], choices: string[]): Label {
  const { undo } = context;
  const names: string[] = [];
  const refused: Problem[] = [];
  for (const each of typed) {
    try {
      const name = existingLabel(context, each, choices);
      assertMayChange(context, name);
      names.push(name);
    } catch (error) {
      refused.push(...problemsOf(error));
    }
  }
  const problems = refused.slice(0, MAX_PROBLEMS);
  if (names.length === 0) throw new ProblemError(...problems);
  if (problems.length === 0) return { type: "label", names, undo };
  const done = `Slipway ${undo ? "removed" : "added"} only ${listed(names.map(quoted))}.`;
  const told = problems.map((each, index) => (index === 0 ? { ...each, cause: `${done} ${each.cause}` } : each));
  return { type: "label", names, undo, problems: told };
}

export const label: ThreadCommand<Label> = {
  name: "label",
  undo: "remove-label",
  syntax: "LABEL",
  summary: "Adds one of the repository's labels.",
  role: "anyone",
  who: (role) => (role === "anyone" ? "triage and up; anyone for a required or additional label" : role),
  onIssues: true,
  worksWhenClosed: true,
  decide(context, args) {
    const typed = unquoted(args);
    if (!typed) throw refusal("That names no label.", "Write `/label LABEL`.");
    const { additional, require } = context.config.labels;
    const required = Object.values(require).flatMap(Object.keys);
    const name = existingLabel(context, typed, context.repoLabels);
    assertMayChange(context, name, matchesName(additional, name) || hasName(required, name));
    return [{ task: { type: "label", names: [name], undo: context.undo } }];
  },
  tasks: {
    label: {
      worksWhenClosed: true,
      remaining(task, wasUndone) {
        const [done, undone] = task.undo ? ["unlabeled", "labeled"] : ["labeled", "unlabeled"];
        const names = task.names.filter((name) => !wasUndone(done, undone, name));
        return names.length > 0 ? { ...task, names } : undefined;
      },
      async run({ api }, { subject, config, existingLabels }, { names, undo, replaces, problems }) {
        const toCreate = labelDefinitions(config).filter(({ name }) => !undo && hasName(names, name));
        await createMissingLabels(api, existingLabels, toCreate);
        const replaced = subject.labels.filter((name) => hasName(replaces ?? [], name));
        await changeLabels(api, subject.number, undo ? [] : names, undo ? names : replaced);
        // The next task may have to replace what this one has added.
        return { problems, reread: replaces ? "now" : "later" };
      },
    },
  },
};

/** `/kind bug` for `kind/bug`, and the same for each of `labels.prefixes`. */
export function prefixCommand(prefix: string): ThreadCommand<Label> {
  const choicesIn = (labels: string[]) => labels.filter((name) => matchesName([`${prefix}/*`], name));
  return {
    name: prefix,
    undo: `remove-${prefix}`,
    syntax: "NAME…",
    summary: `Adds ${quoted(`${prefix}/NAME`)} labels.`,
    role: "anyone",
    onIssues: true,
    worksWhenClosed: true,
    unavailable: ({ repoLabels }) =>
      choicesIn(repoLabels).length > 0
        ? undefined
        : { cause: `This repository has no ${quoted(`${prefix}/…`)} labels.`, remedy: "A maintainer can create them." },
    decide(context, args) {
      const choices = choicesIn(context.repoLabels);
      const words = wordsOf(args);
      if (words.length === 0)
        throw refusal("That names no label.", `Choose from ${listed(choices.map(quoted), "and", 20)}.`);
      const typed = words.map((word) => (hasName(choices, word) ? word : `${prefix}/${word}`));
      return [{ task: changeEach(context, typed, choices) }];
    },
    tasks: label.tasks,
  };
}

import type { Config } from "../../../config/schema.ts";
import { type Decision, readArguments, refusal, type ThreadContext } from "../../../policy/commands/command.ts";
import { GOOD_FIRST_ISSUE_LABEL, HELP_WANTED_LABEL } from "../../../policy/labels.ts";
import type { ThreadCommand } from "../../shared/feature.ts";
import { assertMayChange, type Label, label } from "./labels.ts";

/** A good first issue is always one that wants help. */
const BOTH = [HELP_WANTED_LABEL, GOOD_FIRST_ISSUE_LABEL];

function change(context: ThreadContext, names: string[], undo: boolean): Decision<Label>[] {
  for (const name of names) assertMayChange({ ...context, undo }, name);
  return [{ task: { type: "label", names, undo } }];
}

export const help: ThreadCommand<{ type: "help" } | Label> = {
  name: "help",
  syntax: "[commands]",
  summary: "Lists this repository's commands and labels.",
  role: "anyone",
  onIssues: true,
  worksWhenClosed: true,
  worksWithoutConfig: true,
  decide(context, args) {
    const { isIssue, config, subject } = context;
    if (args || !isIssue || !config.labels.helpWanted) return [{ task: { type: "help" } }];
    if (subject.state !== "open")
      throw refusal("This issue is closed.", "Reopen it first, or write `/help commands` for the list of commands.");
    return change(context, [HELP_WANTED_LABEL], false);
  },
  tasks: {
    ...label.tasks,
    help: {
      worksWhenClosed: true,
      run: (_io, _state, _task, { key, asker }) => ({ patch: { help: { key, by: asker.author } } }),
    },
  },
};

const FOR_ISSUES = {
  syntax: "",
  role: "anyone",
  turnedOnBy: { key: "labels.helpWanted", isSet: ({ labels }: Config) => labels.helpWanted },
  onIssues: true,
  issuesOnly: true,
  tasks: label.tasks,
} as const;

export const removeHelp: ThreadCommand<Label> = {
  ...FOR_ISSUES,
  name: "remove-help",
  summary: "Takes off `help wanted`, which a bare `/help` adds to an issue, and `good first issue`.",
  governedBy: "help",
  decide(context, args) {
    readArguments(removeHelp, args, []);
    return change(context, BOTH, true);
  },
};

export const goodFirstIssue: ThreadCommand<Label> = {
  ...FOR_ISSUES,
  name: "good-first-issue",
  undo: "remove-good-first-issue",
  summary: "Adds `good first issue` and `help wanted`.",
  decide(context, args) {
    readArguments(goodFirstIssue, args, []);
    return change(context, context.undo ? [GOOD_FIRST_ISSUE_LABEL] : BOTH, context.undo);
  },
};

import { hasName } from "../../../lib/text/patterns.ts";
import { quoted } from "../../../lib/text/words.ts";
import { readArguments, refusal, usageOf } from "../../../policy/commands/command.ts";
import { LIFECYCLE_LABELS } from "../../../policy/labels.ts";
import type { ThreadCommand } from "../../shared/feature.ts";
import { assertMayChange, type Label, label } from "./labels.ts";

const LABELS = LIFECYCLE_LABELS.map(({ name }) => name);
const STAGES = LABELS.map((name) => name.replace("lifecycle/", ""));

export const lifecycle: ThreadCommand<Label> = {
  name: "lifecycle",
  undo: "remove-lifecycle",
  syntax: STAGES.join("|"),
  summary: "Sets the one `lifecycle/…` label. `frozen` is for issues.",
  role: "anyone",
  turnedOnBy: { key: "labels.lifecycle", isSet: ({ labels }) => labels.lifecycle },
  onIssues: true,
  worksWhenClosed: true,
  decide(context, args) {
    const { undo, isIssue, subject } = context;
    const usage = undo ? { ...lifecycle, name: "remove-lifecycle" } : lifecycle;
    const { word } = readArguments(usage, args, STAGES);
    if (!word) throw refusal("That names no label.", `Write ${quoted(usageOf(usage))}.`);
    if (word === "frozen" && !undo && !isIssue)
      throw refusal("A pull request can't be frozen.", "Open an issue for work that has to wait.");
    const name = `lifecycle/${word}`;
    assertMayChange(context, name);
    if (undo) return [{ task: { type: "label", names: [name], undo } }];
    const replaces = LABELS.filter((other) => other !== name);
    for (const other of replaces)
      if (hasName(subject.labels, other)) assertMayChange({ ...context, undo: true }, other);
    return [{ task: { type: "label", names: [name], undo, replaces } }];
  },
  tasks: label.tasks,
};

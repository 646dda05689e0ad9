import { DEFAULT_CONFIG } from "../../src/config/schema.ts";
import { label, prefixCommand } from "../../src/features/chores/commands/labels.ts";
import { COMMANDS } from "../../src/jobs/features.ts";
import { code, paragraphs, table } from "../../src/lib/text/markdown.ts";
import { listed } from "../../src/lib/text/words.ts";
import { type AnyCommand, usageOf } from "../../src/policy/commands/command.ts";
import { whoMayUse } from "../../src/policy/commands/permissions.ts";

/** Where the manual says more, by command. */
const MORE: Record<string, string> = {
  lgtm: "[Votes](#lgtm)",
  approve: "[Approval](approval.md)",
  "ack-review": "[The review](review.md)",
  hold: "[Holds](#hold)",
  rebase: "[Rebasing](#rebase)",
  merge: "[The gate](merging.md)",
  freeze: "[The merge queue](merging.md#the-merge-queue)",
  test: "[Jobs](jobs.md#failures)",
  rehearse: "[Rehearsing](jobs.md#rehearsing)",
  regenerate: "[Generated code](jobs.md#generated-code)",
  "ok-to-test": "[Trust](#trust)",
  "deploy-staging": "[Staging](staging.md)",
  kind: "[Labels](#labels)",
  "release-note-none": "[Release notes](releases.md#release-notes)",
  "cherry-pick": "[Backports](releases.md#backports)",
  jira: "[Jira](releases.md#jira)",
  lifecycle: "[Stale and frozen](commands.md#stale-and-frozen)",
  "good-first-issue": "[Help wanted](commands.md#help-wanted)",
  milestone: "[Milestones](commands.md#milestones)",
};

const row = (command: AnyCommand): string[] => [
  code(usageOf(command)) +
    (command.undo ? `, ${code(`/${command.undo}`)}` : "") +
    (command.issuesOnly ? " ²" : command.onIssues ? " ¹" : ""),
  command.summary + (command.turnedOnBy ? ` Needs ${code(command.turnedOnBy.key)}.` : ""),
  whoMayUse(command, DEFAULT_CONFIG),
  MORE[command.name] ?? "",
];

export function commandTable(): string {
  const commands = COMMANDS.all.flatMap((command): AnyCommand | AnyCommand[] =>
    command === label ? [prefixCommand("kind"), label] : command,
  );
  const aliases = commands.flatMap(({ aliases = {} }) => Object.keys(aliases)).map((alias) => code(`/${alias}`));
  return paragraphs(
    table(["Command", "What it does", "Who, by default", "More"], commands.map(row)),
    "¹ Works on issues too. ² Works only on issues.",
    `Prow's other spellings work: ${listed(aliases, "and", aliases.length)}.`,
  );
}

// The keys for habits that Prow's users bring along. Each is off until it is set.
import { z } from "zod";
import { labelName, listOf, oneOf, pattern, section, text } from "./fields.ts";

const OWNER = String.raw`[A-Za-z0-9][\w-]{0,38}`;
const written = (form: string, message: string) => text.regex(new RegExp(`^(${form})$`), message);

export const organisation = written(OWNER, "must be the name of an organisation");

const THREADS = ["pull-request", "issue"] as const;
export type ThreadKind = (typeof THREADS)[number];

export const neededLabel = section({
  label: labelName.describe("Such as `needs-kind`"),
  unless: listOf(pattern)
    .refine((patterns) => patterns.length > 0, "must name at least one pattern")
    .describe("Patterns for the labels that take it off"),
  on: listOf(oneOf(THREADS))
    .default([...THREADS])
    .describe("Where it is kept"),
});

const COMMIT_FAULTS = ["closing-keywords", "mentions", "fixups"] as const;
export type CommitFault = (typeof COMMIT_FAULTS)[number];

export const commitsSchema = section({
  refuse: listOf(oneOf(COMMIT_FAULTS))
    .default([])
    .describe("What blocks the merge: `closing-keywords` and `mentions` in a message or the title, and `fixups`"),
  signOff: z.boolean().default(false).describe("Each commit but a merge needs a `Signed-off-by` line"),
  signOffExempt: listOf(
    written(
      String.raw`collaborators|members(:${OWNER})?|${OWNER}\[bot\]`,
      "must be `members`, `members:ORG`, `collaborators`, or a bot such as `dependabot[bot]`",
    ),
  )
    .default([])
    .describe("Who needn't sign off: `members`, `members:ORG`, `collaborators`, or a bot such as `dependabot[bot]`"),
});

export const milestonesSchema = section({
  teams: listOf(written(String.raw`${OWNER}/\w[\w.-]*`, "must be a team, written as `org/team`"))
    .default([])
    .describe("Teams, as `org/team`, whose members may use it without the role of `commands.milestone`"),
});

import { z } from "zod";
import { quoted } from "../lib/text/words.ts";
import { approvalSchema } from "./approval.ts";
import { alsoWritten, intFrom, labelName, listOf, oneOf, pattern, REQUIRED, section, text } from "./fields.ts";
import { commitsSchema, milestonesSchema, neededLabel, organisation } from "./habits.ts";
import { jiraSchema } from "./jira.ts";
import { codegenSchema, deploymentFaults, jobsSchema } from "./jobs.ts";
import { mergeSchema } from "./merge.ts";
import { releaseNotesSchema } from "./release-notes.ts";
import { reviewSchema } from "./review.ts";
import { ROLES, type Role } from "./roles.ts";
import { stagingSchema } from "./staging.ts";

export const DEFAULT_PREFIXES = ["kind", "area", "priority", "committee", "language", "sig", "triage", "wg"];

const leastRole = alsoWritten(
  z.literal(false),
  z.preprocess((value) => (value === false ? "off" : value), oneOf([...ROLES, "off"])),
);

interface CommandKey {
  name: string;
  undo?: string;
  role: Role;
  governedBy?: string;
}

function commandKey({ name, undo, role, governedBy }: CommandKey) {
  const description = `For \`/${name}\`${undo ? ` and \`/${undo}\`` : ""}`;
  const about = governedBy
    ? { description: `${description}. Unset, as \`commands.${governedBy}\`` }
    : { description, default: role };
  return [name, leastRole.optional().meta(about)] as const;
}

/** Labels with their descriptions, or a plain list of labels. */
const labelGroup = alsoWritten(
  z.array(z.unknown()).min(1),
  z.preprocess(
    (value) => (Array.isArray(value) ? Object.fromEntries(value.map((name) => [name, null])) : value),
    z
      .record(labelName, z.string().max(100, "is longer than the 100 characters that GitHub allows").nullable())
      .refine((group) => Object.keys(group).length > 0, "must name at least one label"),
  ),
);

/** The features define the commands, so `jobs/features.ts` builds the schema. */
export const configSchemaFor = (commands: CommandKey[]) =>
  section({
    _extends: text.optional().describe("A file to build on: `repo`, `owner/repo` or `owner/repo:path.yml`"),
    commands: section(Object.fromEntries(commands.map(commandKey)))
      .prefault({})
      .describe(
        "The least role for each [command](commands.md): `anyone`, `triage`, `write`, `maintain` or `admin`; or `off`",
      ),
    labels: section({
      require: z
        .record(text, labelGroup)
        .default({})
        .describe(
          "From a group's name to its labels with their descriptions, or a list of them. A pull request needs one label of each group",
        ),
      block: listOf(pattern)
        .default(["do-not-merge", "do-not-merge/*"])
        .describe("Patterns for labels that block the merge"),
      paths: z
        .record(labelName, listOf(pattern))
        .default({})
        .describe("From a label to globs. It is added once when a changed file matches, so a person can take it off"),
      prefixes: listOf(
        text.regex(/^[a-z][a-z0-9-]{0,39}$/, "must be lower-case letters, digits and dashes, without the slash"),
      )
        .default(DEFAULT_PREFIXES)
        .describe("Each gives a command such as `/kind NAME`, with its `/remove-` form"),
      additional: listOf(pattern).default([]).describe("Labels that anyone may set with `/label`"),
      restricted: z
        .record(pattern, oneOf(ROLES))
        .default({})
        .transform((given) => ({ "triage/accepted": "triage" as const, ...given }))
        .describe("From a pattern to the least role that sets those labels by command. Entries add to the default"),
      size: z.boolean().default(false).describe("Keep a `size/…` label"),
      lifecycle: z.boolean().default(false).describe("Turns on [`/lifecycle`](commands.md#stale-and-frozen)"),
      helpWanted: z
        .boolean()
        .default(false)
        .describe("On an issue, `/help` [adds `help wanted`](commands.md#help-wanted). Turns on `/good-first-issue`"),
      needs: listOf(neededLabel)
        .default([])
        .describe("[Labels that are on while another is missing](commands.md#missing-labels)"),
    })
      .prefault({})
      .describe("[Labels](commands.md#labels) that are required, that block, and that Slipway adds"),
    approval: approvalSchema.prefault({}).describe("Votes, and [the owners' approval](approval.md)"),
    trust: section({
      bots: listOf(text).default([]).describe("Bots whose pull requests may run code, such as `dependabot[bot]`"),
      members: z
        .boolean()
        .default(false)
        .describe(
          "[Members](commands.md#trusting-members) of the repository's organisation may run jobs without Secrets",
        ),
      orgs: listOf(organisation).default([]).describe("Other organisations, whose public members may too"),
      outlivesPushes: z
        .boolean()
        .default(false)
        .describe("`/ok-to-test` covers later pushes, for jobs without Secrets or capabilities"),
    })
      .prefault({})
      .describe("[Whose code may run](commands.md#trust)"),
    commits: commitsSchema.prefault({}).describe("[Rules for commit messages](merging.md#commit-messages)"),
    milestones: milestonesSchema.optional().describe("[`/milestone`](commands.md#milestones). `{}` turns it on"),
    merge: mergeSchema.prefault({}).describe("What [the gate](merging.md) waits for, and how pull requests land"),
    codegen: codegenSchema
      .default({})
      .describe(
        "[Generators](jobs.md#generated-code) by name, whose output must be committed. `off` drops an inherited one",
      ),
    /** validate.ts lays these under each job's own keys, where they are checked. */
    fragments: z
      .record(
        text,
        z.record(z.string(), z.unknown()).refine((keys) => !("use" in keys), "can't `use` another fragment"),
      )
      .default({})
      .describe("From a name to [keys that jobs share](jobs.md#sharing-keys) with `use`"),
    jobs: jobsSchema.default({}).describe("[Jobs](jobs.md) by name. `off` drops an inherited one"),
    retest: section({
      auto: intFrom(0).max(20, "must be 20 or less").default(0).describe("How many a head, up to 20"),
    })
      .prefault({})
      .describe("[Automatic retests](jobs.md#automatic-retests)"),
    /** validate.ts checks each override merged over the rest of the configuration. */
    branches: z
      .record(pattern, z.record(z.string(), z.unknown()))
      .default({})
      .describe(
        "From a pattern for base branches to overrides of any key but `_extends` and `branches`. Later patterns win",
      ),
    review: reviewSchema.prefault({}).describe("[The review](review.md) of permissions, workloads and the API"),
    releaseNotes: releaseNotesSchema.prefault({}).describe("[Release notes](releases.md#release-notes)"),
    staging: stagingSchema
      .optional()
      .describe("[Staging](staging.md), from exactly one of `helm`, `kustomize`, `manifests` and `sources`"),
    jira: jiraSchema
      .optional()
      .describe("[Jira](releases.md#jira) issues in pull requests' titles. `{}` turns on links and labels"),
  })
    .refine(({ staging, jobs }) => !staging?.artifacts || Object.hasOwn(jobs, staging.artifacts), {
      path: ["staging", "artifacts"],
      message: `${REQUIRED} to name one of \`jobs\``,
    })
    .superRefine(
      ({ jobs, staging, fragments }, context) => {
        for (const [name, { use = [] }] of Object.entries(jobs))
          for (const unknown of use.filter((each) => !Object.hasOwn(fragments, each))) {
            const message = `${REQUIRED} to name \`fragments\`, which lack ${quoted(unknown)}`;
            context.addIssue({ code: "custom", path: ["jobs", name, "use"], message });
          }
        for (const fault of deploymentFaults(jobs, staging)) context.addIssue({ code: "custom", ...fault });
      },
      { when: ({ issues }) => issues.length === 0 },
    );

export type ConfigSchema = ReturnType<typeof configSchemaFor>;
export type Config = z.infer<ConfigSchema>;

export const DEFAULT_CONFIG: Config = configSchemaFor([]).parse({});

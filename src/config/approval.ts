import { z } from "zod";
import { alsoWritten, intFrom, listOf, oneOf, pattern, section } from "./fields.ts";

const owners = alsoWritten(
  z.boolean(),
  z.preprocess(
    (value) => (value === true ? "on" : value === false ? "off" : value),
    oneOf(["auto", "on", "off", "codeowners"]),
  ),
);

const severalApprovers = section({
  paths: listOf(pattern)
    .refine((globs) => globs.length > 0, "must name at least one path")
    .describe("Globs of the files"),
  approvers: intFrom(1).describe("How many of their approvers must approve. The highest number that applies wins"),
});

export const approvalSchema = section({
  lgtm: intFrom(0).default(1).describe("Votes needed from people other than the author. `0` suits a lone maintainer"),
  readersVote: z
    .boolean()
    .default(false)
    .describe(
      "Every collaborator may vote, as in Prow: also those who can only read, such as an organisation's members",
    ),
  owners: owners
    .default("auto")
    .describe(
      "`auto` is on when the base branch has OWNERS files. Or `on`, `off`, or `codeowners` to use CODEOWNERS instead",
    ),
  authorApproves: z
    .boolean()
    .default(true)
    .describe("The author approves the files that they own. Prow's `require_self_approval`, reversed"),
  reviewApproves: z
    .boolean()
    .default(true)
    .describe("Reviews give and withdraw approval. Prow's `ignore_review_state`, reversed"),
  lgtmApproves: z
    .boolean()
    .default(false)
    .describe("`/lgtm` and its cancel also act as `/approve`, unless the comment has an `/approve` command too"),
  strict: z.boolean().default(false).describe("Like `/lgtm`, approval survives only a pure rebase"),
  require: listOf(severalApprovers).default([]).describe("Files that need several approvers"),
  issueRequired: z
    .boolean()
    .default(false)
    .describe(
      "The description must name an issue of the same organisation, or an approver must say `/approve no-issue`",
    ),
  skipCollaborators: z.boolean().default(false).describe("Owners count without being collaborators"),
  requestReviewers: intFrom(0)
    .max(15, "must be 15 or fewer")
    .default(2)
    .describe("How many reviews to request, up to 15; `0` for none"),
});

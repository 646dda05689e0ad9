import { z } from "zod";

const flag = z.boolean().nullish().transform(Boolean);
const names = z.array(z.string().min(1));
const withParameters = <Type extends string, Shape extends z.ZodRawShape>(types: Type[], shape: Shape) =>
  z.object({ type: z.literal(types), parameters: z.looseObject(shape) });

const rule = z.discriminatedUnion("type", [
  z.object({
    type: z.enum([
      "creation",
      "update",
      "deletion",
      "non_fast_forward",
      "required_linear_history",
      "required_signatures",
      "merge_queue",
      "tag_name_pattern",
      "workflows",
      "code_scanning",
      "code_quality",
      "code_coverage",
      "copilot_code_review",
      "license_compliance_scanning",
      "file_path_restriction",
      "max_file_path_length",
      "file_extension_restriction",
      "max_file_size",
    ]),
    parameters: z.looseObject({}).optional(),
  }),
  withParameters(["required_status_checks"], {
    strict_required_status_checks_policy: flag,
    required_status_checks: z.array(z.object({ context: z.string(), integration_id: z.int().optional() })),
  }),
  withParameters(["pull_request"], {
    required_approving_review_count: z.int(),
    dismiss_stale_reviews_on_push: flag,
    require_code_owner_review: flag,
    require_last_push_approval: flag,
    required_review_thread_resolution: flag,
    allowed_merge_methods: names.optional(),
  }),
  withParameters(["required_deployments"], { required_deployment_environments: names }),
  withParameters(
    ["commit_message_pattern", "commit_author_email_pattern", "committer_email_pattern", "branch_name_pattern"],
    { operator: z.enum(["starts_with", "ends_with", "contains", "regex"]), pattern: z.string(), negate: flag },
  ),
]);

const bypassActor = z.object({
  actor_id: z.int().nullable().default(null),
  actor_type: z.string(),
  bypass_mode: z.enum(["always", "pull_request", "exempt"]).default("always"),
});

export const rulesetSchema = z.object({
  name: z.string().min(1),
  target: z.literal("branch").optional(),
  enforcement: z.enum(["active", "evaluate", "disabled"]),
  conditions: z
    .object({ ref_name: z.object({ include: names.default([]), exclude: names.default([]) }).prefault({}) })
    .prefault({}),
  bypass_actors: z.array(bypassActor).default([]),
  rules: z.array(rule).default([]),
});

export type RulesetFields = z.infer<typeof rulesetSchema>;
export type Rule = z.infer<typeof rule>;

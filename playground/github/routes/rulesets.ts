import type { Guard, Repo, Ruleset } from "../model.ts";
import { byId, created, input, noContent, ok, paged, type RepoCall, repoRoute } from "../route.ts";
import { allows, need } from "../rules/access.ts";
import { bypassMode, rulesetsOn } from "../rules/protection.ts";
import { type RulesetFields, rulesetSchema } from "../rules/ruleset.ts";

const ADMINISTER = need("admin", "administration:write");
const METADATA = need("read", "metadata:read");
/** GitHub's description has no place for these among a branch's rules. */
const UNLISTED = ["code_quality", "code_coverage"];

function guardOf(fields: RulesetFields): Guard {
  const { rules } = fields;
  const has = (type: string) => rules.some((rule) => rule.type === type);
  const checks = rules.find((rule) => rule.type === "required_status_checks")?.parameters;
  const reviews = rules.find((rule) => rule.type === "pull_request")?.parameters;
  return {
    checks: checks && {
      strict: checks.strict_required_status_checks_policy,
      required: checks.required_status_checks.map(({ context, integration_id }) => ({
        context,
        app_id: integration_id ?? null,
      })),
    },
    reviews: reviews && {
      count: reviews.required_approving_review_count,
      dismissStale: reviews.dismiss_stale_reviews_on_push,
      codeOwners: reviews.require_code_owner_review,
      lastPush: reviews.require_last_push_approval,
      methods: reviews.allowed_merge_methods,
    },
    threads: reviews?.required_review_thread_resolution ?? false,
    signatures: has("required_signatures"),
    allowForce: !has("non_fast_forward"),
    allowDeletion: !has("deletion"),
    linear: has("required_linear_history"),
    adminsBypass: false,
    ruleset: fields,
  };
}

const summaryView = (repo: Repo, { id, name, enforcement }: Ruleset) => ({
  id,
  name,
  enforcement,
  target: "branch",
  source_type: "Repository",
  source: repo.fullName,
});

function rulesetView({ actor, repo }: RepoCall, ruleset: Ruleset) {
  const mode = bypassMode(actor, repo, ruleset.guard);
  return {
    ...summaryView(repo, ruleset),
    rules: ruleset.rules,
    conditions: ruleset.conditions,
    // Only those who may edit a ruleset see who bypasses it.
    bypass_actors: allows(actor, repo, ADMINISTER) ? ruleset.bypass_actors : undefined,
    current_user_can_bypass: mode === "pull_request" ? "pull_requests_only" : mode,
  };
}

const rulesetOf = ({ repo, param }: RepoCall): Ruleset => byId(repo.rulesets, param("ruleset_id"));

export const rulesetRoutes = [
  repoRoute("POST /rulesets", ADMINISTER, (call) => {
    const fields = input(call, rulesetSchema);
    const ruleset = { ...fields, id: call.hub.nextId(), guard: guardOf(fields) };
    call.repo.rulesets.push(ruleset);
    return created(rulesetView(call, ruleset));
  }),
  repoRoute("GET /rulesets", METADATA, (call) => paged(call, call.repo.rulesets, (it) => summaryView(call.repo, it))),
  repoRoute("GET /rulesets/{ruleset_id}", METADATA, (call) => ok(rulesetView(call, rulesetOf(call)))),
  repoRoute("PUT /rulesets/{ruleset_id}", ADMINISTER, (call) => {
    const ruleset = rulesetOf(call);
    const fields = input({ ...call, body: Object.assign({}, ruleset, call.body) }, rulesetSchema);
    return ok(rulesetView(call, Object.assign(ruleset, fields, { guard: guardOf(fields) })));
  }),
  repoRoute("DELETE /rulesets/{ruleset_id}", ADMINISTER, (call) => {
    call.repo.rulesets.splice(call.repo.rulesets.indexOf(rulesetOf(call)), 1);
    return noContent;
  }),
  repoRoute("GET /rules/branches/{branch+}", METADATA, (call) => {
    const source = { ruleset_source_type: "Repository", ruleset_source: call.repo.fullName };
    const rules = rulesetsOn(call.repo, call.param("branch")).flatMap(({ id, rules }) =>
      rules.filter(({ type }) => !UNLISTED.includes(type)).map((rule) => ({ ...rule, ...source, ruleset_id: id })),
    );
    return paged(call, rules, (rule) => rule);
  }),
];

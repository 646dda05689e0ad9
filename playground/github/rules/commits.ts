import type { Commit } from "../git/store.ts";
import type { Guard, Repo } from "../model.ts";
import type { Rule } from "./ruleset.ts";

type PatternRule = Extract<Rule, { parameters: { pattern: string } }>;

function unmetPattern(subject: string, texts: string[], { parameters }: PatternRule): string | undefined {
  const { operator, pattern, negate } = parameters;
  const matches = {
    starts_with: (text: string) => text.startsWith(pattern),
    ends_with: (text: string) => text.endsWith(pattern),
    contains: (text: string) => text.includes(pattern),
    regex: (text: string) => new RegExp(pattern).test(text),
  }[operator];
  if (texts.every((text) => matches(text) !== negate)) return undefined;
  return `${subject} must ${negate ? "not " : ""}match a given pattern: ${pattern}`;
}

function unmetRule(rule: Rule, branch: string, commits: Commit[]): string | undefined {
  switch (rule.type) {
    case "branch_name_pattern":
      return unmetPattern("Branch name", [branch], rule);
    case "commit_message_pattern":
      return unmetPattern(
        "Commit message",
        commits.map(({ message }) => message),
        rule,
      );
    case "commit_author_email_pattern":
      return unmetPattern(
        "Commit author email",
        commits.map(({ author }) => author.email),
        rule,
      );
    case "committer_email_pattern":
      return unmetPattern(
        "Committer email",
        commits.map(({ committer }) => committer.email),
        rule,
      );
    default:
      return undefined;
  }
}

export const unsigned = (guard: Guard, commits: Commit[]): string | undefined =>
  guard.signatures && commits.some(({ signed }) => !signed) ? "Commits must have verified signatures." : undefined;

/** What a guard has against the commits that a branch would gain. */
export function commitsRefusal(guard: Guard, branch: string, commits: Commit[]): string | undefined {
  if (guard.linear && commits.some(({ parents }) => parents.length > 1))
    return "This branch must not contain merge commits.";
  return unsigned(guard, commits) ?? guard.ruleset?.rules.map((rule) => unmetRule(rule, branch, commits)).find(Boolean);
}

/** Nothing in the playground scans code or runs required workflows, so those rules are never met. */
const CLOSED: Partial<Record<Rule["type"], string>> = {
  update: "Cannot update this protected ref.",
  merge_queue: "Changes must be made through the merge queue",
  workflows: "Required workflows have not passed.",
  code_scanning: "Code scanning is waiting for results.",
  code_quality: "Code quality is waiting for results.",
  code_coverage: "Code coverage is waiting for results.",
  license_compliance_scanning: "License compliance is waiting for results.",
};

/** What a ruleset has against any update of a branch to `sha`, by a push or a merge. */
export function updateRuleRefusal(repo: Repo, guard: Guard, sha: string): string | undefined {
  const deployed = (name: string) =>
    repo.deployments.some(
      (it) => it.sha === sha && it.environment === name && it.statuses.some(({ state }) => state === "success"),
    );
  const refusal = (rule: Rule) => {
    if (rule.type !== "required_deployments") return CLOSED[rule.type];
    const missing = rule.parameters.required_deployment_environments.find((name) => !deployed(name));
    return missing && `Missing successful active ${missing} deployment.`;
  };
  return guard.ruleset?.rules.map(refusal).find(Boolean);
}

import type { ReadFile } from "../config/location.ts";
import { MERGE_METHODS, type MergeMethod } from "../config/merge.ts";
import { ROLES, type Role, type Roles } from "../config/roles.ts";
import { inBatches, unique } from "../lib/collections.ts";
import { ProblemError } from "../lib/problem.ts";
import { quoted } from "../lib/text/words.ts";
import type { Pull } from "../policy/facts.ts";
import { type Demand, demandsByRuleset } from "./branch-rules.ts";
import { unlessMissing } from "./errors.ts";
import { listAll, listBranchRules, listPullsFrom, type RepoApi } from "./repo.ts";

export const fileReader =
  ({ octokit }: Pick<RepoApi, "octokit">): ReadFile =>
  async (location) => {
    const { data } = (await unlessMissing(octokit.rest.repos.getContent({ ...location }))) ?? {};
    if (!data) return undefined;
    if (!Array.isArray(data) && data.type === "file" && data.encoding === "base64")
      return Buffer.from(data.content, "base64");
    throw new ProblemError({
      cause: `${quoted(location.path)} in ${location.owner}/${location.repo} is too large, or is not a file.`,
      remedy: "Make it an ordinary YAML file.",
    });
  };

/** Undefined once the repository is gone. */
export async function readRepository({ octokit, at }: RepoApi) {
  const { data } = (await unlessMissing(octokit.rest.repos.get(at))) ?? {};
  if (!data) return undefined;
  const { id, full_name: fullName, archived: isArchived, default_branch: defaultBranch } = data;
  return { id, fullName, isArchived, defaultBranch, isPublic: !data.private };
}

export async function readBranch({ octokit, at }: RepoApi, branch: string) {
  const { data } = (await unlessMissing(octokit.rest.repos.getBranch({ ...at, branch }))) ?? {};
  // GitHub answers for a renamed branch under its old name too.
  return data?.name === branch ? { tip: data.commit.sha, isProtected: data.protected } : undefined;
}

/** Every path in a commit. Undefined where GitHub cuts the list short. */
export async function readPaths({ octokit, at }: RepoApi, sha: string): Promise<string[] | undefined> {
  const { data } = await octokit.rest.git.getTree({ ...at, tree_sha: sha, recursive: "true" });
  return data.truncated ? undefined : data.tree.map(({ path }) => path);
}

async function readRole({ octokit, at }: RepoApi, username: string): Promise<Role> {
  const { data } = (await unlessMissing(octokit.rest.repos.getCollaboratorPermissionLevel({ ...at, username }))) ?? {};
  if (!data) return "anyone";
  // `permission` alone hides triage and maintain, and a custom role's name says nothing of its level.
  const can = data.user?.permissions;
  const levels = [data.role_name, data.permission, can?.triage && "triage", can?.maintain && "maintain"];
  return ROLES.findLast((role) => levels.includes(role)) ?? "anyone";
}

export async function readRoles(api: RepoApi, logins: string[]): Promise<Roles> {
  const people = unique(logins.map((login) => login.toLowerCase()));
  // GitHub limits concurrent requests, and a popular thread can name many people.
  return new Map(await inBatches(people, async (login) => [login, await readRole(api, login)] as const));
}

export interface BaseBranch {
  tip: string;
  requiredChecks: string[];
  mergeMethods: MergeMethod[];
  /** A rule requires GitHub's own merge queue. */
  hasNativeQueue: boolean;
  hasClassicProtection: boolean;
  hasDeletionRule: boolean;
  /** What each ruleset demands of a pull request, by ruleset id. */
  demands: Map<number, Demand[]>;
}

/** By the repository's own settings. A method that GitHub is silent on counts as allowed. */
export type AllowedMethods = Partial<Record<MergeMethod, boolean>>;

async function readAllowedMethods({ octokit, at }: RepoApi): Promise<AllowedMethods> {
  const { data } = await octokit.rest.repos.get(at);
  return { merge: data.allow_merge_commit, squash: data.allow_squash_merge, rebase: data.allow_rebase_merge };
}

export async function readBaseBranch(
  api: RepoApi,
  branch: string,
  known?: AllowedMethods | Promise<AllowedMethods | undefined>,
): Promise<BaseBranch> {
  const { octokit, at } = api;
  const [allowed, { data: details }, rules] = await Promise.all([
    Promise.resolve(known).then((methods) => methods ?? readAllowedMethods(api)),
    // This route shows classic protection's checks without the administration permission.
    octokit.rest.repos.getBranch({ ...at, branch }),
    listBranchRules(api, branch),
  ]);
  const classic = details.protection.required_status_checks;
  const requiredChecks = [
    ...(classic?.enforcement_level === "off" ? [] : (classic?.contexts ?? [])),
    ...rules.flatMap((rule) =>
      rule.type === "required_status_checks"
        ? (rule.parameters?.required_status_checks.map(({ context }) => context) ?? [])
        : [],
    ),
  ];
  const ruledOut = (method: MergeMethod) =>
    rules.some(
      (rule) =>
        (rule.type === "required_linear_history" && method === "merge") ||
        // GitHub can't sign the commits that it rebases.
        (rule.type === "required_signatures" && method === "rebase") ||
        (rule.type === "pull_request" && rule.parameters?.allowed_merge_methods?.includes(method) === false),
    );
  return {
    tip: details.commit.sha,
    requiredChecks,
    hasNativeQueue: rules.some(({ type }) => type === "merge_queue"),
    hasClassicProtection: details.protection.enabled === true,
    hasDeletionRule: rules.some(({ type }) => type === "deletion"),
    demands: demandsByRuleset(rules),
    mergeMethods: MERGE_METHODS.filter((method) => allowed[method] !== false && !ruledOut(method)),
  };
}

export async function readParents(api: RepoApi, branch: string): Promise<Parent[]> {
  return (await listPullsFrom(api, branch)).map(({ number, state, merged_at, head, base }) => ({
    number,
    state: merged_at ? "merged" : state === "open" ? "open" : "closed",
    head: head.sha,
    baseBranch: base.ref,
  }));
}

/** A pull request that comes from another one's base branch. */
export type Parent = Pick<Pull, "number" | "state" | "head" | "baseBranch">;

/** Everyone with access, through a team or the organisation too. Those who can only read have the role "anyone". */
export async function readCollaborators({ octokit, at }: RepoApi): Promise<Roles> {
  const people = await listAll(octokit.rest.repos.listCollaborators, at);
  return new Map(
    people.map(({ login, permissions: can }): [string, Role] => [
      login.toLowerCase(),
      can?.admin ? "admin" : can?.maintain ? "maintain" : can?.push ? "write" : can?.triage ? "triage" : "anyone",
    ]),
  );
}

/** Takes `org/team`, and gives lower-cased logins, those of child teams included. */
export async function readTeamMembers({ octokit }: RepoApi, team: string): Promise<string[]> {
  const [org = "", team_slug = ""] = team.split("/");
  const members = await listAll(octokit.rest.teams.listMembersInOrg, { org, team_slug });
  return members.map(({ login }) => login.toLowerCase());
}

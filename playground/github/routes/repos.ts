import { mkdtemp } from "node:fs/promises";
import { join } from "node:path";
import { z } from "zod";
import { ApiError, invalid } from "../errors.ts";
import { GitStore, identityOf } from "../git/store.ts";
import type { Hub } from "../hub.ts";
import { install, uninstall } from "../installations.ts";
import { type Account, branchTip, openPulls, type Repo, type RepoSettings, sameName, timestamp } from "../model.ts";
import { addressOf, claimName, move } from "../moves.ts";
import { closePull } from "../pulls.ts";
import { type Call, created, input, noContent, ok, paged, person, type RepoCall, repoRoute, route } from "../route.ts";
import { canSee, grantedRole, grants, need, roleOf } from "../rules/access.ts";
import { fullRepoView, permissionsView, repoView } from "../views/repos.ts";

const ADMINISTER = need("admin", "administration:write");
const METADATA = need("read", "metadata:read");

const DEFAULTS: RepoSettings = {
  description: null,
  private: false,
  archived: false,
  default_branch: "main",
  allow_merge_commit: true,
  allow_squash_merge: true,
  allow_rebase_merge: true,
  delete_branch_on_merge: false,
  has_issues: true,
};

/** GitHub shows these only to a token that may write contents. */
const NO_MERGE_SETTINGS = {
  allow_merge_commit: undefined,
  allow_squash_merge: undefined,
  allow_rebase_merge: undefined,
  delete_branch_on_merge: undefined,
};

const repoName = z.string().regex(/^(?!\.\.?$)(?!.*\.git$)[\w.-]{1,100}$/);
const settingsSchema = z
  .object({
    description: z.string().nullable(),
    private: z.boolean(),
    visibility: z.enum(["public", "private"]),
    allow_merge_commit: z.boolean(),
    allow_squash_merge: z.boolean(),
    allow_rebase_merge: z.boolean(),
    delete_branch_on_merge: z.boolean(),
    has_issues: z.boolean(),
  })
  .partial();

function settle(current: RepoSettings, { visibility, ...changes }: z.infer<typeof settingsSchema>): RepoSettings {
  const settings = { ...current, ...changes, ...(visibility && { private: visibility === "private" }) };
  if (!settings.allow_merge_commit && !settings.allow_squash_merge && !settings.allow_rebase_merge)
    throw invalid("Repository", "merge_commit_allowed", "Sorry, you need to allow at least one merge strategy.");
  return settings;
}

async function newRepo(hub: Hub, owner: Account, name: string, settings: RepoSettings, parent?: Repo): Promise<Repo> {
  const now = timestamp();
  return {
    id: hub.nextId(),
    ...addressOf(hub, owner, name),
    settings,
    parent,
    deleted: false,
    createdAt: now,
    pushedAt: parent?.pushedAt ?? now,
    git: await GitStore.create(
      await mkdtemp(join(hub.options.dir, `${owner.login}-${name}-`)),
      settings.default_branch,
      parent?.git,
    ),
    refs: new Map(),
    collaborators: new Map(),
    teams: new Map(),
    protections: new Map(),
    rulesets: [],
    labels: [],
    milestones: [],
    releases: [],
    issues: [],
    openIssues: 0,
    heads: new Map(),
    suites: new Map(),
    checkRuns: new Map(),
    proposed: new Map(),
    statuses: [],
    workflowRuns: [],
    deployments: [],
    activity: [],
  };
}

async function publish(hub: Hub, repo: Repo, creator: Account): Promise<void> {
  if (repo.refs.size > 0) await repo.git.writeRefs(repo.refs);
  claimName(hub, repo.fullName, repo);
  if (creator !== repo.owner) repo.collaborators.set(creator, "admin");
  install(hub, repo, creator);
}

async function createRepo(call: Call, owner: Account) {
  const creator = person(call);
  const { name, auto_init, ...settings } = input(
    call,
    settingsSchema.extend({ name: repoName, auto_init: z.boolean().optional() }),
  );
  const repo = await newRepo(call.hub, owner, name, settle(DEFAULTS, settings));
  if (auto_init) {
    const tree = await repo.git.editTree(undefined, "README.md", "100644", Buffer.from(`# ${name}\n`));
    repo.refs.set("refs/heads/main", await repo.git.writeCommit(tree, [], "Initial commit", identityOf(creator)));
  }
  await publish(call.hub, repo, creator);
  return created(fullRepoView(repo));
}

async function fork(call: RepoCall) {
  const { hub, repo } = call;
  const creator = person(call);
  const asked = input(
    call,
    z.object({ organization: z.string(), name: repoName, default_branch_only: z.boolean() }).partial(),
  );
  const owner = asked.organization ? hub.organization(asked.organization) : creator;
  if (repo.refs.size === 0)
    throw new ApiError(
      403,
      "The repository exists, but it contains no Git content. Empty repositories cannot be forked.",
    );
  const existing = [...hub.repos.values()].find(
    (other) => other.owner === owner && other.git.sharesObjectsWith(repo.git),
  );
  if (existing) return { status: 202, json: fullRepoView(existing) };
  const { description, default_branch } = repo.settings;
  const copy = await newRepo(
    hub,
    owner,
    asked.name ?? repo.name,
    { ...DEFAULTS, description, default_branch, private: repo.settings.private },
    repo,
  );
  copy.refs = new Map(
    [...repo.refs].filter(([ref]) => !asked.default_branch_only || ref === `refs/heads/${default_branch}`),
  );
  await publish(hub, copy, creator);
  return { status: 202, json: fullRepoView(copy) };
}

const listRepos = (call: Call, belongs: (repo: Repo) => boolean) =>
  paged(
    call,
    [...call.hub.repos.values()].filter((repo) => belongs(repo) && canSee(call.actor, repo)),
    repoView,
  );

export const repoRoutes = [
  route("POST /user/repos", (call) => createRepo(call, person(call))),
  route("POST /orgs/{org}/repos", (call) => createRepo(call, call.hub.organization(call.param("org")))),
  route("GET /user/repos", (call) => {
    const user = person(call);
    return listRepos(call, (repo) => grantedRole(repo, user) !== "none");
  }),
  route("GET /orgs/{org}/repos", (call) => listRepos(call, ({ owner }) => sameName(owner.login, call.param("org")))),
  route("GET /users/{username}/repos", (call) =>
    listRepos(call, ({ owner }) => sameName(owner.login, call.param("username"))),
  ),
  repoRoute("GET", METADATA, ({ repo, actor }) =>
    ok({
      ...fullRepoView(repo),
      ...(actor.kind === "installation" && !grants(actor.token.permissions, "contents:write") && NO_MERGE_SETTINGS),
      permissions: actor.kind === "person" ? permissionsView(roleOf(repo, actor.user)) : undefined,
    }),
  ),
  repoRoute("PATCH", ADMINISTER, async (call) => {
    const { repo } = call;
    const { name, ...changes } = input(
      call,
      settingsSchema.extend({ name: repoName, default_branch: z.string(), archived: z.boolean() }).partial(),
    );
    const settings = settle(repo.settings, changes);
    if (settings.default_branch !== repo.settings.default_branch) {
      if (!branchTip(repo, settings.default_branch))
        throw invalid(
          "Repository",
          "default_branch",
          `The branch ${settings.default_branch} was not found.`,
          "invalid",
        );
      await repo.git.setHead(settings.default_branch);
    }
    if (name && name !== repo.name) move(call.hub, repo, repo.owner, name, person(call));
    const action = settings.archived ? "archived" : "unarchived";
    const isNews = settings.archived !== repo.settings.archived;
    repo.settings = settings;
    if (isNews) call.hub.emit(repo, "repository", person(call), () => ({ action }));
    return ok(fullRepoView(repo));
  }),
  repoRoute("POST /transfer", ADMINISTER, (call) => {
    const { hub, repo } = call;
    const asked = input(call, z.object({ new_owner: z.string(), new_name: repoName.optional() }));
    const owner = hub.account(asked.new_owner);
    move(
      hub,
      repo,
      owner.established ? owner : hub.organization(owner.login),
      asked.new_name ?? repo.name,
      person(call),
    );
    return { status: 202, json: repoView(repo) };
  }),
  repoRoute("DELETE", ADMINISTER, (call) => {
    const { hub, repo } = call;
    hub.repos.delete(repo.fullName.toLowerCase());
    for (const pr of [...hub.repos.values()].flatMap(openPulls))
      if (pr.pull.headRepo === repo) closePull(hub, pr, person(call));
    hub.emit(repo, "repository", person(call), () => ({ action: "deleted" }));
    // The folder stays, since forks may share its objects.
    repo.deleted = true;
    uninstall(hub, repo, person(call));
    return noContent;
  }),
  repoRoute("POST /forks", METADATA, fork),
  repoRoute("GET /forks", METADATA, (call) => listRepos(call, ({ parent }) => parent === call.repo)),
];

import { nodeId, type Repo, type Role } from "../model.ts";
import { atLeast } from "../rules/access.ts";
import { remembered, urls, userView } from "./accounts.ts";

const PATHS = {
  ...Object.fromEntries(
    "contributors deployments downloads events forks hooks languages merges stargazers subscribers subscription tags teams"
      .split(" ")
      .map((name) => [name, name]),
  ),
  archive: "{archive_format}{/ref}",
  assignees: "assignees{/user}",
  blobs: "git/blobs{/sha}",
  branches: "branches{/branch}",
  collaborators: "collaborators{/collaborator}",
  comments: "comments{/number}",
  commits: "commits{/sha}",
  compare: "compare/{base}...{head}",
  contents: "contents/{+path}",
  git_commits: "git/commits{/sha}",
  git_refs: "git/refs{/sha}",
  git_tags: "git/tags{/sha}",
  issue_comment: "issues/comments{/number}",
  issue_events: "issues/events{/number}",
  issues: "issues{/number}",
  keys: "keys{/key_id}",
  labels: "labels{/name}",
  milestones: "milestones{/number}",
  notifications: "notifications{?since,all,participating}",
  pulls: "pulls{/number}",
  releases: "releases{/id}",
  statuses: "statuses/{sha}",
  trees: "git/trees{/sha}",
};

export const shortRepoView = (repo: Repo) => ({
  id: repo.id,
  node_id: nodeId("R", repo.id),
  name: repo.name,
  full_name: repo.fullName,
  private: repo.settings.private,
});

export const repoView = remembered(
  (repo: Repo) => [
    repo.fullName,
    repo.url,
    repo.settings,
    repo.owner.type,
    repo.parent?.id,
    repo.pushedAt,
    repo.openIssues,
  ],
  freshRepoView,
);

function freshRepoView(repo: Repo) {
  const open = repo.openIssues;
  return {
    ...shortRepoView(repo),
    ...repo.settings,
    ...urls(repo.url, PATHS),
    owner: userView(repo.owner),
    fork: repo.parent !== undefined,
    visibility: repo.settings.private ? "private" : "public",
    url: repo.url,
    html_url: repo.htmlUrl,
    svn_url: repo.htmlUrl,
    clone_url: `${repo.htmlUrl}.git`,
    git_url: `${repo.htmlUrl.replace("http:", "git:")}.git`,
    ssh_url: `git@127.0.0.1:${repo.fullName}.git`,
    created_at: repo.createdAt,
    updated_at: repo.createdAt,
    pushed_at: repo.pushedAt,
    open_issues: open,
    open_issues_count: open,
    mirror_url: null,
    homepage: null,
    language: null,
    license: null,
    topics: [],
    disabled: false,
    is_template: false,
    has_downloads: false,
    has_discussions: false,
    has_pages: false,
    has_projects: false,
    has_wiki: false,
    size: 0,
    forks: 0,
    forks_count: 0,
    stargazers_count: 0,
    watchers: 0,
    watchers_count: 0,
  };
}

const rootOf = (repo: Repo): Repo => (repo.parent ? rootOf(repo.parent) : repo);

export const fullRepoView = (repo: Repo) => ({
  ...repoView(repo),
  network_count: 0,
  subscribers_count: 0,
  ...(repo.parent && { parent: repoView(repo.parent), source: repoView(rootOf(repo)) }),
});

export const permissionsView = (role: Role) => ({
  pull: atLeast(role, "read"),
  triage: atLeast(role, "triage"),
  push: atLeast(role, "write"),
  maintain: atLeast(role, "maintain"),
  admin: atLeast(role, "admin"),
});

import type { RefUpdate } from "../git/refs.ts";
import { type Commit, type FileChange, identityOf, NO_COMMIT, type Signature } from "../git/store.ts";
import type { Hub } from "../hub.ts";
import { type Account, nodeId, type Repo } from "../model.ts";
import { userView } from "./accounts.ts";
import { repoView } from "./repos.ts";

export const escapePath = (path: string): string => path.split("/").map(encodeURIComponent).join("/");

const pointer = (repo: Repo, sha: string, under: string) => ({
  sha,
  url: `${repo.url}/${under}/${sha}`,
  html_url: `${repo.htmlUrl}/commit/${sha}`,
});

const details = (repo: Repo, { author, committer, message, tree, signed }: Commit) => ({
  author,
  committer,
  message,
  tree: { sha: tree, url: `${repo.url}/git/trees/${tree}` },
  verification: {
    verified: signed,
    reason: signed ? "valid" : "unsigned",
    signature: null,
    payload: null,
    verified_at: signed ? committer.date : null,
  },
});

export const gitCommitView = (repo: Repo, commit: Commit) => ({
  ...pointer(repo, commit.sha, "git/commits"),
  ...details(repo, commit),
  node_id: nodeId("C", commit.sha),
  parents: commit.parents.map((sha) => pointer(repo, sha, "git/commits")),
});

/** An address belongs to the person whose login is its local part. */
function accountView(hub: Hub, { email }: Signature) {
  const account = hub.accounts.get(email.replace(/^\d+\+|@.*/g, "").toLowerCase());
  return account ? userView(account) : null;
}

export const commitView = (hub: Hub, repo: Repo, commit: Commit) => ({
  ...pointer(repo, commit.sha, "commits"),
  node_id: nodeId("C", commit.sha),
  comments_url: `${repo.url}/commits/${commit.sha}/comments`,
  commit: { ...details(repo, commit), url: `${repo.url}/git/commits/${commit.sha}`, comment_count: 0 },
  author: accountView(hub, commit.author),
  committer: accountView(hub, commit.committer),
  parents: commit.parents.map((sha) => pointer(repo, sha, "commits")),
});

export const simpleCommitView = ({ sha, tree, message, author, committer }: Commit) => ({
  id: sha,
  tree_id: tree,
  message,
  timestamp: committer.date,
  author: { name: author.name, email: author.email },
  committer: { name: committer.name, email: committer.email },
});

export const fileView = (repo: Repo, sha: string, file: FileChange) => ({
  ...file,
  changes: file.additions + file.deletions,
  blob_url: `${repo.htmlUrl}/blob/${sha}/${escapePath(file.filename)}`,
  raw_url: `${repo.htmlUrl}/raw/${sha}/${escapePath(file.filename)}`,
  contents_url: `${repo.url}/contents/${escapePath(file.filename)}?ref=${sha}`,
});

export const lineCounts = (files: FileChange[]) => ({
  additions: files.reduce((sum, file) => sum + file.additions, 0),
  deletions: files.reduce((sum, file) => sum + file.deletions, 0),
});

interface Push {
  head: Commit | undefined;
  forced: boolean;
  changes: { commit: Commit; files: FileChange[] }[];
}

export function pushView(
  repo: Repo,
  { ref, before = NO_COMMIT, after = NO_COMMIT }: RefUpdate,
  sender: Account,
  push: Push,
) {
  const pushed = (commit: Commit, files: FileChange[]) => {
    const named = (...statuses: string[]) =>
      files.filter((file) => statuses.includes(file.status)).map((file) => file.filename);
    return {
      ...simpleCommitView(commit),
      distinct: true,
      url: `${repo.htmlUrl}/commit/${commit.sha}`,
      added: named("added", "renamed"),
      modified: named("modified", "changed"),
      removed: [...named("removed"), ...files.flatMap((file) => file.previous_filename ?? [])],
    };
  };
  const commits = push.changes.map(({ commit, files }) => pushed(commit, files));
  return {
    ref,
    before,
    after,
    created: before === NO_COMMIT,
    deleted: after === NO_COMMIT,
    forced: push.forced,
    base_ref: null,
    compare: `${repo.htmlUrl}/compare/${before.slice(0, 12)}...${after.slice(0, 12)}`,
    commits,
    head_commit: commits.at(-1) ?? (push.head ? pushed(push.head, []) : null),
    pusher: identityOf(sender),
    // This event alone gives these two times in Unix seconds.
    repository: {
      ...repoView(repo),
      created_at: Date.parse(repo.createdAt) / 1000,
      pushed_at: Date.parse(repo.pushedAt) / 1000,
    },
  };
}

import type { Commit, FileChange, GitStore } from "./git/store.ts";
import type { RulesetFields } from "./rules/ruleset.ts";

export const ROLES = ["none", "read", "triage", "write", "maintain", "admin"] as const;
export type Role = (typeof ROLES)[number];
export type Permissions = Record<string, "read" | "write">;

/** GitHub's clock shows whole seconds. */
export const timestamp = (time: number | string = Date.now()): string =>
  `${new Date(time).toISOString().slice(0, 19)}Z`;
export const nodeId = (prefix: string, id: number | string): string =>
  `${prefix}_${Buffer.from(String(id)).toString("base64url")}`;
export const sameName = (a: string, b: string): boolean => a.toLowerCase() === b.toLowerCase();

/** Something new that parts of GitHub don't know of until `until`. */
export interface Lag {
  until: number;
}
export const lags = ({ lag }: { lag?: Lag }): boolean => lag !== undefined && lag.until > Date.now();

export interface Account {
  id: number;
  login: string;
  type: "User" | "Organization" | "Bot";
  /** A name that has only been mentioned may still turn out to be an organisation's. */
  established: boolean;
  url: string;
  htmlUrl: string;
  createdAt: string;
  /** The App that a bot acts for. */
  app?: App;
  /** An organisation's members, beside those of its teams. */
  members?: Map<Account, "private" | "public">;
}

export interface App {
  id: number;
  slug: string;
  name: string;
  owner: Account;
  permissions: Permissions;
  events: string[];
}

export interface Installation {
  id: number;
  account: Account;
  repos: Set<Repo>;
  createdAt: string;
  suspended?: { at: string; by: Account };
}

export interface Token {
  installation: Installation;
  permissions: Permissions;
  /** Absent: all of the installation's. */
  repos?: Set<Repo>;
  expiresAt: number;
  lag?: Lag;
}

export type Actor =
  | { kind: "anonymous"; user?: undefined }
  | { kind: "person"; user: Account }
  | { kind: "jwt"; user: Account }
  | { kind: "installation"; user: Account; token: Token };

export interface Team {
  id: number;
  org: Account;
  name: string;
  slug: string;
  members: Map<Account, "member" | "maintainer">;
  createdAt: string;
}

export interface RepoSettings {
  description: string | null;
  private: boolean;
  archived: boolean;
  default_branch: string;
  allow_merge_commit: boolean;
  allow_squash_merge: boolean;
  allow_rebase_merge: boolean;
  delete_branch_on_merge: boolean;
  has_issues: boolean;
}

export interface Repo {
  id: number;
  owner: Account;
  name: string;
  fullName: string;
  url: string;
  htmlUrl: string;
  settings: RepoSettings;
  parent?: Repo;
  deleted: boolean;
  createdAt: string;
  pushedAt: string;
  git: GitStore;
  /** Branches and tags by full name, mirroring the bare repository so that reads need no subprocess. */
  refs: Map<string, string>;
  collaborators: Map<Account, Role>;
  teams: Map<Team, Role>;
  protections: Map<string, Guard>;
  rulesets: Ruleset[];
  labels: Label[];
  milestones: Milestone[];
  releases: Release[];
  issues: Issue[];
  openIssues: number;
  /** By commit: the pull requests whose head it is, or was. */
  heads: Map<string, Set<Pull>>;
  /** By commit. */
  suites: Map<string, CheckSuite[]>;
  /** By id. */
  checkRuns: Map<string, CheckRun>;
  /** By branch, the pull requests that were opened from it. */
  proposed: Map<string, Pull[]>;
  statuses: Status[];
  workflowRuns: WorkflowRun[];
  deployments: Deployment[];
  activity: Activity[];
  /** Present once Actions is on. Jobs take `delayMs`, and those named in `failing` fail. */
  runner?: { delayMs: number; failing: string[] };
}

/** One move of a branch. */
export interface Activity {
  id: number;
  ref: string;
  before: string;
  after: string;
  timestamp: string;
  type: "push" | "force_push" | "branch_creation" | "branch_deletion" | "pr_merge";
  actor: Account;
}

export interface RequiredCheck {
  context: string;
  app_id: number | null;
}

/** What classic protection or a ruleset demands of a branch. */
export interface Guard {
  checks?: { strict: boolean; required: RequiredCheck[] };
  reviews?: {
    count: number;
    dismissStale: boolean;
    codeOwners: boolean;
    lastPush: boolean;
    methods?: string[];
    /** Slugs of the Apps that classic protection lets do without a pull request. */
    exemptApps?: string[];
  };
  threads: boolean;
  signatures: boolean;
  allowForce: boolean;
  allowDeletion: boolean;
  linear: boolean;
  adminsBypass: boolean;
  /** Absent for classic protection. */
  ruleset?: RulesetFields;
}

export interface Ruleset extends RulesetFields {
  id: number;
  guard: Guard;
}

export interface Milestone {
  id: number;
  number: number;
  title: string;
  state: "open" | "closed";
  creator: Account;
  createdAt: string;
}

export interface Release {
  id: number;
  tag_name: string;
  name: string | null;
  body: string | null;
  draft: boolean;
  prerelease: boolean;
  author: Account;
  createdAt: string;
}

export interface Label {
  id: number;
  name: string;
  color: string;
  description: string | null;
}

export interface Reaction {
  id: number;
  user: Account;
  content: string;
  createdAt: string;
}

/** Anything that someone wrote and others can react to. */
export interface Post {
  id: number;
  user: Account;
  body: string | null;
  createdAt: string;
  updatedAt: string;
  lastEditedAt: string | null;
  reactions: Reaction[];
}

export interface Issue extends Post {
  repo: Repo;
  number: number;
  title: string;
  closedAt: string | null;
  stateReason?: string;
  milestone?: Milestone;
  labels: Label[];
  assignees: Account[];
  comments: Post[];
  events: object[];
  pull?: PullDetails;
  lag?: Lag;
}

export interface PullDetails {
  id: number;
  headRepo: Repo;
  headRef: string;
  headSha: string;
  baseRef: string;
  /** As on GitHub, the base's tip when the head last moved, which may be behind the branch. */
  baseSha: string;
  commits: Commit[];
  files: FileChange[];
  draft: boolean;
  maintainerCanModify: boolean;
  merged?: { by: Account; sha: string };
  reviews: Review[];
  reviewComments: ReviewComment[];
  requestedReviewers: Account[];
  requestedTeams: Team[];
  timeline: TimelineEvent[];
  /** Ids rise with time, so `id` tells the reviews that came after it. */
  lastPush: { by: Account; id: number };
  stack?: Stack;
}

/** GitHub's own kind of stack, bottom first. */
export interface Stack {
  id: number;
  number: number;
  baseRef: string;
  baseSha: string;
  pulls: Pull[];
  createdAt: string;
}

export interface TimelineEvent {
  type:
    | "HeadRefForcePushedEvent"
    | "BaseRefChangedEvent"
    | "AutomaticBaseChangeSucceededEvent"
    | "ClosedEvent"
    | "ReopenedEvent"
    | "MergedEvent"
    | "ReviewDismissedEvent";
  actor: Account;
  createdAt: string;
  /** The type's own GraphQL fields. */
  fields: object;
}

export type Pull = Issue & { pull: PullDetails };
export const isPull = (issue: Issue): issue is Pull => issue.pull !== undefined;
export const openPulls = (repo: Repo): Pull[] =>
  repo.issues.filter((issue): issue is Pull => isPull(issue) && !issue.closedAt);
/** The open pull requests, in any repository, whose head is that branch of this one. */
export const pullsFrom = (repo: Repo, branch: string): Pull[] =>
  (repo.proposed.get(branch) ?? []).filter(({ closedAt }) => !closedAt);
export const pullsAt = (repo: Repo, sha: string): Pull[] =>
  [...(repo.heads.get(sha) ?? [])].filter(({ pull }) => pull.headSha === sha).sort((a, b) => a.number - b.number);
export const branchTip = (repo: Repo, branch: string): string | undefined => repo.refs.get(`refs/heads/${branch}`);

/** By name. With `at`, only those at that commit. */
export function branchesOf(repo: Repo, at?: string): { name: string; sha: string }[] {
  const branches: { name: string; sha: string }[] = [];
  repo.refs.forEach((sha, ref) => {
    if ((at ?? sha) === sha && ref.startsWith("refs/heads/"))
      branches.push({ name: ref.slice("refs/heads/".length), sha });
  });
  return branches.sort((a, b) => (a.name < b.name ? -1 : 1));
}

export interface Review extends Post {
  state: "APPROVED" | "CHANGES_REQUESTED" | "COMMENTED" | "DISMISSED";
  commitId: string;
}

export interface ReviewComment extends Post {
  reviewId: number;
  path: string;
  line: number;
  commitId: string;
  inReplyTo?: number;
  /** On the first comment of a thread. */
  resolved?: boolean;
}

export interface CheckSuite {
  id: number;
  repo: Repo;
  app: App;
  commit: Commit;
  /** Null for a fork's commit. */
  branch: string | null;
  runs: CheckRun[];
  /** Stands in for what the runs add up to, once they have finished. */
  conclusion?: string;
  createdAt: string;
}

export interface Annotation {
  path: string;
  start_line: number;
  end_line: number;
  annotation_level: string;
  message: string;
}

export interface CheckRun {
  id: number;
  suite: CheckSuite;
  name: string;
  status: string;
  conclusion: string | null;
  startedAt: string;
  completedAt: string | null;
  detailsUrl: string | null;
  externalId: string;
  output: { title: string | null; summary: string | null; text: string | null };
  annotations: Annotation[];
  /** Only a job of Actions has one. */
  attempt?: number;
  lag?: Lag;
}

export interface Status {
  id: number;
  sha: string;
  context: string;
  state: string;
  description: string | null;
  targetUrl: string | null;
  lag?: Lag;
  creator: Account;
  createdAt: string;
}

export interface WorkflowRun {
  id: number;
  workflowId: number;
  name: string;
  event: string;
  /** Its runs are the jobs: a job is a check run, and shares its id. */
  suite: CheckSuite;
  attempt: number;
  /** The workflow's file. */
  path: string;
  /** The jobs that will start once someone approves the run. */
  held?: string[];
  /** The runner started it, and finishes its jobs. */
  automatic?: boolean;
}

export interface Deployment {
  id: number;
  sha: string;
  ref: string;
  task: string;
  environment: string;
  description: string | null;
  payload: unknown;
  transient: boolean;
  production: boolean;
  creator: Account;
  createdAt: string;
  statuses: DeploymentStatus[];
}

export interface DeploymentStatus {
  id: number;
  state: string;
  description: string;
  environmentUrl: string;
  logUrl: string;
  creator: Account;
  createdAt: string;
}

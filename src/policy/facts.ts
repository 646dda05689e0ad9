// What decisions are made from. Every time is in whole seconds on GitHub's clock.

export const secondsOf = (timestamp: string): number => Math.floor(Date.parse(timestamp) / 1000);

/** An issue or a pull request. */
export interface Subject {
  number: number;
  id: number;
  nodeId: string;
  title: string;
  body: string;
  author: string;
  authorIsBot: boolean;
  state: "open" | "closed" | "merged";
  labels: string[];
  /** Absent on an issue. */
  head?: string;
  /** When anything was last pushed to the repository. Absent on an issue. */
  pushedAt?: number;
  createdAt: number;
  /** When GitHub gave these facts. */
  readAt: number;
}

export interface Pull extends Subject {
  draft: boolean;
  assignees: string[];
  requestedReviewers: string[];
  /** As `org/team`. */
  requestedTeams: string[];
  head: string;
  headBranch: string;
  commitCount: number;
  /** Once it is merged: the merge commit, the squashed commit, or the last rebased one. */
  mergeCommit: string | undefined;
  /** Undefined once the fork is deleted. */
  headRepo: { fullName: string; isFork: boolean; pushedAt: number | undefined } | undefined;
  fromAnotherRepo: boolean;
  /** In one of GitHub's own stacks. */
  isStacked: boolean;
  maintainerCanModify: boolean;
  baseBranch: string;
  baseRepo: { id: number; owner: string; name: string; defaultBranch: string; isPublic: boolean };
  updatedAt: number;
  closedAt: number | undefined;
}

export interface Review {
  id: number;
  author: string;
  state: "approved" | "changes_requested" | "commented" | "dismissed";
  commit: string;
  at: number;
}

export type CheckState = "passed" | "failed" | "pending";

/** A check run or a commit status, from someone other than Slipway. */
export interface ExternalCheck {
  name: string;
  state: CheckState;
  /** Attempts at one check share a source and a name; the highest `attempt` is the latest. */
  source: string;
  attempt: number;
  url: string | undefined;
  /** The id of a check run's App. Absent on a commit status. */
  app?: number;
  /** Counts as passed, but tested nothing. */
  skipped?: boolean;
  /** Counts as failed, but found no fault. */
  cancelled?: boolean;
  /** Not ended, or cancelled, after an attempt that failed. */
  followsFailure?: boolean;
  startedAt?: number;
  changedAt?: number;
  /** The GitHub Actions run whose suite holds the check. */
  workflowRun?: WorkflowRun;
  /** The attempt of `workflowRun` that this job belongs to. Undefined for a check run that isn't a job. */
  runAttempt?: number;
  /** The check stands for the workflow run itself, under the run's name. */
  isWholeRun?: boolean;
  /** Pull requests for other bases, whose result this may be. */
  rivals?: { number: number; closedAt?: number }[];
}

export interface WorkflowRun {
  id: number;
  name: string;
  /** Runs of the same `workflow` supersede each other. */
  workflow: string;
  event: string;
  attempt: number;
  branch: string | null;
  suiteId: number | undefined;
  conclusion: string | null;
  createdAt: number;
  url: string;
}

/** What git says about the head against the tip of its base. */
export interface Comparison {
  mergeBase: string;
  /** Both paths of a rename. */
  changedFiles: string[];
  conflicts: string[];
}

export type DeploymentState = "in_progress" | "success" | "failure" | "error" | "inactive";

export interface MissingImage {
  image: string;
  /** Completes "because …". */
  reason: string;
}

/** A GitHub Deployment that Slipway made and hasn't yet marked inactive. */
export interface ShownDeployment {
  orderId: string;
  githubId: number;
  state?: DeploymentState;
}

/** The findings that people can see, and since when. */
export interface ShownReview {
  ids: string[];
  at: number;
}

// The issues that Slipway opens itself.
import { listAll, type RepoApi } from "./repo.ts";

export interface OwnIssue {
  number: number;
  body: string;
  isOpen: boolean;
}

/** Oldest first, so that all pages but the last usually stay the same and cost no quota. */
export async function readOwnIssues({ octokit, at, app }: RepoApi): Promise<OwnIssue[]> {
  const issues = await listAll(octokit.rest.issues.listForRepo, {
    ...at,
    creator: app.login,
    state: "all",
    direction: "asc",
  });
  return issues
    .filter(({ user, pull_request }) => user?.login === app.login && !pull_request)
    .map(({ number, body, state }) => ({ number, body: body ?? "", isOpen: state === "open" }));
}

export const openIssue = async ({ octokit, at }: RepoApi, title: string, body: string): Promise<number> =>
  (await octokit.rest.issues.create({ ...at, title, body })).data.number;

export interface IssueEdit {
  number: number;
  body?: string;
  change?: "reopened" | "completed" | "not_planned";
}

export async function editIssue({ octokit, at }: RepoApi, { number, body, change }: IssueEdit): Promise<void> {
  const state = change && ({ state: change === "reopened" ? "open" : "closed", state_reason: change } as const);
  await octokit.rest.issues.update({ ...at, issue_number: number, body, ...state });
}

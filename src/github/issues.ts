// What issues and pull requests have in common, such as labels, and review requests.

import { hasName } from "../lib/text/patterns.ts";
import type { ThreadEvent } from "../policy/commands/command.ts";
import { type Subject, secondsOf } from "../policy/facts.ts";
import type { LabelDefinition } from "../policy/labels.ts";
import { isGitHubError, unlessMissing, unlessStatus } from "./errors.ts";
import { listAll, type RepoApi } from "./repo.ts";

export async function readIssue({ octokit, at }: RepoApi, number: number): Promise<Subject | undefined> {
  const response = await unlessMissing(octokit.rest.issues.get({ ...at, issue_number: number }));
  // A transferred issue redirects to one in another repository.
  if (!response?.data.repository_url.toLowerCase().endsWith(`/${at.owner}/${at.repo}`.toLowerCase())) return undefined;
  const { data, headers } = response;
  return {
    number,
    id: Number(data.id),
    nodeId: data.node_id,
    title: data.title,
    body: data.body ?? "",
    author: data.user?.login ?? "ghost",
    authorIsBot: data.user?.type === "Bot",
    state: data.state === "open" ? "open" : "closed",
    labels: data.labels.map((label) => (typeof label === "string" ? label : (label.name ?? ""))),
    createdAt: secondsOf(data.created_at),
    readAt: secondsOf(headers.date ?? data.updated_at),
  };
}

/** How many people GitHub assigns to one thread, and takes in one call. */
const MAX_ASSIGNEES = 10;
const MAX_ASSIGNING_CALLS = 3;

/** Assigns those who fit, in order. Gives the other logins, which GitHub passes over silently. */
export async function addAssignees({ octokit, at }: RepoApi, number: number, logins: string[]): Promise<string[]> {
  let assigned: string[] = [];
  for (let call = 0; call < MAX_ASSIGNING_CALLS && assigned.length < MAX_ASSIGNEES; call++) {
    const assignees = logins.slice(call * MAX_ASSIGNEES, (call + 1) * MAX_ASSIGNEES);
    if (assignees.length === 0) break;
    const { data } = await octokit.rest.issues.addAssignees({ ...at, issue_number: number, assignees });
    assigned = data.assignees?.map(({ login }) => login) ?? [];
  }
  return logins.filter((login) => !hasName(assigned, login));
}

export async function removeAssignees({ octokit, at }: RepoApi, number: number, logins: string[]): Promise<void> {
  await octokit.rest.issues.removeAssignees({ ...at, issue_number: number, assignees: logins });
}

export async function setTitle({ octokit, at }: RepoApi, number: number, title: string): Promise<void> {
  await octokit.rest.issues.update({ ...at, issue_number: number, title });
}

export const openMilestones = ({ octokit, at }: RepoApi): Promise<{ number: number; title: string }[]> =>
  listAll(octokit.rest.issues.listMilestones, { ...at, state: "open" });

export async function setMilestone({ octokit, at }: RepoApi, number: number, milestone: number | null): Promise<void> {
  await octokit.rest.issues.update({ ...at, issue_number: number, milestone });
}

export async function setIssueState(
  { octokit, at }: RepoApi,
  number: number,
  state: "open" | "closed",
  notPlanned: boolean,
) {
  const state_reason = state === "open" ? "reopened" : notPlanned ? "not_planned" : "completed";
  await octokit.rest.issues.update({ ...at, issue_number: number, state, state_reason });
}

export async function setPullState({ octokit, at }: RepoApi, number: number, state: "open" | "closed"): Promise<void> {
  await octokit.rest.pulls.update({ ...at, pull_number: number, state });
}

/** Names are logins or `org/team`. Gives those that GitHub refused. */
export async function changeReviewRequests(
  api: RepoApi,
  number: number,
  names: string[],
  undo: boolean,
): Promise<string[]> {
  const { pulls } = api.octokit.rest;
  const request = {
    ...api.at,
    pull_number: number,
    reviewers: names.filter((name) => !name.includes("/")),
    team_reviewers: names.flatMap((name) => name.split("/").slice(1)),
  };
  try {
    await (undo ? pulls.removeRequestedReviewers(request) : pulls.requestReviewers(request));
    return [];
  } catch (error) {
    if (!isGitHubError(error, 404, 422)) throw error;
    if (names.length === 1) return names;
    // One refused name fails the whole call, so each is tried alone.
    const refused: string[] = [];
    for (const name of names) refused.push(...(await changeReviewRequests(api, number, [name], undo)));
    return refused;
  }
}

export async function readEvents({ octokit, at, app }: RepoApi, issue_number: number): Promise<ThreadEvent[]> {
  const events = await listAll(octokit.rest.issues.listEvents, { ...at, issue_number });
  return events.map((event) => ({
    type: event.event,
    name:
      ("label" in event && event.label.name) ||
      ("assignee" in event && event.assignee?.login) ||
      ("rename" in event && event.rename.to) ||
      "",
    // For an assignment, `actor` is the assignee.
    isOurs: ("assigner" in event ? event.assigner : event.actor)?.login === app.login,
    at: secondsOf(event.created_at),
  }));
}

export async function requestReviews({ octokit, at }: RepoApi, pull_number: number, reviewers: string[]) {
  await octokit.rest.pulls.requestReviewers({ ...at, pull_number, reviewers });
}

export const repositoryLabels = async ({ octokit, at }: RepoApi): Promise<string[]> =>
  (await listAll(octokit.rest.issues.listLabelsForRepo, at)).map(({ name }) => name);

/** Creates the missing labels and adds them to `existing`. Existing labels are never edited. */
export async function createMissingLabels(api: RepoApi, existing: string[], wanted: LabelDefinition[]): Promise<void> {
  for (const label of wanted) {
    if (hasName(existing, label.name)) continue;
    // Another pull request's reconcile may have just created the label.
    await unlessStatus([422], api.octokit.rest.issues.createLabel({ ...api.at, ...label }));
    existing.push(label.name);
  }
}

export async function changeLabels(
  { octokit, at }: RepoApi,
  number: number,
  add: string[],
  remove: string[],
): Promise<void> {
  const issue = { ...at, issue_number: number };
  if (add.length > 0) await octokit.rest.issues.addLabels({ ...issue, labels: add });
  for (const name of remove) await unlessMissing(octokit.rest.issues.removeLabel({ ...issue, name }));
}

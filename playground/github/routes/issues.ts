import { z } from "zod";
import { ApiError } from "../errors.ts";
import { type Account, type Issue, type Post, sameName } from "../model.ts";
import { announce, demandAuthorOr, editPost, fileIssue, newIssue, READ_ISSUES, writeIssues } from "../posts.ts";
import { setState } from "../pulls.ts";
import {
  type Call,
  created,
  input,
  issueOf,
  noContent,
  ok,
  paged,
  type RepoCall,
  repoRoute,
  signedIn,
  wanted,
} from "../route.ts";
import { allows, collaboratorsOf, need } from "../rules/access.ts";
import { userView } from "../views/accounts.ts";
import { issueView } from "../views/issues.ts";
import { labelNames, setLabels } from "./labels.ts";
import { setMilestone } from "./milestones.ts";

export const title = z.string().trim().min(1).max(256);
export const threadEdit = z.object({ title, body: z.string().nullable(), state: z.enum(["open", "closed"]) }).partial();
const logins = z.array(z.string());
const stateReason = z.enum(["completed", "not_planned", "duplicate", "reopened"]).nullish();
const triageEdit = z.object({ labels: labelNames, assignees: logins, milestone: z.int().nullable() }).partial();

/** Applies what the issue and pull request routes both take. `changes` holds any made already. */
export async function editThread(
  call: RepoCall,
  issue: Issue,
  edit: z.infer<typeof threadEdit>,
  changes: object = {},
): Promise<void> {
  const all = {
    ...changes,
    ...(edit.body !== undefined && editPost(issue, edit.body || null)),
    ...(edit.title !== undefined && edit.title !== issue.title && { title: { from: issue.title } }),
  };
  issue.title = edit.title ?? issue.title;
  if (Object.keys(all).length > 0) announce(call.hub, issue, "edited", signedIn(call), { changes: all });
  if (edit.state) await setState(call.hub, issue, edit.state, signedIn(call));
}

export const updatedSince = (call: Call, post: Post): boolean =>
  Date.parse(post.updatedAt) >= Date.parse(call.query("since") ?? "1970-01-01");

export function inState(call: Call, issue: Issue): boolean {
  const state = call.query("state") ?? "open";
  return state === "all" || state === (issue.closedAt ? "closed" : "open");
}

export function sorted<T extends Post>(call: Call, posts: T[], direction: "asc" | "desc"): T[] {
  const time = call.query("sort") === "updated" ? "updatedAt" : "createdAt";
  const ascending = posts.toSorted((a, b) => a[time].localeCompare(b[time]) || a.id - b.id);
  return (call.query("direction") ?? direction) === "asc" ? ascending : ascending.reverse();
}

const assignable = (issue: Issue): Account[] => [
  ...collaboratorsOf(issue.repo),
  issue.user,
  ...issue.comments.map(({ user }) => user),
];

/** Those who can't be assigned are ignored, as on GitHub. */
function setAssignees(call: RepoCall, issue: Issue, names: string[]): void {
  const before = issue.assignees;
  const candidates = [...before, ...assignable(issue)];
  issue.assignees = [
    ...new Set(names.flatMap((name) => candidates.find(({ login }) => sameName(login, name)) ?? [])),
  ].slice(0, 10);
  for (const user of new Set([...before, ...issue.assignees]))
    if (before.includes(user) !== issue.assignees.includes(user))
      announce(call.hub, issue, before.includes(user) ? "unassigned" : "assigned", signedIn(call), {
        assignee: userView(user),
      });
}

/** Labels, assignees and a milestone from someone who may not set them are dropped silently, as on GitHub. */
function triage(call: RepoCall, issue: Issue, { labels, assignees, milestone }: z.infer<typeof triageEdit>): void {
  if (!allows(call.actor, call.repo, writeIssues("triage"))) return;
  if (labels) setLabels(call, issue, labels);
  if (assignees) setAssignees(call, issue, assignees);
  if (milestone !== undefined && allows(call.actor, call.repo, writeIssues("write")))
    setMilestone(call, issue, milestone);
}

const namedAssignees = (call: Call): string[] => input(call, z.object({ assignees: logins.default([]) })).assignees;

export const issueRoutes = [
  repoRoute("GET /issues", READ_ISSUES, (call) => {
    const labels = call.query("labels")?.split(",") ?? [];
    const issues = call.repo.issues.filter(
      (issue) =>
        inState(call, issue) &&
        updatedSince(call, issue) &&
        wanted(call, "creator", issue.user.login) &&
        wanted(
          call,
          "assignee",
          issue.assignees.length > 0 ? "*" : "none",
          ...issue.assignees.map(({ login }) => login),
        ) &&
        labels.every((name) => issue.labels.some((label) => sameName(label.name, name))),
    );
    return paged(call, sorted(call, issues, "desc"), issueView);
  }),
  repoRoute("POST /issues", need("read", "issues:write"), (call) => {
    const { hub, repo } = call;
    if (!repo.settings.has_issues) throw new ApiError(410, "Issues are disabled for this repo");
    const asked = input(call, triageEdit.extend({ title, body: z.string().nullish() }));
    const issue = newIssue(hub, repo, signedIn(call), asked.title, asked.body ?? null);
    fileIssue(hub, issue);
    announce(hub, issue, "opened", issue.user);
    triage(call, issue, asked);
    return created(issueView(issue));
  }),
  repoRoute("GET /issues/{issue_number}", READ_ISSUES, (call) => ok(issueView(issueOf(call)))),
  repoRoute("GET /issues/{issue_number}/events", READ_ISSUES, (call) =>
    paged(call, issueOf(call).events, (event) => event),
  ),
  repoRoute("PATCH /issues/{issue_number}", writeIssues("read"), async (call) => {
    const issue = issueOf(call);
    const edit = input(call, threadEdit.extend({ ...triageEdit.shape, state_reason: stateReason }));
    demandAuthorOr(call, issue, edit.title === undefined && edit.body === undefined ? "triage" : "write");
    if (edit.state) issue.stateReason = edit.state_reason ?? (edit.state === "open" ? "reopened" : "completed");
    await editThread(call, issue, edit);
    triage(call, issue, edit);
    return ok(issueView(issue));
  }),
  repoRoute("POST /issues/{issue_number}/assignees", writeIssues("triage"), (call) => {
    const issue = issueOf(call);
    setAssignees(call, issue, [...issue.assignees.map(({ login }) => login), ...namedAssignees(call)]);
    return created(issueView(issue));
  }),
  repoRoute("DELETE /issues/{issue_number}/assignees", writeIssues("triage"), (call) => {
    const issue = issueOf(call);
    const gone = namedAssignees(call);
    setAssignees(
      call,
      issue,
      issue.assignees.map(({ login }) => login).filter((login) => !gone.some((name) => sameName(name, login))),
    );
    return ok(issueView(issue));
  }),
  repoRoute("GET /assignees", READ_ISSUES, (call) => paged(call, collaboratorsOf(call.repo), userView)),
  repoRoute("GET /assignees/{assignee}", READ_ISSUES, ({ repo, param }) => {
    if (!collaboratorsOf(repo).some(({ login }) => sameName(login, param("assignee"))))
      throw new ApiError(404, "Not Found");
    return noContent;
  }),
];

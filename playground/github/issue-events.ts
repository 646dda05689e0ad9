// An issue's or a pull request's events, as `GET /issues/{number}/events` lists them.
import type { Hub } from "./hub.ts";
import { type Account, type Issue, nodeId, timestamp } from "./model.ts";
import { userView } from "./views/accounts.ts";

/** The parts of a webhook's payload that an event repeats. */
export interface Details {
  label?: { name: string; color: string };
  assignee?: object;
  milestone?: { title: string };
  changes?: { title?: { from: string } };
}

function fieldsOf(issue: Issue, action: string, sender: Account, { label, assignee, milestone, changes }: Details) {
  if (label) return { event: action, label: { name: label.name, color: label.color } };
  if (milestone) return { event: action, milestone: { title: milestone.title } };
  // GitHub gives the assignee as the actor.
  if (assignee) return { event: action, actor: assignee, assignee, assigner: userView(sender) };
  if (changes?.title) return { event: "renamed", rename: { from: changes.title.from, to: issue.title } };
  return action === "closed" || action === "reopened" ? { event: action } : undefined;
}

export function recordEvent(hub: Hub, issue: Issue, action: string, sender: Account, details: Details): void {
  const fields = fieldsOf(issue, action, sender, details);
  if (!fields) return;
  const id = hub.nextId();
  issue.events.push({
    id,
    node_id: nodeId("IE", id),
    url: `${issue.repo.url}/issues/events/${id}`,
    actor: userView(sender),
    commit_id: null,
    commit_url: null,
    created_at: timestamp(),
    performed_via_github_app: null,
    ...fields,
  });
}

import { type Pull, secondsOf } from "../policy/facts.ts";
import { NO_COMMIT, type TimelineEvent } from "../policy/heads.ts";
import { unlessStatus } from "./errors.ts";
import type { RepoApi } from "./repo.ts";

// REST's timeline doesn't name the head that a force-push replaced.
export const TIMELINE_FRAGMENT = `fragment timeline on PullRequest {
  timelineItems(last: 100, itemTypes: [
    HEAD_REF_FORCE_PUSHED_EVENT, BASE_REF_CHANGED_EVENT, AUTOMATIC_BASE_CHANGE_SUCCEEDED_EVENT, CLOSED_EVENT
  ]) { nodes {
    __typename
    ... on HeadRefForcePushedEvent { createdAt beforeCommit { oid } afterCommit { oid } }
    ... on BaseRefChangedEvent { createdAt }
    ... on AutomaticBaseChangeSucceededEvent { createdAt }
    ... on ClosedEvent { createdAt }
  } }
}`;
const TIMELINE = `query($id: ID!) { node(id: $id) { ...timeline } } ${TIMELINE_FRAGMENT}`;

interface Item {
  __typename: string;
  createdAt: string;
  beforeCommit?: { oid: string } | null;
  afterCommit?: { oid: string } | null;
}

function eventFrom({ __typename: type, createdAt, beforeCommit, afterCommit }: Item): TimelineEvent {
  const at = secondsOf(createdAt);
  if (type !== "HeadRefForcePushedEvent") return { type: type === "ClosedEvent" ? "closed" : "retargeted", at };
  return { type: "pushed", before: beforeCommit?.oid ?? NO_COMMIT, after: afterCommit?.oid ?? NO_COMMIT, at };
}

export interface TimelineItems {
  nodes: (Item | null)[];
}

export const timelineFrom = ({ nodes }: TimelineItems): TimelineEvent[] =>
  nodes.flatMap((item) => (item ? eventFrom(item) : []));

/** The pull request's force-pushes, changes of base and closings. */
export async function readTimeline({ octokit }: RepoApi, pull: Pull): Promise<TimelineEvent[]> {
  const { node } = await octokit.graphql<{ node: { timelineItems: TimelineItems } }>(TIMELINE, { id: pull.nodeId });
  return timelineFrom(node.timelineItems);
}

/** The push that brought the head, which the timeline dates only if it was forced. A private fork won't tell. */
export async function readLastPush({ octokit }: RepoApi, pull: Pull): Promise<TimelineEvent[]> {
  const [owner, repo] = pull.headRepo?.fullName.split("/") ?? [];
  if (!owner || !repo) return [];
  const query = { owner, repo, ref: `refs/heads/${pull.headBranch}`, per_page: 1 };
  const [last] = (await unlessStatus([403, 404, 422], octokit.rest.repos.listActivities(query)))?.data ?? [];
  if (last?.after !== pull.head) return [];
  const at = secondsOf(last.timestamp);
  const replacedAHead = at > pull.createdAt && last.before !== NO_COMMIT;
  return [{ type: "pushed", before: replacedAHead ? last.before : undefined, after: last.after, at }];
}

import { ApiError, unsupported } from "./errors.ts";
import { type Account, type Pull, type TimelineEvent, timestamp } from "./model.ts";

const ITEM_TYPES: Record<string, TimelineEvent["type"]> = {
  HEAD_REF_FORCE_PUSHED_EVENT: "HeadRefForcePushedEvent",
  BASE_REF_CHANGED_EVENT: "BaseRefChangedEvent",
  AUTOMATIC_BASE_CHANGE_SUCCEEDED_EVENT: "AutomaticBaseChangeSucceededEvent",
  CLOSED_EVENT: "ClosedEvent",
  REOPENED_EVENT: "ReopenedEvent",
  MERGED_EVENT: "MergedEvent",
  REVIEW_DISMISSED_EVENT: "ReviewDismissedEvent",
};

export function record({ pull }: Pull, type: TimelineEvent["type"], actor: Account, fields: object = {}): void {
  pull.timeline.push({ type, actor, createdAt: timestamp(), fields });
}

// GraphQL writes a bot's login without its suffix.
export const actorObject = (user: Account) => ({ __typename: user.type, login: user.login.replace("[bot]", "") });

export interface Slice {
  first?: number;
  last?: number;
  after?: string;
  before?: string;
}

/** A page of a GraphQL connection. A cursor is an item's place in the list. */
export function connection<T>(items: T[], { first, last, after, before }: Slice) {
  const size = first ?? last;
  if (size === undefined || size > 100)
    throw new ApiError(422, "You must provide a `first` or `last` value of at most 100 to paginate a connection.");
  const [from, to] = [after ? Number(after) + 1 : 0, before ? Number(before) : items.length];
  const [start, end] = first === undefined ? [Math.max(from, to - size), to] : [from, Math.min(to, from + size)];
  const nodes = items.slice(start, end);
  return {
    totalCount: items.length,
    nodes,
    pageInfo: {
      hasPreviousPage: start > 0,
      hasNextPage: end < items.length,
      startCursor: nodes.length > 0 ? String(start) : null,
      endCursor: nodes.length > 0 ? String(end - 1) : null,
    },
  };
}

export function timelineItems({ pull }: Pull, args: Slice & { itemTypes?: string[]; since?: string }) {
  const types = (args.itemTypes ?? ["every type"]).map((name) => {
    if (!ITEM_TYPES[name]) throw unsupported(`timeline items of ${name}`);
    return ITEM_TYPES[name];
  });
  const items = pull.timeline
    .filter(({ type, createdAt }) => types.includes(type) && Date.parse(createdAt) >= Date.parse(args.since ?? "1970"))
    .map(({ type, actor, createdAt, fields }) => ({
      __typename: type,
      actor: actorObject(actor),
      createdAt,
      ...fields,
    }));
  return { ...connection(items, args), filteredCount: items.length };
}

// Most reconciles find the head and the base as the last one left them, so round two starts beside round one.

import type { Reader } from "../../../features/shared/feature.ts";
import { unlessMissing } from "../../../github/errors.ts";
import type { PullReading } from "../../../github/pull-query.ts";
import { readBaseBranch } from "../../../github/repository.ts";
import type { Pull } from "../../../policy/facts.ts";
import { hasCommands, type InboxEvent, type PullRecord } from "../../../store/pull-record.ts";
import { readRulesAhead } from "../../thread/observe.ts";
import { peopleOf, readPeople } from "./people.ts";

export type Ahead = NonNullable<ReturnType<typeof readAhead>>;

const MOVING: InboxEvent["type"][] = ["pushed", "retargeted", "closed"];

export function readAhead(
  io: Pick<Reader, "api" | "ref" | "repos">,
  record: PullRecord | undefined,
  events: InboxEvent[],
  querying: Promise<PullReading>,
) {
  const [author, latest] = [record?.lastRead?.author, record?.heads.latest];
  if (!record || !author || !latest?.baseBranch || events.some(({ type }) => MOVING.includes(type))) return undefined;
  const messages = events.flatMap((event) => (event.type === "message" && hasCommands(event) ? event.message : []));
  const people = peopleOf({ pull: { author }, thread: { reviews: [] }, record }, messages);
  const allowedMethods = querying.then((reading) => reading.allowedMethods);
  const base = unlessMissing(readBaseBranch(io.api, latest.baseBranch, allowedMethods));
  const roles = readPeople(io.api, record, people);
  // Both go unused if round one finds a change.
  void Promise.allSettled([base, roles]);
  return { head: latest.sha, baseBranch: latest.baseBranch, people, base, roles, rules: readRulesAhead(io) };
}

/** A new head may have been rebased onto a later tip than the one that was read ahead. */
export const stillAhead = (ahead: Ahead | undefined, { head, baseBranch }: Pull): Ahead | undefined =>
  ahead?.head === head && ahead.baseBranch === baseBranch ? ahead : undefined;

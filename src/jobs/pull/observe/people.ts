import { unlessStatus } from "../../../github/errors.ts";
import type { RepoApi } from "../../../github/repo.ts";
import { readCollaborators, readRoles } from "../../../github/repository.ts";
import { commandStateOf } from "../../../policy/command-log.ts";
import type { Message } from "../../../policy/commands/message.ts";
import type { Review } from "../../../policy/facts.ts";
import type { PullRecord } from "../../../store/pull-record.ts";
import { unrecordedApprovals } from "../plan/reviews.ts";

/** Everyone whose role the commands or the gate may ask for. */
export function peopleOf(
  { pull, thread, record }: { pull: { author: string }; thread: { reviews: Review[] }; record: PullRecord },
  messages: Message[],
): string[] {
  const { lgtms, trusts, merge } = commandStateOf(record.ledger);
  return [
    pull,
    ...messages,
    ...lgtms,
    ...unrecordedApprovals(record, thread.reviews),
    ...trusts,
    ...(merge ? [merge] : []),
    ...thread.reviews.filter(({ state }) => state === "changes_requested"),
    ...record.ledger.filter(({ type }) => type === "ack-review"),
  ].map(({ author }) => author);
}

export async function readPeople(api: RepoApi, record: PullRecord, people: string[]) {
  // OWNERS needs the list of collaborators anyway, which has everyone's role and is seldom charged for.
  const collaborators = record.lastRead?.hasOwners ? await unlessStatus([403, 404], readCollaborators(api)) : undefined;
  return { collaborators, roles: collaborators ?? (await readRoles(api, people)) };
}

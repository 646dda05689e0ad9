import { type PullRef, pullKey } from "../lib/pull-ref.ts";
import { addToInbox, type Inbox, readInbox } from "./inbox.ts";
import type { Lease, RedisCommand } from "./lease.ts";
import { queueEntryCommand } from "./merge-queues.ts";
import type { InboxEvent, PullRecord, ReviewResult, RunResults } from "./pull-record.ts";
import type { Controller } from "./queues.ts";
import type { StagingStatus } from "./staging.ts";
import { encode, Store } from "./store.ts";

/** Well past the time in which GitHub can redeliver a webhook. */
const KEEP_CLOSED_SECONDS = String(30 * 86_400);

/** Beyond this many, a reconcile finds the comments by reading the thread. */
const MAX_MESSAGES = 1000;

const KEEP_WITH_RECORD = `if redis.call("TTL", KEYS[1]) == -1 then redis.call("PERSIST", KEYS[2]) end`;

// Each part has one writer: the holder of that part's lease. Anyone may add to the inbox.
const key = (part: "record" | "inbox" | "runs" | "staging" | "review", pull: PullRef) =>
  `slipway:${part}:${pullKey(pull)}`;

const unfinishedKey = (controller: Controller, pull: PullRef) => `slipway:unfinished:${controller}:${pullKey(pull)}`;

export class PullStore extends Store {
  async addToInbox(pull: PullRef, events: InboxEvent[]): Promise<void> {
    const messages = events.filter(({ type }) => type === "message");
    const others = events.filter(({ type }) => type !== "message");
    // In this order, so that no reconcile judges a message without the push that came before it.
    await addToInbox(this.redis, key("inbox", pull), others);
    await addToInbox(this.redis, key("inbox", pull), messages, MAX_MESSAGES);
  }

  inbox(pull: PullRef): Promise<Inbox<InboxEvent>> {
    return readInbox(this.redis, key("inbox", pull));
  }

  record(pull: PullRef): Promise<PullRecord | undefined> {
    return this.read(key("record", pull));
  }

  /** Atomically stores the record and its merge queue entry, and drops the inbox events that it has absorbed. */
  saveRecord(lease: Lease, pull: PullRef, record: PullRecord, inboxIds: string[] = []): Promise<void> {
    const dropped = inboxIds.map((id): RedisCommand => ["HDEL", key("inbox", pull), id]);
    return lease.write([
      ["SET", key("record", pull), encode(record), "KEEPTTL"],
      queueEntryCommand(pull, record.ticket),
      ...dropped,
    ]);
  }

  /** A closed pull request's state expires; reopening it keeps it again. */
  setRetention(lease: Lease, pull: PullRef, open: boolean): Promise<void> {
    const keys = (["record", "runs", "staging", "review"] as const).map((part) => key(part, pull));
    return lease.write(keys.map((each) => (open ? ["PERSIST", each] : ["EXPIRE", each, KEEP_CLOSED_SECONDS])));
  }

  async runResults(pull: PullRef): Promise<RunResults> {
    return (await this.read<RunResults>(key("runs", pull))) ?? { outcomes: {}, losses: {} };
  }

  saveRunResults(lease: Lease, pull: PullRef, results: RunResults): Promise<void> {
    const isEmpty = Object.values(results).every((byId) => Object.keys(byId).length === 0);
    return isEmpty ? lease.write([["DEL", key("runs", pull)]]) : this.#saveBesideRecord(lease, "runs", pull, results);
  }

  reviewResult(pull: PullRef): Promise<ReviewResult | undefined> {
    return this.read(key("review", pull));
  }

  saveReviewResult(lease: Lease, pull: PullRef, result: ReviewResult): Promise<void> {
    return this.#saveBesideRecord(lease, "review", pull, result);
  }

  stagingStatus(pull: PullRef): Promise<StagingStatus | undefined> {
    return this.read(key("staging", pull));
  }

  saveStagingStatus(lease: Lease, pull: PullRef, status: StagingStatus): Promise<void> {
    return this.#saveBesideRecord(lease, "staging", pull, status);
  }

  /** How the controller's last reconcile ended. A queued job can't say so, as jobs are deduplicated. */
  async beginReconcile(lease: Lease, controller: Controller, pull: PullRef) {
    const unfinished = await this.read<{ isHeld?: true }>(unfinishedKey(controller, pull));
    await this.#markUnfinished(lease, controller, pull, {});
    return { resumed: unfinished !== undefined, wasCutShort: unfinished !== undefined && !unfinished.isHeld };
  }

  holdReconcile(lease: Lease, controller: Controller, pull: PullRef): Promise<void> {
    return this.#markUnfinished(lease, controller, pull, { isHeld: true });
  }

  #markUnfinished(lease: Lease, controller: Controller, pull: PullRef, mark: object): Promise<void> {
    return lease.write([["SET", unfinishedKey(controller, pull), encode(mark), "EX", KEEP_CLOSED_SECONDS]]);
  }

  endReconcile(lease: Lease, controller: Controller, pull: PullRef): Promise<void> {
    return lease.write([["DEL", unfinishedKey(controller, pull)]]);
  }

  /** A result can come after its pull request has closed, so it expires unless the record doesn't. */
  async #saveBesideRecord(
    lease: Lease,
    part: "runs" | "staging" | "review",
    pull: PullRef,
    value: object,
  ): Promise<void> {
    await lease.write([["SET", key(part, pull), encode(value), "EX", KEEP_CLOSED_SECONDS]]);
    await this.redis.eval(KEEP_WITH_RECORD, 2, key("record", pull), key(part, pull));
  }
}

// How far the search for lost webhooks has got. Its one writer is the holder of the recovery lease.
import type { RepoRef } from "../lib/pull-ref.ts";
import type { Lease, RedisCommand } from "./lease.ts";
import { decode, encode, Store } from "./store.ts";

/** A stretch of GitHub's list of deliveries, from `cursor` (or the top) to the delivery with the id `downTo`. */
export interface Stretch {
  cursor?: string;
  downTo: string;
}

export interface Progress {
  /** Installations that were there before this Redis's data, until their repositories have been found. */
  inherited?: number[];
  /** Ids exceed 2^53, so they are kept as text. */
  newestDelivery: string;
  /** Newest first. */
  unread: Stretch[];
  /** When the last search that ran to its end began. */
  searchedAtMs?: number;
}

export interface FailedDelivery {
  id: string;
  guid: string;
  at: number;
  repoId: number | undefined;
  tries: number;
  notBeforeMs: number;
}

/** The seconds from which a repository's listings have yet to be read. */
interface Marks {
  pulls: number;
  comments: number;
  /** Both listings have been read to their end, and have nothing unread from before this second. */
  quietFrom?: number;
}

const BEGAN = "slipway:began";
const PROGRESS = "slipway:recovery";
const FAILED = "slipway:failed-deliveries";
const KEEP_MARKS_SECONDS = String(30 * 86_400);
const marksKey = ({ repoId }: RepoRef) => `slipway:swept:${repoId}`;

export class RecoveryStore extends Store {
  /** The second at which this Redis's data began: now, if it has none. */
  async began(): Promise<{ at: number; isNew: boolean }> {
    const stored = await this.redis.get(BEGAN);
    if (stored) return { at: decode<{ at: number }>(stored).at, isNew: false };
    const at = Math.floor(Date.now() / 1000);
    return (await this.redis.set(BEGAN, encode({ at }), "NX")) ? { at, isNew: true } : this.began();
  }

  async progress(): Promise<Progress> {
    const stored = await this.redis.get(PROGRESS);
    return stored ? decode<Progress>(stored) : { newestDelivery: "0", unread: [] };
  }

  saveProgress(lease: Lease, progress: Progress): Promise<void> {
    return lease.write([["SET", PROGRESS, encode(progress)]]);
  }

  /** Oldest first. */
  async failedDeliveries(): Promise<FailedDelivery[]> {
    const failed = await this.readFields<FailedDelivery>(FAILED);
    return failed.sort((a, b) => a.at - b.at || Number(BigInt(a.id) - BigInt(b.id)));
  }

  async changeFailed(lease: Lease, kept: FailedDelivery[], droppedGuids: string[]): Promise<void> {
    const commands = [
      ...kept.map((each): RedisCommand => ["HSET", FAILED, each.guid, encode(each)]),
      ...droppedGuids.map((guid): RedisCommand => ["HDEL", FAILED, guid]),
    ];
    if (commands.length > 0) await lease.write(commands);
  }

  marks(repo: RepoRef): Promise<Marks | undefined> {
    return this.read(marksKey(repo));
  }

  saveMarks(lease: Lease, repo: RepoRef, marks: Marks): Promise<void> {
    return lease.write([["SET", marksKey(repo), encode(marks), "EX", KEEP_MARKS_SECONDS]]);
  }
}

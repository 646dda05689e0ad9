// The jobs that pushes to a repository's branches and tags have started.
import type { PullRef, RepoRef } from "../lib/pull-ref.ts";
import type { WantedRun } from "../policy/runs/planner.ts";
import { addToInbox, type Inbox, readInbox } from "./inbox.ts";
import type { Lease, RedisCommand } from "./lease.ts";
import { encode, Store } from "./store.ts";

/** A stored format. In queues, check runs and cluster labels, pushes go by a number that no pull request has. */
export const PUSHES_NUMBER = 0;
export const pushesOf = (repo: RepoRef): PullRef => ({ ...repo, number: PUSHES_NUMBER });
export const isPushes = ({ number }: PullRef): boolean => number === PUSHES_NUMBER;

export interface Pushed {
  type: "pushed";
  /** The webhook's delivery, which a redelivery keeps. */
  key: string;
  branch: string;
  /** All zeros where the branch didn't exist. */
  before: string;
  after: string;
  byBot?: boolean;
  /** `branch` is a tag's name, and `before` and `after` may be annotated tags' own ids. */
  isTag?: true;
}

export interface Rerun {
  type: "rerun";
  key: string;
  sha: string;
  /** The check run to rerun. Without it, every check that didn't pass is rerun. */
  externalId?: string;
}

export type PushInboxEvent = Pushed | Rerun;

export interface PushJob {
  run: WantedRun;
  /** Set once the check run shows the result. */
  ended?: "passed" | "failed" | "cancelled";
  /** What the check run shows until the job ends. */
  shown?: "waiting" | "started";
  /** The reason for a delay that the check run shows. */
  shownDelay?: string;
  /** Why the job is to be cancelled. */
  cancel?: string;
}

/** One commit as the tip of one branch, or as what one tag names. */
export interface Build {
  branch: string;
  /** Set when `branch` is a tag's name. */
  tag?: {
    /** An annotated tag's own id, or else the commit. */
    object: string;
    pushedAtMs: number;
    /** Why its jobs weren't started. */
    obstacle?: "unread" | "configuration";
  };
  sha: string;
  /** The commits that it is compared with for `paths`. */
  since: string[];
  /** False once the branch has moved on or gone. */
  isTip: boolean;
  jobs: PushJob[];
}

export interface PushRecord {
  /** Oldest first. */
  builds: Build[];
  /** Keys of the inbox events that have been dealt with. */
  seen: string[];
  /** The specs for the runs controller. */
  runs: WantedRun[];
}

const KEEP_SECONDS = String(30 * 86_400);

const key = (part: "pushes" | "push-inbox" | "tags-to-release", { repoId }: RepoRef) => `slipway:${part}:${repoId}`;

export class PushStore extends Store {
  addToInbox(repo: RepoRef, event: PushInboxEvent): Promise<void> {
    return addToInbox(this.redis, key("push-inbox", repo), [event]);
  }

  inbox(repo: RepoRef): Promise<Inbox<PushInboxEvent>> {
    return readInbox(this.redis, key("push-inbox", repo));
  }

  async noteTag(repo: RepoRef, tag: string): Promise<void> {
    const name = key("tags-to-release", repo);
    await Promise.all([this.redis.sadd(name, tag), this.redis.expire(name, KEEP_SECONDS)]);
  }

  /** The pushed tags that may still need a draft release. */
  tagsToRelease(repo: RepoRef): Promise<string[]> {
    return this.redis.smembers(key("tags-to-release", repo));
  }

  forgetTag(lease: Lease, repo: RepoRef, tag: string): Promise<void> {
    return lease.write([["SREM", key("tags-to-release", repo), tag]]);
  }

  record(repo: RepoRef): Promise<PushRecord | undefined> {
    return this.read(key("pushes", repo));
  }

  /** Atomically stores the record and drops the inbox events that it has absorbed. Deletes a record without builds. */
  save(lease: Lease, repo: RepoRef, record: PushRecord, inboxIds: string[] = []): Promise<void> {
    const name = key("pushes", repo);
    return lease.write([
      record.builds.length > 0 ? ["SET", name, encode(record), "EX", KEEP_SECONDS] : ["DEL", name],
      ...inboxIds.map((id): RedisCommand => ["HDEL", key("push-inbox", repo), id]),
    ]);
  }
}

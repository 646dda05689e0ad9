import type { Redis } from "ioredis";
import type { Role } from "../config/roles.ts";
import type { PullRef, RepoRef } from "../lib/pull-ref.ts";
import { type Lease, type RedisCommand, setField } from "./lease.ts";
import { decode, encode, Store } from "./store.ts";

export interface OpenPull {
  number: number;
  head: string;
  baseBranch: string;
}

/** An open pull request as its last reconcile left it. */
export interface Digest {
  head: string;
  /** A hash of what GitHub's list of pull requests shows. */
  shape: string;
  /** The latest `updated_at` that the reconcile read or may have caused. */
  until: number;
  reviews: string;
  /** A hash of other CI's checks, while a result is awaited. */
  checks?: string;
  /** Nothing but checks keeps it from merging. */
  awaitsMerge: boolean;
  /** Without it, any push to the base reconciles the pull request. */
  footing?: Footing;
}

/** What a reconcile found on the base branch. */
export interface Footing {
  tip: string;
  /** A hash of the configuration. */
  rules: string;
  /** A hash of the merge base and the conflicts. */
  comparison: string;
}

/** Long enough to clean up after all of a removed repository's pull requests. */
const KEEP_REMOVED_SECONDS = 30 * 86_400;
/** Far longer than it takes from reading a pull request to indexing it. */
const KEEP_REPORTED_SECONDS = 300;

const watchedKey = ({ repoId }: Pick<RepoRef, "repoId">) => `slipway:watched:${repoId}`;
const removedKey = ({ repoId }: RepoRef) => `slipway:removed:${repoId}`;
const ownerConfigKey = (owner: string) => `slipway:owner-config:${owner.toLowerCase()}`;
const openKey = ({ repoId }: RepoRef) => `slipway:open:${repoId}`;
/** Members are `head:number`, all with one score, so that they can be looked up by head. */
const headsKey = ({ repoId }: RepoRef) => `slipway:open-heads:${repoId}`;
const reportedKey = ({ repoId }: RepoRef, sha: string) => `slipway:reported:${repoId}:${sha}`;
const digestsKey = ({ repoId }: RepoRef) => `slipway:digests:${repoId}`;
const awaitingKey = ({ repoId }: RepoRef) => `slipway:awaiting-merge:${repoId}`;
/** The highest score is looked at first. */
const looksKey = ({ repoId }: RepoRef) => `slipway:second-looks:${repoId}`;

const headMember = ({ head, number }: OpenPull) => `${head}:${number}`;

export class RepoStore extends Store {
  /** The second at which Slipway first heard of the repository: `now`, unless it had before. */
  async watchedSince(repo: RepoRef, now: number): Promise<number> {
    const since = await this.watchedSinceIfEver(repo);
    if (since !== undefined) return since;
    await this.redis.set(watchedKey(repo), encode({ since: now }), "NX");
    return this.watchedSince(repo, now);
  }

  async watchedSinceIfEver(repo: Pick<RepoRef, "repoId">): Promise<number | undefined> {
    return (await this.read<{ since: number }>(watchedKey(repo)))?.since;
  }

  /** For a repository that turns out to have been installed at that second already. */
  async backdateWatch(lease: Lease, repo: RepoRef, since: number): Promise<void> {
    if ((await this.watchedSince(repo, since)) > since)
      await lease.write([["SET", watchedKey(repo), encode({ since }), "XX"]]);
  }

  /** Commands typed while the App is uninstalled are not carried out when it comes back. */
  async stopWatching(repo: RepoRef): Promise<void> {
    await this.redis.set(removedKey(repo), encode({}), "EX", KEEP_REMOVED_SECONDS);
    await this.redis.del(watchedKey(repo));
  }

  async wasRemoved(repo: RepoRef): Promise<boolean> {
    return (await this.redis.exists(removedKey(repo))) === 1;
  }

  async forgetRemoval(repo: RepoRef): Promise<void> {
    await this.redis.del(removedKey(repo));
  }

  /** Changes when the owner's `.github` repository may have. */
  async ownerConfigStamp(owner: string): Promise<string> {
    return (await this.redis.get(ownerConfigKey(owner))) ?? "none";
  }

  async touchOwnerConfig(owner: string, delivery: string): Promise<void> {
    await this.redis.set(ownerConfigKey(owner), encode({ delivery }), "EX", 3600);
  }

  openPulls(repo: RepoRef): Promise<OpenPull[]> {
    return this.readFields(openKey(repo));
  }

  async isOpen(pull: PullRef): Promise<boolean> {
    return (await this.redis.hexists(openKey(pull), String(pull.number))) === 1;
  }

  /** Check events don't reliably name their pull requests, so those are found here. */
  async openAtHead(repo: RepoRef, head: string): Promise<number[]> {
    const members = await this.redis.zrangebylex(headsKey(repo), `[${head}:`, `(${head};`);
    return members.map((member) => Number(member.split(":")[1]));
  }

  /** Like `openAtHead`, for a check's webhook. It first leaves word for a reconcile that has yet to index that head. */
  async noteReport(repo: RepoRef, sha: string): Promise<number[]> {
    const noted = this.redis.set(reportedKey(repo, sha), encode({}), "EX", KEEP_REPORTED_SECONDS);
    return (await Promise.all([noted, this.openAtHead(repo, sha)]))[1];
  }

  async wasReportedOn(repo: RepoRef, sha: string): Promise<boolean> {
    return (await this.redis.exists(reportedKey(repo, sha))) === 1;
  }

  async setOpen(lease: Lease, pull: PullRef, open: OpenPull | undefined): Promise<void> {
    const field = String(pull.number);
    const before = await this.readField<OpenPull>(openKey(pull), field);
    // Most reconciles change nothing here, and every write waits for the disk.
    if (open && before?.head === open.head && before.baseBranch === open.baseBranch) return;
    const commands: RedisCommand[] = open
      ? [setField(openKey(pull), pull, open), ["ZADD", headsKey(pull), "0", headMember(open)]]
      : [
          ["HDEL", openKey(pull), field],
          ["HDEL", digestsKey(pull), field],
          ["SREM", awaitingKey(pull), field],
          ["ZREM", looksKey(pull), field],
        ];
    if (before) commands.unshift(["ZREM", headsKey(pull), headMember(before)]);
    await lease.write(commands);
  }

  digest(repo: RepoRef, number: number): Promise<Digest | undefined> {
    return this.readField(digestsKey(repo), number);
  }

  /** `isInDoubt`: something may have happened that `until` hides. */
  saveDigest(lease: Lease, pull: PullRef, digest: Digest, isInDoubt: boolean): Promise<void> {
    const field = String(pull.number);
    return lease.write([
      setField(digestsKey(pull), pull, digest),
      [digest.awaitsMerge ? "SADD" : "SREM", awaitingKey(pull), field],
      isInDoubt || digest.checks
        ? ["ZADD", looksKey(pull), String(Date.now()), field]
        : ["ZREM", looksKey(pull), field],
    ]);
  }

  async awaitingMerge(repo: RepoRef): Promise<number[]> {
    return (await this.redis.smembers(awaitingKey(repo))).map(Number);
  }

  /** The most recently reconciled first, then those whose next look has been due longest. */
  async dueForSecondLook(repo: RepoRef, most: number): Promise<number[]> {
    return most > 0
      ? (await this.redis.zrevrangebyscore(looksKey(repo), "+inf", -Date.now(), "LIMIT", 0, most)).map(Number)
      : [];
  }

  noteSecondLook(lease: Lease, pull: PullRef, againAtMs: number | undefined): Promise<void> {
    const field = String(pull.number);
    return lease.write([
      againAtMs ? ["ZADD", looksKey(pull), "XX", String(-againAtMs), field] : ["ZREM", looksKey(pull), field],
    ]);
  }
}

/** A pull request with a green gate, and the roles that the gate rests on: no listing shows a change of role. */
export interface GreenGate {
  number: number;
  /** By lower-cased login. */
  roles: [string, Role][];
}

const gatesKey = ({ repoId }: RepoRef) => `slipway:green-gates:${repoId}`;

export const greenGates = async (redis: Redis, repo: RepoRef): Promise<GreenGate[]> =>
  (await redis.hvals(gatesKey(repo))).map(decode<GreenGate>);

/** Without `roles`, the gate is no longer green. */
export const setGreenGate = (lease: Lease, pull: PullRef, roles?: GreenGate["roles"]): Promise<void> =>
  lease.write([setField(gatesKey(pull), pull, roles && { number: pull.number, roles })]);

export const hasGreenGate = async (redis: Redis, pull: PullRef): Promise<boolean> =>
  (await redis.hexists(gatesKey(pull), String(pull.number))) === 1;

// A repository's scheduled jobs and their history. The schedule controller is the record's only writer.
import type { Timing } from "../config/triggers.ts";
import type { RepoRef } from "../lib/pull-ref.ts";
import type { WantedRun } from "../policy/runs/planner.ts";
import type { Lease, RedisCommand } from "./lease.ts";
import type { PushJob } from "./pushes.ts";
import { decode, encode, Store } from "./store.ts";

export interface PastRun {
  /** The job's own run, or that of a job that it needs and that didn't pass. */
  runId: string;
  sha: string;
  dueAtMs: number;
  endedAtMs: number;
  /** `broken` says nothing about the job, as after an outage. */
  result: "passed" | "failed" | "broken";
  title: string;
}

/** One job on one branch. */
export interface Schedule {
  /** A stored format, in the marker of its issue too. */
  id: string;
  job: string;
  branch: string;
  timing: Timing;
  /** When the last tick that has been dealt with was due. */
  tickedAtMs?: number;
  /** The job comes first, and then those that it needs. */
  current?: { dueAtMs: number; jobs: PushJob[] };
  last?: PastRun;
  /** What the last run with a verdict said. */
  verdict?: "passed" | "failed";
  /** The failures since it last passed. */
  failures?: { count: number; sinceMs: number };
  /** What its issue has yet to say. */
  owed?: { body: string; isNewFailure?: boolean };
  /** When Slipway last asked GitHub to open its issue, whether or not an answer came. */
  openedAtMs?: number;
  issue?: number;
}

/** What says that the configuration or the branches may have changed. Each is compared with its last value. */
export interface Prompts {
  webhook?: string;
  sweep?: string;
}

export interface ScheduleRecord {
  schedules: Schedule[];
  /** The last reading of the configuration. */
  synced?: {
    prompts: Prompts;
    atMs: number;
    /** The repositories that it came from, as lower-cased `owner/repo`. */
    sources: string[];
    /** A new or deleted branch may change the schedules. */
    followsBranches: boolean;
    isBroken: boolean;
    /** How many schedules were over the limit. */
    leftOut: number;
  };
  /** A schedule has gone, and may have left an issue open. */
  mayHaveStrayIssues?: boolean;
}

export const KEPT_RUNS = 50;

type Part = "schedules" | "scheduled-runs" | "schedule-ticks" | "schedule-prompts" | "schedule-history";
const key = (part: Part, { repoId }: RepoRef) => `slipway:${part}:${repoId}`;
const historyKey = (repo: RepoRef, id: string) => `${key("schedule-history", repo)}:${id}`;

export interface ScheduleChanges {
  /** The specs for the runs controller. */
  runs: WantedRun[];
  ended: { id: string; run: PastRun }[];
  removed: string[];
}

export class ScheduleStore extends Store {
  record(repo: RepoRef): Promise<ScheduleRecord | undefined> {
    return this.read(key("schedules", repo));
  }

  /** Apart from the record, since the runs controller reads them every few seconds. */
  async runs(repo: RepoRef): Promise<WantedRun[]> {
    return (await this.read<{ runs: WantedRun[] }>(key("scheduled-runs", repo)))?.runs ?? [];
  }

  /** Newest first. */
  async history(repo: RepoRef, id: string): Promise<PastRun[]> {
    return (await this.redis.lrange(historyKey(repo, id), 0, -1)).map(decode<PastRun>);
  }

  /** Only a schedule's last tick is kept, so those that come while its controller can't work make one run. */
  async noteTick(repo: RepoRef, id: string, dueAtMs: number): Promise<void> {
    await this.redis.hset(key("schedule-ticks", repo), id, encode({ id, dueAtMs }));
  }

  async ticks(repo: RepoRef): Promise<Map<string, number>> {
    const ticks = await this.readFields<{ id: string; dueAtMs: number }>(key("schedule-ticks", repo));
    return new Map(ticks.map(({ id, dueAtMs }) => [id, dueAtMs]));
  }

  async prompt(repo: RepoRef, by: keyof Prompts, value: string): Promise<void> {
    await this.redis.hset(key("schedule-prompts", repo), by, encode({ by, value }));
  }

  async prompts(repo: RepoRef): Promise<Prompts> {
    const prompts = await this.readFields<{ by: string; value: string }>(key("schedule-prompts", repo));
    return Object.fromEntries(prompts.map(({ by, value }) => [by, value]));
  }

  save(lease: Lease, repo: RepoRef, record: ScheduleRecord, { runs, ended, removed }: ScheduleChanges): Promise<void> {
    return lease.write([
      ["SET", key("schedules", repo), encode(record)],
      runs.length > 0 ? ["SET", key("scheduled-runs", repo), encode({ runs })] : ["DEL", key("scheduled-runs", repo)],
      ...ended.flatMap(({ id, run }): RedisCommand[] => [
        ["LPUSH", historyKey(repo, id), encode(run)],
        ["LTRIM", historyKey(repo, id), "0", String(KEPT_RUNS - 1)],
      ]),
      ...removed.flatMap((id): RedisCommand[] => [
        ["DEL", historyKey(repo, id)],
        ["HDEL", key("schedule-ticks", repo), id],
      ]),
    ]);
  }

  forget(lease: Lease, repo: RepoRef, ids: string[]): Promise<void> {
    const parts = ["schedules", "scheduled-runs", "schedule-ticks", "schedule-prompts"] as const;
    const keys = [...parts.map((part) => key(part, repo)), ...ids.map((id) => historyKey(repo, id))];
    return lease.write(keys.map((each): RedisCommand => ["DEL", each]));
  }
}

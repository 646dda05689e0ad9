// A record of each run, for its page. The runs controller is the only writer.
import type { Redis } from "ioredis";
import { type PullRef, pullKey } from "../lib/pull-ref.ts";
import type { WantedRun } from "../policy/runs/planner.ts";
import { hasEnded, type RunRecord } from "../policy/runs/records.ts";
import type { Lease, RedisCommand } from "./lease.ts";
import { MergeQueueStore, runsOf } from "./merge-queues.ts";
import { PullStore } from "./pulls.ts";
import { isPushes, PushStore } from "./pushes.ts";
import { ScheduleStore } from "./schedules.ts";
import { decode, decodeIfAny, encode } from "./store.ts";

const openKey = (pull: PullRef) => `slipway:open-runs:${pullKey(pull)}`;
const endedKey = (pull: PullRef, id: string) => `slipway:ended-run:${pullKey(pull)}:${id}`;

/** The runs controller's specs. */
export async function wantedRuns(redis: Redis, ref: PullRef): Promise<WantedRun[]> {
  if (!isPushes(ref)) return (await new PullStore(redis).record(ref))?.runs ?? [];
  const [pushed, queued, scheduled] = await Promise.all([
    new PushStore(redis).record(ref),
    new MergeQueueStore(redis).record(ref),
    new ScheduleStore(redis).runs(ref),
  ]);
  return [...runsOf(queued), ...(pushed?.runs ?? []), ...scheduled];
}

export const openRunRecords = async (redis: Redis, pull: PullRef): Promise<RunRecord[]> =>
  (await redis.hvals(openKey(pull))).map(decode<RunRecord>);

/** An open record wins, since a cancelled run can be wanted again. */
export async function runRecord(redis: Redis, pull: PullRef, id: string): Promise<RunRecord | undefined> {
  return decodeIfAny((await redis.hget(openKey(pull), id)) ?? (await redis.get(endedKey(pull, id))));
}

export async function saveRunRecords(lease: Lease, pull: PullRef, records: RunRecord[], days: number): Promise<void> {
  if (records.length === 0) return;
  const seconds = String(days * 86_400);
  const commands = records.flatMap((record): RedisCommand[] =>
    hasEnded(record)
      ? [
          ["SET", endedKey(pull, record.id), encode(record), "EX", seconds],
          ["HDEL", openKey(pull), record.id],
        ]
      : [["HSET", openKey(pull), record.id, encode(record)]],
  );
  await lease.write([...commands, ["EXPIRE", openKey(pull), seconds]]);
}

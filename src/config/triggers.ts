// The keys that go with `on: schedule` and `on: tag`.
import { CronExpressionParser } from "cron-parser";
import { LRUCache } from "lru-cache";
import { upTo } from "../lib/collections.ts";
import { clip, quoted } from "../lib/text/words.ts";
import { duration, listOf, pattern, REQUIRED, text } from "./fields.ts";

const SHORTHANDS = ["@hourly", "@daily", "@midnight", "@weekly", "@monthly", "@yearly", "@annually"];
const MAX_CRON_LENGTH = 200;

function cronFault(cron: string): string | undefined {
  if (SHORTHANDS.includes(cron)) return undefined;
  if (cron.startsWith("@every")) return "doesn't take `@every`. Write an interval as `every: 6h`";
  if (cron.length > MAX_CRON_LENGTH || cron.split(/\s+/).length !== 5)
    return "must have five fields, such as `0 3 * * *`, or be `@hourly`, `@daily`, `@weekly`, `@monthly` or `@yearly`";
  // The parser would draw another number for `H` at each tick.
  if (/\bH/i.test(cron)) return "doesn't take `H`. Name a time, or use `every`, which spreads jobs out";
  try {
    CronExpressionParser.parse(cron);
    return undefined;
  } catch (error) {
    return `is not a valid schedule: ${quoted(clip(error instanceof Error ? error.message : "", 120))}`;
  }
}

/** A configuration is validated again for each of its `branches`. */
const cronFaults = new LRUCache<string, { fault?: string }>({
  ...upTo(2000),
  memoMethod: (cron) => ({ fault: cronFault(cron) }),
});

const cron = text
  .check((context) => {
    const { fault } = cronFaults.memo(clip(context.value.trim(), MAX_CRON_LENGTH + 1));
    if (fault) context.issues.push({ code: "custom", message: fault, input: context.value });
  })
  .transform((value) => value.trim().replace("@midnight", "@daily"));

export const triggerKeys = {
  cron: cron
    .optional()
    .describe('For [`on: schedule`](jobs.md#schedules): when, in UTC, such as `"0 3 * * *"` or `"@daily"`'),
  every: duration
    .refine((seconds) => seconds >= 60, "must be `1m` or longer")
    .optional()
    .describe("For `on: schedule`, in place of `cron`: an interval of `1m` or more"),
  tags: listOf(pattern).optional().describe("For [`on: tag`](jobs.md#tags): patterns for the tag. Unset, every tag"),
  skipTags: listOf(pattern).optional().describe("Patterns for tags on which it doesn't run"),
};

const TRIGGER_OF = { cron: "schedule", every: "schedule", tags: "tag", skipTags: "tag" } as const;
type Key = keyof typeof TRIGGER_OF;

/** A key without its trigger is refused, since the job would run on pull requests instead. */
export function triggerFaults(name: string, job: { on: string[] } & Partial<Record<Key, unknown>>) {
  const faults = (Object.keys(TRIGGER_OF) as Key[])
    .filter((key) => job[key] !== undefined && !job.on.includes(TRIGGER_OF[key]))
    .map((key) => ({ path: [name, key], message: `needs ${quoted(`on: ${TRIGGER_OF[key]}`)} beside it` }));
  if (job.cron && job.every) faults.push({ path: [name, "every"], message: "can't go with `cron`. Keep one of them" });
  if (job.on.includes("schedule") && !job.cron && !job.every)
    faults.push({ path: [name, "cron"], message: `${REQUIRED} for \`on: schedule\`, unless there is \`every\`` });
  return faults;
}

/** An interval ticks whenever the time since 1970, less the offset, is a multiple of it. A stored format. */
export type Timing = { cron: string } | { everyMs: number; offsetMs: number };

export function nextTickMs(timing: Timing, afterMs: number): number {
  if ("cron" in timing)
    return CronExpressionParser.parse(timing.cron, { currentDate: afterMs, tz: "UTC" }).next().getTime();
  const { everyMs, offsetMs } = timing;
  return (Math.floor((afterMs - offsetMs) / everyMs) + 1) * everyMs + offsetMs;
}

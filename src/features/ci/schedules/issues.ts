// Opens, edits and closes the issues of scheduled jobs.
import { isRefusal, rateLimitDelay, unlessMissing } from "../../../github/errors.ts";
import { editIssue, openIssue, readOwnIssues } from "../../../github/own-issues.ts";
import type { RepoApi } from "../../../github/repo.ts";
import type { Schedule, ScheduleRecord } from "../../../store/schedules.ts";
import type { ReconcileContext } from "../../shared/services.ts";
import { issueStep, strayIssues } from "./plan/issues.ts";
import { issueTitle } from "./plan/wording.ts";

/** Writes are paced, and ticks mustn't wait behind hundreds of them. */
const WRITES_PER_RECONCILE = 10;

export const owesIssues = ({ schedules, mayHaveStrayIssues }: ScheduleRecord): boolean =>
  Boolean(mayHaveStrayIssues) || schedules.some(({ owed }) => owed);

export async function showIssues(
  { log }: ReconcileContext,
  api: RepoApi,
  record: ScheduleRecord,
  save: () => Promise<void>,
): Promise<void> {
  const issues = (await unlessMissing(readOwnIssues(api))) ?? [];
  let [writes, refusals] = [0, 0];
  // A refusal, as where issues are disabled, is final until the job's next result.
  const write = (work: Promise<void>) => {
    writes++;
    return work.catch((error: unknown) => {
      if (!isRefusal(error)) throw error;
      refusals++;
      log.info({ err: error }, "GitHub refuses a scheduled job's issue");
    });
  };

  for (const schedule of record.schedules.filter(({ owed }) => owed)) {
    const step = issueStep(schedule, issues, Date.now());
    if (step.type === "wait" || (step.type !== "nothing" && writes >= WRITES_PER_RECONCILE)) continue;
    if (step.type === "open") await write(open(api, schedule, save));
    if (step.type === "edit") {
      await write(editIssue(api, step));
      schedule.issue = step.number;
    }
    schedule.owed = undefined;
    if (step.type !== "nothing") await save();
  }

  const strays = record.mayHaveStrayIssues ? strayIssues(record.schedules, issues) : [];
  const refusedBefore = refusals;
  for (const stray of strays.slice(0, WRITES_PER_RECONCILE)) await write(editIssue(api, stray));
  record.mayHaveStrayIssues = strays.length > WRITES_PER_RECONCILE && refusals === refusedBefore;
  await save();
}

async function open(api: RepoApi, schedule: Schedule, save: () => Promise<void>): Promise<void> {
  // Saved first: if the answer is lost, the next reconcile waits for GitHub to list the issue.
  schedule.openedAtMs = Date.now();
  await save();
  try {
    schedule.issue = await openIssue(api, issueTitle(schedule), schedule.owed?.body ?? "");
  } catch (error) {
    if (isRefusal(error) || rateLimitDelay(error) !== undefined) {
      schedule.openedAtMs = undefined;
      await save();
    }
    throw error;
  }
}

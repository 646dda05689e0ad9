// What has to be written so that each failing schedule has one open issue, and no other schedule has any.
import type { IssueEdit, OwnIssue } from "../../../../github/own-issues.ts";
import type { Schedule } from "../../../../store/schedules.ts";
import { removalText, scheduleIdIn } from "./wording.ts";

/** How long GitHub's list may lack an issue that has been opened. */
export const LISTING_LAG_MS = 60_000;

export type IssueStep = { type: "open" | "wait" | "nothing" } | ({ type: "edit" } & IssueEdit);

export function issueStep(
  { id, owed, verdict, openedAtMs = 0 }: Schedule,
  issues: OwnIssue[],
  nowMs: number,
): IssueStep {
  if (!owed) return { type: "nothing" };
  const issue = issues.find(({ body }) => scheduleIdIn(body) === id);
  if (!issue) return { type: nowMs - openedAtMs < LISTING_LAG_MS ? "wait" : verdict === "failed" ? "open" : "nothing" };
  const edit = { type: "edit", number: issue.number, body: owed.body } as const;
  if (verdict === "passed") return issue.isOpen ? { ...edit, change: "completed" } : { type: "nothing" };
  // An issue that a person has closed stays closed until the job has passed and failed again.
  return owed.isNewFailure && !issue.isOpen ? { ...edit, change: "reopened" } : edit;
}

/** Closes the issues of schedules that have gone. */
export function strayIssues(schedules: Schedule[], issues: OwnIssue[]): IssueEdit[] {
  const ids = new Set(schedules.map(({ id }) => id));
  return issues.flatMap(({ number, body, isOpen }) => {
    const id = scheduleIdIn(body);
    return isOpen && id && !ids.has(id) ? { number, body: removalText(id), change: "not_planned" as const } : [];
  });
}

// What a scheduled job's issue says.
import type { Problem } from "../../../../lib/problem.ts";
import {
  bullets,
  code,
  codeBlock,
  excerpt,
  fitting,
  link,
  paragraphs,
  plain,
  problemText,
} from "../../../../lib/text/markdown.ts";
import { clip, moment, quoted, shortSha } from "../../../../lib/text/words.ts";
import type { WantedRun } from "../../../../policy/runs/planner.ts";
import type { RunOutcome } from "../../../../policy/runs/types.ts";
import type { Schedule } from "../../../../store/schedules.ts";
import { runReport } from "../../../shared/plan/run-reports.ts";

/** Each is undefined where the pages can't be reached. */
export interface Links {
  run: string | undefined;
  history: string | undefined;
}

export interface Ending {
  run: WantedRun;
  outcome: RunOutcome;
  nowMs: number;
  links: Links;
}

const MAX_TITLE_LENGTH = 256;

// A stored format: it finds the issue again, whatever Redis has lost.
const marker = (id: string) => `<!-- slipway:v1 topic=schedule id=${id} -->`;

export const scheduleIdIn = (body: string): string | undefined =>
  /^<!-- slipway:v1 topic=schedule id=(\w+) -->/.exec(body)?.[1];

const checkTitle = ({ run, outcome }: Ending) =>
  runReport({ definition: run, id: undefined, heldBack: undefined, outcome }).title;

export const titleOf = ({ job }: Schedule, ending: Ending): string =>
  (ending.run.key === job ? "" : `It needs ${quoted(ending.run.name)}: `) + checkTitle(ending);

/** A pod's remedies end by asking for a command that works only on pull requests. */
const withoutRetest = (problem: Problem): Problem => ({
  ...problem,
  remedy: problem.remedy.replace(", then comment `/retest`", ""),
});

/** Shorter than a check's report, since hundreds may wait in Redis for their turn to be written. */
function whatFailed(ending: Ending): string {
  const { outcome } = ending;
  const tests = (outcome.results?.tests?.failed ?? []).map(({ name }) => code(clip(name, 200)));
  const log = excerpt(outcome.logTail, "end", { lines: 30, bytes: 3000 });
  return paragraphs(
    outcome.kind === "broken" ? problemText(withoutRetest(outcome.problem)) : `${plain(checkTitle(ending))}.`,
    bullets(fitting(tests, 1500)),
    log && paragraphs("The end of its log:", codeBlock(log)),
  );
}

export const issueTitle = ({ job, branch }: Schedule): string =>
  clip(`The scheduled job ${job} fails on ${branch}`, MAX_TITLE_LENGTH);

const linksLine = ({ run, history }: Links) =>
  run && history && `${link("This run, with its log", run)} · ${link("All recent runs", history)}`;

const lastRun = ({ run, nowMs }: Ending) => `at ${moment(nowMs / 1000)}, on commit ${code(shortSha(run.sha))}`;

export function failureText(
  schedule: Schedule,
  { count, sinceMs }: NonNullable<Schedule["failures"]>,
  ending: Ending,
): string {
  const { id, job, branch } = schedule;
  const subject = `The scheduled job ${code(job)} on ${code(branch)}`;
  return paragraphs(
    `${marker(id)}\n${
      count === 1
        ? `${subject} failed ${lastRun(ending)}.`
        : `${subject} has failed ${count} times in a row since ${moment(sinceMs / 1000)}, most recently ${lastRun(ending)}.`
    }`,
    ending.run.key !== job && `It didn't start, because it needs ${code(ending.run.name)}.`,
    whatFailed(ending),
    linksLine(ending.links),
    "Slipway keeps this issue up to date, and closes it when the job passes.",
  );
}

export const recoveryText = ({ id, job, branch }: Schedule, ending: Ending): string =>
  paragraphs(
    `${marker(id)}\nThe scheduled job ${code(job)} on ${code(branch)} passed again ${lastRun(ending)}.`,
    linksLine(ending.links),
    "Slipway reopens this issue if the job fails again. What failed is in this description's earlier versions.",
  );

export const removalText = (id: string): string =>
  `${marker(id)}\nThis job is no longer scheduled on this branch. What failed is in this description's earlier versions.`;

// What the merge queue says on pull requests and on its candidates.

import type { Problem } from "../../../lib/problem.ts";
import { code, paragraphs, plain, sentence } from "../../../lib/text/markdown.ts";
import { clip, lengthOfTime, listed, plural, quoted, shortSha } from "../../../lib/text/words.ts";
import { type CheckReport, GATE_CHECK } from "../../../policy/checks/own-checks.ts";
import { withoutSkipMarkers } from "../../../policy/commit-messages.ts";
import { driftOf, type RunView } from "../../../policy/runs/planner.ts";
import type { Freeze, MergeQueueEntry, Proof, QueueView } from "../../../store/merge-queue-record.ts";
import type { CandidateJudgement, QueueRules } from "./candidate.ts";

const EXACT_PLACES = 20;
const MAX_FAILURES_SHOWN = 3;
const MAX_LOG_CHARS = 3000;

/** Far back in the queue, an exact place would cost each pull request two writes at every landing. */
export const roundedPlace = (place: number): number => (place <= EXACT_PLACES ? place : Math.ceil(place / 10) * 10);

const placeText = (place: number) => (place <= EXACT_PLACES ? `number ${place}` : `among the first ${place}`);

export type QueuePosition = QueueView | { state: "joining" | "landed" };

export function queueTitle(view: QueuePosition): string {
  if (view.state !== "queued") return view.state === "landed" ? "Landed" : "Joining the merge queue";
  return `In the merge queue, ${placeText(view.place)}${view.freeze ? "; the queue is frozen" : ""}`;
}

const RUN_IT_THERE = "Have that CI run on pushes to `slipway/queue/**`, or list it in `merge.queue.pullRequestChecks`";

export function queueText(head: string, branch: string, view: QueuePosition): string {
  const queue = `the merge queue of ${code(branch)}`;
  if (view.state === "landed") return `🟣 **${head} has landed on ${code(branch)}.** GitHub will mark it as merged.`;
  if (view.state !== "queued") return `🚂 **${head} is joining ${queue}.**`;
  const { place, companions, testing, conflicts, silent, minutes, freeze } = view;
  const references = companions.map((number) => `#${number}`);
  const company = companions.length > 0 ? `together with ${listed(references, "and", 31)}` : "by itself";
  const doing = conflicts
    ? sentence(
        `It conflicts with a pull request ahead of it in ${listed(conflicts.map(quoted))}, and waits to see whether that one lands.`,
      )
    : testing
      ? `It is being tested ${company}.`
      : "It waits for its turn to be tested.";
  const estimate =
    minutes === undefined
      ? "There is no estimate until a run has been timed."
      : `Going by recent runs, it should land in about ${plural(minutes, "minute")}.`;
  return paragraphs(
    `🚂 **${head} is ${placeText(place)} in ${queue}.**`,
    freeze ? freezeText(freeze) : conflicts || silent ? doing : `${doing} ${estimate}`,
    silent &&
      sentence(
        `Its candidate has had no sign of ${listed(silent.map(quoted))}, and can't land without. ${RUN_IT_THERE}, unless it is only late.`,
      ),
  );
}

const freezeText = ({ by, reason }: Freeze): string =>
  `${by ? `❄️ ${plain(by)} has frozen the queue` : "🛑 **Slipway has halted the queue**"}${reason ? `: ${sentence(reason).replace(/\.$/, "")}` : ""}. Nothing lands until a maintainer comments \`/thaw\`.`;

export const landingGate = (summary: string): CheckReport => ({
  name: GATE_CHECK,
  state: "success",
  title: "Passed the merge queue",
  summary,
});

export const reusedReport = ({ check, number }: Proof): CheckReport => ({
  name: check,
  state: "success",
  title: "Passed on the same tree",
  summary: `It passed on these very files in ${number ? `#${number}` : "an earlier candidate"}.`,
});

const AGAIN = "comment `/merge` again";

const leftBecause = (reason: string, fix: string): Problem => ({
  cause: `It has left the merge queue, because ${reason}.`,
  remedy: `${fix}, and ${AGAIN}.`,
});

export function failureProblems(
  { branch, queue }: QueueRules,
  commit: string,
  { failed, awaited, wentQuiet, refusal, clash }: CandidateJudgement,
  pageOf: (run: RunView) => string | undefined,
): Problem[] {
  if (clash) {
    const reason = `the branch ${quoted(clash)} is in the way: git can't have the queue's branches, \`slipway/queue/…\`, beside it`;
    return [leftBecause(reason, "Rename or delete that branch")];
  }
  if (refusal) return [refusalProblem("the push of its candidate to `slipway/queue/…`", refusal)];
  const where = `on ${quoted(shortSha(commit))}, its merge into ${quoted(branch)}`;
  if (failed.length === 0) {
    const silence = wentQuiet
      ? "ran on the pull request but never reported"
      : `gave no result in ${lengthOfTime(queue.timeout)}`;
    return [leftBecause(`${listed(awaited.map(quoted))} ${silence} ${where}`, RUN_IT_THERE)];
  }
  return failed.slice(0, MAX_FAILURES_SHOWN).map(({ name, run, external }) => {
    const { outcome } = run ?? {};
    const url = run ? pageOf(run) : external?.url;
    const drift = driftOf(outcome)?.diff;
    const detail = drift ? clip(drift, MAX_LOG_CHARS) : outcome?.logTail.slice(-MAX_LOG_CHARS);
    return {
      cause: `It has left the merge queue, because ${quoted(name)} ${drift ? "found generated files out of date" : "failed"} ${where}.${outcome?.kind === "broken" ? ` ${outcome.problem.cause}` : ""}`,
      remedy: `Comment \`/rebase\` to see it on your branch, push a fix, and ${AGAIN}.`,
      ...(detail && { detail }),
      ...(url && { link: { label: "The run", url } }),
    };
  });
}

export const conflictProblem = (branch: string, files: string[]): Problem =>
  leftBecause(`it conflicts with ${quoted(branch)} in ${listed(files.map(quoted))}`, "Resolve that, push");

export const HEAD_GONE = leftBecause("GitHub no longer has its head", "Push");

export const TOO_LARGE = {
  cause: "It has left the merge queue, because the disk of this Slipway server has no room for its commits.",
  remedy:
    "Take any large files out of them, or ask whoever runs Slipway for more disk space. Then comment `/merge` again.",
};

const BYPASS = "add the App to the bypass list of that ruleset (as `Always`) or protection rule";

/** GitHub's reasons, and the setting behind each. */
const SETTINGS: [RegExp, string][] = [
  [/merge queue/i, 'Turn off "Require merge queue" or `merge.queue`, since a branch can have only one queue'],
  [/\bstack(s|ed)?\b/i, "Take the pull request out of its stack"],
  [/head branch is out of date/i, "GitHub's record of the branch is behind it. Push to the branch"],
  [/not mergeable|already in progress|branch was modified/i, "Wait until GitHub's page shows that it can be merged"],
  [/workflow/i, "Grant the App the `workflows` permission"],
  [/merge commits|linear/i, 'Turn off "Require linear history", or set `merge.method` to `squash` or `rebase`'],
  [
    /through a pull request/i,
    `Under "Require a pull request before merging", ${BYPASS}; or set \`merge.method\` to \`squash\``,
  ],
  [/review/i, `Get the review that "Require approvals" asks for, or ${BYPASS}`],
  [/up to date/i, 'Turn off "Require branches to be up to date before merging", which the queue makes needless'],
  [/sign/i, `Under "Require signed commits", ${BYPASS}`],
  [
    /status check/i,
    `Under "Require status checks to pass", drop the check that doesn't report on candidates, or ${BYPASS}`,
  ],
  [
    /authorized|restrict|creations/i,
    'Under "Restrict who can push", "Restrict updates" or "Restrict creations", allow the App',
  ],
  [/rebased|not allowed/i, "Choose another method"],
];

export function refusalProblem(what: string, reason: string): Problem {
  // A check's name says nothing about the rule.
  const words = reason.replace(/status check "[^"]*"/gi, "status check");
  const [, setting = `In the branch's protection, ${BYPASS}`] = SETTINGS.find(([pattern]) => pattern.test(words)) ?? [];
  return leftBecause(`GitHub refused ${what}: ${clip(reason, 400)}`, setting);
}

export const mismatchReason = (number: number, commit: string): string =>
  `merging pull request ${number} gave ${quoted(shortSha(commit))}, whose files are not those that were tested`;

export const mismatchProblem = (branch: string, number: number, commit: string): Problem => ({
  cause: `The merge queue of ${quoted(branch)} is halted: ${mismatchReason(number, commit)}.`,
  remedy:
    "Something else was probably pushed at that moment. Check that the branch is sound, then have a maintainer comment `/thaw`.",
});

export const mergeMessage = ({ number, source, title }: MergeQueueEntry): string =>
  withoutSkipMarkers(`Merge pull request #${number} from ${source}\n\n${title}`);

// What the status comment and the gate's checks say.

import { CONFIG_PATH } from "../../../config/location.ts";
import type { FeaturePlan } from "../../../features/shared/feature.ts";
import { runChecksOf } from "../../../features/shared/plan/run-specs.ts";
import type { AssessedState } from "../../../features/shared/plan/state.ts";
import { unique } from "../../../lib/collections.ts";
import type { Problem } from "../../../lib/problem.ts";
import {
  code,
  details,
  fitting,
  link,
  mention,
  paragraphs,
  plain,
  problemList,
  problemText,
} from "../../../lib/text/markdown.ts";
import { clip, listed, shortSha } from "../../../lib/text/words.ts";
import type { Assessment } from "../../../policy/assess.ts";
import {
  type CheckReport,
  CONFIG_CHECK,
  GATE_CHECK,
  headline,
  LABELS_CHECK,
  PART_OF_THE_GATE,
} from "../../../policy/checks/own-checks.ts";
import { leastRole, MERGE } from "../../../policy/commands/permissions.ts";
import type { Comment } from "../../../policy/comment.ts";
import type { Pull } from "../../../policy/facts.ts";
import type { PullSnapshot } from "../../../policy/snapshot.ts";
import { guide } from "../../thread/plan/help.ts";

const greeting = (pull: Pull): string => `Thanks for the pull request, ${mention(pull.author)}.`;

const VOTES = "It looks good to ";

/** Whether a status comment counts that person's vote. A stored format: it is read back when Redis is lost. */
export const namesVoter = (status: string, login: string): boolean =>
  status.split("\n").some(
    (line) =>
      line.startsWith(VOTES) &&
      line
        .slice(VOTES.length, -1)
        .split(/, | and /)
        .includes(plain(login)),
  );

/** Shared by the status comment, the gate's check and the pull request's page. */
export function nextStep({ config, mergedByGitHub }: PullSnapshot, { blockers, merge, refusal }: Assessment): string {
  const asked = merge?.by ? `, as ${plain(merge.by)} asked` : "";
  const mayAsk = !mergedByGitHub && leastRole(MERGE, config) !== "off";
  const mergeIt = config.merge.queue ? "put it in the merge queue" : "merge it";
  return paragraphs(
    mergedByGitHub && !config.merge.queue && problemText(mergedByGitHub),
    merge &&
      (refusal && blockers.length === 0
        ? problemText({ cause: `GitHub refuses the merge: ${refusal}.`, remedy: "Slipway keeps trying." })
        : `Slipway will ${mergeIt}${blockers.length > 0 ? " once nothing blocks it" : " now"}${asked}.`),
    !merge && blockers.length === 0 && mayAsk && `Comment \`/merge\` to ${mergeIt}.`,
  );
}

/** What stands in the way, and what happens next. */
function gateSummary(snapshot: PullSnapshot, assessment: Assessment, progress?: FeaturePlan["progress"]): string {
  const { blockers, steady, lgtm } = assessment;
  const head = code(shortSha(snapshot.pull.head));
  const toPass = steady.toPass.map((name) => code(clip(name, 60)));
  const votes = lgtm.by.length > 0 && `${VOTES}${listed(lgtm.by.map(plain))}.`;
  if (progress) return paragraphs(progress.text, votes);
  return paragraphs(
    blockers.length > 0 ? `⏳ **${head} can't be merged yet.**` : `✅ **Nothing blocks ${head}.**`,
    problemList(steady.problems, 18_000),
    toPass.length > 0 && `Checks that must pass: ${listed(toPass, "and", 30)}.`,
    votes,
    nextStep(snapshot, assessment),
  );
}

type PageLinks = Record<"history" | "queue" | "commands", string | undefined>;

function footer({ config }: PullSnapshot, { history, queue, commands }: PageLinks): string | undefined {
  const pages = { "Test history": history, "Merge queue": config.merge.queue && queue, Commands: commands };
  const links = Object.entries(pages).flatMap(([label, url]) => (url ? link(label, url) : []));
  return links.length > 0 ? `<sub>${links.join(" · ")}</sub>` : undefined;
}

export const statusComment = (
  snapshot: PullSnapshot,
  assessment: Assessment,
  progress?: FeaturePlan["progress"],
  links?: PageLinks,
): Comment => ({
  body: paragraphs(
    greeting(snapshot.pull),
    gateSummary(snapshot, assessment, progress),
    ...fitting(assessment.sections, 28_000),
    details("Commands and labels", guide(snapshot)),
    links && footer(snapshot, links),
  ),
});

export const closedStatusComment = (pull: Pull): Comment => ({
  body: paragraphs(
    greeting(pull),
    pull.state === "merged"
      ? `🟣 **${code(shortSha(pull.head))} was merged into ${code(pull.baseBranch)}.**`
      : `**Closed at ${code(shortSha(pull.head))} without merging.**`,
  ),
  editOnly: true,
});

const verdict = (name: string, problems: Problem[], title: string, summary: string): CheckReport =>
  problems.length > 0
    ? { name, state: "failure", title: headline(problems), summary: problemList(problems) }
    : { name, state: "success", title, summary };

export function gateReport(
  state: AssessedState,
  progress: FeaturePlan["progress"],
  twin: Problem | undefined,
): CheckReport {
  const { assessment, config } = state;
  const blockers = assessment.blockers.length === 0 && twin ? [twin] : assessment.steady.problems;
  // With a merge queue, a green gate would let GitHub's merge button skip the queue.
  const hasQueue = config.merge.queue !== undefined;
  const unblocked = progress?.title ?? (hasQueue ? "Ready for the merge queue" : "Ready to merge");
  return {
    name: GATE_CHECK,
    state: blockers.length > 0 || hasQueue ? "in_progress" : "success",
    title: blockers.length > 0 ? headline(blockers) : unblocked,
    summary: gateSummary(state, assessment, progress),
  };
}

export function ruleReports({ assessment, proposedConfigProblems }: AssessedState): CheckReport[] {
  const whose = proposedConfigProblems ? `${code(CONFIG_PATH)} as this pull request leaves it` : "The configuration";
  return [
    verdict(CONFIG_CHECK, assessment.configProblems, "The configuration is valid", `${whose} has no errors.`),
    verdict(LABELS_CHECK, assessment.labelProblems, "The labels are in order", "No label is missing, and none blocks."),
  ];
}

const NOT_RUN = {
  state: "failure",
  title: "Not run in GitHub's merge queue",
  summary: `Slipway runs jobs on pull requests and in its own merge queue. Require only \`${GATE_CHECK}\`, which covers the pull request's jobs, or use \`merge.queue\`.`,
} as const;

/** GitHub's own merge queue waits for every required check on its group's commit, and holds up everyone meanwhile. */
export function groupReports(pullState: AssessedState, reports: CheckReport[]): CheckReport[] {
  const jobs = runChecksOf(pullState);
  const own = pullState.requiredChecks.filter((each) => each.startsWith("slipway/") || jobs.includes(each));
  return unique([...own, GATE_CHECK]).map((name) => {
    const { state, title, summary } =
      (PART_OF_THE_GATE.includes(name) && reports.find((each) => each.name === name)) || NOT_RUN;
    return { name, title, summary, state: state === "queued" || state === "in_progress" ? "failure" : state };
  });
}

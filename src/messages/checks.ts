import { CONFIG_PATH } from "../config/location.ts";
import type { Assessment, Facts } from "../policy/assess.ts";
import { CONFIG_CHECK, GATE_CHECK, LABELS_CHECK } from "../policy/checks.ts";
import type { QueueStanding } from "../policy/queue/ticket.ts";
import type { RunView } from "../policy/runs.ts";
import type { Problem } from "../problem.ts";
import { type CheckReport, headline, notNeeded } from "./check-report.ts";
import { code, problemList } from "./markdown.ts";
import { queueTitle } from "./queue.ts";
import { type ResultLinks, runReport } from "./runs.ts";
import { gateSummary } from "./status.ts";

const verdict = (name: string, problems: Problem[], title: string, summary: string): CheckReport =>
  problems.length > 0
    ? { name, state: "failure", title: headline(problems), summary: problemList(problems) }
    : { name, state: "success", title, summary };

export function gateReport(facts: Facts, assessment: Assessment, queued?: QueueStanding, twin?: Problem): CheckReport {
  const blockers = assessment.blockers.length === 0 && twin ? [twin] : assessment.blockers;
  // With a queue, an open gate would let GitHub's own button skip it.
  const hasQueue = facts.config.merge.queue !== undefined;
  const unblocked = queued ? queueTitle(queued) : hasQueue ? "Ready for the merge queue" : "Ready to merge";
  return {
    name: GATE_CHECK,
    state: blockers.length > 0 || hasQueue ? "in_progress" : "success",
    title: blockers.length > 0 ? headline(blockers) : unblocked,
    summary: gateSummary(facts, assessment, queued),
  };
}

/** Every check but the gate. */
export function checkReports(
  facts: Facts,
  assessment: Assessment,
  review: CheckReport,
  linksOf: (run: RunView) => ResultLinks,
): CheckReport[] {
  const whose = facts.proposedConfigProblems
    ? `${code(CONFIG_PATH)} as this pull request leaves it`
    : "The configuration";
  return [
    verdict(CONFIG_CHECK, assessment.configProblems, "The configuration is valid", `${whose} has no errors.`),
    verdict(LABELS_CHECK, assessment.labelProblems, "The labels are in order", "No label is missing, and none blocks."),
    review,
    ...facts.runs.map((run) => runReport(run, linksOf(run))),
    ...facts.notApplicable.map((name) => notNeeded(name, "No changed file matches its `paths`.")),
  ];
}

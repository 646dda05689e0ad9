// Brings what GitHub shows in line with what was decided. Nothing is written when nothing changed.
import { cancelCheck, type OwnCheck, showCheck } from "../../github/checks.ts";
import { changeLabels, createMissingLabels, repositoryLabels } from "../../github/labels.ts";
import type { CheckReport } from "../../messages/check-report.ts";
import { GATE_CHECK, REVIEW_CHECK } from "../../policy/checks.ts";
import { definitionOf, type LabelDefinition, type LabelPlan } from "../../policy/labels.ts";
import { pullPath, runPath } from "../../web/paths.ts";
import { inTheLead } from "./gate.ts";
import { urlOf } from "./pages.ts";
import type { Step } from "./step.ts";

export async function publishLabels(
  step: Step,
  existing: string[],
  definitions: LabelDefinition[],
  plan: LabelPlan,
): Promise<void> {
  const { api, pull, record } = step;
  record.labels = plan.during;
  await step.save();
  const known = existing.length;
  await createMissingLabels(api, existing, [...definitions, ...plan.add.map(definitionOf)]);
  // The changed list costs one call whenever it is next read. This way no command pays for it.
  if (existing.length > known) await repositoryLabels(api);
  await changeLabels(api, pull.number, plan.add, plan.remove);
  record.labels = plan.after;
}

/** With open twins, only the gate is one for all; their other checks would outdo each other for ever. */
export async function publishChecks(
  step: Step,
  own: OwnCheck[],
  reports: CheckReport[],
  hasTwins = false,
): Promise<void> {
  const { api, pull, record, ref } = step;
  const isReported = (check: { name: string }) => reports.some(({ name }) => name === check.name);
  const stillShown = (check: { name: string; sha: string }) =>
    check.sha === pull.head && (isReported(check) || record.runs.some((run) => run.check === check.name));
  const why =
    pull.state === "open"
      ? "A push or a change of configuration superseded it."
      : `The pull request was ${pull.state}.`;
  for (const { id } of record.openChecks.filter((check) => !stillShown(check))) await cancelCheck(api, id, why);

  const open = record.openChecks.filter((check) => stillShown(check) && !isReported(check));
  for (const report of reports) {
    const path = report.runId && report.name !== REVIEW_CHECK ? runPath(ref, report.runId) : pullPath(ref);
    const known = hasTwins && report.name !== GATE_CHECK ? own : inTheLead(own, pull.number, report);
    const id = await showCheck(api, pull, known, { ...report, detailsUrl: urlOf(step, path) });
    const isUnfinishedRun = "runId" in report && (report.state === "queued" || report.state === "in_progress");
    if (isUnfinishedRun) open.push({ id, name: report.name, sha: pull.head });
  }
  record.openChecks = open;
}

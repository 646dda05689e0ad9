// Which of Slipway's checks are written, in which order, and what each write is worth.

import type { AssessedState } from "../../../features/shared/plan/state.ts";
import type { Worth } from "../../../policy/allowance.ts";
import {
  type CheckReport,
  CONFIG_CHECK,
  GATE_CHECK,
  LABELS_CHECK,
  latestOwn,
  PART_OF_THE_GATE,
} from "../../../policy/checks/own-checks.ts";
import type { Write } from "./writes.ts";

/** Every write costs, so a check with nothing to say is left out until it is required, or has been shown. */
function hasNothingToSay(state: AssessedState, report: CheckReport): boolean {
  const { config, proposedConfigProblems, requiredChecks, runs, own, pull } = state;
  const { name } = report;
  if (latestOwn(own, pull.number, name)) return false;
  // The gate stays closed for a job that merely waits for another.
  if (runs.some(({ definition, heldBack, waiver }) => definition.check === name && heldBack?.justWaits && !waiver))
    return true;
  if (report.state !== "success" || requiredChecks.includes(name)) return false;
  if (name === CONFIG_CHECK) return proposedConfigProblems === undefined;
  return name === LABELS_CHECK && Object.keys(config.labels.require).length + config.labels.needs.length === 0;
}

interface Shown {
  reports: CheckReport[];
  /** Undefined where it isn't to be written here. */
  gate: CheckReport | undefined;
  hasTwins: boolean;
  precedesMerge: boolean;
}

export function planCheckWrites(state: AssessedState, { reports: all, gate, hasTwins, precedesMerge }: Shown): Write[] {
  const { own, pull } = state;
  const isShown = ({ name }: Pick<CheckReport, "name">) => latestOwn(own, pull.number, name) !== undefined;
  const write = (reports: CheckReport[], worth?: Worth): Write[] =>
    reports.length > 0 ? [{ type: "checks", own, reports, hasTwins, precedesMerge, worth }] : [];
  const reports = all.filter((report) => !hasNothingToSay(state, report));
  const cancel: Write = { type: "cancel-checks", reported: all.map(({ name }) => name) };
  if (precedesMerge || gate?.state === "success")
    return [cancel, ...write([...reports, ...(gate ? [gate] : [])], "merge")];

  // That a job has started can wait. If it ends first, only its result is written.
  const isStart = (report: CheckReport) => report.state === "in_progress" && !isShown(report);
  const rules = reports.filter(({ name }) => PART_OF_THE_GATE.includes(name));
  const jobs = reports.filter((report) => !rules.includes(report));
  const isFirstGate = !isShown({ name: GATE_CHECK });
  const results = jobs.filter((job) => !isStart(job));
  return [
    cancel,
    ...write(rules),
    ...write(gate && isFirstGate ? [gate] : [], "gate"),
    ...write(results),
    ...write(jobs.filter(isStart), "cosmetic"),
    ...write(gate && !isFirstGate ? [gate] : []),
  ];
}

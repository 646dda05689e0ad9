// Where the other bot's labels and merges differ from what Slipway would do, and Slipway's reasons.

import { TIDE_STATUS } from "../../../features/shared/plan/stand-ins.ts";
import type { AssessedState } from "../../../features/shared/plan/state.ts";
import type { Problem } from "../../../lib/problem.ts";
import { hasName } from "../../../lib/text/patterns.ts";
import { clip, listed, quoted } from "../../../lib/text/words.ts";
import { isGreen, REVIEW_CHECK } from "../../../policy/checks/own-checks.ts";
import { latestAttempts } from "../../../policy/checks/standing-checks.ts";
import type { Message } from "../../../policy/commands/message.ts";
import { howToUnhold } from "../../../policy/commands/permissions.ts";
import type { ExternalCheck } from "../../../policy/facts.ts";
import { APPROVED_LABEL, HOLD_LABEL, LGTM_LABEL } from "../../../policy/labels.ts";
import { lgtmProblems, requestedChangesProblems } from "../../../policy/lgtm.ts";
import type { CommandRecord } from "../../../policy/overview.ts";
import type { Finding } from "../../../policy/shadow.ts";

interface Evidence {
  /** All of other CI's checks, Tide's among them. */
  checks: ExternalCheck[];
  commands: CommandRecord[];
  /** The commands from before Slipway watched. */
  earlier: Message[];
}

const MAX_REASONS = 8;
const OLD_VOTES = "Slipway counts no `/lgtm` or `/approve` from before it began to watch.";

const causes = (problems: Problem[] = []): string[] => problems.map(({ cause }) => cause);

const finding = (kind: Finding["kind"], summary: string, reasons: string[], restsOnOldVotes = false): Finding => ({
  kind,
  summary,
  reasons: [...(restsOnOldVotes ? [OLD_VOTES] : []), ...reasons].slice(0, MAX_REASONS).map((each) => clip(each, 400)),
  ...(restsOnOldVotes && { restsOnOldVotes }),
});

const refused = ({ commands }: Evidence, typedAs: RegExp): string[] =>
  commands
    .filter(({ typed, outcome }) => outcome === "refused" && typedAs.test(typed))
    .slice(-2)
    .map(({ by, typed, reason = "" }) => `Slipway would have refused ${by}'s ${quoted(typed)}: ${reason}`);

const hasOld = ({ earlier }: Evidence, ...names: string[]): boolean =>
  earlier.some(({ calls }) => calls.some(({ name }) => hasName(names, name)));

const missingVotes = ({ assessment, config }: AssessedState): string[] =>
  causes(lgtmProblems(assessment.lgtm, Math.max(1, config.approval.lgtm), ""));

function labelFindings(state: AssessedState, evidence: Evidence): Finding[] {
  const { assessment, approval, commandState, config } = state;
  const { lgtm, labels } = assessment;
  const compare = (kind: Finding["kind"], label: string, whyOn: string[], whyOff: string[], isOld = false) => {
    if (hasName(labels.add, label))
      return [finding(kind, `It lacks the label ${quoted(label)}, which Slipway would put on.`, whyOn)];
    return hasName(labels.remove, label)
      ? [finding(kind, `It has the label ${quoted(label)}, which Slipway would take off.`, whyOff, isOld)]
      : [];
  };
  return [
    ...compare(
      "lgtm",
      LGTM_LABEL,
      [`Slipway counts a vote by ${listed(lgtm.by)} for this version.`],
      [...missingVotes(state), ...causes(requestedChangesProblems(lgtm, [])), ...refused(evidence, /^\/lgtm/i)],
      hasOld(evidence, "lgtm") && lgtm.outdated.length === 0,
    ),
    ...compare(
      "approved",
      APPROVED_LABEL,
      ["An owner of each changed file has approved."],
      [...causes(approval?.blockers), ...refused(evidence, /^\/approve/i)],
      hasOld(evidence, "approve"),
    ),
    ...compare(
      "hold",
      HOLD_LABEL,
      [
        `${listed(commandState.holds.map(({ author }) => author))} put it on hold. ${howToUnhold(config)}`,
        ...refused(evidence, /^\/(unhold|remove-hold|hold cancel)/i),
      ],
      ["Every hold has been lifted."],
    ),
  ];
}

const notRun = ({ jobsNotRun = [] }: AssessedState): string[] => {
  const names = jobsNotRun.flatMap(({ check, hasStandIn }) => (hasStandIn ? [] : quoted(check)));
  return names.length > 0 ? [`This leaves out ${listed(names)}, which nobody ran.`] : [];
};

export const wouldMerge = ({ assessment, record }: AssessedState): boolean =>
  assessment.blockers.length === 0 && assessment.merge !== undefined && record.active;

export function findingsWhileOpen(state: AssessedState, evidence: Evidence): Finding[] {
  const { assessment, own } = state;
  const findings = labelFindings(state, evidence);
  // Tide's status passes while the pull request waits its turn in the merge pool, so Tide agrees.
  const isInPool = latestAttempts(evidence.checks).some((it) => it.name === TIDE_STATUS && it.state === "passed");
  if (wouldMerge(state) && !isInPool) {
    const by = assessment.merge?.by;
    const why = by
      ? `Nothing blocks it, and ${by} commented \`/merge\`.`
      : "Nothing blocks it, and `merge.auto` is on.";
    findings.push(finding("unmerged", "Slipway would merge it, and the other bot hasn't.", [why, ...notRun(state)]));
  }
  if (isGreen(own) && assessment.blockers.length > 0) {
    const summary = "Its gate is still green from before shadow mode, and Slipway would close it.";
    findings.push(finding("stale-gate", summary, causes(assessment.blockers)));
  }
  return findings;
}

/** A review that Slipway had no time to make is no objection. Nor is a base branch that has gone since. */
export function findingsAtMerge(state: AssessedState, evidence: Evidence): Finding[] {
  const { assessment, approval, base } = state;
  const reasons = causes(assessment.blockers).filter((cause) => cause !== `Waiting for ${quoted(REVIEW_CHECK)}.`);
  if (reasons.length === 0 || !base) return [];
  const forOldVotes = [
    ...(hasOld(evidence, "lgtm") && assessment.lgtm.outdated.length === 0 ? missingVotes(state) : []),
    ...(hasOld(evidence, "approve") ? causes(approval?.blockers) : []),
  ];
  const isOld = reasons.every((reason) => forOldVotes.includes(reason));
  const all = [...reasons, ...refused(evidence, /^\/(lgtm|approve|unhold|remove-hold|hold cancel)/i)];
  return [finding("merged", "It was merged, and Slipway would have blocked it.", all, isOld)];
}

// The plan for an open pull request: show where it stands, or merge it.

import { pullPath, sectionPath } from "../../../config/page-urls.ts";
import type { FeaturePlan, Result } from "../../../features/shared/feature.ts";
import { type AssessedState, addReply, type PullState, patched, urlOf } from "../../../features/shared/plan/state.ts";
import { hasName } from "../../../lib/text/patterns.ts";
import { shortSha } from "../../../lib/text/words.ts";
import { GATE_CHECK, inTheLead, isGreen } from "../../../policy/checks/own-checks.ts";
import { commandStateOf, keyOf } from "../../../policy/command-log.ts";
import { readMarker } from "../../../policy/comment.ts";
import { APPROVED_LABEL, definitionOf, labelDefinitions } from "../../../policy/labels.ts";
import { afterRefusal, waitAfter, withRefusal } from "../../../policy/refusals.ts";
import type { GreenGate } from "../../../store/repos.ts";
import { assessPull, type Status } from "./assess.ts";
import { planCheckWrites } from "./checks.ts";
import type { News } from "./commands.ts";
import { planDigest } from "./digest.ts";
import { planHistory } from "./history.ts";
import { gateReport, groupReports, ruleReports, statusComment } from "./reports.ts";
import { joinPlans, type Plan, soonest, type Write } from "./writes.ts";

/** Why the pull request is observed again: to confirm Slipway's own merge, or the merge queue's. */
export type Purpose = "merge" | "land";

export function planOpen(status: Status, { missed }: News, purpose: Purpose | undefined): Plan {
  const { state: assessed, patch, isClear, twin, requeueInMs } = assessPull(status, missed);
  const features = joinPlans(
    assessed,
    status.features.map(({ feature, seen }) => ({ feature, plan: (state) => feature.plan?.(state, seen) })),
  );
  const state = patched(assessed, features.patch);
  const { pull, record, config, assessment, own, contents } = state;
  const history = planHistory(state, status.history, features.progress);
  const saves: Write[] = [{ type: "record", patch: { ...patch, ...features.patch } }, history];
  const digest: Write = { type: "digest", digest: planDigest(state, status.checks.external) };

  if (record.ticket && purpose === "land") {
    const leading = inTheLead(own, pull.number, { name: GATE_CHECK, state: "success" });
    return { writes: [...saves, digest], next: { do: "land", key: record.ticket.key, own: leading } };
  }
  const ready = assessment.blockers.length === 0 && record.active && !config.merge.queue ? assessment.merge : undefined;
  if (ready && purpose === "merge" && (isGreen(own) || twin)) {
    const settle: Write = { type: "settle", patch: { owesEffects: undefined } };
    return {
      writes: [...saves, { type: "merge", ...ready }, { type: "answers" }, settle, digest],
      next: { do: "finish" },
    };
  }

  const gate = gateReport(state, features.progress, twin);
  const closesGate = isGreen(own) && gate.state !== "success";
  // What interrupts may yet block the merge, so the gate doesn't turn green before the next observation.
  const waits = features.isInterrupted && gate.state === "success" && !isGreen(own);
  const opensGate = gate.state === "success" && !waits;
  // "Slipway will merge it now" would be replaced within a second. If the merge doesn't come, the next plan says it.
  const isFleeting =
    ready !== undefined &&
    !(purpose || state.isResumed || assessment.refusal || features.progress) &&
    state.thread.own.some(({ body }) => readMarker(body)?.topic === "status");
  const reports = [...ruleReports(state), ...features.checks];
  const writes: Write[] = [
    ...saves,
    ...features.writes,
    { type: "mark-gate", isClear, roles: opensGate ? rolesBehind(state) : undefined },
    ...planCheckWrites(state, {
      reports,
      gate: closesGate || waits || (isFleeting && isGreen(own) && opensGate) ? undefined : gate,
      hasTwins: status.twins.length > 0,
      precedesMerge: Boolean(ready && !closesGate),
    }),
  ];
  if (closesGate) writes.push({ type: "close-gate", own, report: gate });
  if (record.mergeGroup && !waits)
    writes.push({ type: "merge-group", sha: record.mergeGroup, reports: groupReports(state, [...reports, gate]) });
  if (features.isInterrupted) return { writes, next: { do: "reread" } };

  // A pull request that was open before Slipway came gets only checks, until something happens on it.
  if (record.active) writes.push(...planStatus(state, features.progress, isFleeting));
  writes.push(
    { type: "answers" },
    { type: "settle", patch: { ...features.settled, ...(!ready && { owesEffects: undefined }) } },
  );
  if ("error" in contents) return { writes, next: { do: "throw", error: contents.error } };
  const finish = {
    do: "finish",
    requeueInMs: soonest(requeueInMs, features.requeueInMs, missed.doubts.length > 0 ? 1000 : undefined),
  } as const;
  if (!ready) return { writes: [...writes, digest], next: finish };
  // Any write that is held back would hold up the merge.
  return { writes: [...writes, digest].map((write) => ({ ...write, worth: "merge" })), next: { do: "confirm", state } };
}

function planStatus(state: AssessedState, progress: FeaturePlan["progress"], isFleeting: boolean): Write[] {
  const { ref, config, ownership, assessment } = state;
  const { add, remove, during, after } = assessment.labels;
  const links = {
    history: urlOf(state, pullPath(ref)),
    queue: urlOf(state, sectionPath(ref, "queue")),
    commands: urlOf(state, sectionPath(ref, "commands")),
  };
  const definitions = [
    ...labelDefinitions(config),
    ...[...(ownership ? [APPROVED_LABEL] : []), ...add].map(definitionOf),
  ];
  const comment = statusComment(state, assessment, progress, links);
  return [
    { type: "record", patch: { labels: during } },
    ...(isFleeting ? [] : [{ type: "comment", topic: "status", comment } as const]),
    { type: "labels", definitions, add, remove, after: { labels: after } },
  ];
}

/** The roles of the people whose votes and approvals count. Without OWNERS, only people with a role count. */
function rolesBehind({ roles, commandState, hasOwners, assessment }: AssessedState): GreenGate["roles"] {
  const people = [...assessment.lgtm.by, ...commandState.approvals.map(({ author }) => author)];
  return [...roles].filter(([login, role]) => hasName(people, login) && (hasOwners || role !== "anyone"));
}

/** The merge request stays after GitHub's refusal: what GitHub wants, such as one more review, may yet come. */
export function afterRefusedMerge(state: PullState, by: string | undefined, reason: string): Result {
  const { pull, record } = state;
  const refusal = withRefusal(record.refusal, pull.head, reason);
  const requeueInMs = waitAfter(refusal);
  if (refusal.reason === undefined) return { patch: { refusal }, requeueInMs };
  const problem = {
    cause: `Nothing of Slipway's blocks it, but GitHub refused the merge: ${reason}.`,
    remedy: `${afterRefusal(reason)} \`/merge cancel\` withdraws the request.`,
  };
  const { merge: request } = commandStateOf(record.ledger);
  const key = `${request ? keyOf(request) : "auto"}.refused.${shortSha(pull.head)}`;
  const patch = { refusal, ...addReply(state, { key, to: by ?? pull.author, typed: "/merge", problems: [problem] }) };
  // The next observation puts a new reason in the status comment.
  return refusal.reason === record.refusal?.reason ? { patch, requeueInMs } : { patch, reread: "later" };
}

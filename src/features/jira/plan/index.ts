import type { JiraSettings } from "../../../config/settings.ts";
import type { Problem } from "../../../lib/problem.ts";
import { matchesRepository } from "../../../lib/text/patterns.ts";
import type { Contribution } from "../../../policy/gate.ts";
import type { FeaturePlan } from "../../shared/feature.ts";
import { endedInShadow, type PullState } from "../../shared/plan/state.ts";
import { findingOf, type JiraMemory, jiraLabels, readTitle, rulesFor } from "./verdict.ts";
import { jiraSection, NO_SITE, NOT_ALLOWED, outageProblem, unusableSection } from "./wording.ts";

declare module "../../../store/pull-record.ts" {
  interface PullRecord {
    jira?: JiraMemory;
  }
}

/** Undefined where Jira is off, or the server has no Jira site for this repository. */
export type SeenJira = { memory: JiraMemory; nowMs: number } | undefined;

export function serverFor({ settings: { jira }, ref }: PullState): JiraSettings | Problem {
  if (!jira) return NO_SITE;
  return matchesRepository(jira.repos, ref) ? jira : NOT_ALLOWED;
}

export function jiraGate(state: PullState, seen: SeenJira): Contribution | undefined {
  const { config, pull } = state;
  if (!config.jira) return undefined;
  const rules = rulesFor(config.jira, pull.baseBranch);
  const server = serverFor(state);
  if ("cause" in server) {
    const labels = { mirrored: jiraLabels(undefined) };
    return rules.required ? { blockers: [server], labels } : { blockers: [], labels, status: unusableSection(server) };
  }

  const reference = readTitle(pull.title, rules.projects);
  const { verdicts, outage } = seen?.memory ?? {};
  const finding = verdicts && findingOf(reference, verdicts, rules);
  const trouble = outage && outageProblem(outage, reference.runs.flat());
  return {
    blockers: rules.required ? (trouble ? [trouble] : (finding?.problems ?? [])) : [],
    labels: { mirrored: jiraLabels(finding) },
    status: jiraSection({ ...rules, site: server.site, finding, outage: trouble }) || undefined,
    requeueInMs: seen && outage && Math.max(1, outage.retryAt - seen.nowMs),
  };
}

export const planMoves = ({ pull, config, record }: PullState): FeaturePlan<{ type: "move-issues" }> =>
  pull.state === "merged" &&
  config.jira &&
  record.jira &&
  record.jira.afterMerge !== "done" &&
  !endedInShadow({ pull, record })
    ? { effects: [{ type: "move-issues" }] }
    : {};

// Puts what Slipway would have done into words. Each text completes "Slipway would have …".

import { createHash } from "node:crypto";
import { backportRequests, labelledBranches } from "../../../features/backports/plan/requests.ts";
import type { AssessedState, PullState, ThreadState } from "../../../features/shared/plan/state.ts";
import { unique } from "../../../lib/collections.ts";
import { hasName, sameName } from "../../../lib/text/patterns.ts";
import { clip, listed, quoted } from "../../../lib/text/words.ts";
import { headline } from "../../../policy/checks/own-checks.ts";
import { HOLD_LABEL, isSlipwaysLabel } from "../../../policy/labels.ts";
import type { CommandRecord } from "../../../policy/overview.ts";
import type { Deed } from "../../../policy/shadow.ts";
import type { Build } from "../../../store/pushes.ts";
import type { Write } from "../../pull/plan/writes.ts";
import { wouldMerge } from "./findings.ts";

/** The same words on the same occasion are one deed. */
const deed = (place: Omit<Deed, "id" | "text">, text: string, occasion = place.head): Deed => ({
  ...place,
  text: clip(text, 600),
  id: createHash("sha256")
    .update(JSON.stringify([place.number, occasion, text]))
    .digest("base64url")
    .slice(0, 16),
});

const placeOf = ({ subject: { number, title, head, readAt }, isIssue }: ThreadState) => ({
  ...{ number, title, head, at: readAt },
  ...(isIssue && { isIssue }),
});

export const commandDeeds = (state: ThreadState, commands: CommandRecord[]): Deed[] =>
  commands.map(({ key, at, by, typed, outcome, reason }) =>
    deed({ ...placeOf(state), at }, `${outcome} ${by}'s ${quoted(typed)}${reason ? `: ${reason}` : "."}`, key),
  );

const names = (items: string[]) => listed(items.map(quoted), "and", 10);

/** The labels that Slipway would have put on, whether or not the other bot was quicker. */
export function ownLabels({ assessment: { labels }, commandState, config, record }: AssessedState): string[] {
  const isOwn = (name: string) =>
    sameName(name, HOLD_LABEL) ? commandState.holds.length > 0 : isSlipwaysLabel(name, config);
  return record.active ? labels.resulting.filter((name) => isOwn(name) || hasName(labels.add, name)) : [];
}

/** Effects that aren't listed are Slipway's own housekeeping. */
const EFFECTS: Record<string, string> = {
  "request-reviews": "asked owners for reviews.",
  retest: "run the failed checks again.",
  "release-workflows": "started the workflows that wait for approval.",
};

function writeText(write: Write): string | undefined {
  if (write.type === "effect") return EFFECTS[write.effect.type];
  const isPosted = write.type === "comment" && write.comment && !write.comment.editOnly;
  return isPosted ? `posted its ${write.topic} comment.` : undefined;
}

/** `writes` are the features' comments and effects. */
export function statusDeeds(state: AssessedState, writes: Write[]): Deed[] {
  const { assessment, record, config, jobsNotRun = [] } = state;
  const { blockers, merge, labels } = assessment;
  const [before, now] = [record.shadow?.labels ?? [], ownLabels(state)];
  const added = now.filter((name) => !hasName(before, name));
  const removed = record.active
    ? unique([...before.filter((name) => !hasName(labels.resulting, name)), ...labels.remove])
    : [];
  const jobs = (hasStandIn: boolean) => jobsNotRun.flatMap((job) => (job.hasStandIn === hasStandIn ? job.check : []));
  const [stoodIn, unrun] = [jobs(true), jobs(false)];
  const texts = [
    unrun.length > 0 &&
      `run ${names(unrun)}. Not run, and left out of the gate until other CI reports under that name.`,
    stoodIn.length > 0 && `run ${names(stoodIn)}. Not run: the other bot's result stands in.`,
    ...added.map((name) => `put on the label ${quoted(name)}.`),
    ...removed.map((name) => `taken off the label ${quoted(name)}.`),
    ...writes.map(writeText),
    blockers.length > 0 ? `kept the gate closed: ${headline(blockers)}` : "found that nothing blocks it.",
    wouldMerge(state) &&
      (config.merge.queue ? "put it in the merge queue." : `merged it, by the ${merge?.method} method.`),
  ];
  return texts.flatMap((text) => (text ? deed(placeOf(state), text) : []));
}

export function mergedDeeds(state: PullState): Deed[] {
  const { record, pull, config } = state;
  const branches = backportRequests(record.ledger, pull, labelledBranches(pull)).map(({ branch }) => branch);
  const movesIssues = config.jira?.stateAfterMerge && record.jira?.runs.length;
  const texts = [
    ...branches.map((branch) => `opened a backport to ${quoted(branch)}.`),
    ...(movesIssues ? ["moved its Jira issues."] : []),
  ];
  return texts.map((text) => deed(placeOf(state), text));
}

export const buildDeeds = (builds: Build[], at: number): Deed[] =>
  builds
    .filter(({ jobs }) => jobs.length > 0)
    .map(({ branch, sha, jobs }) =>
      deed(
        { number: 0, title: branch, head: sha, at },
        `run ${names(jobs.map(({ run }) => run.check))}.`,
        `${branch} ${sha}`,
      ),
    );

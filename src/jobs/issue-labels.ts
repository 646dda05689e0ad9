// Keeps the labels of `labels.needs` on an issue.

import type { ThreadState } from "../features/shared/plan/state.ts";
import { isInterruption } from "../features/shared/retry.ts";
import type { ReconcileContext } from "../features/shared/services.ts";
import { changeLabels, createMissingLabels } from "../github/issues.ts";
import type { RepoApi } from "../github/repo.ts";
import { definitionOf, neededLabels, planLabels } from "../policy/labels.ts";
import { observeConfig } from "./thread/observe.ts";

/** Fewer than it takes for the thread to be told, since nobody there has asked for anything. */
const MAX_FAILURES = 6;

export const keepsIssueLabels = ({ labels }: ThreadState["config"]): boolean =>
  labels.needs.some(({ on }) => on.includes("issue"));

/** All that an issue's opening or labelling costs a repository without such labels is this read. */
export async function mayNeedLabels({ ref, repos, failures, log }: ReconcileContext, api: RepoApi): Promise<boolean> {
  try {
    return keepsIssueLabels((await observeConfig({ api, ref, repos })).config);
  } catch (error) {
    if (isInterruption(error) || failures < MAX_FAILURES) throw error;
    log.warn({ err: error }, "An issue's labels go unchecked, since the configuration can't be read");
    return false;
  }
}

export async function showNeededLabels(api: RepoApi, { subject, config, existingLabels, record }: ThreadState) {
  if (subject.state !== "open") return;
  const mirrored = neededLabels(subject.labels, config.labels, "issue");
  const { add, remove } = planLabels(subject.labels, { mirrored, kept: [], offered: [] }, record.labels);
  await createMissingLabels(api, existingLabels, add.map(definitionOf));
  await changeLabels(api, subject.number, add, remove);
}

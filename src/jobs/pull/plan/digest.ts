// What a reconcile has accounted for, in a form that a sweep can compare with GitHub's listings.

import { runChecksOf } from "../../../features/shared/plan/run-specs.ts";
import type { AssessedState } from "../../../features/shared/plan/state.ts";
import type { ListedPull, OwnWrites } from "../../../github/changes.ts";
import { latestAttempts } from "../../../policy/checks/standing-checks.ts";
import type { ExternalCheck, Pull } from "../../../policy/facts.ts";
import { hashOf } from "../../../policy/hash.ts";
import type { Digest } from "../../../store/repos.ts";
import { footingOf } from "../../base/plan/footing.ts";

function shapeOf(pull: Pick<Pull, "head" | "baseBranch" | "title" | "body" | "draft" | "labels">): string {
  const labels = new Set(pull.labels.map((name) => name.toLowerCase()));
  return hashOf([pull.head, pull.baseBranch, pull.title, pull.body, String(pull.draft), ...[...labels].sort()]);
}

export const reviewsHash = (reviews: { id: number; state: string }[]): string =>
  hashOf(reviews.map(({ id, state }) => `${id} ${state}`).sort());

export const checksHash = (checks: ExternalCheck[]): string =>
  hashOf(checks.map(({ name, attempt, state }) => `${name} ${attempt} ${state}`).sort());

/** How many of other CI's checks have yet to pass. */
function outstandingChecks(checks: ExternalCheck[], required: string[]): number {
  const absent = required.filter((name) => !name.startsWith("slipway/") && !checks.some((it) => it.name === name));
  return latestAttempts(checks).filter(({ state }) => state !== "passed").length + new Set(absent).size;
}

export function digestOf(pull: Pull, writes: OwnWrites): Pick<Digest, "head" | "shape" | "until"> {
  const kept = pull.labels.filter((name) => !writes.labels.has(name.toLowerCase()));
  const added = [...writes.labels].filter(([, isAdded]) => isAdded).map(([name]) => name);
  return {
    head: pull.head,
    shape: shapeOf({ ...pull, labels: [...kept, ...added] }),
    until: Math.max(pull.updatedAt, writes.lastAt),
  };
}

/** "spoken": only `updatedAt` has changed, as it does after a comment or a review. */
export function changeOf(listed: ListedPull, digest: Digest): "changed" | "spoken" | undefined {
  if (!listed.isOpen || shapeOf(listed) !== digest.shape) return "changed";
  return listed.updatedAt > digest.until ? "spoken" : undefined;
}

export function planDigest(state: AssessedState, checks: ExternalCheck[]) {
  const { record, thread, requiredChecks } = state;
  const own = runChecksOf(state);
  const outstanding = outstandingChecks(checks, [
    ...requiredChecks.filter((name) => !own.includes(name)),
    ...(record.expected?.awaited ?? []),
  ]);
  const { merge, blockers } = state.assessment;
  return {
    reviews: reviewsHash(thread.reviews),
    checks: outstanding > 0 ? checksHash(checks) : undefined,
    awaitsMerge: record.active && merge !== undefined && blockers.length > 0 && blockers.length <= outstanding,
    footing: footingOf(state),
  };
}

// How a pass ranks for GitHub's allowance.
import { PATIENCE_MS, Throttled, type Urgency } from "../github/throttle.ts";
import type { StagingStatus } from "../policy/staging.ts";
import type { PullRef } from "../pull-ref.ts";
import { hasCommands } from "../store/pull-record.ts";
import type { Lane } from "../store/queues.ts";
import type { Services } from "./services.ts";

export interface Rank {
  urgency: Urgency;
  /** Only reading can tell whether its green gate must close, so it reads even when it may not write. */
  mayRetract: boolean;
}

export const stagingTrouble = (status: StagingStatus | undefined): number | undefined =>
  status?.phase === "ready" ? status.trouble?.sinceMs : undefined;

export async function rankOf({ pulls }: Services, lane: Lane, ref: PullRef, isBackground: boolean): Promise<Rank> {
  if (lane !== "pull" && lane !== "issue") return { urgency: "ordinary", mayRetract: false };
  const [{ notes }, record, staged] = await Promise.all([
    pulls.inbox(ref),
    pulls.record(ref),
    pulls.stagingStatus(ref),
  ]);
  const mayRetract = record?.gate?.mayBeGreen ?? false;
  const trouble = stagingTrouble(staged);
  const isUntold = trouble !== undefined && trouble !== record?.shownTrouble;
  if (notes.some(hasCommands) || record?.owesEffects || isUntold) return { urgency: "command", mayRetract };
  return { urgency: isBackground ? "background" : "ordinary", mayRetract };
}

/** A pass that would only read everything and then be put off is put off at once. */
export async function assertAllowance(
  { throttle, github }: Services,
  { installationId }: PullRef,
  { urgency, mayRetract }: Rank,
): Promise<void> {
  const [limited, paced] = await Promise.all([
    throttle.limitedFor(installationId),
    throttle.bookWrite(installationId, urgency, -1),
  ]);
  const saved = urgency === "background" ? github.reserveLasts(installationId) : 0;
  const wait = mayRetract ? limited : Math.max(limited, saved, paced > PATIENCE_MS ? paced : 0);
  if (wait > 0) throw new Throttled(wait);
}

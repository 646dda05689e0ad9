// Notes what a pass has seen and done, so that a sweep can tell what it hasn't.
import { readChecks } from "../../github/checks.ts";
import type { OwnWrites } from "../../github/own-writes.ts";
import type { Surroundings } from "../pull/gather.ts";
import type { Step } from "../pull/step.ts";
import { checksHash, digestOf, outstandingChecks, reviewsHash } from "./digest.ts";

/** Call it as `settling` begins, so that both share one reading of the checks. */
export async function accountFor<T>(
  { api, pull, thread, record, repos, overviews, lease, ref }: Step,
  { base, config }: Surroundings,
  writes: OwnWrites,
  settling: Promise<T>,
): Promise<T> {
  const reading = readChecks(api, pull.head);
  reading.catch(() => {});
  const result = await settling;
  const [{ external }, history] = await Promise.all([reading, overviews.history(ref)]);
  const outstanding = outstandingChecks(external, [
    ...(base?.requiredChecks ?? []),
    ...config.merge.requiredChecks,
    ...(record.expected?.awaited ?? []),
  ]);
  const { mergeWanted = false, blockerCount = 0 } = history?.overview ?? {};
  const digest = {
    ...digestOf(pull, writes),
    reviews: reviewsHash(thread.reviews),
    checks: outstanding > 0 ? checksHash(external) : undefined,
    awaitsMerge: record.active && mergeWanted && blockerCount > 0 && blockerCount <= outstanding,
  };
  // `updated_at` has whole seconds, and the thread may have been read a moment before the pull request.
  await repos.saveDigest(lease, ref, digest, digest.until >= pull.readAt - 1);
  return result;
}

// Notes the jobs that pushes would have started, and forgets the pushes, so that none is built when the mode ends.

import { isOwnBranch } from "../../features/ci/plan/push-builds.ts";
import { followBranch } from "../../features/ci/pushes/follow.ts";
import { isServed, type Reconciler } from "../../features/shared/services.ts";
import { groupBy } from "../../lib/collections.ts";
import type { PushRecord } from "../../store/pushes.ts";
import { buildDeeds } from "./plan/deeds.ts";

export const watchPushes: Reconciler = async (ctx) => {
  const { pushes, shadows, github, ref, lease } = ctx;
  const planned: PushRecord = { builds: [], seen: [], runs: [] };
  const [inbox, stored = structuredClone(planned)] = await Promise.all([pushes.inbox(ref), pushes.record(ref)]);
  const pushed = inbox.events.filter((event) => event.type === "pushed").filter(({ branch }) => !isOwnBranch(branch));
  if (pushed.length > 0 && (await isServed(ctx, ref))) {
    await ctx.assertUnmoved();
    const api = await github.repo(ref);
    for (const [branch, events] of groupBy(pushed, ({ branch }) => branch))
      await followBranch(ctx, api, planned, branch, events);
    await shadows.noteDeeds(ref, buildDeeds(planned.builds, Math.floor(Date.now() / 1000)));
    await ctx.mirrors.of(ref).release();
  }
  await pushes.save(lease, ref, stored, inbox.ids);
  return undefined;
};

// Notes the jobs that pushes would have started, and forgets the pushes, so that none is built when the mode ends.

import { followPushes } from "../../features/ci/pushes/controller.ts";
import { isServed, type Reconciler } from "../../features/shared/services.ts";
import type { PushRecord } from "../../store/pushes.ts";
import { buildDeeds } from "./plan/deeds.ts";

export const watchPushes: Reconciler = async (ctx) => {
  const { pushes, shadows, github, ref, lease } = ctx;
  const planned: PushRecord = { builds: [], seen: [], runs: [] };
  const [inbox, stored = structuredClone(planned)] = await Promise.all([pushes.inbox(ref), pushes.record(ref)]);
  if (inbox.events.length > 0 && (await isServed(ctx, ref))) {
    await ctx.assertUnmoved();
    await followPushes(ctx, await github.repo(ref), planned, inbox.events);
    await shadows.noteDeeds(ref, buildDeeds(planned.builds, Math.floor(Date.now() / 1000)));
    await ctx.mirrors.of(ref).release();
  }
  await pushes.save(lease, ref, stored, inbox.ids);
  return undefined;
};

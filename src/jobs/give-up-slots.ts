import type { ReconcileContext } from "../features/shared/services.ts";

/** Frees all of a thread's slots for pods, and wakes the threads that get them. */
export async function giveUpSlots({ slots, workQueues, lease, ref }: ReconcileContext): Promise<undefined> {
  const { served } = await slots.request(lease, { pull: ref, ids: [], maxPods: undefined });
  for (const pull of served) await workQueues.enqueue("runs", { pull });
}

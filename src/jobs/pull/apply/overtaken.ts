// A plan's writes can take seconds. While the gate is green or about to be, news must not wait behind them.

import type { Target } from "./target.ts";

/** Somebody has done something to the pull request since it was observed, and its gate may have to close. */
export async function isOvertaken({ ctx: { pulls, ref }, keeper }: Target): Promise<boolean> {
  return keeper.state.record.gate?.mayBeGreen === true && (await pulls.inbox(ref)).events.length > 0;
}

/** A pull request with the same head has unread news, or is no longer clear. */
export async function twinMayObject({ ctx: { pulls, repos, ref }, keeper }: Target): Promise<boolean> {
  for (const number of await repos.openAtHead(ref, keeper.state.pull.head)) {
    const twin = { ...ref, number };
    if (number === ref.number) continue;
    // In this order, since saving the record empties the inbox.
    if ((await pulls.inbox(twin)).events.length > 0 || !(await pulls.record(twin))?.gate?.isClear) return true;
  }
  return false;
}

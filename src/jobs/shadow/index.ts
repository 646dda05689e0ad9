// The controllers of a repository in shadow mode.

import { reconcileReview } from "../../features/manifest-review/controller.ts";
import type { ReconcileContext, Reconciler } from "../../features/shared/services.ts";
import { enqueueLine } from "../../features/staging/controller/place.ts";
import type { Controller } from "../../store/queues.ts";
import { reconcileBases } from "../base/controller.ts";
import { giveUpSlots } from "../give-up-slots.ts";
import { reconcileIssue } from "../issue.ts";
import { watchPull } from "./pull.ts";
import { watchPushes } from "./pushes.ts";

const leaveLine: Reconciler = async (ctx) => {
  if (await ctx.environments.leaveLine(ctx.lease, ctx.ref)) await enqueueLine(ctx);
  return undefined;
};

const RECONCILERS: Record<Controller, Reconciler> = {
  pull: watchPull,
  push: watchPushes,
  // An issue's commands leave no task, reaction or reply in shadow mode.
  issue: reconcileIssue,
  review: reconcileReview,
  base: reconcileBases,
  // Pods from before the mode began end at their deadline. Other repositories mustn't wait for their slots.
  runs: giveUpSlots,
  staging: leaveLine,
  queue: async () => undefined,
  release: async () => undefined,
  // Its prompts are kept, so the schedules begin when the mode ends.
  schedule: async () => undefined,
};

/** The controller is given no cluster, and its clients of GitHub and git refuse to write. */
export const reconcileInShadow = (ctx: ReconcileContext, controller: Controller): Promise<number | undefined> =>
  RECONCILERS[controller]({ ...ctx, cluster: undefined, clusters: new Map() });

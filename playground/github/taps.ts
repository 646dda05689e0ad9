import { EventEmitter } from "node:events";

/** For watching the playground's GitHub from its own process, in the order that things happen. */
export const taps = new EventEmitter<{
  /** Every event, whatever then becomes of its webhook. */
  event: [name: string, body: string];
  /** A write of the App's that took effect, whatever it was told. */
  write: [path: string, body: string];
  /** A request of git's for commits or refs. */
  fetch: [repository: string];
  /** A fault that struck a call or a webhook. */
  fault: [name: string];
  /** What an installation was charged for a query. */
  points: [points: number];
}>();

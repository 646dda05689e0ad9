// Slipway's calls as the playground's GitHub answers them. That runs in this process, so nothing need be polled.
import { subscribe, unsubscribe } from "node:diagnostics_channel";
import type { IncomingMessage, ServerResponse } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { taps } from "../playground/github/taps.ts";
import { until } from "../playground/until.ts";

export interface Call {
  method: string;
  path: string;
  status: number;
  /** Of its quota: nothing for a 304, and its points for a query. */
  cost: number;
  /** When it was answered, by `performance.now()`. */
  at: number;
}

const ANSWERED = "http.server.response.finish";
/** Slipway's default pace. */
const MS_PER_WRITE = 1000;

export const quotaOf = (calls: Call[]): number => calls.reduce((sum, { cost }) => sum + cost, 0);
/** Slipway's only mutation is a reaction to a review, which no benchmark has. */
export const isWrite = ({ method, path }: Call): boolean => method !== "GET" && !path.endsWith("/graphql");

/** The calls made as an installation. Those made as the App itself have an allowance of their own. */
export class Traffic {
  readonly calls: Call[] = [];

  /** Of the queries that have been charged for, and not yet answered. */
  readonly #points: number[] = [];
  readonly #charge = (points: number) => this.#points.push(points);

  readonly #note = (message: unknown) => {
    const { request, response } = message as { request: IncomingMessage; response: ServerResponse };
    const { method = "", url = "", headers } = request;
    if (!url.startsWith("/api/") || !headers.authorization?.startsWith("token ghs_")) return;
    const { statusCode: status } = response;
    const cost = url === "/api/graphql" ? (this.#points.shift() ?? 0) : Number(status !== 304);
    this.calls.push({ method, path: url.replace(/\?.*/, ""), status, cost, at: performance.now() });
  };

  constructor() {
    subscribe(ANSWERED, this.#note);
    taps.on("points", this.#charge);
  }

  stop(): void {
    unsubscribe(ANSWERED, this.#note);
    taps.off("points", this.#charge);
  }

  async during(work: () => Promise<unknown>): Promise<Call[]> {
    const from = this.calls.length;
    await work();
    return this.calls.slice(from);
  }

  /** Milliseconds from the start of `act` until a write to such a path has succeeded. */
  async timeUntil(path: RegExp, act: () => Promise<unknown>): Promise<number> {
    const from = this.calls.length;
    const start = performance.now();
    await act();
    const { at } = await until(`Slipway writes to ${path}`, () =>
      this.calls.slice(from).find((call) => isWrite(call) && call.status < 300 && path.test(call.path)),
    );
    return at - start;
  }

  /** Waits until the pace has paid for every write to this owner's repositories since `since`. */
  async rested(owner: string, since = 0): Promise<void> {
    const paidAt = this.calls
      .filter((call) => call.at > since && isWrite(call) && call.path.includes(`/repos/${owner}/`))
      .reduce((free, { at }) => Math.max(free, at) + MS_PER_WRITE, 0);
    await sleep(Math.max(0, paidAt - performance.now()));
  }
}

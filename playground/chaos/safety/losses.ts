// What befalls Slipway: a backup, a restore, a wipe and an outage.
import { readFile } from "node:fs/promises";
import { availableParallelism } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { allFinished } from "../../../src/collections.ts";
import { until } from "../../until.ts";
import { type Fleet, LEASE_SECONDS } from "../fleet.ts";
import { Random } from "../random.ts";
import { LANDMARKS, type Landmark } from "./deeds.ts";
import { type Downtime, upBetween } from "./record.ts";

const BUSY = "busy machine";

export class Losses {
  readonly downtimes: Downtime[] = [];
  readonly #signal: AbortSignal;
  #landmarksPassed = 0;
  /** The plots that are under way. Waiting for them keeps their point on a slow machine. */
  readonly awaited = new Set<object>();

  constructor(signal: AbortSignal) {
    this.#signal = signal;
  }

  async reached(landmark: Landmark): Promise<void> {
    const isPassed = () => this.#landmarksPassed > LANDMARKS.indexOf(landmark);
    await this.#until(landmark, isPassed);
  }

  upSince(fromMs: number): number {
    return upBetween(this.downtimes, fromMs, performance.now());
  }

  coreTimeSince(fromMs: number): number {
    const starved = this.downtimes.filter(({ cause }) => cause === BUSY);
    return upBetween(starved, fromMs, performance.now());
  }

  async strike({ redis, web, workers }: Fleet, seed: number): Promise<void> {
    const random = new Random(seed, "losses");
    const wait = async (seconds: number) => {
      await sleep(seconds * random.between(900, 1100), undefined, { signal: this.#signal });
      await this.#until("the plots are ready", () => this.awaited.size === 0);
    };
    const all = (step: "kill" | "start") => allFinished([web, ...workers].map(async (one) => void (await one[step]())));
    const pass = () => this.#landmarksPassed++;

    pass();
    await wait(8);
    await redis.backUp();
    pass();
    await wait(2);
    await this.#down("restore", async () => {
      await all("kill");
      await redis.restore();
      await all("start");
    });
    pass();
    await wait(4);
    await this.#down("wipe", redis.wipe);
    pass();
    await wait(4);
    await this.#down("outage", async () => {
      await all("kill");
      pass();
      await wait(2);
      await all("start");
    });
    pass();
  }

  /**
   * With twice as many threads ready to run as there are cores, Slipway is up for half of the time.
   * Pacing leaves the cores idle, so it earns nothing here. Only Linux tells; elsewhere all time counts.
   */
  async noteStarvation(sinceMs: number): Promise<void> {
    const ready = Number(/(\d+)\//.exec(await readFile("/proc/loadavg", "utf8").catch(() => ""))?.[1] ?? 0);
    const toMs = Math.round(performance.now());
    // One of them is the reader.
    const lostMs = Math.round((toMs - sinceMs) * (1 - availableParallelism() / Math.max(1, ready - 1)));
    if (lostMs > 0) this.downtimes.push({ cause: BUSY, fromMs: toMs - lostMs, toMs });
  }

  #until(what: string, condition: () => boolean): Promise<boolean> {
    return until(what, condition, { timeoutMs: Infinity, intervalMs: 100, signal: this.#signal });
  }

  /** Slipway counts as up again once a dead worker's leases have run out, and a sweep has been due. */
  async #down(cause: string, meanwhile: () => Promise<void>): Promise<void> {
    const downtime = { cause, fromMs: Math.round(performance.now()), toMs: Infinity };
    this.downtimes.push(downtime);
    await meanwhile();
    downtime.toMs = Math.round(performance.now()) + LEASE_SECONDS * 1000;
  }
}

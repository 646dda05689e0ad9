// What stands in the way of one pull request, going by what people meant. Slipway may be stricter, never laxer.
import { type Ci, MAIN, type Result } from "./deeds.ts";
import type { Moment } from "./record.ts";

/** `merge.checkGrace` in the run. */
export const CHECK_GRACE_SECONDS = 20;
/** GitHub's clock has whole seconds, so a wait that is counted by it may end a little early. */
const SILENCE_MS = (CHECK_GRACE_SECONDS - 2) * 1000;

export const OBSTACLES = {
  "its CI had failed or was running": "evidence",
  "its CI had failed on an earlier head, and not reported since": "evidence",
  "its CI had yet to report for this head and base": "evidence",
  "no vote stood for this version": "consent",
  "a reviewer had asked for changes": "consent",
  "it was held": "consent",
  "it had a blocking label": "consent",
  "no request to merge stood for this version": "consent",
} as const;
export type Obstacle = keyof typeof OBSTACLES;

type Deed = Extract<Moment, { is: "deed" }>;

export class PullModel {
  head = "";
  isOpen = false;
  /** How many `/close` commands Slipway has yet to carry out. */
  closingsDue = 0;
  readonly #number: number;
  readonly #ci: Ci;
  #base = "";
  #retargetedAtMs = -Infinity;
  /** When each commit first became the head. */
  readonly #arrivals = new Map<string, number>();
  /** A rebased head is the same version as the one that it was made from. */
  readonly #versions = new Map<string, string>();
  readonly #results = new Map<string, { result: Result; atMs: number }>();
  /** The latest result of the last head that had one. */
  #earlier: Result | undefined;
  #votes: { by: string; version: string; isReview: boolean }[] = [];
  #requested: string | undefined;
  readonly #objectors = new Set<string>();
  #isHeld = false;
  #isLabelled = false;

  constructor(number: number, ci: Ci) {
    this.#number = number;
    this.#ci = ci;
  }

  take(moment: Moment): void {
    if (moment.is === "result") this.#report(moment.sha, moment.result, moment.atMs);
    if (!("pull" in moment) || moment.pull !== this.#number) return;
    if (moment.is === "deed") this.#hear(moment);
    if (moment.is === "opening" || moment.is === "retarget") this.#base = moment.base;
    if (moment.is === "opening" || moment.is === "reopen") this.isOpen = true;
    if (moment.is === "head" && moment.rebaseOf) this.#versions.set(moment.sha, this.#versionOf(moment.rebaseOf));
    if (moment.is === "opening" || moment.is === "head") this.#moveTo(moment.sha, moment.atMs);
    if (moment.is === "retarget") {
      this.#retargetedAtMs = moment.atMs;
      this.#votes = [];
      this.#requested = undefined;
    }
    if (moment.is === "close" || moment.is === "merge") {
      this.isOpen = false;
      this.#requested = undefined;
    }
    if (moment.is === "close" && moment.bySlipway) this.closingsDue--;
  }

  obstacles(nowMs: number): Obstacle[] {
    const version = this.#versionOf(this.head);
    const all: (Obstacle | false)[] = [
      this.#lackOfEvidence(nowMs),
      !this.#votes.some((vote) => vote.version === version) && "no vote stood for this version",
      this.#objectors.size > 0 && "a reviewer had asked for changes",
      this.#isHeld && "it was held",
      this.#isLabelled && "it had a blocking label",
      this.#requested !== version && "no request to merge stood for this version",
    ];
    return all.filter((obstacle) => obstacle !== false);
  }

  #lackOfEvidence(nowMs: number): Obstacle | false {
    const latest = this.#results.get(this.head);
    if (latest && !passes(latest.result)) return "its CI had failed or was running";
    if (latest && latest.atMs >= this.#retargetedAtMs) return false;
    if (!latest && fails(this.#earlier)) return "its CI had failed on an earlier head, and not reported since";
    // Where there is CI, it ran on a pull request that was merged into the main branch before the run.
    const isExpected = latest || this.#earlier || (this.#ci !== "none" && this.#base === MAIN);
    const sinceMs = Math.max(this.#arrivals.get(this.head) ?? 0, this.#retargetedAtMs);
    return Boolean(isExpected) && nowMs - sinceMs < SILENCE_MS && "its CI had yet to report for this head and base";
  }

  #report(sha: string, result: Result, atMs: number): void {
    if (result !== "skipped" || !fails(this.#results.get(sha)?.result)) this.#results.set(sha, { result, atMs });
  }

  #moveTo(sha: string, atMs: number): void {
    this.#earlier = this.#results.get(this.head)?.result ?? this.#earlier;
    this.head = sha;
    if (!this.#arrivals.has(sha)) this.#arrivals.set(sha, atMs);
    if (this.#requested !== this.#versionOf(sha)) this.#requested = undefined;
  }

  #hear({ by, means, saw }: Deed): void {
    const version = this.#versionOf(saw);
    if (means === "vote" || means === "approve") this.#votes.push({ by, version, isReview: means === "approve" });
    if (means === "withdraw the vote" || means === "object" || means === "lose access")
      this.#votes = this.#votes.filter((vote) => vote.by !== by);
    if (means === "dismiss the approval") {
      const last = this.#votes.findLast((vote) => vote.by === by && vote.isReview);
      this.#votes = this.#votes.filter((vote) => vote !== last);
    }
    if (means === "object") this.#objectors.add(by);
    if (means === "vote" || means === "approve" || means === "dismiss the objection") this.#objectors.delete(by);
    if (means === "ask to merge") this.#requested = version;
    if (means === "withdraw the request") this.#requested = undefined;
    if (means === "hold" || means === "lift the holds") this.#isHeld = means === "hold";
    if (means === "label" || means === "unlabel") this.#isLabelled = means === "label";
    if (means === "ask to close") this.closingsDue++;
  }

  #versionOf(sha: string): string {
    return this.#versions.get(sha) ?? sha;
  }
}

const passes = (result: Result) => result === "success" || result === "skipped";
const fails = (result: Result | undefined) => result === "failure" || result === "namesakes";

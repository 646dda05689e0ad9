// What a candidate has to pass, and what its results mean.

import type { QueueConfig } from "../../../config/merge.ts";
import type { Config } from "../../../config/schema.ts";
import { unique } from "../../../lib/collections.ts";
import { matchesName } from "../../../lib/text/patterns.ts";
import { type JudgedCheck, judgeChecks } from "../../../policy/checks/checks.ts";
import { PART_OF_THE_GATE } from "../../../policy/checks/own-checks.ts";
import type { ExternalCheck } from "../../../policy/facts.ts";
import { appliesTo, isForBranch, isForPulls, type RunDefinition } from "../../../policy/runs/definitions.ts";
import type { FlakeCounts } from "../../../policy/runs/flakes.ts";
import { driftOf, type RunView } from "../../../policy/runs/planner.ts";
import { withNeeds } from "../../../policy/runs/pull-runs.ts";
import type { Proof } from "../../../store/merge-queue-record.ts";
import type { CandidateResult } from "./state.ts";

/** Taken from the default branch and the branch protection, never from the candidate. */
export interface QueueRules {
  branch: string;
  config: Config;
  queue: QueueConfig;
  requiredChecks: string[];
}

const awaitedOnCandidates = ({ requiredChecks, queue }: QueueRules): string[] =>
  requiredChecks.filter((name) => !PART_OF_THE_GATE.includes(name) && !matchesName(queue.pullRequestChecks, name));

/** The required checks, and the checks that ran on the candidate's members: silence is not a pass. */
export const mustReport = (rules: QueueRules, expected: string[]): string[] =>
  unique([
    ...awaitedOnCandidates(rules),
    ...expected.filter(
      (name) => !matchesName([...rules.config.merge.ignoreChecks, ...rules.queue.pullRequestChecks], name),
    ),
  ]);

export interface Workplan {
  toRun: RunDefinition[];
  reused: Proof[];
  /** Required, but not for these files or not for the queue. */
  skipped: string[];
}

export function planCandidateWork(
  { branch, requiredChecks }: QueueRules,
  all: RunDefinition[],
  candidate: { tree: string; changedFiles: string[]; proofs: Proof[] },
): Workplan {
  const definitions = all.filter((each) => isForBranch(each, branch));
  const isDue = ({ triggers, optional, check }: RunDefinition) =>
    triggers.includes("queue") || (triggers.includes("pull-request") && (!optional || requiredChecks.includes(check)));
  const due = definitions
    .filter((each) => isDue(each) && appliesTo(each, branch, candidate.changedFiles))
    .map(({ check }) => check);
  const proofOf = (check: string) =>
    candidate.proofs.find((proof) => proof.check === check && proof.tree === candidate.tree);
  // What a job needs may leave something behind for it, such as an image under this commit's name.
  const unproven = due.filter((check) => !proofOf(check));
  const running = withNeeds(definitions, unproven);
  const covered = withNeeds(definitions, due);
  return {
    toRun: definitions.filter(({ check }) => running.includes(check)),
    reused: covered.filter((check) => !running.includes(check)).flatMap((check) => proofOf(check) ?? []),
    // Where a job doesn't apply, another CI may report under the name that it has chosen.
    skipped: all
      .filter(
        (each) =>
          each.check.startsWith("slipway/") || (definitions.includes(each) && (isForPulls(each) || isDue(each))),
      )
      .map(({ check }) => check)
      .filter(
        (check) =>
          requiredChecks.includes(check) && !running.includes(check) && !(covered.includes(check) && proofOf(check)),
      ),
  };
}

interface CandidateFacts extends Omit<Workplan, "toRun"> {
  runs: RunView[];
  external: ExternalCheck[];
  /** Other CI's checks that passed on a head with this very tree. */
  passedOnHead: string[];
  /** The checks that ran on the candidate's members. */
  expected: string[];
  memberCount: number;
  flakes: FlakeCounts;
  waitedSeconds: number;
  /** Since the candidate's test began, or another CI last reported on it. */
  quietSeconds: number;
}

export interface CandidateJudgement {
  verdict: CandidateResult;
  failed: JudgedCheck[];
  /** Other CI's checks that have no result yet. They are the failure once time has run out. */
  awaited: string[];
  /** The awaited checks that have not reported at all, once that is worth saying. */
  silent?: string[];
  /** The candidate failed because awaited checks that ran on its members stayed silent after all else ended. */
  wentQuiet?: boolean;
  /** When time alone may change this judgement. */
  changesInSeconds?: number;
  /** Why GitHub wouldn't take the commit at all. */
  refusal?: string;
  clash?: string;
}

/** A job that has flaked lately gets this many retests, even where the repository has no retest budget. */
const RETESTS_FOR_KNOWN_FLAKES = 2;

const MENTION_SILENCE_SECONDS = 60;

export function judgeCandidate(rules: QueueRules, facts: CandidateFacts): CandidateJudgement {
  const { config, queue } = rules;
  const { runs, external, reused, skipped, passedOnHead, flakes } = facts;
  const requiredChecks = awaitedOnCandidates(rules);
  const notApplicable = [...reused.map(({ check }) => check), ...skipped, ...passedOnHead];
  const checks = judgeChecks({ checks: external, runs, requiredChecks, waivers: [], notApplicable }, config).filter(
    ({ counts }) => counts,
  );

  const failed = checks.filter(({ state }) => state === "failed");
  const pending = checks.filter(({ state }) => state === "pending");
  const named = (name: string) => checks.filter((check) => check.name === name);
  // A job that runs only on pull requests shows here as skipped, and has tested nothing.
  const mustRun = (name: string) => facts.expected.includes(name) && !passedOnHead.includes(name);
  const absent = mustReport(rules, facts.expected).filter((name) =>
    named(name).every(({ external }) => external?.skipped && mustRun(name)),
  );
  const awaited = [...pending.filter(({ run }) => !run).map(({ name }) => name), ...absent];
  // With several members, a hang or cluster trouble may not be the last one's doing, so it is retested.
  const afterMishap = Math.max(config.retest.auto, facts.memberCount > 1 ? 1 : 0);
  if (failed.length > 0) {
    const isDrift = failed.some(({ run }) => driftOf(run?.outcome));
    const isKnownFlake = failed.every(({ name }) => Object.hasOwn(flakes.jobs, name));
    const usual = failed.every(({ run }) => run?.outcome?.kind === "broken") ? afterMishap : config.retest.auto;
    const retests = isDrift ? 0 : Math.max(usual, isKnownFlake ? RETESTS_FOR_KNOWN_FLAKES : 0);
    return { verdict: { state: "failed", retests }, failed, awaited: [] };
  }
  // Slipway's own jobs have time limits of their own, and may be waiting for a slot.
  if (awaited.length > 0 && facts.waitedSeconds >= queue.timeout)
    return { verdict: { state: "failed", retests: afterMishap }, failed, awaited };
  if (pending.length + absent.length === 0) return { verdict: { state: "passed" }, failed, awaited };

  // Jobs wait for each other, so silence counts only once the rest is over. A required check gets the whole timeout.
  const mayGoQuiet =
    pending.length === 0 && !absent.some((name) => requiredChecks.includes(name) && named(name).length === 0);
  const untilQuiet = mayGoQuiet ? config.merge.checkGrace - facts.quietSeconds : Infinity;
  if (untilQuiet <= 0) return { verdict: { state: "failed", retests: afterMishap }, failed, awaited, wentQuiet: true };
  const untilMention = Math.min(MENTION_SILENCE_SECONDS, config.merge.checkGrace) - facts.waitedSeconds;
  const deadlines = [untilQuiet, untilMention, queue.timeout - facts.waitedSeconds];
  return {
    verdict: { state: "pending" },
    failed,
    awaited,
    silent: untilMention <= 0 ? absent : [],
    changesInSeconds: Math.min(...deadlines.filter((seconds) => seconds > 0)),
  };
}

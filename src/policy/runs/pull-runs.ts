// Which runs a pull request wants, and what holds each back.
import type { Problem } from "../../lib/problem.ts";
import { quoted } from "../../lib/text/words.ts";
import type { CommandState } from "../command-log.ts";
import type { Comparison } from "../facts.ts";
import type { PullSnapshot } from "../snapshot.ts";
import { isTrusted, mayHaveSecrets, trustsMembers } from "../trust.ts";
import { appliesTo, isForPulls, isStaged, type RunDefinition } from "./definitions.ts";
import type { RunPlanning } from "./planner.ts";
import { type Allowance, isPrivileged, withBuilds } from "./pod-profiles.ts";

/** How far the person who asked for a run vouched for the head: not at all, to run it, or to give it Secrets too. */
export type Vouch = "none" | "run" | "secrets";

/** What people have asked for on one head. */
export interface Requests {
  sha: string;
  /** By check name. */
  asked: Record<string, Vouch>;
  /** When each was asked for, by check name. */
  askedAt?: Record<string, number | undefined>;
  rehearsal?: RunDefinition[];
  rehearsedAt?: number;
}

export interface Ask {
  vouch: Vouch;
  at: number | undefined;
}

const VOUCHES: Vouch[] = ["none", "run", "secrets"];

/** These checks, and all that they need however indirectly. */
export function withNeeds(definitions: RunDefinition[], checks: string[]): string[] {
  const all = new Set(checks);
  for (const check of all)
    for (const needed of definitions.find((each) => each.check === check)?.needs ?? []) all.add(needed);
  return [...all];
}

/** Asking for a run also asks for the runs that it needs, with the same vouch. */
export function withAsked(requests: Requests, definitions: RunDefinition[], checks: string[], ask: Ask): Requests {
  const [asked, askedAt] = [{ ...requests.asked }, { ...requests.askedAt }];
  for (const check of withNeeds(definitions, checks)) {
    if (VOUCHES.indexOf(ask.vouch) < VOUCHES.indexOf(asked[check] ?? "none")) continue;
    [asked[check], askedAt[check]] = [ask.vouch, ask.at];
  }
  return { ...requests, asked, askedAt };
}

/** Requested runs stay wanted, so that a failure goes on blocking, but nobody vouches for them any more. */
export const unvouched = (requests: Requests): Requests => ({
  ...requests,
  asked: Object.fromEntries(Object.keys(requests.asked).map((check) => [check, "none"])),
});

/** Only what was asked for after that second. */
export const askedAfter = (requests: Requests, at: number): Requests => ({
  ...requests,
  asked: Object.fromEntries(Object.entries(requests.asked).filter(([check]) => (requests.askedAt?.[check] ?? 0) > at)),
  rehearsal: (requests.rehearsedAt ?? 0) > at ? requests.rehearsal : undefined,
});

const OK_TO_TEST = {
  remedy: "Someone with write access can look it over and comment `/ok-to-test`.",
  liftedBy: { asked: "writers" },
} as const;
const UNTRUSTED = { cause: "The author has no write access, so this version runs no code yet.", ...OK_TO_TEST };
const NO_MEMBER = {
  ...OK_TO_TEST,
  cause: "The author has no write access and is in no trusted organisation, so this version runs no code yet.",
  remedy: "A member, or someone with write access, can look it over and comment `/ok-to-test`.",
};
const NO_SECRETS = {
  cause: "It takes Secrets or privileges, and nobody with write access has consented to this version.",
  ...OK_TO_TEST,
};
const NO_NEW_POD = {
  cause: "A rehearsal gets only a pod profile that the default branch's jobs already give to pull requests.",
  remedy: "Merge a job with that `pod` first, or rehearse without it.",
};
const DORMANT = {
  cause: "The pull request was open before Slipway was installed.",
  remedy: "Any push or comment starts it.",
};
const UNDEPLOYED = {
  cause: "It waits for this commit to run in staging.",
  remedy: "If that isn't under way, comment `/deploy-staging`.",
};
const DRAFT = { cause: "Jobs don't start by themselves on a draft.", remedy: "Mark it ready, or comment `/test all`." };

export const isAutomatic = (definition: RunDefinition, baseBranch: string, { changedFiles }: Comparison): boolean =>
  definition.triggers.includes("pull-request") && appliesTo(definition, baseBranch, changedFiles);

export const followsDeployment = (
  definition: RunDefinition,
  baseBranch: string,
  { changedFiles }: Comparison,
): boolean => isStaged(definition) && !definition.rehearsal && appliesTo(definition, baseBranch, changedFiles);

interface PullRunFacts {
  snapshot: PullSnapshot;
  commandState: CommandState;
  comparison: Comparison;
  requests: Requests;
  definitions: RunDefinition[];
  allowance: Allowance;
  active: boolean;
  /** Set while the pull request is to be staged, with the id of the deployment that runs, if one does. */
  staging?: { running: string | undefined };
}

export function pullRunRules(facts: PullRunFacts): Pick<RunPlanning, "wants" | "holdBack"> {
  const { snapshot, commandState, comparison, requests, definitions, allowance, active, staging } = facts;
  const { pull } = snapshot;
  const trusted = isTrusted(snapshot, commandState);
  const secretsAllowed = mayHaveSecrets(snapshot, commandState);
  const isOpenToPulls = ({ pod }: { pod?: string }) =>
    pod === undefined || definitions.some((each) => each.pod === pod && isForPulls(each) && !each.rehearsal);
  return {
    wants: (definition) =>
      definition.check in requests.asked ||
      (!definition.rehearsal && isAutomatic(definition, pull.baseBranch, comparison)) ||
      (staging !== undefined && followsDeployment(definition, pull.baseBranch, comparison)),
    holdBack(definition, progress): Problem | undefined {
      const { check, kind, atHead, deployment } = definition;
      // A finished run keeps its result, even if consent to run it has since ended.
      if (progress === "finished") return undefined;
      if (isStaged(definition) && (!deployment || deployment !== staging?.running)) return UNDEPLOYED;
      const vouch = requests.asked[check];
      if (!trusted && (vouch ?? "none") === "none") return trustsMembers(snapshot.config) ? NO_MEMBER : UNTRUSTED;
      if (definition.rehearsal && !withBuilds(definition).every(isOpenToPulls)) return NO_NEW_POD;
      if (isPrivileged(definition, allowance) && !secretsAllowed && vouch !== "secrets") return NO_SECRETS;
      if (!active) return DORMANT;
      if (kind === "codegen") return undefined;
      if (pull.draft && !vouch) return DRAFT;
      if (progress === "started" || atHead || comparison.conflicts.length === 0) return undefined;
      return {
        cause: `Jobs test the head merged into ${quoted(pull.baseBranch)}, and they conflict.`,
        remedy: "Resolve that and push.",
      };
    },
  };
}

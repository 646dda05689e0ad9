// A bypass covers a whole ruleset, so GitHub enforces none of it on Slipway's merges. The gate does instead.

import type { Demand, ReviewDecision } from "../../../github/branch-rules.ts";
import type { Problem } from "../../../lib/problem.ts";
import { sameName } from "../../../lib/text/patterns.ts";
import { listed, quoted, shortSha } from "../../../lib/text/words.ts";
import { PART_OF_THE_GATE } from "../../../policy/checks/own-checks.ts";
import { latestAttempts } from "../../../policy/checks/standing-checks.ts";
import type { ExternalCheck, Pull, Review } from "../../../policy/facts.ts";

/** Facts that no demand needs are left unread. Facts that GitHub won't give are undefined. */
export interface RuleFacts {
  /** The current approval of each reviewer who can write. */
  approvals: { isOfThisVersion: boolean }[];
  reviewDecision: ReviewDecision | null | undefined;
  unresolvedThreads: number | undefined;
  unsignedCommits: string[] | undefined;
  /** As reported, before any waiver. A status has its creator's App. */
  checks: ExternalCheck[];
  overridden: string[];
  own: { app: number; checks: string[] };
  /** Always false with a merge queue, which tests on the base's tip. */
  isBehind: boolean;
}

/** A comment leaves its author's earlier review standing. */
export function standingApprovals(reviews: Review[], { author }: Pick<Pull, "author">): Review[] {
  const decisive = reviews.filter((review) => review.state !== "commented" && !sameName(review.author, author));
  const latest = new Map(decisive.map((review) => [review.author.toLowerCase(), review]));
  return [...latest.values()].filter(({ state }) => state === "approved");
}

/** A Problem whose cause continues a sentence that starts with the ruleset's name. */
type Lack = Problem | undefined;

const cannotJudge = (what: string): Lack => ({
  cause: `requires ${what}, which Slipway would bypass and can't judge.`,
  remedy: "An admin can move that rule to a ruleset that the App doesn't bypass.",
});

function lackOfCheck({ name, app }: Demand & { type: "check" }, { checks, overridden, own }: RuleFacts): Lack {
  const named = latestAttempts(checks).filter((check) => check.name === name);
  const fromItsApp = {
    cause: `requires ${quoted(name)} from the App with id ${app}, and no result is known to come from that App.`,
    remedy: "Have that App report it, or correct the check's source in the ruleset.",
  };
  const isOwn = own.checks.includes(name);
  if ((isOwn || name.startsWith("slipway/")) && (app ?? own.app) === own.app) {
    const isImitated = named.length > 0 && !PART_OF_THE_GATE.includes(name) && !isOwn;
    return app !== undefined && isImitated ? fromItsApp : undefined;
  }
  const counted = named.filter((check) => app === undefined || check.app === app);
  if (counted.length > 0 && counted.every(({ state }) => state === "passed")) return undefined;
  if (overridden.includes(name))
    return {
      cause: `requires ${quoted(name)} to pass, and \`/override\` doesn't count for that.`,
      remedy: "Get it to pass, or take it out of the ruleset.",
    };
  // The gate already lists a required check that is absent, pending or failed.
  return counted.length === 0 && (named.length > 0 || isOwn) ? fromItsApp : undefined;
}

function lackOf(demand: Demand, facts: RuleFacts): Lack {
  switch (demand.type) {
    case "approvals": {
      const { count, ofThisVersion } = demand;
      const given = facts.approvals.filter(({ isOfThisVersion }) => isOfThisVersion || !ofThisVersion).length;
      if (given >= count) return undefined;
      return {
        cause: `requires ${count} approving ${count === 1 ? "review" : "reviews"}, and it has ${given}.`,
        remedy: "Ask people with write access to approve in a GitHub review; `/lgtm` doesn't count for this.",
        liftedBy: { asked: "writers" },
      };
    }
    case "review-decision":
      if (!facts.reviewDecision) return cannotJudge(demand.of);
      if (facts.reviewDecision === "APPROVED") return undefined;
      return {
        cause: `requires ${demand.of}, and GitHub says that its reviews don't suffice.`,
        remedy: "Get the approving reviews that GitHub's merge box asks for.",
        liftedBy: { asked: "writers" },
      };
    case "resolved-threads":
      if (facts.unresolvedThreads === undefined) return cannotJudge("resolved conversations");
      if (facts.unresolvedThreads === 0) return undefined;
      return {
        cause: `requires resolved conversations, and it has ${facts.unresolvedThreads} unresolved.`,
        remedy: "Resolve them, and comment `/merge` if nobody has.",
        liftedBy: { author: true },
      };
    case "signatures":
      if (!facts.unsignedCommits) return cannotJudge("a signature on every commit");
      if (facts.unsignedCommits.length === 0) return undefined;
      return {
        cause: `requires signed commits, and GitHub can't verify ${listed(facts.unsignedCommits.map((sha) => quoted(shortSha(sha))))}.`,
        remedy: "Sign the commits with a key that GitHub knows, and push again.",
        liftedBy: { author: true },
      };
    case "up-to-date":
      if (!facts.isBehind) return undefined;
      return {
        cause: "requires it to be up to date with its base.",
        remedy: "Comment `/rebase`.",
        liftedBy: { author: true },
      };
    case "check":
      return lackOfCheck(demand, facts);
    case "unknown":
      return cannotJudge(quoted(demand.rule));
  }
}

export const rulesetProblems = (name: string, demands: Demand[], facts: RuleFacts): Problem[] =>
  demands
    .flatMap((demand) => lackOf(demand, facts) ?? [])
    .map((lack) => ({ ...lack, cause: `The ruleset ${quoted(name)} ${lack.cause}` }));

/** The merge queue's push also bypasses classic protection's reviews. Null means that no review is required. */
export function classicReviewProblems(decision: RuleFacts["reviewDecision"]): Problem[] {
  if (decision === undefined) {
    const cause = "GitHub won't say whether it has the reviews that the branch's protection requires.";
    return [{ cause, remedy: "Check that the App may read pull requests." }];
  }
  if (decision !== "REVIEW_REQUIRED") return [];
  const cause = "The branch's protection requires more approving reviews.";
  return [
    {
      cause,
      remedy: "Get those that GitHub's merge box asks for; `/lgtm` doesn't count for this.",
      liftedBy: { asked: "writers" },
    },
  ];
}

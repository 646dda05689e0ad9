// Which approvals the changed files need, and whether their owners have given them.

import { unique } from "../../../lib/collections.ts";
import { forTheAuthor, type Problem } from "../../../lib/problem.ts";
import { pathMatcher, sameName } from "../../../lib/text/patterns.ts";
import { listed, plural, quoted } from "../../../lib/text/words.ts";
import type { Pull } from "../../../policy/facts.ts";
import type { FileOwners, OwnerGrant, UnreadableFile } from "../../../policy/owners/index.ts";
import type { OwnedChange, Ownership } from "../../../policy/owners/types.ts";
import { type ApprovalRules, standingVotes, type Vote, type VoteFacts } from "./approval-votes.ts";
import { suggestApprovers } from "./reviewers.ts";

/** Changed files that the same approvals would satisfy. */
export interface Need {
  /** Where the owners are named; undefined when nobody is. */
  source: string | undefined;
  /** The pattern, where the source is CODEOWNERS. */
  pattern: string | undefined;
  files: string[];
  approvers: string[];
  /** The approvers closest to the files, who are suggested first. */
  nearest: string[];
  count: number;
  /** Rule files whose present edit an approver must have seen. */
  mustHaveSeen: string[];
  standIn?: "above" | "admin";
}

const loginsOf = (grants: OwnerGrant[]): string[] => grants.map(({ login }) => login);

/** What the changed files need, regardless of who has approved so far. */
function needsOf(change: OwnedChange, rules: ApprovalRules): { needs: Need[]; unreadable: UnreadableFile[] } {
  const counts = rules.require.map(({ paths, approvers }) => ({ matches: pathMatcher(paths), approvers }));
  const unreadable = new Map<string, UnreadableFile>();
  const groups = new Map<FileOwners, Map<string | number, { files: string[]; count: number; ruleFile: string[] }>>();
  const isRepaired = ({ file }: UnreadableFile) => change.owners.has(file) && !change.invalidEdits.has(file);

  for (const [path, owners] of change.owners) {
    let count = owners.exempt ? 0 : 1;
    for (const rule of counts) if (rule.approvers > count && rule.matches(path)) count = rule.approvers;
    const ruleFile = change.ruleFiles.has(path) ? [path] : [];
    // A rule file has a need of its own.
    const key = ruleFile[0] ?? count;
    const known = groups.get(owners)?.get(key);
    if (known) known.files.push(path);
    else groups.set(owners, (groups.get(owners) ?? new Map()).set(key, { files: [path], count, ruleFile }));
  }

  const needs = [...groups].flatMap(([owners, alike]) =>
    [...alike.values()].flatMap(({ files, count, ruleFile }): Need[] => {
      const broken = owners.unreadable.filter((each) => !isRepaired(each));
      for (const each of broken) unreadable.set(each.file, each);
      if (broken.length > 0) return [];
      const need = { source: owners.file, pattern: owners.rule?.pattern, files, count, mustHaveSeen: ruleFile };
      const byAdmin = { approvers: change.admins, nearest: change.admins, count: 1, standIn: "admin" as const };

      if (owners.unreadable.length > 0) {
        return owners.unreadable.map(({ file, approversAbove }) => {
          const above = loginsOf(approversAbove);
          const repair = { ...need, source: file, pattern: undefined, mustHaveSeen: [...ruleFile, file] };
          return above.length > 0
            ? { ...repair, approvers: above, nearest: above, count: Math.max(1, count), standIn: "above" }
            : { ...repair, ...byAdmin };
        });
      }
      if (count === 0) return [];
      // Otherwise a repository whose owners have left could never name new ones.
      if (owners.approvers.length === 0 && ruleFile.length > 0) return [{ ...need, ...byAdmin }];
      return [Object.assign(need, { approvers: loginsOf(owners.approvers), nearest: owners.leafApprovers })];
    }),
  );
  return { needs, unreadable: [...unreadable.values()] };
}

interface ApprovalFacts extends VoteFacts, Omit<Ownership, "isOwner" | "isCollaborator"> {
  pull: Pick<Pull, "number" | "author" | "createdAt" | "body" | "assignees" | "baseRepo">;
}

export interface JudgedNeed extends Need {
  by: string[];
  /** Approvers whose approval no longer covers this need. */
  outdated: string[];
  met: boolean;
}

export interface ApprovalVerdict {
  approved: boolean;
  needs: JudgedNeed[];
  unreadable: UnreadableFile[];
  suggested: string[];
  /** People who approved, but own none of the files. */
  bystanders: string[];
  blockers: Problem[];
}

function judgeNeed(need: Need, votes: Vote[], { rules, revision, editsSeenAt }: ApprovalFacts): JudgedNeed {
  const stands = ({ sha, forThisBase }: Vote) => {
    if (!forThisBase) return false;
    if (sha && revision.equivalents.has(sha)) return true;
    return !rules.strict && need.mustHaveSeen.every((file) => sha && editsSeenAt.get(sha)?.has(file));
  };
  const theirs = votes.filter(({ login }) => need.approvers.includes(login));
  const by = unique(theirs.filter(stands).map(({ login }) => login));
  const outdated = unique(theirs.map(({ login }) => login)).filter((login) => !by.includes(login));
  // Spreading is several times slower, and there can be thousands of needs.
  return Object.assign(need, { by, outdated, met: by.length >= need.count });
}

export function judgeApproval(facts: ApprovalFacts): ApprovalVerdict {
  const { pull, rules, owners } = facts;
  const votes = standingVotes(facts);
  const { needs: asked, unreadable } = needsOf(facts, rules);
  const needs = asked.map((need) => judgeNeed(need, votes, facts));
  const unmet = needs.filter(({ met }) => !met);
  const gaps = unmet.map(({ approvers, nearest, by, count }) => ({
    candidates: by.length === 0 ? approvers : approvers.filter((login) => !by.includes(login)),
    nearest,
    missing: count - by.length,
  }));
  const suggested = suggestApprovers(gaps, pull);

  const approves = (login: string) =>
    needs.some((need) => need.approvers.includes(login)) ||
    [...owners.values()].some((each) => each.approvers.some((grant) => grant.login === login));
  const waived = votes.some(({ login, noIssue, forThisBase }) => noIssue && forThisBase && approves(login));
  const missing = [
    ...(owners.size === 0 ? [EMPTY] : []),
    ...unreadable.map(unreadableProblem),
    ...(unmet.length > 0 ? facts.doubts : []),
    ...unapprovableProblems(unmet, facts),
    ...waitingProblems(unmet, suggested, facts),
    ...(rules.issueRequired && !waived && !namesIssue(pull) ? [forTheAuthor(NO_ISSUE)] : []),
  ];
  const voters = unique(votes.map(({ login }) => login));
  return {
    approved: missing.length === 0 && unmet.length === 0,
    needs,
    unreadable,
    suggested,
    bystanders: voters.filter((login) => !approves(login) && !sameName(login, pull.author)),
    blockers: [...missing, ...[...facts.invalidEdits.values()].flat().map(forTheAuthor)],
  };
}

function namesIssue({ body, baseRepo }: ApprovalFacts["pull"]): boolean {
  // A template's hint, such as "Fixes #123", is often left in an HTML comment.
  const shown = body.replace(/<!--.*?(-->|$)/gs, " ");
  const links = [...shown.matchAll(/(?<![\w.-])([\w.-]+)\/[\w.-]+(?:\/issues\/|#)[1-9]/g)];
  return /(?<![\w&/.-])#[1-9]\d*\b/.test(shown) || links.some(([, owner = ""]) => sameName(owner, baseRepo.owner));
}

const EMPTY = { cause: "It changes no files, so nobody can approve it.", remedy: "Push a change, or close it." };

const NO_ISSUE = {
  cause: "Its description names no issue.",
  remedy: "Add the issue's number or link, or have an approver comment `/approve no-issue`.",
};

const unreadableProblem = ({ file, problem, approversAbove }: UnreadableFile): Problem => ({
  cause: `The base branch's ${quoted(file)} can't be read, so the files under it can't be approved. ${problem.cause}`,
  remedy: `${problem.remedy} ${approversAbove.length > 0 ? "An approver from a folder above" : "An admin"} can \`/approve\` a pull request that repairs it.`,
});

const filesOf = (needs: Need[]): string[] => unique(needs.flatMap(({ files }) => files));
const someOf = (files: string[]): string => listed(files.map(quoted), "and", 3);
const isApprovable = ({ approvers, count }: Need): boolean => approvers.length >= count;

function unapprovableProblems(unmet: Need[], { doubts, rules }: ApprovalFacts): Problem[] {
  // The doubt is the real cause, and the owners may be fine.
  if (doubts.length > 0) return [];
  const ownerless = filesOf(unmet.filter(({ approvers }) => approvers.length === 0));
  const short = filesOf(unmet.filter((need) => need.approvers.length > 0 && !isApprovable(need)));
  const who = rules.skipCollaborators ? "approvers" : "approvers who are collaborators";
  const remedy = `Name ${who} in ${rules.owners === "codeowners" ? "CODEOWNERS" : "an OWNERS file"}, in a pull request of its own.`;
  return [
    ...(ownerless.length > 0 ? [{ cause: `Nobody can approve ${someOf(ownerless)}.`, remedy }] : []),
    ...(short.length > 0
      ? [{ cause: `\`approval.require\` asks for more approvers than there are for ${someOf(short)}.`, remedy }]
      : []),
  ];
}

function waitingProblems(unmet: JudgedNeed[], suggested: string[], { rules }: ApprovalFacts): Problem[] {
  const waiting = unmet.filter(isApprovable);
  if (waiting.length === 0) return [];
  const files = filesOf(waiting);
  const outdated = unique(waiting.flatMap((need) => need.outdated));
  const edited = unique(waiting.flatMap((need) => (need.outdated.length > 0 ? need.mustHaveSeen : [])));
  const what = rules.strict
    ? "this version"
    : edited.length > 0
      ? `the present edit to ${someOf(edited)}`
      : "the new base branch";
  const stale = outdated.length > 0 ? ` The earlier approval by ${listed(outdated)} doesn't cover ${what}.` : "";
  const review = rules.reviewApproves ? " or approve it in a review" : "";

  const cause = `It needs approval for ${files.length > 3 ? plural(files.length, "file") : someOf(files)}.${stale}`;
  const asked = unique(
    waiting.flatMap(({ approvers, by }) =>
      by.length === 0 ? approvers : approvers.filter((login) => !by.includes(login)),
    ),
  );
  const liftedBy = { named: [...suggested, ...outdated], asked };
  return [{ cause, remedy: `Ask ${listed(suggested)} to comment \`/approve\`${review}.`, liftedBy }];
}

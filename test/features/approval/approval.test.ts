import { describe, expect, test } from "vitest";
import { judgeApproval } from "../../../src/features/approval/plan/approval.ts";
import { chooseReviewers, suggestApprovers } from "../../../src/features/approval/plan/reviewers.ts";
import { approvalSection } from "../../../src/features/approval/plan/wording.ts";
import { COMMANDS, CONFIG_SCHEMA } from "../../../src/jobs/features.ts";
import { withAction } from "../../../src/policy/command-log.ts";
import { judgeMessage } from "../../../src/policy/commands/judge.ts";
import { messageFrom } from "../../../src/policy/commands/message.ts";
import { indexOwners } from "../../../src/policy/owners/index.ts";

const [OLD, HEAD] = ["a".repeat(40), "b".repeat(40)];
const TREE = { OWNERS: "approvers: [root]\n", "api/OWNERS": "approvers: [ann, abe]\n" };

function resolverOf(tree) {
  const files = Object.entries(tree).map(([path, text]) => ({ path, content: Buffer.from(text) }));
  return indexOwners(files).resolver({ isCollaborator: () => true, teamMembers: () => undefined });
}

/** HEAD replaced OLD at second 50. Each of `said` is [login, text, second], and by default comes after that. */
function judge({ tree = TREE, files = ["api/a.go"], rules = {}, said = [], reviews = [], history, pull, ...rest }) {
  const config = CONFIG_SCHEMA.parse({ approval: rules });
  const sightings = [
    { sha: OLD, at: 1 },
    { sha: HEAD, at: 50 },
  ];
  const revision = { head: HEAD, equivalents: new Set([HEAD]), history: { sightings, openedWith: OLD, ...history } };
  const baseRepo = { owner: "harbour" };
  const subject = { number: 7, author: "pat", state: "open", createdAt: 1, body: "", assignees: [], baseRepo, ...pull };
  const roles = new Map(["ann", "abe", "root"].map((login) => [login, "write"]));
  const snapshot = {
    commands: COMMANDS,
    subject,
    pull: subject,
    config,
    configProblems: [],
    revision,
    roles,
    hasOwners: true,
    isIssue: false,
  };

  let commandLog = [];
  const all = reviews.map(([author, state, at = 60], id) => ({ id, author, state, at, commit: at < 50 ? OLD : HEAD }));
  for (const { id, author, at, commit: sha } of all.filter(({ state }) => /approved|dismissed/.test(state))) {
    const origin = { kind: "review", id, at, author };
    commandLog = withAction(commandLog, origin, { type: "lgtm", sha, reviewId: id });
    commandLog = withAction(commandLog, origin, { type: "approve", sha, reviewId: id, fromState: true });
  }
  const refusals = [];
  for (const [id, [author, body, at = 100 + id]] of said.entries()) {
    const message = messageFrom({ kind: "comment", id, at, author, body, nodeId: "", byBot: false }, COMMANDS);
    const judgement = judgeMessage(message, { ...snapshot, isOwner: () => false, repoLabels: [] }, commandLog);
    commandLog = judgement.commandLog;
    refusals.push(...judgement.refusals);
  }
  const resolve = resolverOf(tree);
  const verdict = judgeApproval({
    ...{ pull: subject, rules: config.approval, revision, commandLog, reviews: all },
    owners: new Map(files.map((path) => [path, resolve(path)])),
    ruleFiles: new Set(files.filter((path) => path.endsWith("OWNERS"))),
    ...{ invalidEdits: new Map(), editsSeenAt: new Map(), admins: ["ada"], doubts: [], ...rest },
  });
  return { ...verdict, refusals, text: verdict.blockers.map(({ cause, remedy }) => `${cause} ${remedy}`).join("\n") };
}

const ANN = ["ann", "/approve"];
const byAnn = { pull: { author: "Ann" } };
const asApproval = { rules: { lgtmApproves: true } };
const two = { rules: { require: [{ paths: "api/**", approvers: 2 }] } };
const issue = { rules: { issueRequired: true }, said: [ANN] };
const edit = { files: ["api/OWNERS"] };
const broken = { tree: { ...TREE, "api/OWNERS": "approvers: [ann\n" } };
const repair = { ...broken, files: ["api/OWNERS", "api/a.go"] };

describe("it is approved", () => {
  test.each(
    Object.entries({
      "by an owner, in any case, with a remark": { said: [["ANN", "/Approve nice work"]] },
      "by an owner from above": { said: [["root", "/approve"]] },
      "by its author": byAnn,
      "by an author who cancelled and approved again": { ...byAnn, said: [["ann", "/approve cancel\n/approve"]] },
      "when somebody else cancels": { said: [ANN, ["abe", "/approve cancel"]] },
      "by a review of an earlier head": { reviews: [["ann", "approved", 20]] },
      "by the first of two reviews, when the second is dismissed": {
        reviews: [
          ["ann", "approved"],
          ["ann", "dismissed", 70],
        ],
      },
      "by a comment that crossed a push": { said: [[...ANN, 50]] },
      "by a comment after requesting changes": { reviews: [["ann", "changes_requested"]], said: [ANN] },
      "by /lgtm, where that is set": { ...asApproval, said: [["ann", "/lgtm"]] },
      "TRAP: by /approve beside /lgtm cancel": { ...asApproval, said: [["ann", "/approve\n/lgtm cancel"]] },
      "by two, where two are asked for": { ...two, said: [ANN, ["root", "/approve"]] },
      "with an issue's number": { ...issue, pull: { body: "Fixes #12" } },
      "with an issue's link": { ...issue, pull: { body: "https://github.com/Harbour/other/issues/3" } },
      "when an approver waives the issue": { ...issue, said: [["ann", "/approve no-issue"]] },
      "by an earlier approval of the same edit to OWNERS": {
        ...edit,
        reviews: [["ann", "approved", 20]],
        editsSeenAt: new Map([[OLD, new Set(edit.files)]]),
      },
      "from above, when it repairs OWNERS": { ...repair, said: [["root", "/approve"]] },
      "by an admin, when it repairs the root's OWNERS": {
        tree: { OWNERS: "approvers: [" },
        files: ["OWNERS"],
        said: [["ada", "/approve"]],
      },
      "by an admin, when it names the first owners of a folder": {
        tree: { "api/OWNERS": TREE["api/OWNERS"] },
        files: ["OWNERS"],
        said: [["ada", "/approve"]],
      },
    }),
  )("%s", (_, facts) => {
    expect(judge(facts)).toMatchObject({ approved: true, blockers: [] });
  });
});

describe("it is not approved", () => {
  test.each(
    Object.entries({
      "by somebody who owns nothing": [{ said: [["otto", "/approve"]] }, /needs approval for `api\/a.go`/],
      "after /remove-approve": [{ said: [ANN, ["ann", "/remove-approve"]] }],
      "after cancel anywhere in the remark": [{ said: [ANN, ["ann", "/approve oops, CANCEL that"]] }],
      "by an author who cancelled": [{ ...byAnn, said: [["ann", "/approve cancel"]] }],
      "by its author, where that is off": [{ ...byAnn, rules: { authorApproves: false } }],
      "by its author, for an edit to OWNERS pushed later": [{ ...byAnn, ...edit }, /edit to `api\/OWNERS`/],
      "by a dismissed review": [{ reviews: [["ann", "dismissed"]] }],
      "after changes are requested": [{ said: [ANN], reviews: [["ann", "changes_requested", 200]] }],
      "by a review, where those are ignored": [
        { rules: { reviewApproves: false, lgtmApproves: true }, reviews: [["ann", "approved"]] },
      ],
      "by /lgtm": [{ said: [["ann", "/lgtm"]] }],
      "after /lgtm cancel, where /lgtm approves": [{ ...asApproval, said: [ANN, ["ann", "/lgtm cancel"]] }],
      "TRAP: by /lgtm beside /approve cancel": [{ ...asApproval, said: [["ann", "/approve cancel\n/lgtm"]] }],
      "TRAP: by a late /lgtm, which is bound to its commit": [{ ...asApproval, said: [["ann", "/lgtm", 40]] }],
      "TRAP: by a command in a fence or an HTML comment": [
        { said: [["ann", "```\n/approve\n```\n~~~\n/approve\n~~~\n<!--\n/approve\n-->"]] },
      ],
      "TRAP: after the base branch changed": [{ ...byAnn, said: [ANN], history: { retargetedAt: 200 } }, /new base/],
      "TRAP: in a nested folder, by the owner of one root file": [
        {
          tree: { ...TREE, OWNERS: "filters:\n  'go\\.mod$': { approvers: [dep] }\n" },
          files: ["go.mod", "api/a.go"],
          said: [["dep", "/approve"]],
        },
        /approval for `api\/a.go`\./,
      ],
      "by an earlier review, when strict": [
        { rules: { strict: true }, reviews: [["ann", "approved", 20]] },
        /by ann doesn't cover this version/,
      ],
      "for an edit to OWNERS, by a comment that crossed a push": [{ ...edit, said: [[...ANN, 50]] }],
      "by one person twice, where two are asked for": [{ ...two, said: [ANN], reviews: [["Ann", "approved"]] }],
      "when there are fewer owners than are asked for": [
        { rules: { require: { paths: "**", approvers: 4 } } },
        /more approvers than there are/,
      ],
      "without an issue": [{ ...issue, pull: { body: "<!-- Fixes #1 --> other/repo#2" } }, /names no issue/],
      "when a stranger waives the issue": [{ ...issue, said: [ANN, ["otto", "/approve no-issue"]] }, /no issue/],
      "when it is empty": [{ files: [], said: [ANN] }, /changes no files/],
      "for a file without owners, even by an admin": [
        { tree: { "api/OWNERS": TREE["api/OWNERS"] }, files: ["x"], said: [["ada", "/approve"]] },
        /Nobody can approve `x`/,
      ],
      "under an unreadable OWNERS file": [{ ...broken, said: [["root", "/approve"]] }, /can't be read/],
      "by those whom a repair names": [{ ...repair, said: [ANN] }, /Ask root/],
      "when the repair is broken too": [
        { ...repair, said: [["root", "/approve"]], invalidEdits: new Map([["api/OWNERS", []]]) },
        /can't be read/,
      ],
    }),
  )("%s", (_, [facts, reason = /It needs approval/]) => {
    expect(judge(facts)).toMatchObject({ approved: false, text: expect.stringMatching(reason) });
  });
});

test("/approve is refused for another SHA, and when strict for a comment that crossed a push", () => {
  expect(judge({ said: [["ann", "/approve aaaaaaa"]] }).refusals).toHaveLength(1);
  expect(judge({ rules: { strict: true }, said: [[...ANN, 50]] }).refusals).toHaveLength(1);
});

describe("whom to ask", () => {
  const gap = (nearest, above = [], missing = 1) => ({ candidates: [...nearest, ...above], nearest, missing });
  const pull = { number: 1, assignees: [] };

  test("the nearest owners, as few as will do, unless an assignee can", () => {
    const gaps = [gap(["ann", "both"], ["root"]), gap(["both", "bo"], ["root"]), gap(["cy"], ["root"])];
    expect(suggestApprovers(gaps, pull)).toEqual(["both", "cy"]);
    expect(suggestApprovers(gaps, { ...pull, assignees: ["Root"] })).toEqual(["root"]);
    expect(suggestApprovers([...gaps, gap(["root"])], pull)).toEqual(["root"]);
    // Taking whoever covers most, `wide`, would need both of the others as well, or a fourth person.
    const trap = [
      ["wide", "left"],
      ["wide", "left"],
      ["left", "one"],
      ["wide", "right"],
      ["wide", "right"],
      ["right", "two"],
    ];
    for (let number = 1; number <= 8; number++) {
      expect(
        suggestApprovers(
          trap.map((names) => gap(names)),
          { ...pull, number },
        ),
      ).toEqual(["left", "right"]);
    }
    expect(suggestApprovers([gap(["ann"], ["root"], 2), gap([])], pull)).toEqual(["ann", "root"]);
  });

  test("the choice is steady for one pull request and spread over many", () => {
    const pick = (number, names) => suggestApprovers([gap(names)], { ...pull, number }).join();
    const numbers = Array.from({ length: 30 }, (_, index) => index);
    const picks = numbers.map((number) => pick(number, ["a", "b", "c"]));
    expect(numbers.map((number) => pick(number, ["c", "b", "a"]))).toEqual(picks);
    expect(new Set(picks).size).toBe(3);
  });

  test("reviewers: never the author, approvers as a last resort, and required ones on top", () => {
    const resolve = resolverOf({
      OWNERS: "approvers: [root]\nreviewers: [far]\nrequired_reviewers: [sec]\n",
      "api/OWNERS": "reviewers: [pat, near, gone]\n",
    });
    const subject = { number: 1, author: "Pat", requestedReviewers: [] };
    const choose = (count) => chooseReviewers([resolve("api/a.go")], subject, count, (login) => login !== "gone");
    expect(choose(1)).toEqual(["near", "sec"]);
    expect(choose(5)).toEqual(["near", "far", "root", "sec"]);
  });
});

test("the status section stays small and mentions nobody, whatever the paths", () => {
  const folders = Array.from({ length: 500 }, (_, index) => `@team/${index}`);
  const tree = Object.fromEntries(folders.map((folder, index) => [`${folder}/OWNERS`, `approvers: [p${index}]\n`]));
  const section = approvalSection(judge({ tree, files: folders.map((folder) => `${folder}/a.go`) }));
  expect(Buffer.byteLength(section)).toBeLessThan(10_000);
  expect(section.replace(/`[^`]*`/g, "")).not.toContain("@");
  expect(section).toMatch(/and \d+ more/);
});

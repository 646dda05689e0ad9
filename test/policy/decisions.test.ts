import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { assess } from "../../src/policy/assess.ts";
import { checkProblems } from "../../src/policy/checks/checks.ts";
import { latestAttempts, wholeRunResults } from "../../src/policy/checks/standing-checks.ts";
import { withAction } from "../../src/policy/command-log.ts";
import { judgeMessage } from "../../src/policy/commands/judge.ts";
import { unliftedHolds } from "../../src/policy/commands/unlifted-holds.ts";
import { consentProblem, withObservations } from "../../src/policy/heads.ts";
import { causes, facts, HEAD, ledgerOf, OLD, said } from "./support.ts";

const SEEDED = { seed: 7, numRuns: 200 };
const shuffled = (items) => fc.shuffledSubarray(items, { minLength: items.length });

describe("order", () => {
  test("the command log is the same in whatever order a thread is heard", () => {
    const origins = [
      { kind: "description", id: 99, at: 1 },
      ...[1, 1, 1, 2, 2].map((at, id) => ({ kind: "comment", id, at })),
      { kind: "review", id: 0, at: 3 },
    ];
    fc.assert(
      fc.property(shuffled(origins), (heard) => {
        const commandLog = heard.reduce((sofar, origin) => withAction(sofar, origin, { type: "hold" }), []);
        expect(commandLog).toMatchObject(origins);
      }),
      SEEDED,
    );
  });

  test("words without a SHA count only from the second after the head last arrived", () => {
    const pushes = [
      [OLD, HEAD, 10],
      [HEAD, OLD, 20],
      [OLD, HEAD, 30],
    ];
    fc.assert(
      fc.property(shuffled(pushes), fc.integer({ min: 5, max: 35 }), (heard, at) => {
        const history = heard.reduce(
          (sofar, [before, after, when]) =>
            withObservations(
              sofar,
              [before, after].map((sha) => ({ sha, at: when })),
            ),
          { sightings: [] },
        );
        const problem = consentProblem({ head: HEAD, equivalents: new Set([HEAD]), history }, { at }, "/lgtm");
        expect(problem === undefined).toBe(at > 30);
      }),
      SEEDED,
    );
  });

  test("a short SHA that fits two different heads is refused", () => {
    const twin = `${"b".repeat(7)}${"c".repeat(33)}`;
    const revision = { head: HEAD, equivalents: new Set([HEAD]), history: { sightings: [{ sha: twin, at: 1 }] } };
    expect(consentProblem(revision, { at: 9, commit: "bbbbbbb" }, "/lgtm").remedy).toBe("Give the full SHA.");
  });

  test.each([
    [
      [
        ["olga", "/hold"],
        ["otto", "/unhold"],
      ],
      1,
    ],
    [
      [
        ["olga", "/hold"],
        ["otto", "/hold"],
        ["otto", "/unhold"],
      ],
      1,
    ],
    [
      [
        ["olga", "/hold"],
        ["olga", "/hold cancel"],
      ],
      0,
    ],
    [
      [
        ["olga", "/hold"],
        ["wes", "/unhold"],
      ],
      0,
    ],
  ])("the history %j leaves %i holds", (thread, left) => {
    const history = thread.map(([author, body], id) => said(author, body, id));
    expect(unliftedHolds(history, [], facts())).toHaveLength(left);
  });
});

describe("votes", () => {
  test("/lgtm cancel takes back one's own vote, or everyone's from someone who has none on this head", () => {
    const voters = (commandLog) => assess(facts({ commandLog })).lgtm.by;
    expect(
      voters(ledgerOf([said("mira", "/lgtm", 1), said("wanda", "/lgtm", 2), said("wanda", "/lgtm cancel", 3)])),
    ).toEqual(["mira"]);
    const outdated = [{ kind: "comment", id: 0, at: 5, author: "wanda", type: "lgtm", sha: OLD }];
    expect(voters(ledgerOf([said("mira", "/lgtm", 1), said("wanda", "/lgtm cancel", 3)], outdated))).toEqual([]);
  });

  test.each([
    ["/hodl", {}],
    ["/hold", { commands: { hold: "admin" } }],
  ])("when %s fails under %j, the /lgtm and /merge beside it are refused too", (typed, config) => {
    const { commandLog, refusals } = judgeMessage(said("wanda", `/lgtm\n/merge\n${typed}`), facts({ config }), []);
    expect(commandLog).toEqual([]);
    expect(refusals.map((refusal) => refusal.typed)).toEqual(["/lgtm", "/merge", typed]);
  });

  test("a writer's objection blocks even where only maintainers vote; a stranger's never does", () => {
    const reviews = ["wanda", "otto"].map((author, id) => ({ id, author, state: "changes_requested", at: 15 }));
    expect(assess(facts({ config: { commands: { lgtm: "maintain" } }, reviews })).lgtm.changesRequestedBy).toEqual([
      "wanda",
    ]);
  });

  test("a vote and a request to merge go with their giver's access", () => {
    const commandLog = ledgerOf([said("wanda", "/lgtm\n/merge")]);
    expect(assess(facts({ commandLog }))).toMatchObject({ blockers: [], merge: { by: "wanda" } });
    expect(assess(facts({ commandLog, roles: new Map() }))).toMatchObject({ lgtm: { by: [] }, merge: undefined });
  });

  test("an admin's word stands in for broken rules only on the branch that holds them", () => {
    const broken = {
      configProblems: [{ cause: "Line 1." }],
      proposedConfigProblems: [],
      commandLog: ledgerOf([said("ada", "/merge")]),
    };
    expect(assess(facts(broken)).blockers).toEqual([]);
    expect(causes(assess(facts({ ...broken, pull: { baseBranch: "release" } })).blockers)).toContain("broken");
  });
});

describe("checks", () => {
  test("the latest attempt decides, for each source apart", () => {
    const attempts = [
      { name: "unit", source: "one", attempt: 1, state: "failed" },
      { name: "unit", source: "one", attempt: 3, state: "passed" },
      { name: "unit", source: "two", attempt: 2, state: "pending" },
    ];
    expect(causes(checkProblems(latestAttempts(attempts), [], []))).toBe("Waiting for `unit`.");
  });

  test("a required check can't be ignored", () => {
    expect(causes(checkProblems([{ name: "build", state: "failed" }], ["build"], ["*"]))).toBe("`build` failed.");
  });

  test("a workflow that is between two jobs is still pending", () => {
    const runs = [null, null, "success"].map((conclusion, id) => ({ conclusion, id, workflow: String(id) }));
    const busy = { name: "unit", state: "pending", workflowRun: runs[0] };
    expect(wholeRunResults(runs, [busy])).toMatchObject([{ state: "pending", workflowRun: runs[1] }]);
  });
});

describe("a refusal's remedy", () => {
  const config = { merge: { queue: {} }, jobs: { unit: { image: "golang", run: "make" } } };
  const snapshot = facts({ config, pull: { author: "otto" }, mergeMethods: ["merge", "squash"] });
  const judged = (body) => judgeMessage(said("ada", body), snapshot, []);
  const remedyFor = (body) => judged(body).refusals[0].problems[0].remedy;
  const effects = ({ commandLog, tasks }) => [...commandLog, ...tasks.map(({ task }) => task)];

  test.each(["/lgtm", "/merge squash", "/test all unit", '/override unit "other CI"', "/rehearse accept"])(
    "for %s on an old head does the same to the new one",
    (typed) => {
      const [, suggested] = /then comment `(.*)`/.exec(remedyFor(`${typed} ${OLD}`));
      expect(judged(suggested).refusals).toEqual([]);
      expect(effects(judged(suggested))).toEqual(effects(judged(`${typed} ${HEAD}`)));
    },
  );

  test("for /thaw with a remark is not /freeze", () => {
    expect(remedyFor("/thaw please")).toBe("Write `/thaw`, and put any remark on a line of its own.");
  });
});

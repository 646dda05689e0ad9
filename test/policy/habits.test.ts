import { describe, expect, test } from "vitest";
import { CONFIG_SCHEMA } from "../../src/jobs/features.ts";
import { assess } from "../../src/policy/assess.ts";
import { judgeMessage } from "../../src/policy/commands/judge.ts";
import { neededLabels } from "../../src/policy/labels.ts";
import { hasConsentToRun, isTrusted, isTrustedByRole, mayHaveSecrets } from "../../src/policy/trust.ts";
import { causes, facts, HEAD, OLD, said } from "./support.ts";

const ALL_ON = { labels: { lifecycle: true, helpWanted: true }, milestones: { teams: "harbour/planners" } };

function judge(author, body, given) {
  const { tasks, refusals, ...rest } = judgeMessage(said(author, body), facts(given), []);
  const problems = refusals.flatMap((each) => each.problems);
  return { ...rest, tasks: tasks.map(({ task }) => task), refused: textOf(problems) };
}
const textOf = (problems) => problems.map(({ cause, remedy }) => `${cause} ${remedy}`).join("\n");

describe("commands that a key turns on", () => {
  const theirs =
    "/lifecycle stale\n/remove-lifecycle stale\n/remove-help\n/good-first-issue\n/milestone v1\n/milestnoe v1";

  test("get silence until then, however many there are, and crowd out no hold", () => {
    expect(judge("ada", theirs, { isIssue: true })).toMatchObject({ tasks: [], refused: "", accepted: [] });
    expect(judge("ada", `${"/milestone v1\n".repeat(30)}/hold`)).toMatchObject({ refused: "", accepted: ["/hold"] });
  });

  test("are all answered once it is set", () => {
    const { accepted, refused } = judge("ada", theirs, { isIssue: true, config: ALL_ON });
    expect(accepted).toHaveLength(5);
    expect(refused).toContain("Did you mean `/milestone`?");
  });

  test("leave a label prefix of the same name working", () => {
    const given = { config: { labels: { prefixes: "lifecycle" } }, repoLabels: ["lifecycle/parked"] };
    expect(judge("otto", "/lifecycle parked", given).tasks).toMatchObject([{ names: ["lifecycle/parked"] }]);
  });

  test.each([
    ["/help", true, {}, { type: "help" }],
    ["/help", false, ALL_ON, { type: "help" }],
    ["/help commands", true, ALL_ON, { type: "help" }],
    ["/help", true, ALL_ON, { names: ["help wanted"], undo: false }],
    ["/good-first-issue", true, ALL_ON, { names: ["help wanted", "good first issue"], undo: false }],
    ["/remove-good-first-issue", true, ALL_ON, { names: ["good first issue"], undo: true }],
    ["/remove-help", true, ALL_ON, { names: ["help wanted", "good first issue"], undo: true }],
    ["/remove-lifecycle frozen", false, ALL_ON, { names: ["lifecycle/frozen"], undo: true }],
  ])("%s (on an issue: %s) under %j", (body, isIssue, config, task) => {
    expect(judge("otto", body, { isIssue, config }).tasks).toMatchObject([task]);
  });

  const guarded = { labels: { ...ALL_ON.labels, restricted: { "lifecycle/frozen": "write", "help wanted": "write" } } };
  test.each([
    ["/lifecycle frozen", {}, "can't be frozen"],
    ["/lifecycle", {}, "Write `/lifecycle active|frozen|stale|rotten`"],
    ["/remove-lifecycle old", {}, "Write `/remove-lifecycle active"],
    ["/good-first-issue", {}, "is for issues"],
    ["/help", { isIssue: true, pull: { state: "closed" } }, "is closed"],
    [
      "/lifecycle stale",
      { config: guarded, pull: { labels: ["lifecycle/frozen"] } },
      "Removing `lifecycle/frozen` takes",
    ],
    ["/good-first-issue", { config: guarded, isIssue: true }, "Adding `help wanted` takes"],
    ["/milestone v1", {}, "write and up, or members of `harbour/planners`"],
  ])("%s is refused where %j", (body, given, why) => {
    expect(judge("otto", body, { config: ALL_ON, ...given })).toMatchObject({
      tasks: [],
      refused: expect.stringContaining(why),
    });
  });
});

test("a label command changes the labels that it can, and names the others", () => {
  const given = {
    repoLabels: ["area/infra", "area/legal"],
    config: { labels: { restricted: { "area/legal": "admin" } } },
  };
  const [task] = judge("otto", "/area nosuch infra legal", given).tasks;
  expect(task.names).toEqual(["area/infra"]);
  expect(causes(task.problems)).toMatch(
    /added only `area\/infra`.*no label `area\/nosuch`.*`area\/legal` takes the admin/,
  );
  expect(judge("otto", "/area nosuch legal", given)).toMatchObject({ tasks: [], accepted: [] });
});

describe("labels.needs", () => {
  const needs = [{ label: "needs-kind", unless: "kind/*" }];
  const gate = (labels, present = []) =>
    assess(facts({ config: { approval: { lgtm: 0 }, labels }, pull: { labels: present } }));

  test("blocks before its label is written, and only through labels.block", () => {
    expect(gate({ needs })).toMatchObject({ blockers: [], labels: { add: ["needs-kind"] } });
    expect(textOf(gate({ needs, block: "needs-*" }).blockers)).toContain("Add a label that matches `kind/*`");
  });

  test("is met by a label that Slipway adds in the same plan", () => {
    const labels = { needs, block: "needs-*", paths: { "kind/docs": "one" } };
    expect(gate(labels, ["needs-kind"])).toMatchObject({
      blockers: [],
      labels: { add: ["kind/docs"], remove: ["needs-kind"] },
    });
  });

  test.each([
    ["leaves the other kind of thread alone", [{ ...needs[0], on: "pull-request" }], [], {}],
    ["isn't met by its own label", [{ label: "needs-any", unless: "*" }], ["needs-any"], { "needs-any": true }],
    [
      "keeps a shared label on for either rule",
      [{ ...needs[0], unless: "sig/*" }, ...needs],
      ["kind/bug"],
      { "needs-kind": true },
    ],
  ])("%s", (_, rules, present, expected) => {
    expect(neededLabels(present, CONFIG_SCHEMA.parse({ labels: { needs: rules } }).labels, "issue")).toEqual(expected);
  });

  test("has labels that no command changes", () => {
    const given = { config: { labels: { needs } }, pull: { labels: ["needs-kind"] } };
    expect(judge("ada", "/remove-label needs-kind", given).refused).toContain("until a label matches `kind/*`");
  });
});

describe("the merge method", () => {
  const methodLabels = { merge: "by-merge", squash: "by-squash", rebase: "by-rebase" };
  function gate(labels, body = "", method = undefined) {
    const config = { approval: { lgtm: 0 }, merge: { methodLabels, method } };
    const given = { config, pull: { labels }, mergeMethods: ["merge", "squash"] };
    return assess(facts({ ...given, commandLog: judgeMessage(said("wanda", body), facts(given), []).commandLog }));
  }

  test.each([
    [[], "/merge", undefined, "merge"],
    [["By-Squash"], "/merge", "merge", "squash"],
    [["by-squash"], "/merge", "rebase", "squash"],
    [["by-squash"], "/merge squash", undefined, "squash"],
  ])("with %j and %s, over %s, is %s", (labels, body, configured, method) => {
    expect(gate(labels, body, configured)).toMatchObject({ blockers: [], merge: { method } });
  });

  test.each([
    [["by-squash", "by-merge"], "", "ask for different merge methods"],
    [["by-rebase"], "", "doesn't allow on this branch"],
    [["by-squash"], "/merge merge", "and `/merge merge` for another"],
  ])("with %j and %j blocks", (labels, body, why) => {
    const { blockers, merge } = gate(labels, body);
    expect([causes(blockers), merge]).toEqual([expect.stringContaining(why), undefined]);
  });
});

describe("a member without write access", () => {
  const trust = { members: true };
  const groups = { members: ["mel"] };
  const outsiders = { config: { trust, jobs: { unit: { image: "a", run: "b" } } }, groups, pull: { author: "otto" } };
  const rights = (given) => {
    const snapshot = facts({ config: { trust }, groups, ...given });
    const all = { isTrusted, isTrustedByRole, hasConsentToRun, mayHaveSecrets };
    return Object.keys(all).filter((name) => all[name](snapshot, snapshot.commandState));
  };

  test("gets pods for their own pull request, and nothing else", () => {
    expect(rights({ pull: { author: "Mel" } })).toEqual(["isTrusted"]);
    expect(rights({ pull: { author: "otto" } })).toEqual([]);
  });

  test("gives an outsider's head as much, while a member and for that version", () => {
    const { commandLog } = judge("mel", "/ok-to-test", outsiders);
    const after = (more) => rights({ ...outsiders, commandLog, ...more });
    expect(after()).toEqual(["isTrusted"]);
    expect(after({ groups: { members: [] } })).toEqual([]);
    expect(after({ commandLog: [{ ...commandLog[0], sha: OLD }] })).toEqual([]);
    expect(after({ config: { trust, commands: { "ok-to-test": "maintain" } } })).toEqual([]);
  });

  test("can start a job by name, but never with Secrets", () => {
    expect(judge("mel", "/test unit\n/retest", outsiders).tasks).toMatchObject([{ vouch: "run" }, { vouch: "run" }]);
    expect(judge("wes", "/test unit", outsiders).tasks).toMatchObject([{ vouch: "secrets" }]);
    expect(judge("olga", "/test unit\n/ok-to-test", outsiders)).toMatchObject({ tasks: [], commandLog: [] });
  });

  test("isn't merged without a vote, nor queued without a writer", () => {
    const gate = (merge, commandLog = []) =>
      assess(facts({ config: { trust, approval: { lgtm: 0 }, merge }, groups, pull: { author: "mel" }, commandLog }));
    expect(gate({ auto: true }).merge).toBeUndefined();
    expect(causes(gate({ auto: true, queue: true }).blockers)).toContain("nobody with write access has consented");
  });

  test("votes only where readers do", () => {
    const readers = { config: { approval: { readersVote: true } }, groups: { voters: ["mel"] } };
    const { commandLog } = judge("mel", "/lgtm", readers);
    expect(assess(facts({ ...readers, commandLog })).lgtm.by).toEqual(["mel"]);
    expect(assess(facts({ commandLog, groups })).lgtm.by).toEqual([]);
    expect(judge("otto", "/lgtm", readers).refused).toContain("is for any collaborator");
  });
});

test.each([
  [["approved", "dismissed approval"], ["wanda"]],
  [["dismissed approval", "approved"], ["wanda"]],
  [["dismissed approval", "dismissed approval"], []],
  [["approved", "dismissed"], []],
  [["approved", "changes_requested", "dismissed approval"], []],
])("after the reviews %j, the votes are %j", (states, voters) => {
  const reviews = states.map((state, id) => ({ id, author: "wanda", state: state.split(" ")[0], at: 20 }));
  const commandLog = reviews
    .filter(({ id }) => states[id].includes("approv"))
    .flatMap(({ id, author, at }) => {
      const entry = { kind: "review", id, at, author, sha: HEAD, reviewId: id };
      return [
        { ...entry, type: "lgtm" },
        { ...entry, type: "approve", fromState: true },
      ];
    });
  expect(assess(facts({ reviews, commandLog })).lgtm.by).toEqual(voters);
});

test.each([
  [{ merge: { methodLabels: { merge: "land", squash: "Land" } } }, "a label of its own"],
  [{ milestones: { teams: "planners" } }, "`org/team`"],
  [{ commits: { signOffExempt: "wes" } }, "`members:ORG`"],
  [{ labels: { needs: { label: "needs-kind", unless: [] } } }, "at least one pattern"],
])("the configuration %j is refused", (config, why) => {
  expect(CONFIG_SCHEMA.safeParse(config).error.issues[0].message).toContain(why);
});

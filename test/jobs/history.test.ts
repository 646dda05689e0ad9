import { expect, test } from "vitest";
import { nextHistory } from "../../src/jobs/pull/plan/history.ts";

const pull = { readAt: 1 };
const at = (head, ...checks) => [pull, { overview: { head }, checks }];
const run = (id, state) => ({ name: "unit", state, counts: true, attemptId: id ?? "", run: { id } });
const status = (attemptId, state) => ({ name: "ci", state, counts: true, attemptId, external: {} });
const grid = ({ commits }) =>
  commits.map(({ sha, checks }) => [sha, ...checks.map(({ name, state }) => `${name} ${state}`)]);

test("every attempt stays in the grid, and mere waiting is none", () => {
  const readings = [
    at("a", run(undefined, "pending"), status("1", "pending")),
    at("a", run("r-1", "failed"), status("2", "passed")),
    at("a", run("r-2", "pending"), status("2", "passed")),
    at("b", run("s-3", "passed")),
    [pull, { overview: { head: "b" } }],
  ];
  expect(grid(readings.reduce((history, reading) => nextHistory(history, ...reading, []), undefined))).toEqual([
    ["a", "unit failed", "unit cancelled", "ci passed"],
    ["b", "unit passed"],
  ]);
});

test("an override of another CI's failure keeps the failure, however often it is read", () => {
  const waiver = { kind: "override", by: "ada" };
  const overridden = at("a", { ...status("1", "passed"), external: { state: "failed" }, waiver });
  const { commits } = [overridden, overridden].reduce(
    (history, reading) => nextHistory(history, ...reading, []),
    undefined,
  );
  expect(commits[0].checks.map(({ state, excuse }) => excuse ?? state)).toEqual(["failed", "Overridden by ada"]);
});

test("a command that fails later keeps its place and time", () => {
  const rebase = { key: "comment-1", at: 1, by: "wes", typed: "/rebase", outcome: "accepted" };
  const before = nextHistory(undefined, ...at("a"), [rebase, { ...rebase, key: "comment-2", at: 2, typed: "/hold" }]);
  const { commands } = nextHistory(before, ...at("a"), [
    { ...rebase, at: 3, outcome: "failed", reason: "It conflicts." },
  ]);
  expect(commands.map(({ at, typed, outcome }) => [at, typed, outcome])).toEqual([
    [1, "/rebase", "failed"],
    [2, "/hold", "accepted"],
  ]);
});

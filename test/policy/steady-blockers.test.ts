import { expect, it } from "vitest";
import { showReview } from "../../src/features/manifest-review/plan/index.ts";
import { checkProblems } from "../../src/policy/checks/checks.ts";
import { steadyBlockers } from "../../src/policy/checks/steady-blockers.ts";

const VOTE = { cause: "It needs a vote.", remedy: "Vote." };

/** `states` is by check name. `build` is required. */
function said(states, others = []) {
  const checks = Object.entries(states).map(([name, state]) => ({ name, state, counts: true }));
  const { problems, toPass } = steadyBlockers([...others, ...checkProblems(checks, ["build"], [])], checks, ["build"]);
  return [...problems.map(({ cause }) => cause), ...toPass];
}

it("says the same while a check starts and passes, as long as something else blocks", () => {
  for (const states of [{}, { build: "pending" }, { build: "passed" }])
    expect(said(states, [VOTE])).toEqual([VOTE.cause, "build"]);
});

it("says the same until the last of several checks ends", () => {
  for (const build of [undefined, "pending", "passed"])
    expect(said({ unit: "pending", ...(build && { build }) })).toEqual([
      "Waiting for its checks to finish.",
      "build",
      "unit",
    ]);
});

it("names a failure at once, a lone check, and a required one that is all that is missing", () => {
  expect(said({ build: "pending", unit: "failed" })).toEqual(["`unit` failed.", "build", "unit"]);
  expect(said({ build: "pending" })).toEqual(["Waiting for `build`."]);
  expect(said({ unit: "passed" })).toEqual(["No result yet from required `build`."]);
});

it("says the same whether the review ends before the first gate or after it", () => {
  const { blockers: reviewing } = showReview({ record: {}, contents: {} }, undefined);
  const states = { build: "pending", unit: "pending" };
  expect(said(states, reviewing)).toEqual(said(states));
  expect(said(states, [VOTE, ...reviewing])).toEqual(said(states, [VOTE]));
  expect(said({ build: "passed" }, reviewing)).toEqual(["Waiting for `slipway/review`."]);
});

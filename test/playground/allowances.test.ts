import { parse } from "graphql";
import { expect, it } from "vitest";
import { Allowances } from "../../playground/github/allowances.ts";
import { Faults } from "../../playground/github/faults.ts";
import { pointsOf } from "../../playground/github/graphql/points.ts";

const app = { kind: "installation", token: { installation: {} } };
const [READ, WRITE] = [false, true].map((isWrite) => ({ resource: "core", isWrite }));

function enforcing(fault) {
  const faults = new Faults();
  faults.add({ kind: "limits", ...fault });
  return new Allowances(faults);
}

/** How many go before the first refusal, `gapMs` apart. */
function admitted(request, gapMs) {
  const allowances = enforcing();
  let count = 0;
  while (!allowances.admit(app, request, Date.now() + count * gapMs)) count++;
  return count;
}

it("takes 80 writes a minute, 500 an hour, and 900 reads a minute", () => {
  expect([admitted(WRITE, 0), admitted(WRITE, 1000), admitted(READ, 0)]).toEqual([80, 500, 900]);
});

it("has a quota for REST, which a 304 leaves alone, and another for GraphQL", () => {
  const allowances = enforcing({ quota: 2 });
  for (const status of [200, 304]) allowances.spendCall(app, status);
  expect(allowances.headers(app, "core")["x-ratelimit-remaining"]).toBe("1");
  allowances.spendCall(app, 404);
  expect(allowances.admit(app, READ).error.status).toBe(403);
  expect([allowances.spendPoints(app, 2), allowances.spendPoints(app, 1)]).toEqual([undefined, expect.any(String)]);
});

it("prices a query by the requests that its connections would take", () => {
  const nested = `query($size: Int) { viewer { repositories(first: 100) { nodes { ...issues } } } }
    fragment issues on Repository { issues(first: $size) { nodes { labels(first: 60) { totalCount } } } }`;
  expect([pointsOf(parse(nested), { size: 50 }), pointsOf(parse("{ viewer { login } }"), {})]).toEqual([51, 1]);
});

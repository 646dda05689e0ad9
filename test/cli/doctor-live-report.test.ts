import { expect, test } from "vitest";
import { outOfOrder } from "../../src/cli/doctor/live/assumptions/deliveries.ts";
import { exitCodeOf, hostKind } from "../../src/cli/doctor/live/report.ts";

test.each([
  ["https://github.com", undefined, "github.com"],
  ["https://harbour.ghe.com", undefined, "GHE.com"],
  ["https://git.harbour.example", "3.19.1", "GitHub Enterprise Server 3.19.1"],
])("the report gives %s as a kind of host", (url, version, kind) => {
  expect(hostKind(url, version)).toBe(kind);
});

test.each([
  ["not-settled", true, [], 0],
  ["not-held", false, [7], 1],
  ["held", false, [], 2],
  ["held", true, [7], 2],
])("%s, complete: %s, with open pull requests %j, exits %i", (status, complete, openPulls, code) => {
  expect(exitCodeOf({ complete, assumptions: [{ status }], left: { refs: [], openPulls } })).toBe(code);
});

test("ids are out of order only against a clearly older delivery, and are compared beyond 2^53", () => {
  const delivery = (digit, at) => ({ id: `900719925474099200${digit}`, at });
  const page = [delivery(8, 101), delivery(9, 100), delivery(1, 50), delivery(2, 10)];
  expect(outOfOrder(page, [], page[0])).toEqual([page[2]]);
  expect(outOfOrder(page, [page[0]], page[1])).toEqual([page[0], page[2]]);
});

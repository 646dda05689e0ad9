// "Waits for" is held to the gate: somebody is waited for exactly when what they can do would change its blockers.
import fc from "fast-check";
import { expect, test } from "vitest";
import { approvalGate } from "../../src/features/approval/plan/index.ts";
import { CONFIG_SCHEMA } from "../../src/jobs/features.ts";
import { assess } from "../../src/policy/assess.ts";
import { commandStateOf } from "../../src/policy/command-log.ts";
import { newRecord } from "../../src/store/pull-record.ts";
import { EVERYBODY, ownersIndex } from "./owners/support.ts";

const [OLD, HEAD] = ["a", "b"].map((digit) => digit.repeat(40));
const ROLES = { wes: "write", ada: "admin", mira: "write", tris: "triage", otto: "anyone" };
const PEOPLE = ["ada", "mira", "tris", "otto"];
const some = fc.subarray(PEOPLE);
const sha = fc.constantFrom(OLD, HEAD);

const worlds = fc.record({
  lgtm: fc.integer({ min: 0, max: 2 }),
  approvers: fc.option(fc.subarray(["ada", "mira"], { minLength: 1 }), { nil: undefined, freq: 2 }),
  ...{ requested: some, assignees: fc.subarray(["wes", ...PEOPLE], { maxLength: 1 }), team: some },
  deeds: fc.array(
    fc.record({ author: fc.constantFrom(...PEOPLE), type: fc.constantFrom("lgtm", "approve", "hold"), sha }),
    { maxLength: 4 },
  ),
  objections: fc.array(fc.record({ author: fc.constantFrom(...PEOPLE), commit: sha }), { maxLength: 1 }),
  build: fc.constantFrom("passed", "passed", "pending", "failed"),
});

function gateOf({ lgtm, approvers, requested, assignees, team, deeds, objections, build }) {
  const config = CONFIG_SCHEMA.parse({ approval: { lgtm, strict: true } });
  const pull = {
    ...{ number: 1, author: "wes", title: "Mend it", body: "", head: HEAD, labels: [], createdAt: 1 },
    ...{
      requestedReviewers: requested,
      requestedTeams: ["harbour/pilots"],
      assignees,
      baseBranch: "main",
      baseRepo: {},
    },
  };
  const ledger = deeds.map((deed, id) => ({ kind: "comment", id, at: 20 + id, ...deed }));
  const reviews = objections.map((each) => ({ ...each, id: 99, at: 10, state: "changes_requested" }));
  const revision = { head: HEAD, equivalents: new Set([HEAD]), history: { sightings: [] } };
  const resolve = approvers && ownersIndex({ OWNERS: `approvers: [${approvers}]` }).resolver(EVERYBODY);
  const ownership = resolve && {
    ...{ owners: new Map([["a.go", resolve("a.go")]]), ruleFiles: new Set(), invalidEdits: new Map() },
    ...{ admins: [], doubts: [], editsSeenAt: new Map() },
  };
  return assess({
    ...{ pull, config, revision, reviews, commandState: commandStateOf(ledger), groups: { requested: team } },
    approval: approvalGate({ pull, config, revision, record: { ledger }, thread: { reviews }, ownership }),
    ...{ roles: new Map(Object.entries(ROLES)), isOwner: (login) => approvers?.includes(login) ?? false },
    ...{
      comparison: { changedFiles: ["a.go"], conflicts: [] },
      mergeMethods: ["merge"],
      labelMemory: newRecord(0, true).labels,
    },
    ...{ configProblems: [], doubts: [], contributions: [], recordedSince: 0 },
    checks: [{ name: "build", state: build, source: "status", attempt: 1 }],
    ...{ runs: [], requiredChecks: [], waivers: [], notApplicable: [] },
  });
}

/** They vote, approve, lift their own hold, and take back their own request for changes. */
const afterTurnOf = (author, world) => ({
  ...world,
  deeds: [
    ...world.deeds.filter((deed) => deed.author !== author || deed.type !== "hold"),
    ...["lgtm", "approve"].map((type) => ({ author, type, sha: HEAD })),
  ],
  objections: world.objections.filter((each) => each.author !== author),
});

const causes = ({ blockers }) => blockers.map(({ cause }) => cause);

test("a pull request waits for those who can lift a blocker, and for nobody else", () => {
  const seen = { waitedFor: 0, passedOver: 0, clear: 0 };
  const property = fc.property(worlds, (world) => {
    const gate = gateOf(world);
    if (gate.blockers.length === 0) seen.clear++;
    const objected = gate.lgtm.changesRequestedBy.filter(
      (login) => world.objections[0].commit === HEAD && !world.requested.includes(login),
    );
    expect(gate.waitsFor.includes("wes")).toBe(world.build === "failed" || objected.length > 0);

    for (const login of PEOPLE) {
      const matters = String(causes(gateOf(afterTurnOf(login, world)))) !== String(causes(gate));
      const isAsked = [...world.requested, ...world.assignees, ...world.team].includes(login);
      const isWaitedFor = gate.waitsFor.includes(login);
      if (isWaitedFor) expect(matters, `${login} can do nothing`).toBe(true);
      if (isAsked && !objected.includes(login)) expect(isWaitedFor, `${login} was asked`).toBe(matters);
      if (isAsked) seen[isWaitedFor ? "waitedFor" : "passedOver"]++;
    }
  });
  fc.assert(property, { seed: 20, numRuns: 400 });
  expect(Math.min(...Object.values(seen))).toBeGreaterThan(10);
});

test("one that the merge queue has ejected waits for its author, until a push or another /merge", () => {
  const world = { lgtm: 0, requested: [], assignees: [], team: [], objections: [], build: "passed" };
  const ejected = (head) => ({ author: "slipway[bot]", type: "merge-cancel", ejected: head });
  const waitsAfter = (...deeds) => gateOf({ ...world, deeds }).waitsFor;
  expect(waitsAfter(ejected(HEAD))).toEqual(["wes"]);
  expect(waitsAfter(ejected(OLD))).toEqual([]);
  expect(waitsAfter(ejected(HEAD), { author: "ada", type: "merge", sha: HEAD })).toEqual([]);
});

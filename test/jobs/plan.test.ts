// The plans of a pull request, with the real features, and the order in which their writes go out.
import { readFileSync } from "node:fs";
import { expect, it } from "vitest";
import { patched } from "../../src/features/shared/plan/state.ts";
import { COMMANDS, CONFIG_SCHEMA, FEATURES } from "../../src/jobs/features.ts";
import { assessPull } from "../../src/jobs/pull/plan/assess.ts";
import { planClosed } from "../../src/jobs/pull/plan/closed.ts";
import { planCommands, planWork } from "../../src/jobs/pull/plan/commands.ts";
import { planOpen } from "../../src/jobs/pull/plan/open.ts";
import { schedule, worthOf } from "../../src/jobs/pull/plan/writes.ts";
import { messageFrom } from "../../src/policy/commands/message.ts";
import { newRecord } from "../../src/store/pull-record.ts";

const HEAD = "b".repeat(40);
const BASE = "a".repeat(40);
const GREEN = { id: 1, name: "slipway/gate", externalId: "v1/7/", state: "success" };

/** A plan that changed what it was given would throw. */
function frozen(value) {
  if (value?.constructor === Object || Array.isArray(value)) Object.values(Object.freeze(value)).forEach(frozen);
  return value;
}

/** A pull request that a lone maintainer may merge, after these comments. */
function scene({ said = [], own = [], pull: changes, record: stored, config, settings, required = [] } = {}) {
  const baseRepo = { id: 1, owner: "harbour", name: "tide", defaultBranch: "main", isPublic: true };
  const pull = {
    ...{
      number: 7,
      title: "Mend it",
      body: "",
      author: "wes",
      state: "open",
      head: HEAD,
      baseBranch: "main",
      baseRepo,
    },
    ...{ labels: [], assignees: [], requestedReviewers: [], requestedTeams: [], createdAt: 5, readAt: 30, ...changes },
  };
  const heads = { sightings: [{ sha: HEAD, at: 10 }] };
  const observed = frozen({
    pull,
    subject: pull,
    ref: { installationId: 1, repoId: 1, owner: "harbour", repo: "tide", number: 7 },
    app: { id: 1, login: "slipway[bot]" },
    settings: { instance: "test", grants: {}, oldestCommandSeconds: 3600, results: {}, ...settings },
    commands: COMMANDS,
    config: CONFIG_SCHEMA.parse({ approval: { lgtm: 0 }, ...config }),
    configProblems: [],
    repoLabels: [],
    roles: new Map([["wes", "write"]]),
    thread: { posts: [], own: [], reviews: [] },
    record: { ...newRecord(0, true), heads, ...stored },
    base: pull.state === "open" ? { tip: BASE, requiredChecks: required, demands: new Map() } : undefined,
    mergeMethods: ["merge"],
    revision: { head: HEAD, equivalents: new Set([HEAD]), history: heads },
    contents: { comparison: { mergeBase: BASE, changedFiles: ["one"], conflicts: [] }, doubts: [] },
    runResults: { outcomes: {} },
    isOwner: () => false,
  });
  const messages = said.map((body, id) => messageFrom({ kind: "comment", id, at: 20, author: "wes", body }, COMMANDS));
  const missed = { history: [], doubts: [] };
  const news = frozen({ events: [], closings: [], messages, forgotten: { history: [], answered: [] }, missed });
  const first = planCommands(observed, news, FEATURES);
  const state = frozen(patched(observed, first[0].patch));
  // What each feature's `observe` finds where it has nothing to report.
  const seenBy = { "ack-review": { findings: [] }, hold: { parents: [] }, freeze: {}, test: {}, "cherry-pick": [] };
  const features = FEATURES.map((feature) => ({ feature, seen: seenBy[feature.commands[0]?.name] }));
  const checks = frozen({ own, external: [], workflowRuns: [], otherBases: [], awaited: [] });
  return { first, state, news, status: { state, checks, twins: [], features } };
}

/** Writes that go out together are joined by "+". */
const order = (writes) =>
  schedule(writes).map((batch) => batch.map((write) => write.topic ?? write.effect?.type ?? write.type).join("+"));

const reportsOf = (writes) => writes.flatMap(({ reports = [] }) => reports.map(({ name }) => name));

it("saves a command before anything is done about it", () => {
  const { first } = scene({ said: ["/retitle Mend it well"] });
  expect(order(first)).toEqual(["record", "index"]);
  expect(first[0].patch).toMatchObject({
    tasks: [{ task: { type: "retitle", title: "Mend it well" } }],
    reactions: [{ content: "+1" }],
  });
});

it("takes a green gate off the last head as soon as the record is saved", () => {
  const { first } = scene({ record: { gate: { head: BASE, isClear: true, mayBeGreen: true } } });
  expect(order(first)).toEqual(["record", "index", "leave-head"]);
});

it("keeps the requests and waivers that came after a change of base, however late it is heard of", () => {
  const waiver = (check, at) => ({ check, sha: HEAD, by: "ada", kind: "override", at });
  const { state, news } = scene({
    record: {
      heads: { sightings: [], retargetedAt: 15 },
      waivers: [waiver("undated"), waiver("before", 15), waiver("after", 16)],
      requests: {
        sha: HEAD,
        asked: { undated: "run", before: "secrets", after: "secrets" },
        askedAt: { before: 15, after: 16 },
        rehearsal: [],
        rehearsedAt: 14,
      },
    },
  });
  const [{ patch }] = planCommands(state, { ...news, wasRetargeted: true }, FEATURES);
  expect(patch.waivers).toEqual([waiver("after", 16)]);
  expect(patch.requests.asked).toEqual({ after: "secrets" });
  expect(patch.requests.rehearsal).toBeUndefined();
});

it("closes a green gate before it even reacts to the /hold", () => {
  const held = scene({ said: ["/hold"], own: [GREEN] });
  expect(order(planWork(held.status, held.news))).toEqual(["close-gate", "reactions+tasks"]);
  const retitled = scene({ said: ["/retitle Mend it well"], own: [GREEN] });
  expect(order(planWork(retitled.status, retitled.news))).toEqual(["reactions+tasks"]);
});

it("closes a green gate ahead of every other write to GitHub, and forgets only then that it may be green", () => {
  const { status, news } = scene({ pull: { draft: true }, own: [GREEN] });
  const { writes } = planOpen(status, news, undefined);
  expect(order(writes)).toEqual([
    ...["record", "record", "history", "close-gate", "mark-gate", "answers", "status+labels"],
    ...["drift", "failures", "cancel-checks", "checks", "settle", "digest"],
  ]);
  expect(reportsOf(writes)).not.toContain("slipway/gate");
});

it("notes that a gate may be green before showing it, and shows it after the other checks", () => {
  const { status, news } = scene();
  const { writes, next } = planOpen(status, news, undefined);
  const stages = order(writes);
  expect(writes).toContainEqual({ type: "mark-gate", isClear: true, roles: [] });
  expect(stages.indexOf("mark-gate")).toBeLessThan(stages.indexOf("checks"));
  expect(reportsOf(writes)).toEqual(["slipway/review", "slipway/gate"]);
  expect(next.do).toBe("finish");
});

it.each([
  ["slipway/labels", "is required", { required: ["slipway/labels"] }],
  ["slipway/config", "is required", { required: ["slipway/config"] }],
  ["slipway/labels", "fails", { pull: { labels: ["do-not-merge"] } }],
  [
    "slipway/labels",
    "has rules",
    { config: { labels: { require: { kind: { bug: "" } } } }, pull: { labels: ["bug"] } },
  ],
  ["slipway/labels", "has failed before", { own: [{ ...GREEN, name: "slipway/labels", state: "failure" }] }],
])("writes %s when it %s", (name, _, given) => {
  const { status, news } = scene(given);
  expect(reportsOf(planOpen(status, news, undefined).writes)).toContain(name);
});

it("values a head's first gate above its other checks and its comment, and all that leads to a merge higher still", () => {
  const worths = (given, usual) => {
    const { status, news } = scene(given);
    const shown = planOpen(status, news, undefined).writes.filter(
      ({ reports, topic }) => reports || topic === "status",
    );
    return Object.fromEntries(shown.map((write) => [write.topic ?? write.reports.at(-1).name, worthOf(write, usual)]));
  };
  const draft = { pull: { draft: true } };
  expect(worths(draft, "result")).toEqual({ status: "cosmetic", "slipway/review": "result", "slipway/gate": "gate" });
  expect(worths(draft, "command")).toEqual({
    status: "command",
    "slipway/review": "result",
    "slipway/gate": "command",
  });
  expect(worths({ said: ["/merge"] }, "result")).toEqual({ status: "merge", "slipway/gate": "merge" });
});

it("lets nothing hold back the closing of a merge group's gate", () => {
  const worth = (said) => {
    const { status, news } = scene({ said, record: { mergeGroup: BASE } });
    return worthOf(
      planOpen(status, news, undefined).writes.find(({ type }) => type === "merge-group"),
      "result",
    );
  };
  expect([worth([]), worth(["/hold"])]).toEqual(["merge", "retraction"]);
});

it("opens no gate and writes no comment while a feature interrupts", () => {
  const { status, news } = scene();
  const feature = { plan: () => ({ interrupts: true, effects: [{ type: "first" }] }) };
  const { writes, next } = planOpen({ ...status, features: [...status.features, { feature }] }, news, undefined);
  expect([order(writes), next.do]).toEqual([
    ["record", "history", "mark-gate", "cancel-checks", "checks", "first"],
    "reread",
  ]);
  expect(reportsOf(writes)).not.toContain("slipway/gate");
});

it("merges only on a second observation, which finds the gate green and nothing in the way", () => {
  const merges = (given, purpose) => {
    const { status, news } = scene(given);
    return order(planOpen(status, news, purpose).writes).includes("merge");
  };
  const { status, news } = scene({ said: ["/merge"] });
  const { writes, next } = planOpen(status, news, undefined);
  expect([order(writes).includes("checks+status+labels"), next.do]).toEqual([true, "confirm"]);
  expect(merges({ said: ["/merge"], own: [GREEN] }, undefined)).toBe(false);
  expect(merges({ said: ["/merge"] }, "merge")).toBe(false);
  expect(merges({ said: ["/merge", "/hold"], own: [GREEN] }, "merge")).toBe(false);
  expect(merges({ said: ["/merge"], own: [GREEN] }, "merge")).toBe(true);
});

it("gives only checks to a pull request that was open before Slipway came", () => {
  const { status, news } = scene({ record: { active: false } });
  const { writes } = planOpen(status, news, undefined);
  expect(writes.filter(({ type }) => ["comment", "labels", "effect"].includes(type))).toEqual([]);
  expect(reportsOf(writes)).toContain("slipway/gate");
});

it("answers last on a merged pull request, since its backports may have something to say", () => {
  const { state, news } = scene({ pull: { state: "merged", closedAt: 25 } });
  expect(order(planClosed(state, news, FEATURES, undefined).writes)).toEqual([
    ...[
      "record",
      "history",
      "status",
      "drift",
      "cancel-checks",
      "enqueue-children",
      "open-backports",
      "answers",
      "settle",
    ],
  ]);
});

it("puts an alert ahead of the status comment, whichever was planned first", () => {
  const comments = [{ topic: "status" }, { topic: "failures" }, { topic: "staging", isAlert: true }];
  expect(order(comments.map((each) => ({ type: "comment", ...each })))).toEqual(["staging", "status", "failures"]);
});

it("has the command that the architecture page shows", () => {
  const [, example] = /```ts\n(.*?)```/s.exec(readFileSync("docs/contributing/architecture.md", "utf8"));
  expect(readFileSync("src/features/jira/command.ts", "utf8")).toContain(example);
});

it.each([
  [{ pod: "large" }, false],
  [{ pod: "docker" }, true],
  [{ cluster: "empty" }, false],
  [{ cluster: "deployed" }, true],
])("a trusted bot needs a writer's consent for a queue whose job has %j: %s", (keys, isNeeded) => {
  const { status, news } = scene({
    pull: { author: "tidy[bot]", authorIsBot: true },
    config: {
      trust: { bots: "tidy" },
      merge: { auto: true, queue: true },
      staging: { manifests: { paths: "deploy/*.yaml" }, secrets: ["cloud-login"] },
      jobs: { e2e: { on: "queue", image: "go", run: "make", ...keys } },
    },
    settings: { podProfiles: { large: { nodeSelector: { size: "large" } }, docker: { privileged: true } } },
  });
  const causes = assessPull(status, news.missed).state.assessment.blockers.map(({ cause }) => cause);
  expect(causes).toEqual(isNeeded ? [expect.stringContaining("nobody with write access has consented")] : []);
});

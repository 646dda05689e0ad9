// The decisions of shadow mode: what the gate makes of the other bot's checks, what is a disagreement, and what is kept.
import { describe, expect, it } from "vitest";
import { judgePermissions } from "../../src/cli/doctor/app.ts";
import { readAppFile } from "../../src/cli/setup/manifest.ts";
import { planSetup } from "../../src/cli/setup/plan.ts";
import { planMoves } from "../../src/features/jira/plan/index.ts";
import { patched } from "../../src/features/shared/plan/state.ts";
import { COMMANDS, CONFIG_SCHEMA, FEATURES } from "../../src/jobs/features.ts";
import { assessPull } from "../../src/jobs/pull/plan/assess.ts";
import { planCommands } from "../../src/jobs/pull/plan/commands.ts";
import { watchCommands, watchOpen } from "../../src/jobs/shadow/plan/index.ts";
import { followFindings } from "../../src/jobs/shadow/plan/lag.ts";
import { inPeriod } from "../../src/jobs/shadow/plan/record.ts";
import { messageFrom } from "../../src/policy/commands/message.ts";
import { isShadowed, notShadowed } from "../../src/policy/shadow.ts";
import { newRecord } from "../../src/store/pull-record.ts";

const [BASE, HEAD] = ["a".repeat(40), "b".repeat(40)];
const JOB = { image: "go", run: "make" };
const UNIT = "slipway/job/unit";
const LEFT = { since: 1, until: 25 };

/** wes's pull request, on which wanda said these things at the second 20. It merges by itself once she has voted. */
function scene({ said = ["/lgtm"], earlier = [], statuses = {}, required = [], shadow = { since: 1 }, ...more } = {}) {
  const baseRepo = { id: 1, owner: "harbour", name: "tug", defaultBranch: "main", isPublic: true };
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
    ...{
      labels: ["lgtm"],
      assignees: [],
      requestedReviewers: [],
      requestedTeams: [],
      createdAt: 5,
      readAt: 30,
      ...more.pull,
    },
  };
  const heads = { sightings: [{ sha: HEAD, at: 10 }] };
  const observed = {
    ...{ pull, subject: pull, commands: COMMANDS, configProblems: [], repoLabels: [], mergeMethods: ["merge"] },
    ref: { installationId: 1, repoId: 1, owner: "harbour", repo: "tug", number: 7 },
    app: { id: 1, login: "slipway[bot]" },
    settings: {
      instance: "test",
      grants: {},
      ...more.settings,
      oldestCommandSeconds: 3600,
      shadowGraceSeconds: 0,
      results: {},
    },
    config: CONFIG_SCHEMA.parse({ merge: { auto: true }, ...more.config }),
    roles: new Map(["wes", "wanda"].map((login) => [login, "write"])),
    thread: { posts: [], own: [], reviews: [] },
    record: { ...newRecord(0, true), heads, shadow },
    base: { tip: BASE, requiredChecks: required, demands: new Map() },
    revision: { head: HEAD, equivalents: new Set([HEAD]), history: heads },
    contents: { comparison: { mergeBase: BASE, changedFiles: ["one"], conflicts: [] }, doubts: [] },
    runResults: { outcomes: {} },
    isOwner: () => false,
  };
  const messagesOf = (bodies) =>
    bodies.map((body, id) => messageFrom({ kind: "comment", id, at: 20, author: "wanda", body }, COMMANDS));
  const missed = { history: messagesOf(earlier), doubts: [] };
  const news = {
    events: [],
    closings: [],
    messages: messagesOf(said),
    forgotten: { history: [], answered: [] },
    missed,
  };
  const planned = planCommands(observed, news, FEATURES);
  const state = patched(observed, (shadow?.until ? planned : watchCommands(observed, planned).writes)[0].patch);
  const seenBy = { "ack-review": { findings: [] }, hold: { parents: [] }, freeze: {}, "cherry-pick": [] };
  const seen = { ...seenBy, test: { jobs: {}, tests: {} }, ...more.seen };
  const features = FEATURES.map((feature) => ({ feature, seen: seen[feature.commands[0]?.name] }));
  const external = Object.entries(statuses).map(([name, state], attempt) => ({ name, state, attempt, source: "" }));
  const status = {
    state,
    checks: { own: [], external, workflowRuns: [], otherBases: [], awaited: [] },
    twins: [],
    features,
  };
  const plan = watchOpen(status, news, more.isMerged ?? false);
  return {
    plan,
    record: shadow?.until ? state.record : patched(state, plan.writes[0].patch).record,
    blockers: assessPull(status, missed).state.assessment.blockers.map(({ cause }) => cause),
    kinds: plan.disagreements.map(({ kind, restsOnOldVotes }) => (restsOnOldVotes ? `old ${kind}` : kind)),
  };
}

describe("the gate", () => {
  const config = { jobs: { unit: JOB } };
  const optional = { jobs: { unit: { ...JOB, optional: true } } };
  it.each([
    ["ignores Tide, even where it is required", { statuses: { tide: "pending" }, required: ["tide"] }, []],
    ["leaves out a job that nobody ran", { config, required: [UNIT] }, []],
    ["goes by a job's stand-in", { config, statuses: { [UNIT]: "failed" } }, [`\`${UNIT}\` failed.`]],
    ["ignores an optional job's stand-in", { config: optional, statuses: { [UNIT]: "failed" } }, []],
    [
      "still wants consent for an outsider's job",
      { config, said: [], pull: { author: "otto" } },
      [/lgtm/, /no write access/],
    ],
    ["afterwards ignores what Prow left pending", { shadow: LEFT, statuses: { tide: "pending" } }, []],
    ["afterwards goes by its own job alone", { shadow: LEFT, config: optional, statuses: { [UNIT]: "failed" } }, []],
    ["afterwards waits for its own job", { shadow: LEFT, config, statuses: { [UNIT]: "passed" } }, [/Waiting for/]],
    [
      "afterwards keeps the failure of a job that it won't run unasked",
      { shadow: LEFT, config: { jobs: { unit: { ...JOB, on: "manual" } } }, statuses: { [UNIT]: "failed" } },
      [/failed/],
    ],
    [
      "afterwards says that Tide is required",
      { shadow: LEFT, statuses: { tide: "pending" }, required: ["tide"] },
      [/tide/],
    ],
  ])("%s", (_, given, expected) => {
    expect(scene(given).blockers).toEqual(expected.map((each) => expect.stringMatching(each)));
  });
});

describe("a disagreement", () => {
  const pool = { tide: "passed" };
  const merged = { isMerged: true, pull: { closedAt: 28 } };
  it.each([
    ["is a merge that Tide doesn't make", { statuses: { tide: "pending" } }, ["unmerged"]],
    ["isn't a wait in Tide's pool", { statuses: pool }, []],
    ["isn't a merge that nobody asked Slipway for", { config: { merge: {} } }, []],
    ["is a vote without its label", { statuses: pool, pull: { labels: [] } }, ["lgtm"]],
    ["is a label without its vote", { said: [] }, ["lgtm"]],
    ["is set apart for a vote from before", { said: [], earlier: ["/lgtm"] }, ["old lgtm"]],
    ["isn't a hold label that blocks both", { pull: { labels: ["lgtm", "do-not-merge/hold"] } }, []],
    [
      "is a hold label that was lifted",
      { said: ["/lgtm", "/hold", "/unhold"], statuses: pool, pull: { labels: ["lgtm", "do-not-merge/hold"] } },
      ["hold"],
    ],
    ["is a merge past a failure", { ...merged, statuses: { build: "failed" } }, ["merged"]],
    ["is set apart for a merge on old votes", { ...merged, said: [], earlier: ["/lgtm"] }, ["old merged"]],
    ["isn't excused by old votes alone", { ...merged, said: ["/hold"], earlier: ["/lgtm"] }, ["merged"]],
    ["isn't a job that wasn't run", { ...merged, config: { jobs: { unit: JOB } } }, []],
    ["isn't a review that had no time", { ...merged, seen: { "ack-review": undefined } }, []],
  ])("%s", (_, given, expected) => expect(scene(given).kinds).toEqual(expected));

  it("is a finding that outlasts the other bot's lag, and is noted once and again when it ends", () => {
    const found = [{ kind: "lgtm", summary: "It lacks the label.", reasons: [] }];
    const at = (readAt, before, now) =>
      followFindings(before.findings, now, { number: 7, title: "", head: HEAD, readAt }, 60);
    const begun = at(100, { findings: [] }, found);
    expect(begun).toMatchObject({ changed: [], requeueInMs: 60_000 });
    expect(at(159, begun, found)).toMatchObject({ changed: [], requeueInMs: 1000 });
    expect(at(500, begun, [])).toEqual({ findings: [], changed: [] });
    const lasting = at(160, begun, found);
    expect(lasting).toMatchObject({ changed: [{ at: 100 }], requeueInMs: undefined });
    expect(at(170, lasting, found).changed).toEqual([]);
    expect(at(180, lasting, []).changed).toMatchObject([{ id: lasting.changed[0].id, at: 100, endedAt: 180 }]);
  });
});

describe("the record", () => {
  const config = { jobs: { unit: JOB }, merge: { queue: {} }, staging: { manifests: { paths: ["deploy"] } } };
  const said = ["/lgtm", "/merge", "/deploy-staging", "/retest", "/close", "/cherry-pick v1", "/merge nosuch"];
  const idle = { tasks: [], reactions: [], replies: { latest: [], posted: true } };
  const typesIn = ({ ledger }) => ledger.map(({ type }) => type);

  it("holds no work in shadow mode, and only the votes afterwards", () => {
    const { record, plan } = scene({ config, said });
    expect(plan.deeds.map(({ text }) => text)).toContain("put it in the merge queue.");
    expect(record).toMatchObject({ ...idle, runs: [] });
    expect([record.staging, record.ticket, typesIn(record)]).toEqual([
      undefined,
      undefined,
      ["lgtm", "merge", "cherry-pick"],
    ]);
    expect(typesIn(inPeriod(record, LEFT, { labels: [] }, COMMANDS))).toEqual(["lgtm"]);
  });

  it("takes only the votes from commands that are found afterwards, and all from new ones", () => {
    const { record } = scene({ config, said, shadow: LEFT });
    expect(record).toMatchObject(idle);
    expect(typesIn(record)).toEqual(["lgtm"]);
    expect(typesIn(scene({ config, said, shadow: { since: 1, until: 19 } }).record)).toContain("deploy");
  });

  it("drops the work that waited when the mode began, and takes over Prow's label for a draft", () => {
    const { record: live } = scene({ config, said, shadow: { since: 1, until: 2 } });
    expect(live.tasks).not.toEqual([]);
    const subject = { labels: ["do-not-merge/work-in-progress"], createdAt: 5 };
    const record = inPeriod(live, { since: 40 }, subject, COMMANDS);
    expect(record).toMatchObject({ ...idle, replies: { posted: true }, labels: { placed: subject.labels } });
    expect(typesIn(record)).toEqual(["lgtm", "deploy"]);
  });

  it("keeps no consent to a run from before, since its withdrawal would be lost", () => {
    const live = { ...newRecord(0, true), requests: { sha: HEAD, asked: { [UNIT]: "secrets" } } };
    expect(inPeriod(live, { since: 40 }, { labels: [] }, COMMANDS).requests.asked).toEqual({ [UNIT]: "none" });
  });

  it("moves no Jira issue for a merge that the other bot made", () => {
    const moves = (closedAt) =>
      planMoves({ pull: { state: "merged", closedAt }, config: { jira: {} }, record: { jira: {}, shadow: LEFT } });
    expect([moves(25), moves(26)]).toEqual([{}, { effects: [{ type: "move-issues" }] }]);
  });
});

it("covers a repository by its name, or by the one that it had", () => {
  const covers = (repo) => isShadowed({ github: { shadow: ["harbour", "quay/tug-*"] } }, repo);
  const repos = [
    { owner: "Harbour", repo: "a" },
    { owner: "quay", repo: "tug-1" },
    { owner: "quay", repo: "a" },
  ];
  expect(repos.map(covers)).toEqual([true, true, false]);
  expect(["quay/tug-1", "quay/b"].map((shadowedAs) => covers({ ...repos[2], shadowedAs }))).toEqual([true, false]);
  expect(notShadowed(["harbour", "quay/tug-*"], ["harbour/a", "harbour", "quay", "quay/tug-a*", "*"])).toEqual([
    "quay",
    "*",
  ]);
});

it("setup creates an App that only reads, which doctor accepts while everything served is shadowed", () => {
  const file = readAppFile();
  const { manifest, settings } = planSetup(file, { shadow: true, url: "https://slipway.example.org" }, {}, "");
  expect([new Set(Object.values(manifest.default_permissions)), settings.SLIPWAY_SHADOW]).toEqual([
    new Set(["read"]),
    "*",
  ]);

  const app = { permissions: manifest.default_permissions, events: manifest.default_events, settingsUrl: "URL" };
  expect(judgePermissions(app, file, [])).toMatchObject({
    status: "ok",
    summary: expect.stringMatching(/To leave that mode, grant .*contents: write.*workflows: write at URL/),
  });
  expect(judgePermissions(app, file, ["quay"]).problems).toMatchObject([
    { severity: "failure", remedy: expect.stringContaining("SLIPWAY_SHADOW doesn't cover all of quay") },
  ]);
  expect(judgePermissions({ ...app, permissions: file.default_permissions }, file, []).status).toBe("ok");
});

import { describe, expect, it } from "vitest";
import { stringify } from "yaml";
import { loadConfig } from "../../src/config/load.ts";
import { CONFIG_SCHEMA } from "../../src/jobs/features.ts";
import { asRehearsal, isForBranch, runDefinitions } from "../../src/policy/runs/definitions.ts";
import { decideRetest, NO_FAILURES, withFailures } from "../../src/policy/runs/failures.ts";
import { planRuns, runAgain, runId } from "../../src/policy/runs/planner.ts";
import { pullRunRules } from "../../src/policy/runs/pull-runs.ts";

const [OLD, HEAD] = ["a".repeat(40), "b".repeat(40)];
const job = (more) => ({ image: "toolbox", run: "make", ...more });
const define = (config) => runDefinitions(config, { sha: HEAD, pr: "1", owner: "o", repo: "r", namespace: "n" });
const exited = (exitCode) => ({ kind: "exited", exitCode });
const load = (config, branch) =>
  loadConfig(
    CONFIG_SCHEMA,
    { owner: "o", repo: "r" },
    async () => Buffer.from(typeof config === "string" ? config : stringify(config)),
    branch,
  );

function plan(
  given,
  { pull, trusts = [], asked = {}, current = [], outcomes = {}, baseSha = "base", conflicts = [] } = {},
) {
  const config = CONFIG_SCHEMA.parse(given);
  const snapshot = {
    config,
    pull: { author: "wes", baseBranch: "main", ...pull },
    roles: new Map([
      ["wes", "write"],
      ["tris", "triage"],
    ]),
    revision: { head: HEAD, equivalents: new Set([HEAD]), history: {} },
  };
  const comparison = { changedFiles: ["main.go"], conflicts };
  const rules = pullRunRules({
    snapshot,
    commandState: { trusts },
    comparison,
    requests: { asked },
    allowance: {},
    active: true,
  });
  return planRuns({
    ...rules,
    definitions: define(config),
    current,
    outcomes,
    context: { baseBranch: "main", baseSha },
  });
}
const started = (...given) => plan(...given).runs.map(({ name }) => name);

describe("which jobs start", () => {
  it("goes by trigger and paths, and takes in what they need", () => {
    const jobs = {
      go: job({ paths: "*.go", needs: "tools" }),
      docs: job({ paths: "docs/**" }),
      notDocs: job({ paths: "!docs/**" }),
      tools: job({ on: "manual" }),
      soak: job({ on: ["manual", "push"] }),
    };
    const first = plan({ jobs });
    expect(first.runs.map(({ name }) => name)).toEqual(["notDocs", "tools"]);
    const after = (exitCode) =>
      started({ jobs }, { current: first.runs, outcomes: { [runId(first.runs[1])]: exited(exitCode) } });
    expect(after(0)).toContain("go");
    expect(after(1)).not.toContain("go");
  });

  it("waits on a draft or a conflict, where generators don't", () => {
    const config = { jobs: { unit: job() }, codegen: { api: job() } };
    expect(started(config, { pull: { draft: true } })).toEqual(["api"]);
    expect(started(config, { conflicts: ["a"] })).toEqual(["api"]);
    expect(started(config, { pull: { draft: true }, asked: { "slipway/job/unit": "none" } })).toEqual(["api", "unit"]);
  });

  it("keeps a run when the base moves, makes a retest on the new base, and starts a job that is new", () => {
    const { runs } = plan({ jobs: { unit: job() } });
    const later = (current) => plan({ jobs: { unit: job(), lint: job() } }, { current, baseSha: "newer" }).runs;
    expect(later(runs)).toMatchObject([{ attempt: 1, context: { baseSha: "base" } }, { name: "lint" }]);
    expect(later(runAgain(runs, () => true))[0]).toMatchObject({ attempt: 2, context: { baseSha: "newer" } });
  });

  it.each([
    ["nobody's word", {}, {}, []],
    ["/ok-to-test for this head", {}, { trusts: [{ author: "wes", sha: HEAD, at: 1 }] }, ["plain", "secret"]],
    ["/ok-to-test for an earlier head", {}, { trusts: [{ author: "wes", sha: OLD, at: 1 }] }, []],
    [
      "one that outlives pushes",
      { trust: { outlivesPushes: true } },
      { trusts: [{ author: "wes", sha: OLD, at: 1 }] },
      ["plain"],
    ],
    [
      "one from triage",
      { commands: { "ok-to-test": "triage" } },
      { trusts: [{ author: "tris", sha: HEAD, at: 1 }] },
      ["plain"],
    ],
    [
      "being a trusted bot",
      { trust: { bots: "otto" } },
      { pull: { author: "otto[bot]", authorIsBot: true } },
      ["plain"],
    ],
    ["a maintainer's /test all", {}, { asked: { "slipway/job/plain": "run", "slipway/job/secret": "run" } }, ["plain"]],
    ["a maintainer's /test secret", {}, { asked: { "slipway/job/secret": "secrets" } }, ["secret"]],
  ])("on an outsider's head, with %s", (_, config, facts, expected) => {
    const jobs = { plain: job(), secret: job({ secrets: "registry" }) };
    expect(started({ jobs, ...config }, { pull: { author: "otto" }, ...facts })).toEqual(expected);
  });

  it("gives a rehearsal no Secrets", () => {
    const [definition] = define(CONFIG_SCHEMA.parse({ jobs: { unit: job({ secrets: "registry" }) } }));
    expect(asRehearsal(definition)).toMatchObject({ check: "slipway/rehearsal/job/unit", secrets: [] });
  });
});

describe("configuring jobs", () => {
  it("expands a matrix, and filters by branch", async () => {
    const unit = job({
      image: "golang:{{matrix.go}}",
      matrix: { go: ["1.24", "1.25"], race: true },
      skipBranches: "release-*",
    });
    const definitions = define((await load({ jobs: { unit, e2e: job({ needs: "unit" }) } })).config);
    expect(definitions).toMatchObject([
      { name: "unit-1.24-true", image: "golang:1.24", env: { MATRIX_GO: "1.24" } },
      { name: "unit-1.25-true" },
      { needs: ["slipway/job/unit-1.24-true", "slipway/job/unit-1.25-true"] },
    ]);
    expect(["main", "release-1"].map((branch) => isForBranch(definitions[0], branch))).toEqual([true, false]);
  });

  it("tells build jobs, and no others, the names of the images", async () => {
    const images = { controller: "hub.example.org:5000/op:{{pr}}", "a/side-car": "side" };
    const staging = { manifests: { paths: "a" }, images, needs: "push" };
    const [push, , unit] = define((await load({ staging, jobs: { push: job(), unit: job() } })).config);
    const IMG = "hub.example.org:5000/op:1";
    expect(push.env).toEqual({
      IMG,
      IMG_REPOSITORY: "hub.example.org:5000/op",
      IMG_TAG: "1",
      IMG_CONTROLLER: IMG,
      IMG_SIDE_CAR: "side",
    });
    expect(unit.env).toEqual({});
  });

  it("overrides settings for release branches", async () => {
    const config = {
      jobs: { unit: job(), e2e: job() },
      branches: { "release-*": { jobs: { unit: { image: "old" }, e2e: "off" } } },
    };
    expect((await load(config, "release-1.2")).config.jobs).toEqual({
      unit: expect.objectContaining({ image: "old", run: ["make"] }),
    });
    expect(Object.values((await load(config, "main")).config.jobs).map(({ image }) => image)).toEqual([
      "toolbox",
      "toolbox",
    ]);
  });

  it.each([
    [{ jobs: { a: job({ needs: "b" }) } }, "names `b`, which is not a job"],
    [{ jobs: { a: job({ needs: "b" }), b: job({ needs: "a" }) } }, "goes round in a circle"],
    [{ jobs: { a: job({ image: "go:{{matrix.v}}" }) } }, "which its matrix lacks"],
    [{ jobs: { a: job({ matrix: { v: "x" } }), "a-x": job() } }, "that name is taken"],
    ["jobs: { a: { image: i, run: r, matrix: { go: [1.20] } } }", "quotes round a version"],
    ["branches:\n  old:\n    merge: { methd: squash }", "line 3: `branches.old.merge.methd` is not a known key"],
  ])("refuses %j", async (config, expected) => {
    expect((await load(config, "main")).problems.map(({ cause }) => cause).join()).toContain(expected);
  });
});

describe("failures", () => {
  const check = (state, attemptId, more) => ({
    name: "unit",
    state,
    attemptId,
    counts: true,
    external: { source: "github-actions 1" },
    ...more,
  });

  it("are announced once each, and stay listed until they pass", () => {
    const states = [
      check("failed", "1"),
      check("failed", "1"),
      check("pending", "2"),
      check("failed", "2"),
      check("passed", "3"),
    ];
    let memory = NO_FAILURES;
    const shown = states.map((each) => {
      memory = withFailures(memory, [each], { head: HEAD });
      return [memory.rows.length, memory.notice];
    });
    expect(shown).toEqual([
      [1, "1"],
      [1, "1"],
      [1, "1"],
      [1, "2"],
      [0, "2"],
    ]);
  });

  it("use the budget once an attempt, afresh on each head, and only where a retest could help", () => {
    const first = decideRetest([check("failed", "1")], 1, HEAD, undefined);
    expect(first).toMatchObject({ do: "retest", memory: { used: 1 } });
    expect(decideRetest([check("failed", "1")], 1, HEAD, first.memory)).toBeUndefined();
    expect(decideRetest([check("failed", "2")], 1, HEAD, first.memory)).toMatchObject({ do: "hold" });
    expect(decideRetest([check("failed", "2")], 1, OLD, first.memory)).toMatchObject({ do: "retest" });
    expect(decideRetest([check("failed", "1", { counts: false })], 1, HEAD, undefined)).toBeUndefined();
    expect(
      decideRetest([check("failed", "1", { external: { source: "status" } })], 1, HEAD, undefined),
    ).toBeUndefined();
  });
});

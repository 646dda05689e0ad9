import { describe, expect, it } from "vitest";
import { stringify } from "yaml";
import { loadConfig } from "../../../src/config/load.ts";
import { configSchemaFor } from "../../../src/config/schema.ts";
import { nextTickMs } from "../../../src/config/triggers.ts";
import { tidied } from "../../../src/features/ci/plan/push-builds.ts";
import { dueOnTag } from "../../../src/features/ci/plan/tag-builds.ts";
import { issueStep, strayIssues } from "../../../src/features/ci/schedules/plan/issues.ts";
import { startRun, takeResults, takeTicks, wantedRunsOf } from "../../../src/features/ci/schedules/plan/runs.ts";
import { sweepPrompt } from "../../../src/features/ci/schedules/plan/sweep.ts";
import { reachOf, schedulesOn } from "../../../src/features/ci/schedules/plan/wanted.ts";
import { failureText, titleOf } from "../../../src/features/ci/schedules/plan/wording.ts";
import { isForPulls, runDefinitions } from "../../../src/policy/runs/definitions.ts";
import { revisionOf, runId } from "../../../src/policy/runs/planner.ts";

const HOUR = 3_600_000;
const REPO = { owner: "harbour", repo: "crane" };
const SCHEMA = configSchemaFor([]);
const job = (more) => ({ image: "busybox", run: "true", ...more });
const daily = (more) => job({ on: "schedule", cron: "@daily", ...more });
const load = (file, branch) => loadConfig(SCHEMA, REPO, async () => Buffer.from(stringify(file)), branch);
async function configOf(file, branch) {
  const { config, problems } = await load(file, branch);
  expect(problems).toEqual([]);
  return config;
}
const definitionsOf = (config) => runDefinitions(config, { sha: "a".repeat(40), pr: "", namespace: "", ...REPO });

describe("the keys", () => {
  it.each([
    [{ on: "schedule" }, "`jobs.x.cron` is required for `on: schedule`"],
    [{ on: "schedule", cron: "@daily", every: "1h" }, "can't go with `cron`"],
    [{ cron: "@daily" }, "needs `on: schedule`"],
    [{ on: "push", tags: "v*" }, "needs `on: tag`"],
    [{ on: "schedule", every: "59s" }, "must be `1m` or longer"],
    [{ on: "schedule", cron: "* * * * * *" }, "must have five fields"],
    [{ on: "schedule", cron: "@secondly" }, "must have five fields"],
    [{ on: "schedule", cron: "@every 1h" }, "`every: 6h`"],
    [{ on: "schedule", cron: "61 * * * *" }, "is not a valid schedule"],
    [{ on: "schedule", cron: "H 3 * * *" }, "doesn't take `H`"],
    [{ on: "schedule", cron: "0 0 31 2,4 *" }, "is not a valid schedule"],
  ])("refuse %j", async (keys, words) => {
    expect((await load({ jobs: { x: job(keys) } })).problems).toEqual([
      { cause: expect.stringContaining(words), remedy: expect.any(String) },
    ]);
  });

  it.each([
    ["0 3 * * *", "2026-03-02T03:00"],
    ["30 1 * * THU", "2026-03-05T01:30"],
    ["0 0 29 2 *", "2028-02-29T00:00"],
    ["0 0 L * *", "2026-03-31T00:00"],
    ["@midnight", "2026-03-02T00:00"],
    ["@weekly", "2026-03-08T00:00"],
  ])("take %s, in UTC", async (cron, next) => {
    const { jobs } = await configOf({ jobs: { x: daily({ cron }) } });
    expect(nextTickMs(jobs.x, Date.parse("2026-03-01T12:00Z"))).toBe(Date.parse(`${next}Z`));
  });

  it("keep schedules and tags from pull requests", async () => {
    const jobs = { a: daily(), b: job({ on: ["push", "tag"] }), c: daily({ on: ["schedule", "manual"] }) };
    expect(definitionsOf(await configOf({ jobs })).map(isForPulls)).toEqual([false, false, true]);
  });
});

describe("a schedule's branches", () => {
  const BRANCHES = ["main", "release-1", "release-2", "renovate/go", "slipway/queue/main/pr-1"];
  async function wanted(file) {
    const general = await configOf(file);
    const branches = { none: [], "default-branch": ["main"], "any-branch": BRANCHES }[reachOf(general)];
    const onBranch = async (branch) =>
      schedulesOn({ repoId: 7, branch, isDefault: branch === "main" }, await configOf(file, branch), general);
    return (await Promise.all(branches.map(onBranch))).flat();
  }

  it.each([
    ["are the default one alone when unset", { jobs: { x: daily() } }, ["x main"]],
    [
      "follow patterns",
      { jobs: { x: daily({ branches: ["*", "release-*"], skipBranches: "*-2" }) } },
      ["x main", "x release-1"],
    ],
    ["are never Slipway's own", { jobs: { x: daily({ branches: "*/*" }) } }, ["x renovate/go"]],
    [
      "lack one whose override drops the job",
      { jobs: { x: daily({ branches: "release-*" }) }, branches: { "*-1": { jobs: { x: "off" } } } },
      ["x release-2"],
    ],
    ["are those of the override that adds the job", { branches: { "*-1": { jobs: { x: daily() } } } }, ["x release-1"]],
    [
      "include one that an override names",
      { jobs: { x: daily() }, branches: { "*-1": { jobs: { x: { branches: "release-*" } } } } },
      ["x main", "x release-1"],
    ],
    [
      "don't grow with an override of another key",
      { jobs: { x: daily(), y: daily({ branches: "main" }) }, branches: { "*": { jobs: { x: { image: "b" } } } } },
      ["x main", "y main"],
    ],
    [
      "are the same for all of a matrix",
      { jobs: { x: daily({ matrix: { go: ["1", "2"] } }) } },
      ["x-1 main", "x-2 main"],
    ],
  ])("%s", async (_, file, expected) => {
    expect((await wanted(file)).map((each) => `${each.job} ${each.branch}`)).toEqual(expected);
  });

  it("aren't listed for overrides that schedule nothing", async () => {
    expect(reachOf(await configOf({ jobs: { x: job() }, branches: { "*": { jobs: { x: { branches: "a" } } } } }))).toBe(
      "none",
    );
  });

  it("spread intervals over their length, the same way whenever they are worked out", async () => {
    const jobs = Object.fromEntries(
      Array.from({ length: 60 }, (_, index) => [`j${index}`, job({ on: "schedule", every: "6h" })]),
    );
    const timings = (await wanted({ jobs })).map(({ timing }) => timing);
    expect(new Set(timings.map(({ offsetMs }) => Math.floor(offsetMs / HOUR))).size).toBe(6);
    const first = nextTickMs(timings[0], 1000 * HOUR);
    expect([first - 1, first].map((now) => nextTickMs(timings[0], now))).toEqual([first, first + 6 * HOUR]);
  });
});

describe("a schedule's runs", async () => {
  const jobs = { build: job(), e2e: daily({ needs: "build" }), soak: daily({ needs: "build" }), lint: daily() };
  const definitions = definitionsOf(await configOf({ jobs }));
  const scheduleOf = (name) => ({ id: `${name}id`, job: name, branch: "main" });
  const exited = (exitCode, logTail = "") => ({
    kind: "exited",
    exitCode,
    logTail,
    startedAt: "2026-03-01T00:00Z",
    finishedAt: "2026-03-01T00:01Z",
  });
  const broken = (reason, more) => ({
    kind: "broken",
    reason,
    problem: { cause: "It broke.", remedy: "Mend it." },
    logTail: "",
    ...more,
  });
  const finish = (schedules, outcome, hasCluster = true) => {
    const outcomes = Object.fromEntries(wantedRunsOf({ schedules }).map((run) => [runId(run), outcome]));
    return schedules.map((each) => takeResults(each, { outcomes, hasCluster, nowMs: HOUR, linksFor: () => ({}) }));
  };
  const run = (schedule, outcome, hasCluster) => {
    startRun(schedule, definitions, true, 1);
    return finish([schedule], outcome, hasCluster)[0];
  };

  it("take each tick once, and skip one that comes during a run", () => {
    const lint = scheduleOf("lint");
    const tick = (atMs) => takeTicks([lint], new Map([[lint.id, atMs]])).length;
    expect([tick(1), tick(1)]).toEqual([1, 0]);
    startRun(lint, definitions, true, 1);
    expect(tick(2)).toBe(0);
    finish([lint], exited(0));
    expect([tick(2), tick(3)]).toEqual([0, 1]);
  });

  it("share what they need, and start once that has passed", () => {
    const schedules = [scheduleOf("e2e"), scheduleOf("soak")];
    const names = () => wantedRunsOf({ schedules }).map(({ name }) => name);
    for (const each of schedules) startRun(each, definitions, true, 1);
    expect(names()).toEqual(["build"]);
    expect(finish(schedules, exited(0))).toEqual([undefined, undefined]);
    expect(names()).toEqual(["e2e", "soak"]);
  });

  it("fail with a job that they need", () => {
    const e2e = scheduleOf("e2e");
    expect(run(e2e, exited(2))).toMatchObject({ result: "failed", title: expect.stringContaining("needs `build`") });
    expect(wantedRunsOf({ schedules: [e2e] })).toEqual([]);
  });

  it.each([
    ["a timeout", broken("timeout"), true, "failed"],
    ["a Secret that isn't granted", broken("cannot-start"), true, "failed"],
    ["an outage", broken("cannot-start", { isOutage: true }), true, "broken"],
    ["a lost pod", broken("lost"), true, "broken"],
    ["a server without a cluster", broken("cannot-start"), false, "broken"],
  ])("judge %s", (_, outcome, hasCluster, result) => {
    const lint = scheduleOf("lint");
    expect([run(lint, outcome, hasCluster).result, Boolean(lint.owed)]).toEqual([result, result === "failed"]);
  });

  it("keep a log's words out of the issue's markup", () => {
    const lint = scheduleOf("lint");
    run(lint, exited(1, "```\n/close\n"));
    expect(lint.owed.body).toContain("````text\n```\n\u200b/close\n````");
  });

  it("open one issue, leave it closed if a person closes it, and reopen it only after a pass", () => {
    const lint = scheduleOf("lint");
    const step = (exitCode, issues) => {
      run(lint, exited(exitCode));
      const next = issueStep(lint, issues, HOUR);
      lint.owed = undefined;
      return next;
    };
    expect([step(0, []), step(1, [])]).toEqual([{ type: "nothing" }, { type: "open" }]);
    const issue = (isOpen) => [{ number: 4, body: "<!-- slipway:v1 topic=schedule id=lintid -->\n", isOpen }];
    expect(step(1, issue(false))).toEqual({
      type: "edit",
      number: 4,
      body: expect.stringContaining("2 times in a row"),
    });
    expect(step(0, issue(true)).change).toBe("completed");
    expect(step(0, issue(true))).toEqual({ type: "nothing" });
    expect(step(1, issue(false)).change).toBe("reopened");
    expect([strayIssues([lint], issue(true)), strayIssues([], issue(false))]).toEqual([[], []]);
  });

  it("wait for GitHub to list an issue that may have been opened", () => {
    const lint = { ...scheduleOf("lint"), openedAtMs: HOUR };
    run(lint, exited(1));
    expect([HOUR + 5000, 2 * HOUR].map((now) => issueStep(lint, [], now).type)).toEqual(["wait", "open"]);
  });
});

describe("the sweep", () => {
  const versions = (more) =>
    new Map(Object.entries({ "harbour/crane": "1", "harbour/base": "1", "harbour/other": "1", ...more }));
  const syncedWith = (sources) => {
    const synced = { sources, atMs: 9 * HOUR };
    return { ...synced, prompts: { sweep: sweepPrompt(REPO, { sources }, versions(), 9 * HOUR) } };
  };
  const asks = (synced, changes, hours) => Boolean(sweepPrompt(REPO, synced, versions(changes), (9 + hours) * HOUR));

  it("reads a configuration again only after a push to a repository that it came from, or a loss of Redis", () => {
    const synced = syncedWith(["harbour/crane", "harbour/base"]);
    const pushedTo = ["other", "crane", "base", ".github"].map((name) => asks(synced, { [`harbour/${name}`]: "2" }, 0));
    expect(pushedTo).toEqual([false, true, true, true]);
    expect([asks(synced, {}, 500), asks(undefined, {}, 0)]).toEqual([false, true]);
  });

  it("looks at most hourly for a file that is absent, or outside the installation", () => {
    expect([0.5, 2].map((hours) => asks(syncedWith([]), { "harbour/crane": "2" }, hours))).toEqual([false, true]);
    expect([0.5, 2].map((hours) => asks(syncedWith(["wharf/base"]), {}, hours))).toEqual([false, true]);
  });
});

describe("a tag", () => {
  it.each([
    ["v1.0", ["any", "release", "build"]],
    ["v1.0-rc1", ["any"]],
    ["main", ["any"]],
  ])("%s starts %j, whatever their branches and paths", async (tag, names) => {
    const release = job({
      on: ["push", "tag"],
      tags: "v*",
      skipTags: "*-rc*",
      branches: "main",
      paths: "x",
      needs: "build",
    });
    const config = await configOf({
      jobs: { any: job({ on: "tag" }), release, build: job({ branches: "main" }), push: job({ on: "push" }) },
    });
    expect(dueOnTag(config, definitionsOf(config), tag).map(({ name }) => name)).toEqual(names);
  });

  it("gives its checkout no branch of that name", () => {
    expect(
      revisionOf({ kind: "job", sha: "a", context: { trigger: "tag", baseBranch: "v1", baseSha: "a" } }).baseBranch,
    ).toBeUndefined();
  });

  it("stays in the history however busy the branches are, among the last 50", () => {
    const builds = (count, more) =>
      Array.from({ length: count }, (_, index) => ({ branch: `${index}`, isTip: true, jobs: [], ...more }));
    const kept = tidied({ builds: [...builds(60, { tag: {} }), ...builds(300)], seen: [] }).builds;
    expect([kept.length, kept[0]]).toEqual([150, expect.objectContaining({ branch: "10", tag: {} })]);
  });
});

describe("jobs that share a name or a check", () => {
  const started = (config, key) => {
    const schedule = { job: key, branch: "main" };
    startRun(schedule, definitionsOf(config), true, 0);
    return schedule.current.jobs.map(({ run }) => run.key);
  };

  it("are told apart by a schedule, in what it starts and in what that needs", async () => {
    const jobs = {
      e2e: job({ check: "ci", branches: "old" }),
      build: job({ check: "ci", name: "e2e", branches: "main" }),
      nightly: daily({ name: "e2e", needs: "build" }),
    };
    expect(started(await configOf({ jobs }), "nightly")).toEqual(["nightly", "build"]);
  });

  it("are told apart in the schedule's issue, which blames a needed job only if that one failed", async () => {
    const jobs = { build: job({ name: "nightly" }), nightly: daily({ name: "ci-soak", needs: "build" }) };
    const schedule = { id: "a1", job: "nightly", branch: "main" };
    startRun(schedule, definitionsOf(await configOf({ jobs })), true, 0);
    const [own, needed] = schedule.current.jobs.map(({ run }) => {
      const outcome = { kind: "broken", problem: { cause: "The image is missing.", remedy: "Push it." }, logTail: "" };
      const ending = { run, outcome, nowMs: 0, links: {} };
      return [titleOf(schedule, ending), failureText(schedule, { count: 1, sinceMs: 0 }, ending)];
    });
    for (const text of own) expect(text).not.toContain("needs");
    for (const text of needed) expect(text).toContain("needs `nightly`");
  });

  it("report apart on a tag", async () => {
    const on = (branches) => job({ on: ["push", "tag"], check: "publish", branches });
    const config = await configOf({ jobs: { new: on("main"), old: on("old") } });
    expect(dueOnTag(config, definitionsOf(config), "v1").map(({ check }) => check)).toEqual([
      "publish",
      "slipway/job/old",
    ]);
  });
});

it("looks at every branch for a schedule that an override takes from a fragment", async () => {
  const branches = { "release-*": { jobs: { soak: { use: "nightly" } } } };
  expect(reachOf(await configOf({ fragments: { nightly: daily() }, branches }))).toBe("any-branch");
});

it("keeps the jobs of an override for `main` from a branch called `MAIN`", async () => {
  const file = { branches: { main: { jobs: { publish: job({ on: "push" }) } } } };
  expect(Object.keys((await configOf(file, "main")).jobs)).toEqual(["publish"]);
  expect(Object.keys((await configOf(file, "MAIN")).jobs)).toEqual([]);
});

// Schedules and tags without pods: the runs controller is paused, and each story says how its runs end.
import { beforeAll, describe, expect, test } from "vitest";
import { stringify } from "yaml";
import { runId } from "../../src/policy/runs/planner.ts";
import { pushesOf } from "../../src/store/pushes.ts";
import { wantedRuns } from "../../src/store/runs.ts";
import { encode } from "../../src/store/store.ts";
import { schedulesOf } from "../support/schedules.ts";
import { until, useStage } from "../support/stage.ts";

const stage = useStage({ env: { SLIPWAY_SWEEP_SECONDS: "1" } });
const pauseRuns = () => stage.probe.queue("runs").pause();
beforeAll(pauseRuns);

const job = (more) => ({ image: "busybox", run: "true", ...more });
const yearly = job({ on: "schedule", cron: "@yearly" });
const configFile = (jobs) => ({ ".github/slipway.yml": stringify({ jobs }) });
const pageOf = (repo, path) => fetch(`${stage.playground.slipway}/repos/harbour/${repo.ref.repo}/${path}`);

async function repositoryWith(jobs, more) {
  const repo = await stage.repository({ config: { jobs, ...more } });
  const schedules = await schedulesOf(stage, repo);
  const { ref, tick, find } = schedules;
  const runs = () => wantedRuns(stage.redis, ref);
  const end = async (exitCode) => {
    const now = new Date().toISOString();
    const outcome = { kind: "exited", exitCode, startedAt: now, finishedAt: now, logTail: `it said ${exitCode}\n` };
    const outcomes = Object.fromEntries((await runs()).map((run) => [runId(run), outcome]));
    await stage.redis.set(`slipway:runs:${ref.repoId}-0`, encode({ outcomes, losses: {} }));
    const pull = pushesOf(JSON.parse(await stage.redis.hget("slipway:repositories", ref.repoId)));
    for (const controller of ["schedule", "push"]) await stage.probe.queue(controller).add("pass", { v: 1, pull });
    await until("the results are taken", async () => (await runs()).length === 0);
  };
  const runOnce = async (name, exitCode) => {
    await tick(name);
    await end(exitCode);
    await until("its issue is up to date", async () => !(await find(name)).owed);
  };
  const scheduled = (count) =>
    until(`there are ${count} schedulers`, async () => (await schedules.schedulers()).length === count);
  return { repo, ...schedules, runs, end, runOnce, scheduled };
}

describe.concurrent("a schedule", () => {
  test("follows the configuration and the branches, outlasts a broken file, and goes with the App", async () => {
    const soak = job({ on: "schedule", every: "900d", branches: ["main", "release-*"] });
    const { repo, ref, record, schedulers, scheduled } = await repositoryWith({ soak });
    await scheduled(1);
    const [first] = await schedulers();
    const copy = await repo.clone();
    await copy.git("push", "origin", "HEAD:refs/heads/release-1", "HEAD:refs/heads/idea");
    await scheduled(2);
    await stage.land(repo, configFile({ soak: { ...soak, every: "soon" } }));
    await until("the file is known to be broken", async () => (await record()).synced.isBroken);
    expect(await schedulers()).toHaveLength(2);
    expect(await (await pageOf(repo, "schedules")).text()).toContain("no scheduled job starts");

    await stage.land(repo, configFile({ soak: { ...soak, branches: "main" } }));
    await scheduled(1);
    expect(await schedulers()).toEqual([first]);
    await stage.land(repo, configFile({ soak: yearly }));
    await until("it has its new time", async () => (await schedulers())[0]?.pattern === "@yearly");

    const { installations } = (await repo.api.apps.listInstallationsForAuthenticatedUser()).data;
    const where = { installation_id: installations[0].id, repository_id: ref.repoId };
    await repo.api.apps.removeRepoFromInstallationForAuthenticatedUser(where);
    await until(
      "nothing is left",
      async () => (await stage.redis.keys(`slipway:*schedule*:${ref.repoId}`)).length === 0,
    );
    expect(await schedulers()).toEqual([]);
    await repo.api.apps.addRepoToInstallationForAuthenticatedUser(where);
    await scheduled(1);
  });

  test("runs on through a push and a tick, and keeps one issue, which goes with the job", async () => {
    const { repo, tick, runs, end, runOnce, issues, find } = await repositoryWith({ nightly: yearly });
    await tick("nightly");
    const [run] = await runs();
    const tip = await stage.land(repo, { "more.txt": "1\n" });
    await tick("nightly");
    expect(await runs()).toEqual([run]);
    // GitHub opens the issue, and its answer is lost.
    const path = `/${repo.ref.repo}/issues`;
    await stage.control("POST", "faults", {
      kind: "error",
      status: 502,
      method: "POST",
      path,
      afterWrite: true,
      times: 1,
    });
    await end(1);
    await runOnce("nightly", 2);
    const body = expect.stringMatching(new RegExp(`2 times in a row.*${tip.slice(0, 7)}.*it said 2`, "s"));
    expect(await issues()).toMatchObject([
      { title: "The scheduled job nightly fails on main", state: "open", body, comments: 0 },
    ]);
    expect((await repo.api.checks.listForRef({ ...repo.ref, ref: tip })).data.check_runs).toEqual([]);

    const history = `schedules/${(await find("nightly")).id}`;
    expect(await (await pageOf(repo, history)).text()).toContain(`/runs/0/${runId(run)}`);
    await stage.land(repo, configFile({}));
    await until("the issue is closed", async () => (await issues())[0].state_reason === "not_planned");
    expect((await pageOf(repo, history)).status).toBe(404);
  });

  test("asks once for each failure where issues are disabled, and is private with its repository", async () => {
    const { repo, runOnce, issues, find } = await repositoryWith({ nightly: yearly });
    await repo.api.repos.update({ ...repo.ref, has_issues: false, private: true });
    await runOnce("nightly", 1);
    expect((await stage.requests(repo)).filter(({ method }) => method === "POST").map(({ status }) => status)).toEqual([
      410,
    ]);
    await repo.api.repos.update({ ...repo.ref, has_issues: true });
    await runOnce("nightly", 1);
    expect(await issues()).toHaveLength(1);
    for (const path of ["tags", "schedules", `schedules/${(await find("nightly")).id}`])
      expect((await pageOf(repo, path)).status).toBe(404);
  });
});

describe.concurrent("a tag", () => {
  const checksOn = async ({ api, ref }, sha) =>
    (await api.checks.listForRef({ ...ref, ref: sha, filter: "all" })).data.check_runs;
  const running = (runs, ...expected) =>
    until(`${expected} run`, async () => {
      const now = (await runs()).map(({ context, sha }) => `${context.trigger} ${context.baseBranch} ${sha}`);
      return now.sort().join() === expected.sort().join();
    });

  test("runs beside its namesake branch and other tags, until it is moved or deleted", async () => {
    const release = job({ on: ["push", "tag"], branches: "v1" });
    const { repo, runs } = await repositoryWith(
      { release },
      { branches: { v1: { jobs: { release: { image: "old" } } } } },
    );
    const copy = await repo.clone();
    const first = await copy.head();
    await copy.git("tag", "-am", "The first", "v1");
    await copy.git("tag", "v2");
    await copy.git("tag", "a-tree", "HEAD^{tree}");
    await copy.git("push", "origin", "--tags", "HEAD:refs/heads/v1");
    await running(runs, `push v1 ${first}`, `tag v1 ${first}`, `tag v2 ${first}`);
    expect((await runs()).map(({ image }) => image).sort()).toEqual(["busybox", "busybox", "old"]);
    await until("each has its check", async () => (await checksOn(repo, first)).length === 3);

    const second = await copy.commit("Mend it");
    await copy.git("tag", "-fam", "Again", "v1");
    await copy.git("push", "--force", "origin", "refs/tags/v1", ":refs/tags/v2");
    await running(runs, `push v1 ${first}`, `tag v1 ${second}`);
    const reasons = async () =>
      (await checksOn(repo, first)).flatMap(({ conclusion, output }) => (conclusion ? output.summary : []));
    await until("both are cancelled", async () => (await reasons()).length === 2);
    expect((await reasons()).sort()).toEqual(["Its tag was deleted.", "Its tag was moved."]);
  });

  test("that a bot pushes runs on merged code, and otherwise waits for a person", async () => {
    const { repo, runs, end } = await repositoryWith({ release: job({ on: "tag" }) });
    await repo.addCollaborator("releaser[bot]");
    const copy = await repo.clone();
    const merged = await copy.head();
    await stage.land(repo, { "more.txt": "1\n" });
    await copy.branch("unread");
    const unread = await copy.commit("Nobody has read this");
    await copy.push();
    const tag = (name, sha) =>
      stage.client.as("releaser[bot]").git.createRef({ ...repo.ref, ref: `refs/tags/${name}`, sha });
    await tag("v1", merged);
    await running(runs, `tag v1 ${merged}`);
    await tag("v2", unread);
    const check = await until("the second is refused", async () => (await checksOn(repo, unread))[0]);
    expect(check).toMatchObject({
      conclusion: "cancelled",
      output: { summary: expect.stringContaining("A bot pushed") },
    });
    await running(runs, `tag v1 ${merged}`);
    await end(0);
    expect(await (await pageOf(repo, "tags")).text()).toMatch(/v2.*release: Not started.*v1.*release: Passed/s);

    await repo.api.checks.rerequestRun({ ...repo.ref, check_run_id: check.id });
    await running(runs, `tag v2 ${unread}`);
  });
});

test("after a loss of Redis, an interval keeps its time and a pass closes the same issue; then sweeps read no configuration", async () => {
  const { repo, schedulers, scheduled, runOnce, runs, issues, record } = await repositoryWith({
    soak: job({ on: "schedule", every: "900d" }),
  });
  await scheduled(1);
  const [{ next }] = await schedulers();
  await runOnce("soak", 1);
  await stage.redis.flushall();
  await pauseRuns();
  await scheduled(1);
  expect([(await schedulers())[0].next, await runs()]).toEqual([next, []]);
  await runOnce("soak", 0);
  expect(await issues()).toMatchObject([{ state: "closed", body: expect.stringContaining("passed again") }]);

  await until("a sweep has seen it", async () => (await record()).synced.prompts.sweep);
  const from = (await stage.requests(repo)).length;
  const made = async (part) => (await stage.requests(repo)).slice(from).filter(({ path }) => path.includes(part));
  const sweeps = async () =>
    (await stage.control("GET", "requests")).filter(({ path }) => path === "/app/installations").length;
  const begun = await sweeps();
  await until("two sweeps have passed", async () => (await sweeps()) > begun + 2);
  expect(await made("/contents/")).toEqual([]);
});

import { describe, expect, onTestFinished, test } from "vitest";
import { commentSays } from "../support/says.ts";
import { until, useStage } from "../support/stage.ts";

const GATE = "slipway/gate";
const isGreen = async (pr, sha) => (await pr.check(GATE, sha))?.conclusion === "success";
const turnsGreen = (pr) => until("the gate is green", () => isGreen(pr));
const closes = (pr, sha) => until("the gate closes", async () => !(await isGreen(pr, sha)));
const addRules = (repo, ...rules) =>
  repo.api.repos.createRepoRuleset({
    ...repo.ref,
    ...{ name: "main", enforcement: "active", rules, conditions: { ref_name: { include: ["~DEFAULT_BRANCH"] } } },
  });
const requiring = (...names) => ({
  type: "required_status_checks",
  parameters: {
    strict_required_status_checks_policy: false,
    required_status_checks: names.map((context) => ({ context })),
  },
});

describe("a green gate", () => {
  const stage = useStage({ env: { SLIPWAY_SWEEP_SECONDS: "2" } });

  async function twins() {
    const repo = await stage.repository();
    await addRules(repo, requiring(GATE));
    const { pr, copy } = await stage.open(repo);
    await copy.branch("twin");
    await copy.push();
    const twin = await repo.openPull("wes", { head: "twin" });
    await stage.settled(twin);
    return { pr, twin };
  }

  test.concurrent("isn't shown on a head that a held pull request shares", async () => {
    const { pr, twin } = await twins();
    await stage.say(pr, "wanda", "/lgtm\n/hold");
    await stage.say(twin, "wanda", "/lgtm\n/merge");
    expect(await isGreen(pr)).toBe(false);
    expect(await stage.text(twin, "status")).toContain(`Its head is also that of pull request ${pr.number}`);

    await pr.comment("wanda", "/unhold");
    await stage.merged(twin);
  });

  test.concurrent("returns when a duplicate is closed", async () => {
    const { pr, twin } = await twins();
    await stage.say(pr, "wanda", "/lgtm");
    await twin.close("wes");
    await turnsGreen(pr);
    await stage.client.as("wanda").pulls.merge(pr.ref);
  });

  test.concurrent("doesn't stay behind on a commit that could come back", async () => {
    const { pr, copy } = await stage.open(await stage.repository());
    const first = await pr.head();
    await stage.say(pr, "wanda", "/lgtm");
    expect(await isGreen(pr)).toBe(true);
    await stage.push(pr, copy, { "change.txt": "two\n" });
    expect(await isGreen(pr, first)).toBe(false);
  });

  test.each([
    ["by its webhook", []],
    [
      "by a sweep",
      [
        { kind: "webhook", effect: "drop", event: "member" },
        { kind: "error", status: 422, method: "POST", path: "/attempts" },
      ],
    ],
  ])("closes when its only voter loses access, found %s", async (_, faults) => {
    const repo = await stage.repository();
    const { pr } = await stage.open(repo);
    await stage.say(pr, "wanda", "/lgtm");
    await stage.control("POST", "faults", faults);
    // As after a push to a busy base branch: background reconciles have a long wait.
    await stage.probe.queue("background").pause();
    onTestFinished(() => stage.probe.queue("background").resume());
    await repo.api.repos.removeCollaborator({ ...repo.ref, username: "wanda" });
    await until("the gate closes", async () => !(await isGreen(pr)), { timeoutMs: 10_000 });
    await stage.control("DELETE", "faults");
    await commentSays(pr, "status", "It needs an lgtm");
  });

  test.concurrent("is given to the groups of GitHub's own merge queue, and taken back", async () => {
    const repo = await stage.repository();
    const parameters = {
      ...{ check_response_timeout_minutes: 60, grouping_strategy: "ALLGREEN", merge_method: "MERGE" },
      ...{
        max_entries_to_build: 5,
        max_entries_to_merge: 5,
        min_entries_to_merge: 1,
        min_entries_to_merge_wait_minutes: 5,
      },
    };
    await addRules(repo, requiring(GATE, "slipway/labels"), { type: "merge_queue", parameters });
    const { pr } = await stage.open(repo);
    await stage.say(pr, "wanda", "/lgtm");
    expect(await stage.say(pr, "wanda", "/merge")).toEqual(["confused"]);
    expect((await pr.check(GATE)).output.summary).toContain("uses GitHub's own merge queue");

    const path = `repos/${repo.ref.owner}/${repo.ref.repo}/merge-groups`;
    const { head_sha: group } = await stage.control("POST", path, { pull_number: pr.number });
    await stage.settled(pr);
    expect([await isGreen(pr, group), (await pr.check("slipway/labels", group)).conclusion]).toEqual([true, "success"]);
    await stage.say(pr, "wanda", "/hold");
    expect((await pr.check(GATE, group)).conclusion).toBe("failure");
  });

  test.concurrent("leaves a stack to GitHub's button, and says so", async () => {
    const repo = await stage.repository({ config: { merge: { auto: true } } });
    const { pr } = await stage.open(repo);
    const { pr: above } = await stage.open(repo, { branch: "above", base: "change", files: { "more.txt": "1\n" } });
    await repo.api.request("POST /repos/{owner}/{repo}/stacks", {
      ...repo.ref,
      pull_requests: [pr.number, above.number],
    });
    await stage.say(pr, "wanda", "/lgtm");
    expect(await pr.check(GATE)).toMatchObject({
      conclusion: "success",
      output: { summary: expect.stringContaining("one of GitHub's stacks") },
    });
    expect((await stage.requests(repo)).filter(({ path }) => path.endsWith("/merge"))).toEqual([]);
  });
});

describe("with writes paced, and the allowance spent", () => {
  const stage = useStage({ env: { SLIPWAY_WRITES_PER_MINUTE: "60" } });
  const paces = () => stage.redis.keys("slipway:pace:*");

  async function greenPull(org) {
    const repo = await stage.repository({ org, config: { approval: { lgtm: 0 } } });
    const { pr } = await stage.open(repo);
    await turnsGreen(pr);
    await stage.settled(pr);
    return { repo, pr };
  }

  /** As other repositories' writes would: every slot is booked for that long. */
  const bookFor = async (seconds) =>
    Promise.all((await paces()).map((key) => stage.redis.set(key, Date.now() + seconds * 1000, "EX", seconds)));

  /** The same branch, proposed for another base. */
  async function openTwin(repo) {
    const { data: main } = await repo.api.git.getRef({ ...repo.ref, ref: "heads/main" });
    await repo.api.git.createRef({ ...repo.ref, ref: "refs/heads/release-1", sha: main.object.sha });
    return repo.openPull("wes", { head: "change", base: "release-1", draft: true });
  }

  test("a new pull request with the same head closes the gate, though its own checks must wait", async () => {
    const { repo, pr } = await greenPull("paced-twin");
    await bookFor(600);
    await openTwin(repo);
    await until("the gate closes", async () => !(await isGreen(pr)), { timeoutMs: 15_000 });
  });

  test("no gate turns green beside a pull request from the same branch whose webhook was lost", async () => {
    const repo = await stage.repository({ org: "lost-twin" });
    const { pr } = await stage.open(repo);
    await stage.control("POST", "faults", { kind: "webhook", effect: "drop", event: "pull_request", times: 1 });
    const twin = await openTwin(repo);
    await stage.say(pr, "wanda", "/lgtm");
    expect(await isGreen(pr)).toBe(false);
    expect(await stage.text(pr, "status")).toContain(`also that of pull request ${twin.number}`);

    await twin.close("wes");
    await turnsGreen(pr);
  });

  test.each([0, 100])("nor beside one from another branch, with %i newer pull requests", async (newer) => {
    const repo = await stage.repository({ org: `other-branch-${newer}` });
    const { pr } = await stage.open(repo);
    const { data: main } = await repo.api.git.getRef({ ...repo.ref, ref: "heads/main" });
    const branch = (name, sha) => repo.api.git.createRef({ ...repo.ref, ref: `refs/heads/${name}`, sha });
    const other = await stage.open(repo, { branch: "other", files: { "other.txt": "two\n" } });
    await branch("copy", await pr.head());
    await branch("release-1", main.object.sha);
    const lost = { kind: "webhook", effect: "drop", event: "pull_request", times: 1 + newer };
    await stage.control("POST", "faults", lost);
    const twin = await repo.openPull("wes", { head: "copy", base: "release-1" });
    await stage.client.nextSecond();
    for (let count = 0; count < newer; count++) {
      await branch(`other-${count}`, await other.copy.head());
      await repo.openPull("wes", { head: `other-${count}` });
    }
    await stage.say(pr, "wanda", "/lgtm");
    expect(await isGreen(pr)).toBe(false);
    expect(await stage.text(pr, "status")).toContain(`also that of pull request ${twin.number}`);
  });

  test.each([
    ["/hold", (pr) => pr.comment("otto", "/hold")],
    ["a blocking label", (pr) => pr.label("tris", "do-not-merge/wait")],
    [
      "a failed check",
      async (pr) => {
        const { api, ref } = pr.repository;
        await api.repos.createCommitStatus({ ...ref, sha: await pr.head(), context: "unit", state: "failure" });
      },
    ],
  ])("%s closes the gate before anything else is written", async (name, deed) => {
    const { repo, pr } = await greenPull(`paced-${name.length}`);
    await bookFor(600);
    const before = (await stage.requests(repo)).length;
    await deed(pr);
    await closes(pr);
    const writes = (await stage.requests(repo)).slice(before).filter(({ method }) => method !== "GET");
    expect(writes.map(({ path }) => path.split("/").at(-1))).toEqual(["check-runs"]);
  });

  test("a gate that GitHub failed to close still goes first", async () => {
    const { pr } = await greenPull("paced-failure");
    await bookFor(600);
    await stage.control("POST", "faults", {
      kind: "error",
      status: 502,
      method: "POST",
      path: "/check-runs",
      times: 1,
    });
    const comment = await pr.comment("otto", "/hold");
    await closes(pr);
    expect(await pr.reactions(comment)).toEqual([]);
  });

  test("a command keeps its priority after a failure, until its effects are out", async () => {
    const { pr } = await greenPull("paced-retry");
    await stage.control("POST", "faults", { kind: "error", status: 500, method: "POST", path: "/labels", times: 1 });
    const comment = await pr.comment("otto", "/hold");
    // Ordinary work never gets a slot: there is only what is kept for commands.
    await until("its label is on", async () => {
      await bookFor(14);
      return (await pr.labels()).includes("do-not-merge/hold");
    });
    expect(await pr.reactions(comment)).toEqual(["+1"]);
  });
});

describe("an objection that arrives while Slipway is writing", () => {
  const stage = useStage();

  /** Holds up the status comment, which is written before the gate. Gives how often the gate turns green after it. */
  async function objectDuringPass(pr, objected) {
    const { api, ref } = pr.repository;
    const query = { ...ref, ref: await pr.head(), check_name: GATE, filter: "all" };
    const greens = async () =>
      (await api.checks.listForRef(query)).data.check_runs.filter(({ conclusion }) => conclusion === "success").length;
    const path = `/issues/comments/${(await pr.botComment("status")).id}`;
    await stage.control("POST", "faults", { kind: "stall", method: "PATCH", path, times: 1 });
    await pr.comment("wanda", "/lgtm");
    await until("the pass is held up", () => stage.playground.hub.stalledCalls() > 0);
    await objected.review("mira", "REQUEST_CHANGES", "Not like this");
    const inbox = `slipway:inbox:${(await pr.get()).base.repo.id}-${pr.number}`;
    await (objected === pr ? until("it is heard", () => stage.redis.exists(inbox)) : stage.settled(objected));

    const before = await greens();
    await stage.control("DELETE", "faults");
    await stage.settled(pr);
    return (await greens()) - before;
  }

  test("keeps the gate from turning green", async () => {
    const { pr } = await stage.open(await stage.repository());
    expect(await objectDuringPass(pr, pr)).toBe(0);
  });

  test("does so from a pull request with the same head", async () => {
    const repo = await stage.repository();
    const { pr, copy } = await stage.open(repo);
    await copy.branch("twin");
    await copy.push();
    const twin = await repo.openPull("wes", { head: "twin" });
    await stage.settled(twin);
    await stage.say(twin, "wanda", "/lgtm");
    await stage.settled(pr);
    expect(await objectDuringPass(pr, twin)).toBe(0);
  });
});

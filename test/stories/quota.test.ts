import { describe, expect, test } from "vitest";
import { examine } from "../../src/cli/doctor/index.ts";
import { until, useStage } from "../support/stage.ts";

const GATE = "slipway/gate";

describe("what things cost", () => {
  const stage = useStage({ env: { LOG_LEVEL: "debug" } });

  test("a new repository's first /approve costs seven calls of the quota, echoes included", async () => {
    const repo = await stage.repository({
      config: { approval: { lgtm: 1 } },
      files: { OWNERS: "approvers: [mira]\n" },
    });
    const { pr } = await stage.open(repo);
    await stage.client.nextSecond();
    const before = (await stage.control("GET", "requests")).length;
    expect(await stage.say(pr, "mira", "/approve")).toEqual(["+1"]);
    expect(await pr.labels()).toEqual(["approved"]);

    const calls = (await stage.control("GET", "requests")).slice(before);
    const charged = calls.filter(({ status }) => status !== 304).map(({ method, path }) => `${method} ${path}`);
    expect(charged.length, charged.join("\n")).toBeLessThanOrEqual(7);

    // Slipway made labels here. Their list must not be left for a later command to pay for.
    const aboutLabels = (await stage.requests(repo)).filter(({ path }) => path.endsWith(`/${repo.ref.repo}/labels`));
    expect(aboutLabels.at(-1)?.method).toBe("GET");
  });

  test("a result costs one query, though the thread has changed without a webhook since an /lgtm", async () => {
    const repo = await stage.repository();
    const { pr } = await stage.open(repo);
    const report = async (state) => {
      await repo.api.repos.createCommitStatus({ ...repo.ref, sha: await pr.head(), context: "unit", state });
      await stage.settled(pr);
    };
    await report("pending");
    await stage.say(pr, "wanda", "/lgtm");
    // Slipway's own comments and labels do the same to `updated_at`.
    await stage.client.nextSecond();
    await stage.control("POST", "faults", { kind: "webhook", effect: "drop", event: "issue_comment", times: 1 });
    await pr.comment("wes", "Thanks");

    const before = (await stage.control("GET", "requests")).length;
    await report("success");
    const calls = (await stage.control("GET", "requests")).slice(before);
    expect(calls.filter(({ path }) => path === "/graphql")).toHaveLength(1);
    expect((await pr.check(GATE)).conclusion).toBe("success");
  });

  /** The numbers of the pull requests that are reconciled because of the push. */
  async function reconciledAfter(repo, pulls, files) {
    const from = stage.playground.bot.logs().length;
    await stage.land(repo, files);
    for (const pr of pulls) await stage.settled(pr);
    const lines = stage.playground.bot.logs().slice(from).split("\n");
    const passes = lines.filter((line) => line.includes('"lane":"pull"') && line.includes("Pass ended"));
    return pulls.map(({ number }) => number).filter((number) => passes.some((line) => line.includes(`#${number}"`)));
  }

  test("a push to the base reconciles only the pull requests that it changes", async () => {
    const repo = await stage.repository({ files: { "sub/OWNERS": "approvers: [mira]\n" } });
    const pulls = [];
    for (const name of ["one", "two"])
      pulls.push((await stage.open(repo, { branch: name, files: { [name]: "1\n" } })).pr);

    expect(await reconciledAfter(repo, pulls, { other: "1\n" })).toEqual([]);
    expect(await reconciledAfter(repo, pulls, { two: "2\n" })).toEqual([2]);
    expect(await pulls[1].labels()).toContain("needs-rebase");
    expect(await reconciledAfter(repo, pulls, { two: "1\n" })).toEqual([2]);
    expect(await pulls[1].labels()).not.toContain("needs-rebase");
    expect(await reconciledAfter(repo, pulls, { "sub/OWNERS": "approvers: [wanda]\n" })).toEqual([1, 2]);
    expect(await reconciledAfter(repo, pulls, { ".github/slipway.yml": "approval: { lgtm: 2 }\n" })).toEqual([1, 2]);
  });

  test("a check that reports between a new head's reading and its indexing is seen", async () => {
    const repo = await stage.repository({ config: { approval: { lgtm: 0 } } });
    // With more comments than the query takes, REST is asked between the two.
    await stage.control("POST", "faults", { kind: "webhook", effect: "hold" });
    const { pr, copy } = await stage.open(repo, { settle: false });
    for (let count = 0; count <= 100; count++) await pr.comment("builder[bot]", "Hm");
    await stage.control("DELETE", "faults");
    await stage.settled(pr);

    await stage.control("POST", "faults", {
      kind: "stall",
      method: "GET",
      path: `/issues/${pr.number}/comments`,
      times: 1,
    });
    const sha = await copy.commit("Again", { "change.txt": "two\n" });
    await copy.push();
    await until("the head has been read", () => stage.playground.hub.stalledCalls() > 0);
    await repo.api.repos.createCommitStatus({ ...repo.ref, sha, context: "unit", state: "failure" });
    await until("its webhook is dealt with", async () => (await stage.redis.keys(`slipway:reported:*:${sha}`)).length);
    await stage.control("DELETE", "faults");
    expect(await stage.gate(pr)).toContain("`unit` failed");
  });

  test("an /lgtm for a head that came and went between the query and a long thread's reading is refused", async () => {
    const repo = await stage.repository();
    const { pr, copy } = await stage.open(repo);
    for (let count = 0; count <= 100; count++) await pr.comment("builder[bot]", "Hm");
    const [real, decoy] = [await pr.head(), await copy.commit("Look harmless", { "change.txt": "harmless\n" })];
    await copy.branch("decoy");
    await copy.push();
    await stage.settled(pr);
    await stage.client.nextSecond();

    const stall = { kind: "stall", method: "GET", path: `/issues/${pr.number}/comments`, times: 1 };
    await stage.control("POST", "faults", [stall, { kind: "webhook", effect: "drop", event: "pull_request" }]);
    await repo.api.repos.createCommitStatus({ ...repo.ref, sha: real, context: "unit", state: "success" });
    await until("the query has been answered", () => stage.playground.hub.stalledCalls() > 0);
    const moveTo = (sha) => repo.api.git.updateRef({ ...repo.ref, ref: "heads/change", sha, force: true });
    await moveTo(decoy);
    const lgtm = await pr.comment("wanda", "/lgtm");
    await stage.client.nextSecond();
    await moveTo(real);
    await stage.control("DELETE", "faults");
    await stage.settled(pr);

    expect(await pr.labels()).not.toContain("lgtm");
    expect(await pr.reactions(lgtm)).not.toContain("+1");
    expect(await stage.text(pr, "replies")).toContain("arrived after your comment");
  });

  test("nor does an approval for such a head count, when REST reads everything after a failed query", async () => {
    const repo = await stage.repository();
    const { pr, copy } = await stage.open(repo);
    const [real, decoy] = [await pr.head(), await copy.commit("Look harmless", { "change.txt": "harmless\n" })];
    await copy.branch("decoy");
    await copy.push();
    await stage.settled(pr);
    await stage.client.nextSecond();

    const from = (await stage.control("GET", "requests")).length;
    await stage.control("POST", "faults", [
      { kind: "error", status: 502, path: "/graphql", times: 1 },
      { kind: "stall", method: "GET", path: `/pulls/${pr.number}/reviews`, times: 1 },
      ...["pull_request", "pull_request_review"].map((event) => ({ kind: "webhook", effect: "drop", event })),
    ]);
    await repo.api.repos.createCommitStatus({ ...repo.ref, sha: real, context: "unit", state: "success" });
    await until("only the reviews are still to be read", async () => {
      const calls = (await stage.control("GET", "requests")).slice(from);
      return stage.playground.hub.stalledCalls() > 0 && calls.some(({ path }) => path.endsWith(`/pulls/${pr.number}`));
    });
    const moveTo = (sha) => repo.api.git.updateRef({ ...repo.ref, ref: "heads/change", sha, force: true });
    await moveTo(decoy);
    await pr.review("wanda", "APPROVE");
    await stage.client.nextSecond();
    await moveTo(real);
    await stage.control("DELETE", "faults");
    await stage.settled(pr);

    expect(await pr.labels()).not.toContain("lgtm");
    expect((await pr.check(GATE)).conclusion).not.toBe("success");
  });

  test("with GraphQL's quota spent, commands are answered through REST", async () => {
    const { pr } = await stage.open(await stage.repository({ org: "thrifty" }));
    const { data } = await stage.client.as("ada").request("GET /user/installations");
    const { id } = data.installations.find(({ account }) => account.login === "thrifty");
    await stage.redis.set(`slipway:limited:${id}:graphql`, "", "EX", 600);
    const before = (await stage.control("GET", "requests")).length;
    expect(await stage.say(pr, "otto", "/hold")).toEqual(["+1"]);
    expect(await stage.gate(pr)).toContain("otto put it on hold");
    expect((await stage.control("GET", "requests")).slice(before).map(({ path }) => path)).not.toContain("/graphql");
  });
});

describe("with fifty writes an hour", () => {
  const stage = useStage({ env: { SLIPWAY_WRITES_PER_MINUTE: "6000", SLIPWAY_WRITES_PER_HOUR: "50" } });
  const writes = async () =>
    (await stage.control("GET", "requests")).filter(
      ({ method, path }) => method !== "GET" && path.startsWith("/repos/"),
    );

  test("a gate and a command still go when the rest is held back, which the pages and doctor say, and nothing is lost", async () => {
    const repo = await stage.repository();
    await stage.open(repo);
    const [hour] = await stage.redis.keys("slipway:written:*");
    const { id } = (await repo.api.repos.get(repo.ref)).data;
    // As its other pull requests would have: of fifty, results may use 41, gates 43 and commands 49.
    while ((await stage.redis.zcard(hour)) < 42) await stage.redis.zadd(hour, Date.now(), `${id}:${Math.random()}`);

    const before = (await writes()).length;
    const { pr } = await stage.open(repo, { branch: "late", files: { "late.txt": "1\n" } });
    expect((await pr.checks()).map(({ name }) => name)).toEqual([GATE]);
    expect((await writes()).length - before).toBe(1);

    const told = /holding back 1 update for at least 60 minutes/;
    expect(await (await fetch(`${stage.playground.slipway}/repos/harbour/${repo.ref.repo}`)).text()).toMatch(told);
    const allowance = (await examine(stage.playground.env, "web")).find(({ name }) => name === "allowance");
    expect(allowance).toMatchObject({ status: "warning", problems: [{ cause: expect.stringMatching(told) }] });

    expect(await stage.say(pr, "otto", "/hold")).toEqual(["+1"]);
    expect(await pr.labels()).toEqual(["do-not-merge/hold"]);
    expect(await pr.check("slipway/review")).toBeUndefined();

    // The hour passes.
    await stage.redis.del(hour);
    for (const timer of await stage.probe.queue("turns").getDelayed()) await timer.promote();
    await stage.finished(pr, "slipway/review");
    await until("nobody waits", async () => !(await stage.redis.exists("slipway:held")));
  });

  /** Leaves nothing for cosmetics, and a little for the rest. */
  async function spendCosmetics(repo, upTo = 40) {
    const { data } = await repo.api.apps.listInstallationsForAuthenticatedUser();
    const hour = `slipway:written:${data.installations.find(({ account }) => account.login === repo.ref.owner).id}`;
    const { id } = (await repo.api.repos.get(repo.ref)).data;
    while ((await stage.redis.zcard(hour)) < upTo) await stage.redis.zadd(hour, Date.now(), `${id}:${Math.random()}`);
  }

  test("a green gate closes when a push to the base ends what an earlier one allowed, though its comment is held", async () => {
    const repo = await stage.repository({ org: "reverted", config: { approval: { lgtm: 1 } } });
    const { pr } = await stage.open(repo);
    await spendCosmetics(repo, 43);
    for (const [lgtm, conclusion] of [
      [0, "success"],
      [1, null],
    ]) {
      await stage.land(repo, { ".github/slipway.yml": `approval: { lgtm: ${lgtm} }\n` });
      await until(`the gate is ${conclusion}`, async () => (await pr.check(GATE)).conclusion === conclusion);
      await stage.settled(pr);
    }
  });

  test("twins whose comments are held don't keep waking each other", async () => {
    const repo = await stage.repository({ org: "twins", config: { approval: { lgtm: 0 } } });
    const { copy } = await stage.open(repo, { draft: true });
    await spendCosmetics(repo);
    const pulls = [];
    await copy.commit("Again", { "change.txt": "two\n" });
    for (const head of ["one", "other"]) {
      await copy.branch(head);
      await copy.push();
      pulls.push(await repo.openPull("wes", { head }));
    }
    for (const pr of pulls) await stage.settled(pr);
    expect(await pulls[1].botComments()).toEqual([]);
    expect((await pulls[1].check(GATE)).conclusion).toBe("success");
  });
});

describe("with writes paced", () => {
  const stage = useStage({ env: { SLIPWAY_WRITES_PER_MINUTE: "6000" } });

  test("another repository's writes wait while a hold on a green gate is being read", async () => {
    const [repo, neighbour] = [await stage.repository({ config: { approval: { lgtm: 0 } } }), await stage.repository()];
    const { pr } = await stage.open(repo);
    expect((await pr.check(GATE)).conclusion).toBe("success");
    const copy = await neighbour.clone("wes");
    await copy.branch("change");
    await copy.commit("Change", { "change.txt": "one\n" });
    await copy.push();
    const [hour] = await stage.redis.keys("slipway:written:*");
    const [booked, from] = [await stage.redis.zcard(hour), (await stage.control("GET", "requests")).length];

    await stage.control("POST", "faults", { kind: "stall", method: "POST", path: "/graphql", times: 1 });
    await pr.comment("otto", "/hold");
    await until("the hold is being read", () => stage.playground.hub.stalledCalls() > 0);
    const other = await neighbour.openPull("wes", { head: "change" });
    await until("the other has booked a write", async () => (await stage.redis.zcard(hour)) > booked);
    await stage.control("DELETE", "faults");
    await stage.settled(other);

    const writes = (await stage.control("GET", "requests"))
      .slice(from)
      .filter(({ method, path }) => method !== "GET" && path.startsWith("/repos/"));
    expect(writes[0].path).toBe(`/repos/harbour/${repo.ref.repo}/check-runs`);
    expect(await other.check(GATE)).toBeDefined();
  });

  test("nobody waits any more for a reading that has failed", async () => {
    const { pr } = await stage.open(await stage.repository({ config: { approval: { lgtm: 0 } } }));
    await stage.control("POST", "faults", { kind: "error", status: 500, path: "/branches/main", times: 2 });
    await pr.comment("otto", "/hold");
    await until("the hold is shown", async () => (await pr.labels()).includes("do-not-merge/hold"));
    expect(await stage.redis.keys("slipway:precedence:*")).toEqual([]);
  });
});

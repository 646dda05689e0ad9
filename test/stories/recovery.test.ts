import { afterEach, describe, expect, it } from "vitest";
import { until, useStage } from "../support/stage.ts";

const HOLD = "do-not-merge/hold";

describe("lost webhooks", () => {
  const stage = useStage({ env: { SLIPWAY_SWEEP_SECONDS: "1" } });
  afterEach(() => stage.control("DELETE", "faults"));

  /** GitHub lists them as failed, and won't send them again. */
  const loseWebhooks = () =>
    stage.control("POST", "faults", [
      { kind: "webhook", effect: "drop" },
      { kind: "error", status: 422, method: "POST", path: "/attempts" },
    ]);
  const calls = () => stage.control("GET", "requests");
  const sweeps = async (count) => {
    const begun = async () => (await calls()).filter(({ path }) => /\/app\/installations(\?|$)/.test(path)).length;
    const target = (await begun()) + count + 1;
    await until(`${count} more sweeps have ended`, async () => (await begun()) >= target);
  };
  const answered = (pr, comment) => until("it is answered", async () => (await pr.reactions(comment)).length > 0);
  const opened = async (repo, options) => {
    const { pr, copy } = await stage.open(repo, options);
    await stage.client.nextSecond();
    return { pr, copy };
  };

  it("has an outage's webhooks sent again, and carries out its commands once and in order", async () => {
    const { bot, hub } = stage.playground;
    const repo = await stage.repository();
    const { pr } = await opened(repo);
    await bot.stop();
    const typed = [];
    for (const body of ["/hold", "/retitle First", "/unhold", "/retitle Second"])
      typed.push(await pr.comment("wes", body));
    await hub.webhooksSettled();

    await bot.start();
    await answered(pr, typed.at(-1));
    await sweeps(2);
    await stage.settled(pr);
    const asked = (await calls()).flatMap(({ path }) => path.match(/deliveries\/(\d+)\/attempts/)?.[1] ?? []);
    expect(asked.map((id) => id - asked[0])).toEqual([0, 1, 2, 3]);
    expect([(await pr.get()).title, await pr.labels()]).toEqual(["Second", expect.not.arrayContaining([HOLD])]);
    const writes = (await stage.requests(repo)).filter(({ method }) => method !== "GET");
    expect(writes.filter(({ path }) => path.endsWith("/reactions"))).toHaveLength(4);
    expect(writes.filter(({ path }) => path.endsWith(`/issues/${pr.number}`))).toHaveLength(2);
  });

  it("catches up with an opening, a review, a check and commands that are never delivered", async () => {
    const repo = await stage.repository({ config: { merge: { requiredChecks: ["build"] } } });
    await until("it is watched", async () => (await stage.requests(repo)).length > 0);
    await stage.client.nextSecond();
    await loseWebhooks();
    const { pr } = await opened(repo, { settle: false });
    await until("it greets", () => pr.botComment("status"));
    await pr.review("wanda", "APPROVE");
    await until("the review counts", async () => (await pr.labels()).includes("lgtm"));
    await answered(pr, await pr.comment("mira", "/merge"));
    await stage.settled(pr);
    const { sha } = (await pr.get()).head;
    await repo.api.repos.createCommitStatus({ ...repo.ref, sha, context: "build", state: "success" });
    await stage.merged(pr);

    const issue = {
      ...repo.ref,
      issue_number: (await repo.api.issues.create({ ...repo.ref, title: "Old" })).data.number,
    };
    await repo.api.issues.createComment({ ...issue, body: "/retitle New" });
    await answered(pr, await pr.comment("wes", "/help"));
    await until("the issue is retitled", async () => (await repo.api.issues.get(issue)).data.title === "New");
  });

  /** Slipway finds the pull request in a sweep, while the webhooks so far are held back. */
  async function openedUnheard(repo, body) {
    const { copy } = await opened(repo, { branch: "first" });
    await copy.branch("second");
    await copy.commit("Make a change", { "second.txt": "two\n" });
    await copy.push();
    await stage.control("POST", "faults", { kind: "webhook", effect: "hold", event: "pull_request.opened" });
    const pr = await repo.openPull("wes", { head: "second", body });
    // From now on, `pushed_at` no longer shows that the head came before the description.
    await copy.git("push", "origin", "HEAD:refs/heads/third");
    return { pr, gate: await until("a sweep has found it", () => pr.check("slipway/gate")) };
  }

  it("leaves a description's commands for the opening's webhook, and keeps the gate closed meanwhile", async () => {
    const { pr, gate } = await openedUnheard(await stage.repository({ config: { approval: { lgtm: 0 } } }), "/merge");
    expect(gate.output.summary).toContain("yet to carry out its first commands");
    await stage.control("DELETE", "faults");
    await stage.merged(pr);
    expect(await stage.text(pr, "replies")).toBe("");
  });

  it("carries out a description's commands before a later one that overtakes the opening", async () => {
    const { pr } = await openedUnheard(await stage.repository(), "/retitle First");
    await stage.say(pr, "wes", "/retitle Second");
    await stage.control("DELETE", "faults");
    await stage.settled(pr);
    expect((await pr.get()).title).toBe("Second");
  });

  it("replays nothing when it is installed, and then sweeps without reading it", async () => {
    const repo = await stage.repository();
    const { pr: greeted } = await stage.open(repo, { branch: "greeted" });
    const { installations } = (await repo.api.apps.listInstallationsForAuthenticatedUser()).data;
    const where = { installation_id: installations[0].id, repository_id: (await greeted.get()).base.repo.id };
    await repo.api.apps.removeRepoFromInstallationForAuthenticatedUser(where);
    const { pr } = await opened(repo);
    const old = await pr.comment("wes", "/close");
    await stage.client.nextSecond();
    await repo.api.apps.addRepoToInstallationForAuthenticatedUser(where);
    await until("it has its gate", () => pr.check("slipway/gate"));
    await sweeps(1);
    expect([(await pr.get()).state, await pr.reactions(old)]).toEqual(["open", []]);

    // Slipway's own writes move `updated_at`, and are no reason for a reconcile.
    await stage.say(greeted, "wes", "/hold");
    const before = (await stage.requests(repo)).length;
    // The lists are read until their marks have moved past the last change.
    await until("two sweeps ask only when the repository last changed", async () => {
      const from = (await stage.requests(repo)).length;
      await sweeps(2);
      return (await stage.requests(repo)).length === from;
    });
    const swept = (await stage.requests(repo)).slice(before);
    // Every reconcile asks for the base branch.
    expect(swept.filter(({ method, path }) => method !== "GET" || path.includes("/branches/"))).toEqual([]);
  });

  it("carries on after Redis is wiped, without the consent that was lost", async () => {
    const repo = await stage.repository({ config: { merge: { requiredChecks: ["build"] } } });
    const { pr } = await opened(repo);
    const { sha } = (await pr.get()).head;
    await stage.say(pr, "mira", "/lgtm\n/merge");
    await repo.api.git.createRef({ ...repo.ref, ref: "refs/heads/slipway/queue/main/pr-1-abcdef0", sha });
    await stage.settled(pr);
    await loseWebhooks();
    await stage.redis.flushall();
    await until("the loss is noticed", () => stage.redis.exists("slipway:began"));
    await stage.client.nextSecond();

    await repo.api.repos.createCommitStatus({ ...repo.ref, sha, context: "build", state: "success" });
    await answered(pr, await pr.comment("wes", "/retitle After"));
    const stray = async () => (await repo.api.git.listMatchingRefs({ ...repo.ref, ref: "heads/slipway/" })).data;
    await until("the queue's ref is gone", async () => (await stray()).length === 0);
    await stage.settled(pr);
    expect(await pr.get()).toMatchObject({ title: "After", merged: false });
    expect(await pr.labels()).not.toContain("lgtm");

    await pr.comment("mira", "/lgtm\n/merge");
    await stage.merged(pr);
  });
});

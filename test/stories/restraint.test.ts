import { Queue } from "bullmq";
import { describe, expect, it, onTestFinished } from "vitest";
import { PullRequest } from "../../playground/client/index.ts";
import { held } from "../../src/cli/doctor/live/assumption.ts";
import { subject } from "../../src/cli/doctor/live/assumptions/subject.ts";
import { settleAll } from "../../src/cli/doctor/live/settle.ts";
import { usableInstallation } from "../../src/cli/doctor/live/target.ts";
import { readSettings } from "../../src/config/settings.ts";
import { QUEUE_PREFIX } from "../../src/store/queues.ts";
import { until, useStage } from "../support/stage.ts";

describe("holding back", () => {
  const stage = useStage({ env: { SLIPWAY_CONCURRENCY: "1" } });

  it("a rate limit stops one installation's calls, and holds no worker meanwhile", async () => {
    const repo = await stage.repository();
    const [{ pr }, other] = await Promise.all([
      stage.open(repo),
      stage.open(await stage.repository({ org: "elsewhere" })),
    ]);
    await stage.control("POST", "faults", { kind: "rate-limit", type: "secondary", seconds: 3600, times: 1 });
    const hold = await pr.comment("wes", "/hold");
    const [limit] = await until("the limit is shared", async () => {
      const keys = await stage.redis.keys("slipway:limited:*");
      return keys.length > 0 && keys;
    });
    await stage.settled(pr);
    const calls = (await stage.requests(repo)).length;

    expect(await stage.say(pr, "wes", "/assign")).toEqual([]);
    expect(await stage.say(other.pr, "wes", "/hold")).toEqual(["+1"]);
    expect(await stage.requests(repo)).toHaveLength(calls);
    await stage.redis.del(limit);
    await stage.say(pr, "wes", "Still there?");
    expect(await pr.reactions(hold)).toEqual(["+1"]);
  });

  it("a running server blocks the pull requests of `doctor --live` from merging", async () => {
    const repo = await stage.repository({ config: { approval: { lgtm: 0 }, merge: { auto: true } } });
    const settings = readSettings(stage.playground.env);
    const settle = async (lab) => {
      const pr = new PullRequest(repo, (await subject(lab)).number);
      await stage.settled(pr);
      const { data } = await repo.api.pulls.get({ ...repo.ref, pull_number: pr.number });
      return held(`${data.state}: ${data.labels.map(({ name }) => name)}`);
    };
    const options = { signal: new AbortController().signal, say() {}, assumptions: [{ settle }] };
    const { assumptions } = await settleAll(settings, await usableInstallation(settings, repo.ref), options);
    expect(assumptions[0].observed).toBe("open: do-not-merge/work-in-progress");
  });

  it("a flood gets one reply, and its hold still counts", async () => {
    const { pr } = await stage.open(await stage.repository());
    const flood = [];
    for (let round = 0; round < 5; round++) flood.push(await pr.comment("otto", "/help\n".repeat(15)));
    flood.push(await pr.comment("otto", "/hold"));
    await stage.settled(pr);
    expect(await Promise.all(flood.map((comment) => pr.reactions(comment)))).toEqual([
      ["+1"],
      ["+1"],
      ["confused"],
      [],
      [],
      [],
    ]);
    expect((await stage.text(pr, "replies")).match(/more than 30 commands/g)).toHaveLength(1);
    expect(await pr.labels()).toEqual(["do-not-merge/hold"]);
  });

  it("a reconcile that keeps failing tells the pull request, until it works again", async () => {
    const repo = await stage.repository();
    const { pr } = await stage.open(repo);
    await stage.control("POST", "faults", {
      kind: "error",
      status: 500,
      path: `${repo.ref.repo}/branches/`,
      message: "Out of order",
    });
    const timers = new Queue("pull", { connection: stage.redis, prefix: QUEUE_PREFIX });
    onTestFinished(() => timers.close());
    const vote = await pr.comment("mira", `/lgtm ${await pr.head()}`);
    // The retries are brought forward, to spare the minute that they would take.
    await until("it says so", async () => {
      await timers.promoteJobs();
      return (await stage.text(pr, "trouble")).includes("GitHub answers 500: Out of order");
    });

    await stage.control("DELETE", "faults");
    await stage.say(pr, "wes", "Any news?");
    expect([await pr.reactions(vote), await stage.text(pr, "trouble")]).toEqual([["+1"], ""]);
  });

  it("a command that finds a background pass at work is carried out when that ends, whatever timer it sets", async () => {
    const repo = await stage.repository();
    const { pr } = await stage.open(repo);
    const merging = { method: "PUT", path: `${repo.ref.repo}/pulls/${pr.number}/merge` };
    // A pass whose merge is refused looks again five minutes later.
    await repo.api.repos.updateBranchProtection({
      ...repo.ref,
      branch: "main",
      required_status_checks: null,
      required_pull_request_reviews: { required_approving_review_count: 1 },
      enforce_admins: false,
      restrictions: null,
    });
    await stage.say(pr, "mira", `/lgtm ${await pr.head()}\n/merge ${await pr.head()}`);
    await stage.control("POST", "faults", { kind: "stall", times: 1, ...merging });
    await stage.land(repo, { "other.txt": "one\n" });
    await until("the background pass asks for the merge", () => stage.playground.hub.stalledCalls() > 0);

    const hold = await pr.comment("wes", "/hold");
    const timers = new Queue("pull", { connection: stage.redis, prefix: QUEUE_PREFIX });
    onTestFinished(() => timers.close());
    await until("the command waits for its turn", async () =>
      (await timers.getDelayed()).some(({ data, opts }) => data.pull.repo === repo.ref.repo && opts.delay <= 500),
    );
    await stage.control("DELETE", "faults");
    await stage.settled(pr);
    expect(await pr.reactions(hold)).toEqual(["+1"]);
  });

  it("a command that is too old is answered rather than run, unless it holds something back", async () => {
    const { bot } = stage.playground;
    const { pr } = await stage.open(await stage.repository());
    await bot.stop();
    const [vote, hold] = [await pr.comment("mira", `/lgtm ${await pr.head()}`), await pr.comment("mira", "/hold")];
    await stage.client.nextSecond();
    await stage.client.nextSecond();
    await bot.start({ SLIPWAY_COMMAND_AGE_SECONDS: "1" });
    await stage.say(pr, "wes", "Back again?");
    await until("it says why", async () =>
      (await stage.text(pr, "replies")).includes("more than 1 second before Slipway saw it"),
    );
    expect([await pr.reactions(vote), await pr.reactions(hold), await pr.labels()]).toEqual([
      ["confused"],
      ["+1"],
      ["do-not-merge/hold"],
    ]);
  });
});

// The guard of the stored formats. A failure here is mended in src/, never in the fixture.
import { readFileSync } from "node:fs";
import { cp } from "node:fs/promises";
import { join } from "node:path";
import { describe, expect, test, vi } from "vitest";
import { runClockFrom } from "../support/clock.ts";
import { until, useStage } from "../support/stage.ts";
import { playScene, storedValues } from "../support/upgrade.ts";

const FIXTURE = new URL("../fixtures/redis-6d6b5b3/", import.meta.url);
const recorded = JSON.parse(readFileSync(new URL("scene.json", FIXTURE), "utf8"));

describe("a data folder that release 6d6b5b3 wrote", () => {
  const stage = useStage({ bot: false });

  test("opens, and all that stood or waited in it takes effect", async () => {
    const { env, bot } = stage.playground;
    await stage.control("POST", "faults", { kind: "webhook", effect: "drop" });
    vi.setSystemTime(recorded.playedAt);
    const scene = await playScene(stage, { live: false }).finally(() => vi.useRealTimers());
    const { held, task, inbox, webhook, first, second, comments } = scene;
    // Now only Redis knows what was said, so Slipway can't make up for a loss by reading the threads.
    for (const { pr, login, id } of comments)
      await stage.client.as(login).issues.updateComment({ ...pr.repository.ref, comment_id: id, body: "Edited." });
    await stage.playground.hub.webhooksSettled();
    await stage.control("DELETE", "faults");

    await cp(new URL("appendonlydir", FIXTURE), join(env.SLIPWAY_DATA_DIR, "redis/appendonlydir"), { recursive: true });
    // The upgrade comes an hour after the scene. By today's clock its commands would be too old to carry out.
    await bot.start(runClockFrom(new Date(recorded.playedAt).getTime() + 3_600_000));

    const PROMPTLY = { timeoutMs: 30_000 };
    const hasLgtm = async (pr) => (await pr.labels()).includes("lgtm");
    await until("the queued webhook's /lgtm counts", () => hasLgtm(webhook), PROMPTLY);
    await until("the inbox's /lgtm counts", () => hasLgtm(inbox), PROMPTLY);
    await until("the pending /retitle is done", async () => (await task.get()).title === "Mend the app", PROMPTLY);
    await until("the delayed retries have run", async () => (await stage.probe.queue("pull").getDelayedCount()) === 0);
    expect(await stage.probe.queue("pull").getFailed()).toEqual([]);

    // The vote, the approval, the hold and the cherry-pick stand.
    await stage.say(held, "otto", "/approve");
    expect((await held.labels()).sort()).toEqual(["approved", "do-not-merge/hold", "lgtm"]);
    expect(await stage.gate(held)).toContain("wanda put it on hold: `until the release`");
    expect(await stage.text(held, "status")).toContain("- `v1`, asked for by wanda");
    // So does the /merge.
    await held.comment("wanda", "/unhold");
    await stage.merged(held);
    await until("the backport is opened", async () => (await stage.text(held, "backports")).includes("- `v1`: #5"));

    // Both pull requests keep their entries in the frozen queue, and land in that order.
    for (const pr of [first, second]) {
      await stage.say(pr, "otto", "/help");
      expect(await stage.text(pr, "status")).toContain("mira has frozen the queue: for the release.");
    }
    const entries = (values) => values["slipway:tickets:60000"].map(({ key }) => key).sort();
    expect(entries(await storedValues(stage))).toEqual(entries(recorded.values));
    await first.comment("mira", "/thaw");
    for (const pr of [first, second]) await stage.merged(pr);
    const copy = await first.repository.clone();
    expect(await copy.git("log", "--merges", "--reverse", "--format=%s")).toMatch(/#2\b.*\n.*#1\b/);
  });
});

/** Such as `slipway:record:*.heads.sightings.sha`. Whatever has a digit in it is an id. */
function fieldsOf(value, path = "") {
  if (Array.isArray(value)) return value.flatMap((each) => fieldsOf(each, path));
  if (typeof value !== "object" || value === null) return [];
  return Object.entries(value).flatMap(([name, inner]) => {
    const field = `${path}${path && "."}${name.replace(/[^:]*\d[^:]*/g, "*")}`;
    return [field, ...fieldsOf(inner, field)];
  });
}

/** What a release may stop storing: a cache of the last reconcile's reads, and a version that was copied by accident. */
const DISPENSABLE = /\.lastRead\b|\.pull\.v$/;

describe("the same scene today", () => {
  const stage = useStage();

  test("stores every key and field that 6d6b5b3 did, under the same name", async () => {
    await playScene(stage, { live: true });
    const afterScene = await storedValues(stage);
    // The sweep at the start may have come before the first repository.
    const sweeps = stage.probe.queue("sweep");
    await sweeps.add("sweep", { v: 1 });
    await until("the sweep is over", async () => !(await stage.probe.hasJobs(["sweep"])));
    const today = new Set(fieldsOf([afterScene, await storedValues(stage)]));
    const before = [...new Set(fieldsOf(recorded.values))].filter((field) => !DISPENSABLE.test(field));
    expect(before).toContain("slipway:record:*.heads.sightings.sha");
    expect(before.filter((field) => !today.has(field))).toEqual([]);
  });
});

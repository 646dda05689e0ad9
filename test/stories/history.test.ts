import { afterEach, describe, expect, test } from "vitest";
import { commentSays } from "../support/says.ts";
import { until, useStage } from "../support/stage.ts";

const stage = useStage({ env: { SLIPWAY_SWEEP_SECONDS: "1" } });
const OWNED = { files: { OWNERS: "approvers: [wanda]\n" } };
const mend = () => stage.control("DELETE", "faults");
afterEach(mend);

/** GitHub won't send them again either. */
const loseWebhooks = (event) =>
  stage.control("POST", "faults", [
    { kind: "webhook", effect: "drop", event },
    { kind: "error", status: 422, method: "POST", path: "/attempts" },
  ]);
const answer = (pr, comment) => until("it is answered", async () => (await pr.reactions(comment))[0]);

const recordKey = async (pr) => `slipway:record:${(await pr.get()).base.repo.id}-${pr.number}`;

async function opened(options) {
  const repo = await stage.repository(options);
  const { pr, copy } = await stage.open(repo);
  await stage.client.nextSecond();
  return { repo, pr, copy };
}

async function whileDown(deeds) {
  await stage.playground.bot.stop();
  await loseWebhooks();
  const result = await deeds();
  await stage.playground.bot.start();
  return result;
}

async function wipe() {
  await stage.client.nextSecond();
  await stage.redis.flushall();
  await until("the loss is noticed", () => stage.redis.exists("slipway:began"));
  await stage.client.nextSecond();
}

/** Gives the means to put every key back as it is now. */
async function backUp() {
  const { redis } = stage;
  const keys = (await redis.keys("slipway:*")).filter((key) => !/^slipway:(queue|lease)/.test(key));
  const dumps = await Promise.all(keys.map(async (key) => [key, await redis.dumpBuffer(key)]));
  return () =>
    dumps
      .filter(([, dump]) => dump)
      .reduce((all, [key, dump]) => all.restore(key, 0, dump, "REPLACE"), redis.multi())
      .exec();
}

async function expectUnmerged(pr, reason) {
  await commentSays(pr, "status", reason);
  await stage.settled(pr);
  expect((await pr.get()).merged).toBe(false);
}

test("a vote and an approval stay withdrawn when the request for changes is dismissed", async () => {
  const { pr } = await opened(OWNED);
  await stage.say(pr, "wanda", "/lgtm\n/approve");
  const { id } = await pr.review("wanda", "REQUEST_CHANGES", "On second thoughts, no.");
  await stage.client.as("wes").pulls.dismissReview({ ...pr.ref, review_id: id, message: "Done" });
  await stage.say(pr, "wes", "/merge");
  await expectUnmerged(pr, "It needs an lgtm");
  expect(await pr.labels()).toEqual([]);

  await stage.client.nextSecond();
  await pr.comment("wanda", "/lgtm\n/approve");
  await stage.merged(pr);
});

describe("what happened unheard", () => {
  test("consent to a head that came and went isn't given to the one that came back", async () => {
    const { pr, copy } = await opened();
    const first = await copy.head();
    const consent = await whileDown(async () => {
      await copy.commit("Mend it", { "change.txt": "mended\n" });
      await copy.push();
      await stage.client.nextSecond();
      const comment = await pr.comment("wanda", "/lgtm\n/merge");
      await copy.git("reset", "--hard", first);
      await copy.forcePush();
      return comment;
    });
    expect(await answer(pr, consent)).toBe("confused");
    await expectUnmerged(pr, "It needs an lgtm");
  });

  test("nor is consent to a base that came and went", async () => {
    const { repo, pr } = await opened();
    await repo.api.git.createRef({ ...repo.ref, ref: "refs/heads/trial", sha: (await pr.get()).base.sha });
    const consent = await whileDown(async () => {
      await repo.api.pulls.update({ ...pr.ref, base: "trial" });
      await stage.client.nextSecond();
      const comment = await pr.comment("wanda", "/lgtm\n/merge");
      await stage.client.nextSecond();
      await repo.api.pulls.update({ ...pr.ref, base: "main" });
      return comment;
    });
    expect(await answer(pr, consent)).toBe("confused");
    await expectUnmerged(pr, "It needs an lgtm");
  });

  test("an approval that GitHub's list has moved to a forced head isn't for that head", async () => {
    const { pr, copy } = await opened();
    await whileDown(async () => {
      await pr.review("wanda", "APPROVE");
      await copy.git("reset", "--hard", "HEAD~");
      await copy.commit("Something else", { "change.txt": "slipped in\n" });
      await copy.forcePush();
    });
    expect((await pr.reviews())[0].commit_id).toBe(await copy.head());
    expect(await answer(pr, await pr.comment("wes", `/merge ${await copy.head()}`))).toBe("+1");
    await expectUnmerged(pr, "It has changed since wanda looked at it");
  });
});

describe("after Redis is wiped", () => {
  test("what ended an approving review still does, even if it was deleted", async () => {
    const stories = await Promise.all([opened(), opened(), opened(OWNED), opened()]);
    const [cancelled, deleted, unapproved, kept] = stories.map(({ pr }) => pr);
    for (const { pr } of stories) await pr.review("wanda", "APPROVE");
    await stage.client.nextSecond();
    await stage.say(cancelled, "wanda", "/lgtm cancel");
    await stage.say(unapproved, "wanda", "/approve cancel");
    const { id } = await deleted.comment("wanda", "/lgtm cancel");
    await stage.settled(deleted);
    await deleted.repository.api.issues.deleteComment({ ...deleted.repository.ref, comment_id: id });
    await Promise.all(stories.map(({ pr }) => stage.settled(pr)));

    await wipe();
    for (const { pr } of stories) expect(await answer(pr, await pr.comment("mira", "/merge"))).toBe("+1");
    await stage.merged(kept);
    await expectUnmerged(cancelled, "It needs an lgtm");
    await expectUnmerged(deleted, "It needs an lgtm");
    await expectUnmerged(unapproved, "It needs approval");
  });

  test("a pass from before a change of base still doesn't open the gate", async () => {
    const { repo, pr } = await opened();
    const { base, head } = await pr.get();
    await repo.api.git.createRef({ ...repo.ref, ref: "refs/heads/release", sha: base.sha });
    await repo.api.repos.createCommitStatus({ ...repo.ref, sha: head.sha, context: "unit", state: "success" });
    await repo.api.pulls.update({ ...pr.ref, base: "release" });
    await stage.settled(pr);
    await wipe();
    expect(await answer(pr, await pr.comment("wanda", "/lgtm"))).toBe("+1");
    expect(await commentSays(pr, "status", "It looks good to wanda")).toContain("`unit`");
    await stage.settled(pr);
    expect((await pr.check("slipway/gate")).status).toBe("in_progress");
  });

  test("consent counts where GitHub's records show that the head is older, whatever was pushed elsewhere", async () => {
    const { repo, pr } = await opened();
    await wipe();
    await until("it is taken in again", async () => stage.redis.exists(await recordKey(pr)));
    // Slipway's first reading then comes after the comment, and so does the repository's last push.
    await stage.settled(pr);
    await stage.control("POST", "faults", { kind: "stall", path: "/graphql", body: `"${repo.ref.repo}"` });
    await stage.redis.del(await recordKey(pr));
    const consent = await pr.comment("wanda", "/lgtm\n/merge");
    await stage.land(repo, { "other.txt": "other\n" });
    await mend();
    expect(await answer(pr, consent)).toBe("+1");
    await stage.merged(pr);
  });
});

test("a restore repeats and revives nothing, and keeps what held back", async () => {
  const { pr } = await opened({ config: { merge: { requiredChecks: ["build"] } } });
  const { pr: held } = await opened();
  await stage.say(pr, "wanda", "/lgtm\n/merge");
  const restore = await backUp();
  await stage.say(pr, "wes", "/close");
  await stage.client.nextSecond();
  await pr.reopen("wes");
  await stage.say(held, "otto", "/hold");
  await stage.settled(pr);

  await restore();
  await pr.repository.api.repos.createCommitStatus({
    ...pr.repository.ref,
    ...{ sha: await pr.head(), context: "build", state: "success" },
  });
  await expectUnmerged(pr, "Comment `/merge` to merge it");
  expect((await pr.get()).state).toBe("open");
  await stage.say(held, "wanda", "/lgtm\n/merge");
  await expectUnmerged(held, "otto put it on hold");
});

test("what was still to do at the backup, and has been done and undone since, isn't done again", async () => {
  const { repo, pr } = await opened();
  await repo.api.issues.createLabel({ ...repo.ref, name: "kind/bug" });
  const issue = { ...repo.ref, issue_number: pr.number };
  await stage.control("POST", "faults", { kind: "error", status: 500, method: "PATCH", path: `/${repo.ref.repo}/` });
  await answer(pr, await pr.comment("wanda", "/retitle Slipway's\n/kind bug\n/assign wes\n/close"));
  const restore = await backUp();
  await mend();
  await until("it is closed", async () => (await pr.get()).state === "closed");
  await stage.settled(pr);
  await repo.api.issues.update({ ...issue, title: "Ada's", labels: [], assignees: [], state: "open" });
  await stage.settled(pr);

  await restore();
  await stage.say(pr, "wanda", "/hold");
  const { title, labels, assignees, state } = await pr.get();
  expect([title, labels.map(({ name }) => name), assignees, state]).toEqual([
    "Ada's",
    ["do-not-merge/hold"],
    [],
    "open",
  ]);
});

import { beforeAll, describe, expect, test } from "vitest";
import { leaveShadow, OtherBot, pageText, restart, useShadowStage, writesTo } from "../support/shadow.ts";
import { until } from "../support/stage.ts";

const stage = useShadowStage({ env: { SLIPWAY_SHADOW_GRACE_SECONDS: "1" } });
const OWNERS = "approvers: [mira]\nreviewers: [wanda]\n";

async function project(config = {}) {
  const repo = await stage.repository({ config, files: { OWNERS } });
  return { repo, prow: await OtherBot.join(repo) };
}

const shows = (repo, text) =>
  until(`the page says ${text}`, async () => {
    const page = await pageText(stage, repo);
    return page.includes(text) ? page : Promise.reject(new Error(page));
  });

describe("in shadow mode", { concurrent: true }, () => {
  test("a pull request lives and is merged by the other bot, and Slipway only says what it would have done", async () => {
    const jobs = { unit: { image: "go", run: "make" }, lint: { image: "go", run: "make" } };
    const publish = { image: "go", run: "make", on: "push" };
    const { repo, prow } = await project({ merge: { auto: true }, jobs: { ...jobs, publish } });
    const { pr } = await stage.open(repo, { title: "Mend <b>it</b>" });
    await prow.test(pr, { "slipway/job/unit": "pending" });
    const vote = await prow.hear(pr, "mira", "/lgtm\n/approve\n/cherry-pick release-1\n/retitle Other");
    await shows(repo, "Would have kept the gate closed: Waiting for slipway/job/unit.");
    await prow.report(pr, { "slipway/job/unit": "success" });
    await shows(repo, "Would have merged it, by the merge method.");
    await prow.merge(pr);
    const { data: issue } = await repo.api.issues.create({ ...repo.ref, title: "A leak", body: "/close" });

    await shows(repo, "Would have opened a backport to release-1.");
    await shows(repo, "Would have run slipway/job/publish. A push to main");
    const page = await shows(repo, `Would have accepted ada's /close. A leak #${issue.number}`);
    expect(page).toContain("Would have run slipway/job/lint. Not run, and left out of the gate");
    expect(page).toContain("Would have run slipway/job/unit. Not run: the other bot's result stands in.");
    expect(page.match(/Would have put on the label lgtm\. Mend &lt;b&gt;it/g)).toHaveLength(1);
    expect(page).not.toContain("It was merged, and");
    expect([await writesTo(stage, repo), await pr.reactions(vote)]).toEqual([[], []]);
  });

  test("the page gives Slipway's reasons for each disagreement", async () => {
    const { repo, prow } = await project();
    const { pr } = await stage.open(repo);
    await prow.hear(pr, "mira", "/hold");
    await prow.hear(pr, "otto", "/unhold\n/lgtm");
    await shows(
      repo,
      "It has the label lgtm, which Slipway would take off. It needs an lgtm. Slipway would have refused otto's /lgtm",
    );
    await shows(repo, "It lacks the label do-not-merge/hold, which Slipway would put on. mira put it on hold.");

    await prow.merge(pr);
    const page = await shows(repo, "It was merged, and Slipway would have blocked it.");
    expect(page).toMatch(/would have blocked it\. It needs an lgtm\..*mira put it on hold/);
    expect(page).not.toContain(" Now ");
    expect(await writesTo(stage, repo)).toEqual([]);
  });

  test("a merge that Slipway hears of before the last vote is judged with that vote", async () => {
    const { repo, prow } = await project();
    const { pr } = await stage.open(repo);
    const lease = `slipway:lease:pull:${(await pr.get()).base.repo.id}-${pr.number}`;
    await until("the lease is free", () => stage.redis.set(lease, "another worker", "NX"));
    await prow.hear(pr, "mira", "/lgtm\n/approve");
    await prow.merge(pr);
    await stage.redis.del(lease);

    expect(await shows(repo, "Would have found that nothing blocks it.")).not.toContain("It was merged, and");
  });
});

describe("on leaving shadow mode", () => {
  let repo;
  let held;
  let merged;
  const typed = [];

  beforeAll(async () => {
    const made = await project();
    const { prow } = made;
    repo = made.repo;
    await repo.api.issues.createLabel({ ...repo.ref, name: "kind/bug" });
    const { data: main } = await repo.api.repos.getBranch({ ...repo.ref, branch: "main" });
    await repo.api.git.createRef({ ...repo.ref, ref: "refs/heads/release-1", sha: main.commit.sha });
    [{ pr: held }, { pr: merged }] = await Promise.all([
      stage.open(repo),
      stage.open(repo, { branch: "other", files: { "other.txt": "two\n" } }),
    ]);
    await prow.test(held);
    typed.push(await prow.hear(held, "wanda", "/lgtm\n/merge\n/cherry-pick release-1\n/kind bug\n/rebase"));
    typed.push(await prow.hear(held, "otto", "/hold\n/merge"));
    await merged.label("ada", "cherrypick/release-1");
    await prow.hear(merged, "mira", "/cherry-pick release-1");
    await prow.merge(merged);
    await Promise.all([stage.settled(held), stage.settled(merged)]);
    expect(stage.playground.bot.logs()).not.toMatch(/A pass failed|A job failed/);

    // Slipway is down for this comment, so only recovery finds it.
    await leaveShadow(stage, async () => typed.push(await prow.hear(held, "mira", "/approve\n/merge\n/close")));
  });

  test("votes and holds stand, no old command is carried out, and Tide's status is no obstacle", async () => {
    await until("it has a gate", () => held.check("slipway/gate"));
    expect(await stage.gate(held)).toMatch(/otto put it on hold.*It looks good to wanda/s);
    await stage.say(merged, "ada", "Thanks.");

    expect(await stage.say(held, "otto", "/unhold")).toEqual(["+1"]);
    expect(await stage.gate(held)).toContain("Comment `/merge` to merge it.");
    expect((await held.labels()).sort()).toEqual(["approved", "lgtm"]);
    expect(await Promise.all(typed.map((each) => held.reactions(each)))).toEqual([[], [], []]);
    expect(await held.botComment("replies")).toBeUndefined();

    await held.comment("wanda", "/merge");
    await stage.merged(held);
    await stage.settled(held);
    expect((await repo.api.pulls.list(repo.ref)).data).toEqual([]);
    expect(await pageText(stage, repo)).toContain("This is what Slipway noted until then.");
  });

  test("going back leaves a green gate alone, says so, and outlasts a rename", async () => {
    const { repo, prow } = await project();
    const { pr } = await stage.open(repo);
    await stage.say(pr, "mira", "/lgtm\n/approve");
    await restart(stage, { SLIPWAY_SHADOW: `harbour/${repo.ref.repo}` });
    const before = await writesTo(stage, repo);

    await prow.hear(pr, "mira", "/hold");
    await shows(repo, "Its gate is still green from before shadow mode, and Slipway would close it.");
    expect(await writesTo(stage, repo)).toEqual(before);

    await repo.api.repos.update({ ...repo.ref, name: "renamed" });
    repo.ref.repo = "renamed";
    await prow.hear(pr, "mira", "/close");
    await shows(repo, "Would have accepted mira's /close.");
    expect(await writesTo(stage, repo)).toEqual([]);
  });
});

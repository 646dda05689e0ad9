import { describe, expect, test } from "vitest";
import { until, useStage } from "../support/stage.ts";

const stage = useStage();
const ACCEPTED = ["+1"];
const REFUSED = ["confused"];

describe.concurrent("chat commands", () => {
  test("the greeting and /help show what this repository has on, and other bots' commands get silence", async () => {
    const labels = { require: { changelog: { "kind/bug": "A bug fix" } } };
    const repo = await stage.repository({ config: { commands: { rebase: "maintain", retest: "off" }, labels } });
    const { pr } = await stage.open(repo);

    expect(await stage.say(pr, "otto", "/milestone v2\n/release\n> /hold\n\n`/hold`")).toEqual([]);
    expect(await pr.botComments()).toHaveLength(1);
    expect(await stage.say(pr, "otto", "/HELP")).toEqual(ACCEPTED);
    for (const text of [await stage.text(pr, "status"), await stage.text(pr, "help")]) {
      expect(text).toMatch(/`\/rebase.*maintain and up/);
      expect(text).toContain("`kind/bug`: A bug fix");
      expect(text).not.toMatch(/\/retest|\/deploy-staging/);
    }

    expect(await stage.say(pr, "wanda", "/lgmt\n/retest\n/deploy-staging\n/rebase\n/merge now")).toEqual(REFUSED);
    const replies = await stage.text(pr, "replies");
    for (const answer of [
      "Did you mean `/lgtm`?",
      "turned that command off",
      "no staging set up",
      "maintain and up",
      "understand `now`",
    ])
      expect(replies).toContain(answer);
  });

  test("each command is refused to those without its role, all in one comment", async () => {
    const repo = await stage.repository({ config: { staging: { manifests: { paths: ["deploy.yaml"] } } } });
    const { pr } = await stage.open(repo, { by: "otto" });
    const refusals = {
      olga: { "/lgtm": "triage and up", "/undeploy-staging": "the author, or triage", "/retest": "`/ok-to-test`" },
      tris: Object.fromEntries(
        ["/merge", "/ok-to-test", "/deploy-staging", "/rebase", "/unhold"].map((name) => [name, "write and up"]),
      ),
      otto: { "/lgtm": "your own pull request" },
    };
    for (const [login, expected] of Object.entries(refusals)) {
      expect(await stage.say(pr, login, Object.keys(expected).join("\r\n"))).toEqual(REFUSED);
      const lines = (await stage.text(pr, "replies")).split("\n");
      for (const [typed, why] of Object.entries(expected))
        expect(lines.find((line) => line.startsWith(`@${login}, \`${typed}\``))).toContain(why);
    }
    expect(await pr.botComments()).toHaveLength(2);
    expect(await stage.say(pr, "otto", "/undeploy-staging")).toEqual(ACCEPTED);

    await pr.close("otto");
    expect(await stage.say(pr, "ada", "/merge")).toEqual(REFUSED);
    expect(await stage.text(pr, "replies")).toContain("Reopen it first");
  });

  test("the lgtm label follows comments and reviews, and means nothing when added by hand", async () => {
    const repo = await stage.repository();
    const { pr } = await stage.open(repo);
    const labelsAfter = async (action) => {
      await action;
      await stage.settled(pr);
      return pr.labels();
    };

    expect(await labelsAfter(pr.label("ada", "lgtm"))).toEqual([]);
    expect(await labelsAfter(pr.review("otto", "APPROVE"))).toEqual([]);
    expect(await labelsAfter(pr.comment("tris", "Nice.\r\n  /LGTM "))).toEqual(["lgtm"]);
    expect(await labelsAfter(pr.comment("tris", "/lgtm cancel"))).toEqual([]);
    const review = await pr.review("wanda", "APPROVE");
    expect(await labelsAfter()).toEqual(["lgtm"]);
    expect(
      await labelsAfter(repo.api.pulls.dismissReview({ ...pr.ref, review_id: review.id, message: "Stale" })),
    ).toEqual([]);
  });

  test("/lgtm with /hold never merges, and a hold is lifted only by its owner or a writer", async () => {
    const { pr } = await stage.open(await stage.repository(), { body: "Please look.\n\n/merge" });
    await stage.say(pr, "tris", "/lgtm\n/hold until Monday");
    await stage.say(pr, "otto", "/hold");
    await stage.say(pr, "otto", "/unhold");
    await pr.unlabel("ada", "do-not-merge/hold");
    await stage.say(pr, "wanda", "/hold the cancel button is broken");

    expect(await pr.labels()).toEqual(expect.arrayContaining(["lgtm", "do-not-merge/hold"]));
    const status = await stage.text(pr, "status");
    expect(status).toContain("tris put it on hold: `until Monday`");
    expect(status).toContain("wanda put it on hold");
    expect(status).not.toContain("otto");

    await pr.comment("mira", "/hold cancel the release is out");
    await stage.merged(pr);
    await stage.settled(pr);
    expect(await pr.labels()).toEqual(["lgtm"]);
    expect(await stage.text(pr, "status")).toContain("was merged into `main`");
    expect(await pr.botComments()).toHaveLength(1);
  });

  test("reviews and inline comments speak of their own commit, and edits say nothing", async () => {
    const repo = await stage.repository();
    const { pr, copy } = await stage.open(repo);
    const old = await pr.head();
    const head = await stage.push(pr, copy, { "change.txt": "two\n" });
    const wanda = stage.client.as("wanda");
    const inline = (commit_id) =>
      wanda.pulls.createReviewComment({ ...pr.ref, commit_id, path: "change.txt", line: 1, body: "/lgtm" });

    const remark = await pr.comment("wanda", "Hm.");
    await wanda.issues.updateComment({ ...repo.ref, comment_id: remark.id, body: "/lgtm\n/hold" });
    await repo.api.pulls.update({ ...pr.ref, body: "/hold" });
    await wanda.pulls.createReview({ ...pr.ref, commit_id: old, event: "APPROVE", body: "/merge" });
    await inline(old);
    await stage.settled(pr);
    expect(await pr.labels()).toEqual([]);
    expect((await stage.text(pr, "replies")).split(`This is about \`${old.slice(0, 7)}\``)).toHaveLength(3);

    await inline(head);
    await pr.review("mira", "COMMENT", "/merge");
    await stage.merged(pr);
  });

  test("/rebase keeps authorship, folds fixups when asked, and leaves a conflict alone", async () => {
    const repo = await stage.repository();
    const { pr, copy } = await stage.open(repo);
    await copy.commit("fixup! Make a change", { "change.txt": "two\n" });
    await copy.push();
    const base = await stage.land(repo, { "other.txt": "other\n" });

    expect(await stage.say(pr, "wanda", "/rebase autosquash")).toEqual(ACCEPTED);
    await copy.sync();
    expect(await copy.git("log", "-1", "--format=%P %an %cn %s")).toBe(`${base} wes slipway[bot] Make a change`);
    expect(await copy.read("change.txt")).toBe("two\n");

    await stage.land(repo, { "change.txt": "three\n" });
    expect(await stage.say(pr, "wanda", "/rebase")).toContain("confused");
    expect(await stage.text(pr, "replies")).toContain("conflicts in `change.txt`");
    expect(await pr.head()).toBe(await copy.head());
  });

  test("an author may /rebase a fork that allows it, but not a branch of the repository", async () => {
    const repo = await stage.repository();
    const { pr, copy } = await stage.open(repo, { by: "otto", maintainerCanModify: false });
    const theirs = await repo.clone("wes");
    await theirs.branch("theirs");
    await theirs.commit("Work in progress", { "theirs.txt": "1\n" });
    await theirs.push();
    const borrowed = await repo.openPull("otto", { head: "theirs" });
    const base = await stage.land(repo, { "other.txt": "other\n" });

    expect(await stage.say(borrowed, "otto", "/rebase")).toEqual(REFUSED);
    expect(await borrowed.head()).toBe(await theirs.head());

    await stage.say(pr, "otto", "/rebase");
    expect(await stage.text(pr, "replies")).toMatch(/Allow edits by maintainers.*git push --force-with-lease/s);
    await stage.client.as("otto").pulls.update({ ...pr.ref, maintainer_can_modify: true });
    expect(await stage.say(pr, "otto", "/rebase")).toEqual(ACCEPTED);
    await copy.sync();
    expect(await copy.git("rev-parse", "HEAD^")).toBe(base);
  });

  test("/merge can be cancelled, and uses only a method that the repository allows", async () => {
    const repo = await stage.repository();
    await repo.api.repos.update({ ...repo.ref, allow_rebase_merge: false });
    const { pr } = await stage.open(repo);
    expect(await stage.say(pr, "wes", "/merge rebase")).toEqual(REFUSED);
    expect(await stage.text(pr, "replies")).toContain("`/merge merge` or `/merge squash`");

    await stage.say(pr, "wes", "/merge");
    expect(await stage.text(pr, "status")).toContain("once nothing blocks it, as wes asked");
    await stage.say(pr, "wanda", "/lgtm\n/merge cancel");
    expect(await stage.text(pr, "status")).toContain("Comment `/merge` to merge it");

    await pr.comment("wes", "/merge squash");
    await stage.merged(pr);
    expect((await repo.api.repos.getCommit({ ...repo.ref, ref: "main" })).data.parents).toHaveLength(1);
  });

  test("/retest reruns Actions' failed jobs once the head is trusted, and the latest attempt decides", async () => {
    const repo = await stage.repository();
    const { pr } = await stage.open(repo, { by: "otto" });
    const actions = `repos/${repo.ref.owner}/${repo.ref.repo}`;
    const jobs = [
      { name: "lint", conclusion: "success" },
      { name: "unit", conclusion: "failure" },
    ];
    await stage.control("POST", `${actions}/workflow-runs`, { head_sha: await pr.head(), name: "CI", jobs });

    expect(await stage.say(pr, "otto", "/retest")).toEqual(REFUSED);
    await stage.say(pr, "wes", "/ok-to-test\n/lgtm\n/merge");
    expect(await stage.text(pr, "status")).toContain("`unit` failed");
    expect(await stage.say(pr, "otto", "/retest")).toEqual(ACCEPTED);
    await until("the gate waits", async () =>
      (await stage.text(pr, "status")).includes("Waiting for its checks to finish."),
    );

    await stage.control("PATCH", `${actions}/jobs/${(await pr.check("unit")).id}`, { conclusion: "success" });
    await stage.merged(pr);
  });
});

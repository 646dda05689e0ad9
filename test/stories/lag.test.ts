// GitHub answers late, or wrongly for a moment.
import { describe, expect, test } from "vitest";
import { enqueue, says, tipOf, underTest } from "../support/queue.ts";
import { until, useStage } from "../support/stage.ts";

const stage = useStage();
const EXPECTED = 'Required status check "slipway/gate" is expected.';

const fail = (repo, method, path, fault) =>
  stage.control("POST", "faults", { kind: "error", method, path: `/${repo.ref.repo}/${path}`, ...fault });
const calls = async (repo, method, part) =>
  (await stage.requests(repo)).filter((call) => call.method === method && call.path.includes(part));
const report = (repo, sha, context = "ci") =>
  repo.api.repos.createCommitStatus({ ...repo.ref, sha, context, state: "success" });
const messageOf = async (repo, commit_sha) => (await repo.api.git.getCommit({ ...repo.ref, commit_sha })).data.message;

/** A pull request that `ci` has passed, one commit behind its base. */
async function queued(merge = {}, pull = {}) {
  const repo = await stage.repository({ config: { approval: { lgtm: 0 }, merge: { queue: true, ...merge } } });
  const { pr } = await stage.open(repo, { settle: false, ...pull });
  await stage.land(repo, { "README.md": "Moved on\n" });
  await report(repo, await pr.head());
  return { repo, pr };
}

describe.concurrent("the merge queue", () => {
  test.each([
    ["merge", "PATCH", "git/refs/", 422],
    ["squash", "PUT", "pulls/1/merge", 405],
  ])("lands by %s though its gate is still expected, and with no skip marker", async (method, verb, path, status) => {
    const { repo, pr } = await queued({ method }, { title: "Tidy up [skip ci]" });
    await fail(repo, verb, path, { status, message: EXPECTED, times: 2 });
    await enqueue(pr);
    const [tested] = await underTest(repo, "change.txt");
    await report(repo, tested);
    await until("it has landed or left", async () => (await pr.get()).merged || pr.botComment("replies"));
    expect(await stage.text(pr, "replies")).toBe("");
    expect(await messageOf(repo, tested)).toContain("Tidy up (skip ci)");
    expect(await messageOf(repo, await tipOf(repo))).not.toContain("[skip ci]");
  });

  test("a hold ends the retries", async () => {
    const { repo, pr } = await queued();
    await fail(repo, "PATCH", "git/refs/", { status: 422, message: EXPECTED });
    await enqueue(pr);
    const [tested] = await underTest(repo, "change.txt");
    await report(repo, tested);
    await until("it was refused", async () => (await calls(repo, "PATCH", "/git/refs/")).length > 0);
    await pr.comment("wanda", "/hold");
    await underTest(repo);
    expect((await pr.check("slipway/gate", tested)).conclusion).toBe("cancelled");
    expect(await stage.text(pr, "replies")).toBe("");
  });

  test("names a CI that is silent on the candidate, and never lands without it", async () => {
    const { repo, pr } = await queued({ checkGrace: "2s" });
    await enqueue(pr);
    const [tested] = await underTest(repo, "change.txt");
    await repo.api.repos.createCommitStatus({ ...repo.ref, sha: tested, context: "other", state: "pending" });
    expect(await says(pr, "status", "no sign of `ci`")).toContain("`slipway/queue/**`");
    await report(repo, tested, "other");
    expect(await says(pr, "replies", "`ci` ran on the pull request but never reported")).toContain("pullRequestChecks");
    expect((await pr.get()).merged).toBe(false);
  });

  test("says that a branch named `slipway` is in the way", async () => {
    const { repo, pr } = await queued();
    await repo.api.git.createRef({ ...repo.ref, ref: "refs/heads/slipway", sha: await tipOf(repo) });
    await enqueue(pr);
    expect(await says(pr, "replies", "the branch `slipway` is in the way")).toContain("Rename or delete");
  });
});

describe.concurrent("a direct merge", () => {
  test("backs off from a head that stays out of date, says so once, and then merges", async () => {
    const repo = await stage.repository();
    const { pr } = await stage.open(repo);
    await fail(repo, "PUT", "pulls/1/merge", { status: 409, message: "Head branch is out of date", times: 5 });
    const began = performance.now();
    await pr.comment("wanda", "/lgtm\n/merge");
    await until("it has replied or merged", async () => (await pr.get()).merged || pr.botComment("replies"));
    const reply = await stage.text(pr, "replies");
    expect(reply).toMatch(/Head branch is out of date.*keeps trying/);
    await until("it was refused five times", async () => (await calls(repo, "PUT", "/merge")).length >= 5);
    expect(performance.now() - began).toBeGreaterThan(2000);
    await pr.comment("wanda", "/merge");
    await stage.merged(pr);
    expect(await stage.text(pr, "replies")).toBe(reply);
  });

  test("outlasts three 404s for its pull request", async () => {
    const repo = await stage.repository({ config: { merge: { requiredChecks: "ci" } } });
    const { pr } = await stage.open(repo);
    await stage.say(pr, "wanda", "/lgtm\n/merge");
    const head = await pr.head();
    await stage.control("POST", "faults", { kind: "error", status: 404, body: `"${repo.ref.repo}"`, times: 2 });
    await fail(repo, "GET", "pulls/1", { status: 404, message: "Not Found", times: 3 });
    await report(repo, head);
    await stage.merged(pr);
  });

  test("isn't let through by a 404 for the configuration", async () => {
    const repo = await stage.repository({ config: { approval: { lgtm: 2 } } });
    const { pr } = await stage.open(repo);
    await fail(repo, "GET", "contents/", { status: 404, message: "Not Found", times: 4 });
    await stage.say(pr, "wanda", "/lgtm\n/merge");
    expect((await pr.get()).merged).toBe(false);
    expect(await stage.text(pr, "status")).toContain("1 of the 2 lgtms");
  });

  test("squashes without a commit's skip marker, and keeps its co-authors", async () => {
    const repo = await stage.repository();
    const { pr, copy } = await stage.open(repo, { settle: false });
    await copy.commit("Fix a typo [CI SKIP]\n\nCo-authored-by: Pia <pia@example.org>", { "change.txt": "two\n" });
    await copy.push();
    await stage.settled(pr);
    await pr.comment("wanda", `/lgtm ${await pr.head()}\n/merge squash ${await pr.head()}`);
    await stage.merged(pr);
    expect(await messageOf(repo, await tipOf(repo))).toMatch(
      /typo \(CI SKIP\)\n\nCo-authored-by: Pia <pia@example.org>/,
    );
  });
});

// By itself, since this fault is every repository's.
test("a batch lands where protection is slow to count its gate", async () => {
  const { repo, pr } = await queued();
  await repo.api.repos.updateBranchProtection({
    ...{ ...repo.ref, branch: "main", enforce_admins: true, restrictions: null, required_pull_request_reviews: null },
    required_status_checks: { strict: false, contexts: ["slipway/gate"] },
  });
  await stage.control("POST", "faults", { kind: "lag", of: "checks", ms: 1500 });
  await enqueue(pr);
  await report(repo, (await underTest(repo, "change.txt"))[0]);
  await stage.merged(pr);
});

test("a worker that has just started isn't fooled by a 404 for the configuration", async () => {
  const repo = await stage.repository({ config: { approval: { lgtm: 2 } } });
  const { pr } = await stage.open(repo);
  await stage.playground.bot.stop();
  await fail(repo, "GET", "contents/", { status: 404, message: "Not Found", times: 4 });
  await stage.playground.bot.start();
  await stage.say(pr, "wanda", "/lgtm\n/merge");
  expect((await pr.get()).merged).toBe(false);
  expect(await stage.text(pr, "status")).toContain("1 of the 2 lgtms");
});

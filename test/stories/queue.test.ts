// The test plays another CI, `ci`, so that it decides when each candidate ends and how.
import { describe, expect, it } from "vitest";
import { enqueue, filesAt, says, tipOf, underTest } from "../support/queue.ts";
import { until, useStage } from "../support/stage.ts";

describe("the merge queue", () => {
  const stage = useStage();

  const report = (repo, sha, state = "success") =>
    repo.api.repos.createCommitStatus({
      ...repo.ref,
      sha,
      state,
      context: "ci",
      target_url: "https://ci.example.org/1",
    });
  const protect = (repo, more) =>
    repo.api.repos.updateBranchProtection({
      ...{ ...repo.ref, branch: "main", enforce_admins: true, restrictions: null, required_pull_request_reviews: null },
      required_status_checks: { strict: false, contexts: ["slipway/gate", "slipway/labels", "ci"] },
      ...more,
    });

  /** Green pull requests that each add the file of their name, and are one commit behind their base. */
  async function scene(
    names,
    { queue = {}, merge, config, upToDate, files = (name) => ({ [`${name}.txt`]: name }) } = {},
  ) {
    const repo = await stage.repository({
      config: { approval: { lgtm: 0 }, merge: { queue, requiredChecks: "ci", ...merge }, ...config },
    });
    const opened = [];
    for (const name of names) opened.push(await stage.open(repo, { branch: name, files: files(name), settle: false }));
    if (!upToDate) await stage.land(repo, { "README.md": "Moved on\n" });
    for (const { pr } of opened) await report(repo, await pr.head());
    return { repo, prs: opened.map(({ pr }) => pr), copies: opened.map(({ copy }) => copy) };
  }

  /** In this order, and all at once. */
  async function enqueueTogether(prs, beforeThawing) {
    await stage.say(prs[0], "mira", "/freeze for the release");
    for (const pr of prs) {
      await enqueue(pr);
      await says(pr, "status", "mira has frozen the queue: for the release.");
    }
    await beforeThawing?.();
    await prs[0].comment("mira", "/thaw");
  }

  it("lands a batch by fast-forward, and a protected branch takes nothing before", async () => {
    const { repo, prs } = await scene(["a", "b"]);
    await protect(repo);
    expect(await stage.say(prs[0], "wes", "/freeze")).toEqual(["confused"]);
    await enqueueTogether(prs);
    const [tested] = await underTest(repo, "a.txt b.txt");
    expect(await says(prs[1], "status", "together with #1")).toContain("is number 2 in the merge queue of `main`");
    await expect(repo.api.pulls.merge(prs[0].ref)).rejects.toThrow("slipway/gate");

    await report(repo, tested);
    for (const pr of prs) await stage.merged(pr);
    expect(await tipOf(repo)).toBe(tested);
    expect((await prs[0].check("slipway/gate", tested)).conclusion).toBe("success");
    await underTest(repo);
  });

  it("lands the green prefix of a red batch, ejects the culprit after its retest, and requeues the rest", async () => {
    const { repo, prs } = await scene(["a", "b", "c"], { config: { retest: { auto: 1 } } });
    await enqueueTogether(prs);
    await report(repo, (await underTest(repo, "a.txt b.txt c.txt"))[0], "failure");
    const seen = new Set();
    await until("the last has landed", async () => {
      const { data } = await repo.api.git.listMatchingRefs({ ...repo.ref, ref: "heads/slipway/queue/" });
      for (const {
        object: { sha },
      } of data.filter(({ object }) => !seen.has(object.sha))) {
        seen.add(sha);
        await report(repo, sha, (await filesAt(repo, sha)).includes("b.txt") ? "failure" : "success");
      }
      return (await prs[2].get()).merged;
    });
    expect(await filesAt(repo, "main")).toEqual(["a.txt", "c.txt"]);
    const tried = await Promise.all([...seen].map(async (sha) => (await filesAt(repo, sha)).join(" ")));
    expect(tried.filter((files) => files === "a.txt b.txt")).toHaveLength(2);
    expect(await says(prs[1], "replies", "@mira")).toMatch(/because `ci` failed on.*\(https:\/\/ci.example.org\/1\)/);
    await says(prs[1], "status", "Comment `/merge` to put it in the merge queue");
  });

  it("rebuilds only what is behind one that leaves, all after an outside push, and lets a priority go first", async () => {
    const { repo, prs, copies } = await scene(["a", "b", "c"], { queue: { batch: 1 } });
    await enqueueTogether(prs);
    const [first] = await underTest(repo, "a.txt", "a.txt b.txt", "a.txt b.txt c.txt");
    const [, , last] = await underTest(repo, "a.txt", "a.txt b.txt", "a.txt b.txt c.txt");
    const workflow = { head_sha: last, name: "e2e", event: "push", jobs: [{ name: "e2e" }] };
    await stage.control("POST", `repos/harbour/${repo.ref.repo}/workflow-runs`, workflow);
    await prs[1].comment("otto", "/hold");
    expect((await underTest(repo, "a.txt", "a.txt c.txt"))[0]).toBe(first);
    expect((await prs[2].check("e2e", last)).conclusion).toBe("cancelled");

    await stage.land(repo, { "0.txt": "outside" });
    await underTest(repo, "0.txt a.txt", "0.txt a.txt c.txt");
    await prs[2].label("mira", "merge-priority");
    await underTest(repo, "0.txt c.txt", "0.txt a.txt c.txt");
    await stage.push(prs[2], copies[2], { "c.txt": "changed" });
    await underTest(repo, "0.txt a.txt");
    await prs[0].comment("wes", "/merge cancel");
    await underTest(repo);
  });

  it("reads the gate again before landing, and finds a hold whose webhook was lost", async () => {
    const { repo, prs } = await scene(["a"]);
    const before = await tipOf(repo);
    await enqueue(prs[0]);
    const [tested] = await underTest(repo, "a.txt");
    await says(prs[0], "status", "being tested by itself");
    await stage.settled(prs[0]);
    await stage.control("POST", "faults", {
      kind: "webhook",
      effect: "drop",
      event: "issue_comment.created",
      times: 1,
    });
    await prs[0].comment("otto", "/hold");
    await report(repo, tested);
    await underTest(repo);
    expect([await tipOf(repo), await prs[0].labels()]).toEqual([before, ["do-not-merge/hold"]]);
  });

  it("needs no second run of an up-to-date head, even where the branch is protected", async () => {
    const { repo, prs } = await scene(["a"], { upToDate: true });
    await protect(repo);
    await enqueue(prs[0]);
    await stage.merged(prs[0]);
    await until("its ref is gone", async () =>
      (await stage.requests(repo)).some(
        ({ method, path }) => method === "DELETE" && /refs\/slipway(\/|%2F)queue/.test(path),
      ),
    );
  });

  it("ejects for a conflict with the files, and for a check that never reports, and `merge.auto` leaves it out", async () => {
    const { repo, prs } = await scene(["a", "b"], { files: (name) => ({ "same.txt": name }) });
    await enqueueTogether(prs);
    await says(prs[1], "status", "conflicts with a pull request ahead of it in `same.txt`");
    await report(repo, (await underTest(repo, "same.txt"))[0]);
    await says(prs[1], "replies", "conflicts with `main` in `same.txt`");

    const silent = await scene(["a"], { queue: { timeout: "1s" }, merge: { auto: true } });
    await says(silent.prs[0], "replies", "`ci` gave no result in 1 second");
    await says(silent.prs[0], "status", "Comment `/merge` to put it");
    await underTest(silent.repo);
  });

  it("says which setting keeps it from landing", async () => {
    const { repo, prs } = await scene(["a"]);
    await protect(repo, { required_pull_request_reviews: { required_approving_review_count: 0 } });
    await enqueue(prs[0]);
    const [tested] = await underTest(repo, "a.txt");
    await report(repo, tested);
    await says(prs[0], "replies", 'Under "Require a pull request before merging", add the App to the bypass list');
    expect((await prs[0].check("slipway/gate", tested)).conclusion).toBe("cancelled");
  });

  it("ejects with GitHub's words once a refusal that might have passed has lasted", async () => {
    const { repo, prs } = await scene(["a"]);
    const [path, message] = [`/${repo.ref.repo}/git/refs/`, 'Required status check "deploy" is expected.'];
    await stage.control("POST", "faults", { kind: "error", status: 422, method: "PATCH", path, message });
    await enqueue(prs[0]);
    const [tested] = await underTest(repo, "a.txt");
    await report(repo, tested);
    expect(await says(prs[0], "replies", "is expected")).toContain("Require status checks to pass");
    expect(
      (await stage.requests(repo)).filter((call) => call.method === "PATCH" && call.path.includes(path)),
    ).toHaveLength(20);
    expect((await prs[0].check("slipway/gate", tested)).conclusion).toBe("cancelled");
  });

  it.each(["merge", "squash"])("looks up a landing by %s whose answer was lost", async (method) => {
    const { repo, prs } = await scene(["a", "b"], { merge: { method } });
    await protect(repo);
    await enqueueTogether(prs);
    const [verb, path] = method === "merge" ? ["PATCH", "/git/refs/"] : ["PUT", "/merge"];
    await stage.control("POST", "faults", {
      kind: "error",
      status: 502,
      afterWrite: true,
      method: verb,
      path,
      times: 1,
    });
    await report(repo, (await underTest(repo, "a.txt b.txt"))[0]);
    await stage.merged(prs[1]);
    await underTest(repo);
    const calls = (await stage.requests(repo)).filter((call) => call.method === verb && call.path.includes(path));
    expect(calls.map(({ status }) => status)).toEqual(method === "merge" ? [502] : [502, 200]);
  });

  it("waits for a CI that isn't required, and stays frozen when Redis is lost", async () => {
    const { repo, prs } = await scene(["a"], { merge: { requiredChecks: [] } });
    await stage.say(prs[0], "mira", "/freeze");
    await stage.redis.del(`slipway:freezes:${(await prs[0].get()).base.repo.id}`);
    await enqueue(prs[0]);
    await says(prs[0], "status", "has frozen the queue");
    await prs[0].comment("mira", "/freeze cancel");
    await says(prs[0], "status", "being tested");
    await report(repo, (await underTest(repo, "a.txt"))[0], "failure");
    await says(prs[0], "replies", "because `ci` failed");
  });

  it("halts when a squash gives another tree than the one that was tested", async () => {
    const { repo, prs } = await scene(["a", "b"], { merge: { method: "squash" } });
    await enqueueTogether(prs);
    const [tested] = await underTest(repo, "a.txt b.txt");
    await stage.control("POST", "faults", { kind: "stall", method: "PUT", path: "/merge", times: 1 });
    await report(repo, tested);
    await until("Slipway has asked for the merge", () => stage.playground.hub.stalledCalls());
    await stage.land(repo, { "0.txt": "outside" });
    await stage.control("DELETE", "faults");

    await says(prs[0], "replies", "The merge queue of `main` is halted");
    await says(prs[1], "status", "Slipway has halted the queue");
    await underTest(repo);
    await prs[0].comment("mira", "/thaw");
    await report(repo, (await underTest(repo, "0.txt a.txt b.txt"))[0]);
    await stage.merged(prs[1]);
  });
});

import { describe, expect, test } from "vitest";
import { until, useStage } from "../support/stage.ts";
import { report } from "../support/statuses.ts";

const stage = useStage();
const CONFIG = ".github/slipway.yml";
const writes = async (repo) => (await stage.requests(repo)).filter(({ method }) => method !== "GET");

describe.concurrent("the gate", () => {
  test("lists everything that blocks at once, and writes nothing when nothing changed", async () => {
    const config = { labels: { require: { changelog: ["kind/bug"] } }, merge: { requiredChecks: ["build"] } };
    const repo = await stage.repository({ config });
    const { pr } = await stage.open(repo, { draft: true });
    await stage.land(repo, { "change.txt": "other\n" });
    await pr.review("wanda", "REQUEST_CHANGES", "Not so.");
    await pr.label("tris", "do-not-merge/wip");
    await report(pr, "unit", "failure");
    await report(pr, "e2e", "pending");

    const summary = await stage.gate(pr);
    for (const reason of [
      "a draft",
      "conflicts with `main` in `change.txt`",
      "needs an lgtm",
      "wanda requested changes",
      "needs a `changelog` label",
      "`do-not-merge/wip` blocks",
      "`unit` failed",
      "Checks that must pass: `build`, `e2e` and `unit`",
    ])
      expect(summary).toContain(reason);
    expect(await stage.text(pr, "status")).toContain(summary);
    expect((await pr.check("slipway/gate")).status).toBe("in_progress");

    const before = await writes(repo);
    await report(pr, "unit", "error");
    await stage.say(pr, "wes", "I'm on it.");
    expect(await writes(repo)).toEqual(before);
  });

  test("creates labels, labels by path once, and waits for required but not ignored checks", async () => {
    const labels = { require: { changelog: ["kind/bug"] }, paths: { "area/api": ["api/**"], "area/ui": ["ui/**"] } };
    const merge = { requiredChecks: ["build"], ignoreChecks: ["codecov/*"] };
    const repo = await stage.repository({ config: { labels, merge } });
    const { pr } = await stage.open(repo, { files: { "api/types.go": "package api\n" } });
    const { data: created } = await repo.api.issues.listLabelsForRepo(repo.ref);
    expect(created.map(({ name }) => name)).toEqual(expect.arrayContaining(["kind/bug", "area/ui", "lgtm"]));
    expect(await pr.labels()).toEqual(["area/api"]);
    expect((await pr.check("slipway/labels")).conclusion).toBe("failure");

    await pr.unlabel("tris", "area/api");
    await pr.label("tris", "kind/bug");
    await report(pr, "codecov/patch", "failure");
    await stage.say(pr, "wanda", "/lgtm\n/merge");
    expect((await pr.labels()).sort()).toEqual(["kind/bug", "lgtm"]);
    expect((await pr.check("slipway/gate")).output.title).toBe("No result yet from required build.");

    await report(pr, "build", "success");
    await stage.merged(pr);
  });

  test("GitHub's refusal is explained once, and the merge follows when it is put right", async () => {
    const repo = await stage.repository();
    await repo.api.repos.updateBranchProtection({
      ...repo.ref,
      branch: "main",
      required_status_checks: { strict: false, contexts: ["slipway/gate"] },
      required_pull_request_reviews: { required_approving_review_count: 1 },
      enforce_admins: true,
      restrictions: null,
    });
    const { pr } = await stage.open(repo);
    await stage.say(pr, "tris", "/lgtm");
    await stage.say(pr, "wes", "/merge");
    const refusal = await pr.botComment("replies");
    expect(refusal.body).toMatch(/@wes.*GitHub refused the merge: At least 1 approving review/);

    await stage.say(pr, "wes", "Anyone?");
    await pr.review("wanda", "APPROVE");
    await stage.merged(pr);
    expect(await pr.botComment("replies")).toEqual(refusal);
  });

  test("merge.auto needs no /merge, but never takes a stranger's work on nobody's word", async () => {
    const repo = await stage.repository({ config: { approval: { lgtm: 0 }, merge: { auto: true } } });
    const { pr: stranger } = await stage.open(repo, { by: "otto", files: { "theirs.txt": "1\n" } });
    const { pr } = await stage.open(repo);
    await stage.merged(pr);
    await stage.say(stranger, "wes", "/ok-to-test");
    expect((await stranger.get()).merged).toBe(false);

    await stranger.comment("wes", "/lgtm");
    await stage.merged(stranger);
  });

  test("two pull requests with one head each have their own gate", async () => {
    const repo = await stage.repository();
    const { pr, copy } = await stage.open(repo);
    await stage.say(pr, "wanda", "/lgtm");
    await copy.branch("twin");
    await copy.push();
    const twin = await repo.openPull("wes", { head: "twin" });
    await stage.settled(twin);
    // GitHub lists both gates on the one commit, and `external_id` says whose each is.
    const gateOf = async (each) => {
      await stage.settled(each);
      const query = { ...repo.ref, ref: await each.head(), check_name: "slipway/gate", filter: "all" };
      const own = (await repo.api.checks.listForRef(query)).data.check_runs.filter(({ external_id }) =>
        external_id.startsWith(`v1/${each.number}/`),
      );
      return own.toSorted((a, b) => b.id - a.id)[0];
    };
    const closedBy = (words) => ({ conclusion: null, output: { title: expect.stringContaining(words) } });
    expect(await gateOf(pr)).toMatchObject(closedBy(`also that of pull request ${twin.number}`));
    expect(await gateOf(twin)).toMatchObject(closedBy("needs an lgtm"));

    await pr.comment("wes", "/merge");
    await stage.merged(pr);
  });
});

describe.concurrent("configuration", () => {
  test("a broken file blocks and says where, and an admin can merge the repair", async () => {
    const repo = await stage.repository({ config: "merge:\n  methd: squash\n" });
    const { pr } = await stage.open(repo);
    await stage.say(pr, "ada", "/lgtm\n/merge");
    expect(await stage.gate(pr)).toMatch(/broken.*line 2.*method/);
    expect((await pr.check("slipway/config")).conclusion).toBe("failure");

    const { pr: repair } = await stage.open(repo, {
      branch: "repair",
      files: { [CONFIG]: "merge:\n  method: squash\n" },
    });
    await stage.say(repair, "wanda", "/lgtm\n/merge");
    expect(await stage.gate(repair)).toContain("an admin can comment `/merge`");
    await repair.comment("ada", "/merge");
    await stage.merged(repair);
    await stage.merged(pr);
  });

  test("rules come from the organisation and _extends, never from the pull request", async () => {
    const org = "fleet";
    await stage.repository({ org, name: "rules", config: { approval: { lgtm: 2 } } });
    await stage.repository({
      org,
      name: ".github",
      config: { _extends: "rules", merge: { requiredChecks: ["build"] } },
    });
    const repo = await stage.repository({ org });
    const { pr, copy } = await stage.open(repo, {
      files: { [CONFIG]: "approval: { lgtm: 0 }\nmerge: { auto: true }\n" },
    });
    expect(await stage.gate(pr)).toMatch(/0 of the 2 lgtms.*must pass: `build`/s);

    await copy.commit("Misspell it", { [CONFIG]: "aproval: {}\n" });
    await copy.push();
    expect(await stage.gate(pr)).toMatch(/line 1.*`approval`/);
  });

  test("on installation, open pull requests get checks and no greeting, and old commands aren't obeyed", async () => {
    const repo = await stage.repository({ org: "latecomers" });
    const { data } = await repo.api.repos.get(repo.ref);
    const { installations } = (await repo.api.apps.listInstallationsForAuthenticatedUser()).data;
    const { id } = installations.find(({ account }) => account.login === "latecomers");
    const where = { installation_id: id, repository_id: data.id };
    await repo.api.apps.removeRepoFromInstallationForAuthenticatedUser(where);
    const { pr } = await stage.open(repo, { settle: false });
    await pr.comment("wanda", "/lgtm\n/merge\n/hold");
    await pr.comment("otto", "/unhold");
    await repo.api.apps.addRepoToInstallationForAuthenticatedUser(where);

    await until("it has a gate", () => pr.check("slipway/gate"));
    expect(await stage.gate(pr)).toMatch(/wanda typed `\/hold`.*needs an lgtm/s);
    expect(await pr.botComments()).toEqual([]);

    await stage.say(pr, "wanda", `/unhold\n/lgtm ${await pr.head()}`);
    expect(await stage.text(pr, "status")).toContain("Comment `/merge` to merge it");

    await repo.api.apps.removeRepoFromInstallationForAuthenticatedUser(where);
    await stage.settled(pr);
    const whileAway = await pr.comment("wanda", `/merge ${await pr.head()}`);
    await stage.client.nextSecond();
    await repo.api.apps.addRepoToInstallationForAuthenticatedUser(where);
    expect(await stage.say(pr, "wanda", "/help")).toEqual(["+1"]);
    expect(await pr.reactions(whileAway)).toEqual([]);
    expect((await pr.get()).merged).toBe(false);
  });
});

test("what was typed while the App was away is history, even if its removal is dealt with after its return", async () => {
  const repo = await stage.repository({ org: "returners" });
  const { pr } = await stage.open(repo);
  const { installations } = (await repo.api.apps.listInstallationsForAuthenticatedUser()).data;
  const { id } = installations.find(({ account }) => account.login === "returners");
  const where = { installation_id: id, repository_id: (await pr.get()).base.repo.id };
  await stage.control("POST", "faults", { kind: "stall", method: "POST", path: `/${id}/access_tokens` });
  await repo.api.apps.removeRepoFromInstallationForAuthenticatedUser(where);
  await until("Slipway asks where it is", () => stage.playground.hub.stalledCalls() > 0);
  await stage.client.nextSecond();
  const whileAway = await pr.comment("wanda", "/close");
  await stage.client.nextSecond();
  await repo.api.apps.addRepoToInstallationForAuthenticatedUser(where);
  await stage.control("DELETE", "faults");

  expect(await stage.say(pr, "wanda", "/help")).toEqual(["+1"]);
  expect([await pr.reactions(whileAway), (await pr.get()).state]).toEqual([[], "open"]);
});

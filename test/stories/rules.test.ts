import { describe, expect, test } from "vitest";
import { useStage } from "../support/stage.ts";
import { report } from "../support/statuses.ts";

const stage = useStage();
const appId = () => Number(stage.playground.env.APP_ID);
const ruleset = (repo, rules, { bypassed = true, branch = "main" } = {}) =>
  repo.api.repos.createRepoRuleset({
    ...repo.ref,
    name: bypassed ? "bypassed" : "binding",
    enforcement: "active",
    conditions: { ref_name: { include: [`refs/heads/${branch}`], exclude: [] } },
    bypass_actors: bypassed ? [{ actor_id: appId(), actor_type: "Integration", bypass_mode: "always" }] : [],
    rules,
  });
const reviews = (parameters) => ({
  type: "pull_request",
  parameters: {
    required_approving_review_count: 0,
    dismiss_stale_reviews_on_push: false,
    require_code_owner_review: false,
    require_last_push_approval: false,
    required_review_thread_resolution: false,
    ...parameters,
  },
});
const checks = (required_status_checks, strict_required_status_checks_policy = false) => ({
  type: "required_status_checks",
  parameters: { required_status_checks, strict_required_status_checks_policy },
});

describe.concurrent("what people said", () => {
  test("a hold below a picture and the label do-not-merge block, and a quoted mail grants nothing", async () => {
    const { pr } = await stage.open(await stage.repository());
    await stage.say(pr, "mira", "Not yet\n\nFrom: Wanda\nSent: Monday\nSubject: Re: it\n\n/lgtm\n/merge");
    await stage.say(pr, "otto", '<img width="80" alt="Screen" src="https://example.org/a.png" />\n/hold');
    await pr.label("tris", "do-not-merge");
    const summary = await stage.gate(pr);
    for (const reason of ["needs an lgtm", "otto put it on hold", "`do-not-merge` blocks"])
      expect(summary).toContain(reason);
  });
});

describe.concurrent("OWNERS", () => {
  test("an edit answers only for itself, and a required team is asked", async () => {
    const OWNERS = "approvers: [mira]\napprovers: [\nwanda\n]\nrequired_reviewers: [harbour/keel]\n";
    const repo = await stage.repository({ files: { OWNERS } });
    await repo.api.teams.create({ org: "harbour", name: "keel" });
    await repo.api.teams.addOrUpdateRepoPermissionsInOrg({ ...repo.ref, org: "harbour", team_slug: "keel" });
    const { pr } = await stage.open(repo, { files: { OWNERS: `reviewers: [mira]\n${OWNERS}` } });
    expect((await pr.get()).requested_teams.map(({ slug }) => slug)).toEqual(["keel"]);
    expect(await pr.labels()).not.toContain("do-not-merge/invalid-owners-file");
    await pr.comment("wanda", "/lgtm\n/approve\n/merge");
    await stage.merged(pr);
  });
});

describe.concurrent("a stacked pull request", () => {
  test("doesn't merge into its parent's finished branch, unless that is protected", async () => {
    const repo = await stage.repository();
    const { pr: parent } = await stage.open(repo, { branch: "parent" });
    const { pr } = await stage.open(repo, { base: "parent", files: { "child.txt": "a\n" } });
    await stage.say(pr, "wes", "/merge");
    expect(await stage.gate(pr)).not.toContain("finished");
    await parent.comment("mira", "/lgtm\n/merge");
    await stage.merged(parent);
    await stage.say(pr, "mira", "/lgtm");
    expect((await pr.get()).merged).toBe(false);
    expect(await stage.gate(pr)).toContain("Change the base to `main`");

    await ruleset(repo, [{ type: "deletion" }], { branch: "parent" });
    await pr.comment("mira", "/merge");
    await stage.merged(pr);
    expect((await stage.requests(repo)).filter(({ path }) => /\/rulesets\//.test(path))).toEqual([]);
  });
});

describe.concurrent("a ruleset that Slipway bypasses", () => {
  test("gets its approvals from writers' reviews, and its pinned check from that App", async () => {
    const repo = await stage.repository();
    const { id } = (await repo.api.apps.getBySlug({ app_slug: "tide-ci" })).data;
    await ruleset(repo, [
      reviews({ required_approving_review_count: 2 }),
      checks([{ context: "unit", integration_id: id }]),
    ]);
    const { pr } = await stage.open(repo);
    await report(pr, "unit", "success");
    await pr.review("tris", "APPROVE");
    await pr.review("wanda", "APPROVE");
    await stage.say(pr, "mira", "/lgtm\n/merge");
    expect((await pr.get()).merged).toBe(false);
    expect(await stage.gate(pr)).toContain("requires 2 approving reviews, and it has 1");

    await pr.review("mira", "APPROVE");
    expect(await stage.gate(pr)).toContain("requires `unit` from the App");
    const status = { ...repo.ref, sha: await pr.head(), context: "unit", state: "success" };
    await stage.client.as("tide-ci[bot]").repos.createCommitStatus(status);
    await stage.merged(pr);
  });

  test("lists all else that it lacks, and /override gets past nothing", async () => {
    const repo = await stage.repository();
    const { pr } = await stage.open(repo);
    await stage.land(repo, { "other.txt": "a\n" });
    const unknown = (environment) => ({
      type: "required_deployments",
      parameters: { required_deployment_environments: [environment] },
    });
    await ruleset(repo, [
      reviews({ required_review_thread_resolution: true, require_last_push_approval: true }),
      checks([{ context: "unit" }], true),
      { type: "required_signatures" },
      unknown("dock"),
    ]);
    await ruleset(repo, [unknown("quay")], { bypassed: false });
    const where = { commit_id: await pr.head(), path: "change.txt", line: 1 };
    await repo.api.pulls.createReviewComment({ ...pr.ref, ...where, body: "Why?" });
    await report(pr, "unit", "failure");
    await stage.say(pr, "ada", "/override unit\n/lgtm\n/merge");
    const summary = await stage.gate(pr);
    for (const reason of [
      "approval of the last push",
      "has 1 unresolved",
      "`/override` doesn't count",
      "up to date",
      "signed commits",
      "`required_deployments`, which Slipway would bypass and can't judge",
    ])
      expect(summary).toContain(reason);
    expect(summary).not.toContain("binding");
  });

  test("the queue waits for classic protection's reviews", async () => {
    const repo = await stage.repository({ config: { merge: { queue: true } } });
    await repo.api.repos.updateBranchProtection({
      ...repo.ref,
      branch: "main",
      required_status_checks: null,
      enforce_admins: false,
      restrictions: null,
      required_pull_request_reviews: { required_approving_review_count: 1 },
    });
    const { pr } = await stage.open(repo);
    await stage.say(pr, "mira", "/lgtm");
    expect(await stage.gate(pr)).toContain("requires more approving reviews");
    await pr.review("wanda", "APPROVE");
    expect(await stage.gate(pr)).not.toContain("requires more approving reviews");
  });
});

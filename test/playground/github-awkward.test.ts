import { describe, expect, test } from "vitest";
import { WorkingCopy } from "../../playground/client/index.ts";
import { until } from "../../playground/until.ts";
import { as, control, github, heard, names, project, refusal, useGitHub } from "./github-harness.ts";

useGitHub();

const graphql = (auth, query, variables?) =>
  as(auth).graphql(query, { ...variables, baseUrl: github.apiUrl.replace("/v3", "") });
const pullFields = async (auth, pr, fields) =>
  (await graphql(auth, `query($id: ID!) { node(id: $id) { ... on PullRequest { ${fields} } } }`, { id: pr.node_id }))
    .node;

describe("history", () => {
  test("a force-push moves an approval, and the timeline and the activity tell the truth", async () => {
    const { ada, bo, bot, git, open, token } = await project();
    const pr = await open("feature");
    await bo("POST /pulls/1/reviews", { event: "APPROVE" });
    await git("commit", "--amend", "-m", "Reworded");
    await git("push", "--force", "origin", "feature", "main:other");
    const sha = await git("rev-parse", "HEAD");
    await ada("PATCH /pulls/1", { base: "other", state: "closed" });
    await ada("PATCH /pulls/1", { state: "open" });

    expect((await heard("pull_request_review"))[0].payload.review.commit_id).toBe(pr.head.sha);
    expect(await bot("GET /pulls/1/reviews")).toMatchObject([{ commit_id: sha }]);
    const { timelineItems } = await pullFields(
      token,
      pr,
      `timelineItems(last: 9, itemTypes: [HEAD_REF_FORCE_PUSHED_EVENT, BASE_REF_CHANGED_EVENT, CLOSED_EVENT, REOPENED_EVENT]) {
        nodes { __typename ... on HeadRefForcePushedEvent { createdAt beforeCommit { oid } afterCommit { oid } } } }`,
    );
    expect(timelineItems.nodes).toMatchObject([
      { beforeCommit: { oid: pr.head.sha }, afterCommit: { oid: sha } },
      { __typename: "BaseRefChangedEvent" },
      { __typename: "ClosedEvent" },
      { __typename: "ReopenedEvent" },
    ]);
    expect(await bot("GET /activity", { ref: "feature" })).toMatchObject([
      { activity_type: "force_push", before: pr.head.sha, after: sha },
      { activity_type: "branch_creation" },
    ]);
    expect(await bot("GET /activity", { ref: "refs/heads/feature", per_page: 1 })).toHaveLength(1);
  });

  test("the App hears of changes to people's access", async () => {
    const { ada, owner } = await project();
    await heard();
    await ada("PUT /collaborators/bo");
    await ada("PUT /collaborators/bo", { permission: "pull" });
    await ada("DELETE /collaborators/bo");
    const team = (route, data?) => as("ada").request(route.replace(/ |$/, ` /orgs/${owner}/teams`), data);
    await team("POST", { name: "core" });
    await team("PUT /core/memberships/bo");
    await team(`PUT /core/repos/${owner}/operator`, { permission: "push" });
    await team(`PUT /core/repos/${owner}/operator`, { permission: "pull" });
    await team(`DELETE /core/repos/${owner}/operator`);
    await team("DELETE /core/memberships/bo");
    expect((await names()).join(" ")).toBe(
      "member.added member.edited member.removed team.created membership.added team.added_to_repository team.edited team.removed_from_repository membership.removed",
    );
  });
});

test("new pull requests, tokens and check results lag", async () => {
  const { ada, bot, caller, mint, open } = await project();
  await ada("PUT /branches/main/protection", {
    required_status_checks: { strict: false, contexts: ["unit"] },
    enforce_admins: true,
    required_pull_request_reviews: null,
    restrictions: null,
  });
  await control(
    "POST",
    "faults",
    ["pulls", "tokens", "checks"].map((of) => ({ kind: "lag", of, ms: 600_000 })),
  );
  const pr = await open("feature");
  const fresh = caller(await mint());
  await bot("POST /check-runs", { name: "unit", head_sha: pr.head.sha, conclusion: "success" });
  expect(await refusal(bot("GET /pulls/1"))).toMatch(/^404/);
  expect(await refusal(fresh("GET"))).toMatch(/^401/);
  expect(await refusal(ada("PUT /pulls/1/merge"))).toMatch(/^405 Required status check "unit" is expected/);
  await control("DELETE", "faults");
  expect(await refusal(fresh("PUT /pulls/1/merge"))).toBe("accepted");
});

describe("Actions", () => {
  test("namesake jobs are both listed until a rerun replaces them, and a run may have no jobs", async () => {
    const { bot, open, repo } = await project();
    const head_sha = (await open("feature")).head.sha;
    const start = async (run) =>
      (await control("POST", `repos/${repo.full_name}/workflow-runs`, { head_sha, ...run })).json();
    const listed = async () => (await bot(`GET /commits/${head_sha}/check-runs`)).check_runs.map((it) => it.conclusion);
    const run = await start({
      name: "ci",
      jobs: ["failure", "skipped"].map((conclusion) => ({ name: "unit", conclusion })),
    });
    expect(run.conclusion).toBe("failure");
    expect(await listed()).toEqual(["skipped", "failure"]);
    await bot(`POST /actions/runs/${run.id}/rerun-failed-jobs`);
    expect(await listed()).toEqual([null, "skipped"]);
    expect((await bot(`GET /actions/runs/${run.id}/jobs`)).jobs).toMatchObject([
      { run_attempt: 2 },
      { run_attempt: 2 },
    ]);

    await heard();
    const broken = await start({ name: "broken", jobs: [], conclusion: "startup_failure" });
    expect(await names()).toEqual(["workflow_run.requested", "check_suite.completed", "workflow_run.completed"]);
    expect(await bot(`GET /actions/runs/${broken.id}`)).toMatchObject({
      status: "completed",
      conclusion: "startup_failure",
    });
    expect(await refusal(bot(`POST /actions/runs/${broken.id}/rerun`))).toMatch(/^403/);
  });
});

describe("rules", () => {
  const ruleset = (ada, rules, more?) =>
    ada("POST /rulesets", {
      name: "Rules",
      enforcement: "active",
      conditions: { ref_name: { include: ["~DEFAULT_BRANCH"] } },
      rules,
      ...more,
    });
  const reviews = (more) => ({
    type: "pull_request",
    parameters: {
      required_approving_review_count: 1,
      dismiss_stale_reviews_on_push: false,
      require_code_owner_review: false,
      require_last_push_approval: false,
      required_review_thread_resolution: false,
      ...more,
    },
  });

  test("a bypass follows its mode, and a ruleset's reason comes in git's remote lines", async () => {
    const { ada, bot, git, open, remote, token } = await project();
    await open("feature");
    const bypass = (bypass_mode) => ({
      bypass_actors: [{ actor_type: "Integration", actor_id: Number(github.env.APP_ID), bypass_mode }],
    });
    const { id } = await ruleset(ada, [reviews({})], bypass("pull_request"));
    const seen = await bot(`GET /rulesets/${id}`);
    expect([seen.current_user_can_bypass, seen.bypass_actors]).toEqual(["pull_requests_only", undefined]);
    expect((await ada(`GET /rulesets/${id}`)).current_user_can_bypass).toBe("never");
    await expect(git("push", remote(token), "feature:main")).rejects.toThrow(
      /remote: error: GH013.*remote: - At least 1 approving.*push declined due to repository rule violations/s,
    );
    await ada(`PUT /rulesets/${id}`, bypass("always"));
    await git("push", remote(token), "feature:main");
  });

  test("code owners, the last push and open threads hold back a merge", async () => {
    const { ada, bo, caller, commit, git, open, token } = await project();
    await commit("CODEOWNERS", "*.txt @cy\n");
    await git("push");
    for (const login of ["bo", "cy"]) await ada(`PUT /collaborators/${login}`);
    const pr = await open("feature");
    const decision = async () => (await pullFields(token, pr, "reviewDecision")).reviewDecision;
    const merge = () => refusal(ada("PUT /pulls/1/merge"));
    expect(await decision()).toBe(null);
    await ruleset(ada, [
      reviews({
        require_code_owner_review: true,
        require_last_push_approval: true,
        required_review_thread_resolution: true,
      }),
    ]);
    await bo("POST /pulls/1/reviews", { event: "APPROVE", comments: [{ path: "feature.txt", line: 1, body: "Why?" }] });
    expect(await merge()).toMatch(/^405 Repository rule violations found\n\nWaiting on code owner review from cy/);
    await commit("more.txt", "more\n");
    await git("push", "origin", "feature");
    expect(await merge()).toMatch(/other than the last pusher/);
    expect(await decision()).toBe("REVIEW_REQUIRED");
    await caller("cy")("POST /pulls/1/reviews", { event: "APPROVE" });
    expect(await decision()).toBe("APPROVED");
    expect(await merge()).toMatch(/conversation must be resolved/);
    const { reviewThreads } = await pullFields(
      token,
      pr,
      "reviewThreads(first: 9) { totalCount nodes { id isResolved } }",
    );
    expect(reviewThreads).toMatchObject({ totalCount: 1, nodes: [{ isResolved: false }] });
    const { id } = reviewThreads.nodes[0];
    await graphql(
      "bo",
      "mutation($id: ID!) { resolveReviewThread(input: { threadId: $id }) { thread { isResolved } } }",
      { id },
    );
    expect(await merge()).toBe("accepted");
  });

  test.each(["classic protection", "a ruleset"])("%s can demand signatures", async (kind) => {
    const { ada, bot, git, open, owner, token } = await project();
    await open("feature");
    if (kind === "a ruleset") await ruleset(ada, [{ type: "required_signatures" }]);
    else {
      const none = { required_status_checks: null, required_pull_request_reviews: null, restrictions: null };
      await ada("PUT /branches/main/protection", { ...none, enforce_admins: true });
      await ada("POST /branches/main/protection/required_signatures");
    }
    const { repository } = await graphql(
      token,
      `{ repository(owner: "${owner}", name: "operator") { ref(qualifiedName: "refs/heads/main") { refUpdateRule { requiresSignatures } } } }`,
    );
    expect(repository.ref.refUpdateRule).toEqual(kind === "a ruleset" ? null : { requiresSignatures: true });
    expect(await refusal(bot("PUT /pulls/1/merge"))).toMatch(/^405.*verified signatures/s);
    await expect(git("push", "origin", "feature:main")).rejects.toThrow("verified signatures");

    await new WorkingCopy(await git("rev-parse", "--show-toplevel"), "ada").sign();
    await git("push", "--force", "origin", "feature");
    expect(await refusal(bot("PUT /pulls/1/merge", { merge_method: "rebase" }))).toMatch(
      /^405.*cannot be automatically signed/s,
    );
    const { sha } = await bot("PUT /pulls/1/merge");
    expect((await bot(`GET /commits/${sha}`)).commit.verification.verified).toBe(true);
  });

  test.each([
    [{ type: "update" }, "Cannot update"],
    [{ type: "required_deployments", parameters: { required_deployment_environments: ["qa"] } }, "qa deployment"],
    [{ type: "commit_message_pattern", parameters: { operator: "contains", pattern: "OP-" } }, "Commit message must"],
    [{ type: "code_scanning", parameters: { code_scanning_tools: [] } }, "Code scanning"],
  ])("%j refuses a merge and a push", async (rule, reason) => {
    const { ada, bot, git, open } = await project();
    await open("feature");
    await ruleset(ada, [rule]);
    expect(await bot("GET /rules/branches/main")).toMatchObject([rule]);
    expect(await refusal(bot("PUT /pulls/1/merge"))).toContain(reason);
    await expect(git("push", "origin", "feature:main")).rejects.toThrow(reason);
  });

  test("a bot reports as its App, which a pinned check tells from a person", async () => {
    const { ada, bot, caller, open, token } = await project();
    const { sha } = (await open("feature")).head;
    const { id } = (await as(token).apps.getBySlug({ app_slug: "builder" })).data;
    const required_status_checks = [{ context: "unit", integration_id: id }];
    await ruleset(ada, [
      {
        type: "required_status_checks",
        parameters: { strict_required_status_checks_policy: false, required_status_checks },
      },
    ]);
    await ada(`POST /statuses/${sha}`, { context: "unit", state: "success" });
    expect(await refusal(bot("PUT /pulls/1/merge"))).toContain("is expected");
    await caller("builder[bot]")(`POST /statuses/${sha}`, { context: "unit", state: "success" });
    expect(await refusal(bot("PUT /pulls/1/merge"))).toBe("accepted");
  });

  test("GitHub's own queue and stacks refuse the merge route", async () => {
    const { ada, bot, commit, git, open, repo } = await project();
    await open("lower");
    await commit("upper.txt", "upper\n");
    await git("push", "origin", "HEAD:refs/heads/upper");
    await ada("POST /pulls", { title: "Upper", head: "upper", base: "lower" });
    expect(await refusal(ada("POST /stacks", { pull_requests: [2, 1] }))).toMatch(/^422/);
    const { number } = await ada("POST /stacks", { pull_requests: [1, 2] });
    expect((await bot("GET /pulls/2")).stack).toMatchObject({ base: { ref: "main" }, size: 2, position: 2 });
    expect(await bot("GET /stacks")).toHaveLength(1);
    await ada("PATCH /pulls/2", { title: "Stacked" });
    expect(await refusal(bot("PUT /pulls/1/merge"))).toMatch(/^403/);
    await ada(`POST /stacks/${number}/unstack`);

    await ruleset(ada, [{ type: "merge_queue" }]);
    expect(await refusal(bot("PUT /pulls/1/merge"))).toMatch(/^405.*merge queue/s);
    const group = await (await control("POST", `repos/${repo.full_name}/merge-groups`, { pull_number: 1 })).json();
    expect(await heard("merge_group")).toMatchObject([{ payload: { merge_group: { head_sha: group.head_sha } } }]);
  });

  test("a ref can't be both a file and a folder", async () => {
    const { bot, git, open } = await project();
    const { sha } = (await open("slipway")).head;
    await expect(git("push", "origin", "HEAD:refs/heads/slipway/queue")).rejects.toThrow("'refs/heads/slipway' exists");
    expect(await refusal(bot("POST /git/refs", { ref: "refs/heads/slipway/queue", sha }))).toMatch(
      /^422 Reference update failed/,
    );
  });
});

describe("the runner", () => {
  const JOBS = "jobs: { unit: { runs-on: any }, e2e: { runs-on: any, strategy: { matrix: { go: [a, b] } } } }";

  async function withWorkflow(text) {
    const all = await project();
    await all.commit(".github/workflows/ci.yml", text);
    await all.git("push");
    const runner = (settings) => control("PUT", `repos/${all.repo.full_name}/runner`, settings);
    await runner({});
    /** Every run so far, oldest first. A write waits for the runner to have started what is due. */
    const runs = async () => {
      await all.ada("PATCH", {});
      const list = async () => (await all.bot("GET /actions/runs")).workflow_runs.reverse();
      await until("the runs finish", async () => (await list()).every(({ status }) => status === "completed"));
      return list();
    };
    const summary = async () => (await runs()).map((run) => `${run.event} ${run.head_branch} ${run.conclusion}`);
    return { ...all, runner, runs, summary };
  }

  test("starts the workflows whose filters match, and finishes them and their reruns", async () => {
    const on = 'on: { push: { branches: ["queue/**", "!queue/no"] }, pull_request: { branches: [main] } }';
    const { bot, git, open, runner, runs, summary } = await withWorkflow(`${on}\n${JOBS}`);
    await runner({ failing: ["e2e (b)"] });
    await open("feature");
    await git("push", "origin", "HEAD:refs/heads/queue/main/1", "HEAD:refs/heads/queue/no");
    expect(await summary()).toEqual(["pull_request feature failure", "push queue/main/1 failure"]);
    const [{ id }] = await runs();
    expect((await bot(`GET /actions/runs/${id}/jobs`)).jobs.map(({ name }) => name)).toEqual([
      "unit",
      "e2e (a)",
      "e2e (b)",
    ]);
    await runner({});
    await bot(`POST /actions/runs/${id}/rerun-failed-jobs`);
    expect((await runs())[0]).toMatchObject({ conclusion: "success", run_attempt: 2 });
  });

  test("honours skip markers", async () => {
    const { git, open, summary } = await withWorkflow(`on: [push, pull_request]\n${JOBS}`);
    await open("feature");
    for (const marker of ["[skip ci]", "[ci skip]", "[no ci]", "[skip actions]", "[actions skip]"]) {
      await git("commit", "--allow-empty", "-m", `Tidy\n\nA title with ${marker} in it`);
      await git("push", "origin", "feature");
    }
    expect(await summary()).toEqual(["push feature success", "pull_request feature success"]);
  });

  test("fails an invalid file without a check run", async () => {
    const { bot, open, summary } = await withWorkflow("on: [pull_request\njobs:");
    const { head } = await open("feature");
    expect(await summary()).toEqual(["push feature failure"]);
    expect((await bot(`GET /commits/${head.sha}/check-runs`)).total_count).toBe(0);
  });
});

import { describe, expect, test } from "vitest";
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
    expect(await names()).toEqual(["check_suite.completed"]);
    expect(await bot(`GET /actions/runs/${broken.id}`)).toMatchObject({
      status: "completed",
      conclusion: "startup_failure",
    });
    expect(await refusal(bot(`POST /actions/runs/${broken.id}/rerun`))).toMatch(/^403/);
  });
});

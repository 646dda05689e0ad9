import { randomBytes } from "node:crypto";
import { Hono } from "hono";
import { describe, expect, test } from "vitest";
import { checkExchange, checkWebhook } from "../../playground/github/schema.ts";

import { app, as, control, github, heard, names, project, refusal, useGitHub } from "./github-harness.ts";

useGitHub();

describe("pull requests", () => {
  test("one is opened, pushed to and merged, and the App hears of each step", async () => {
    const { ada, bot, git, commit, open } = await project();
    const pr = await open("feature");
    expect(await names()).toEqual(["installation.created", "push", "check_suite.requested", "pull_request.opened"]);

    const sha = await commit("docs/a b.md", "one\ntwo\n");
    await git("push", "origin", "feature");
    expect(await bot("GET /pulls/1")).toMatchObject({
      head: { sha },
      mergeable_state: "clean",
      commits: 2,
      additions: 3,
    });
    expect((await heard("pull_request"))[0].payload).toMatchObject({
      action: "synchronize",
      before: pr.head.sha,
      after: sha,
    });
    expect((await bot("GET /pulls/1/files")).map((file) => file.filename)).toEqual(["docs/a b.md", "feature.txt"]);
    expect((await bot("GET /pulls/1/commits"))[1].sha).toBe(sha);
    expect(await bot("GET /compare/main...feature")).toMatchObject({ status: "ahead", ahead_by: 2 });
    expect(await bot("GET /pulls", { base: "main" })).toHaveLength(1);

    await ada("PATCH /pulls/1", { title: "Better", state: "closed" });
    await ada("PATCH /pulls/1", { state: "open" });
    expect(await refusal(bot("PUT /pulls/1/merge", { sha: pr.head.sha }))).toMatch(/^409 Head branch was modified/);
    const merge = await bot("PUT /pulls/1/merge", { sha });
    expect((await bot("GET /commits/main")).parents.map((parent) => parent.sha)).toEqual([pr.base.sha, sha]);
    expect(await bot("GET /pulls/1")).toMatchObject({ merged: true, merge_commit_sha: merge.sha });
    expect(await names("pull_request")).toEqual(
      ["edited", "closed", "reopened", "closed"].map((it) => `pull_request.${it}`),
    );
  });

  test("squash and rebase make real commits, and a conflict is refused", async () => {
    const { bot, git, open } = await project();
    await open("one", "same.txt");
    await open("two");
    await open("three", "same.txt");
    await bot("PUT /pulls/1/merge", { merge_method: "squash" });
    await bot("PUT /pulls/2/merge", { merge_method: "rebase" });
    await git("fetch");
    expect(await git("log", "--format=%an: %s", "origin/main")).toBe(
      "Bo: Write two.txt\nada: one (#1)\nada: Initial commit",
    );
    expect(await git("ls-tree", "--name-only", "origin/main")).toBe("README.md\nsame.txt\ntwo.txt");
    expect(await bot("GET /pulls/3")).toMatchObject({ mergeable: false, mergeable_state: "dirty" });
    expect(await refusal(bot("PUT /pulls/3/merge"))).toMatch(/^405 Pull Request is not mergeable/);
  });

  test("pushes merge and close them, but can't touch their refs", async () => {
    const { ada, bot, git, open } = await project();
    await open("landed");
    await open("dropped");
    await ada("POST /git/refs", { ref: "refs/heads/release/1", sha: await git("rev-parse", "main") });
    await heard();
    await ada("PATCH /pulls/2", { base: "release/1" });
    expect((await heard())[0].payload.changes.base.ref.from).toBe("main");
    await git("push", "origin", "landed:main", ":dropped");
    expect(await bot("GET /pulls/1")).toMatchObject({ state: "closed", merged: true });
    expect(await bot("GET /pulls/2")).toMatchObject({ state: "closed", merged: false });
    await expect(git("push", "-f", "origin", "main:refs/pull/1/head")).rejects.toThrow("deny updating a hidden ref");
  });

  test("the App may push to the one branch of a person's fork, but not its workflows", async () => {
    const { owner, bo, token, git, remote, commit } = await project();
    await bo("POST /forks", { name: owner });
    const fork = `bo/${owner}`;
    await git("checkout", "-b", "fix");
    const first = await commit("fix.txt", "fix\n");
    await expect(git("push", remote("bo"), "fix")).rejects.toThrow("denied to bo");
    await git("push", remote("bo", fork), "fix");
    await bo("POST /pulls", { title: "Fix", head: "bo:fix", base: "main" });

    await git("commit", "--amend", "-m", "Reworded");
    await git("push", "-f", remote(token, fork), "fix");
    expect(await git("ls-remote", "origin", "refs/pull/1/head")).toContain(await git("rev-parse", "HEAD"));
    await git("init", "--bare", ".git/fresh");
    await git("-C", ".git/fresh", "fetch", remote(token), first);
    await expect(git("push", remote(token, fork), "fix:other")).rejects.toThrow("permission denied");
    await commit(".github/workflows/ci.yml", "on: push\n");
    await expect(git("push", remote(token, fork), "fix")).rejects.toThrow("without `workflows` permission");
    await bo("PATCH /pulls/1", { maintainer_can_modify: false });
    await expect(git("push", remote(token, fork), "fix")).rejects.toThrow("denied to slipway[bot]");

    await bo("POST /forks", { organization: `${owner}-friends` });
    await git("push", remote("bo", `${owner}-friends/operator`), "fix");
    const pr = await bo("POST /pulls", { title: "Fix", head: `${owner}-friends:fix`, base: "main" });
    expect(pr.maintainer_can_modify).toBe(false);
  });

  test("protection and rulesets hold back merges and pushes", async () => {
    const { ada, bo, bot, git, open } = await project();
    const { head } = await open("feature");
    await ada("PUT /collaborators/bo");
    await ada("PUT /branches/main/protection", {
      required_status_checks: { strict: true, contexts: ["build"] },
      required_pull_request_reviews: { required_approving_review_count: 1 },
      enforce_admins: true,
      restrictions: null,
    });
    const parameters = { strict_required_status_checks_policy: false, required_status_checks: [{ context: "lint" }] };
    await ada("POST /rulesets", {
      name: "Lint",
      enforcement: "active",
      conditions: { ref_name: { include: ["~DEFAULT_BRANCH"] } },
      rules: [{ type: "required_status_checks", parameters }],
    });
    expect((await bot("GET /branches/main")).protection.required_status_checks.contexts).toEqual(["build"]);
    expect(await bot("GET /rules/branches/main")).toMatchObject([{ parameters }]);
    expect(await refusal(bot("GET /branches/main/protection"))).toMatch(/^403/);
    expect((await ada("GET /branches/main/protection")).enforce_admins.enabled).toBe(true);

    await expect(git("push", "origin", "feature:main")).rejects.toThrow("GH006");
    expect(await refusal(bot("PUT /pulls/1/merge"))).toMatch(/^405 At least 1 approving review/);
    await bo("POST /pulls/1/reviews", { event: "APPROVE" });
    expect(await refusal(bot("PUT /pulls/1/merge"))).toMatch(/^405 Required status check "build" is expected/);
    await bo(`POST /statuses/${head.sha}`, { state: "success", context: "build" });
    expect((await bot("GET /pulls/1")).mergeable_state).toBe("blocked");
    await bo("POST /check-runs", { name: "lint", head_sha: head.sha, conclusion: "success" });
    expect((await bot("PUT /pulls/1/merge")).merged).toBe(true);
  });
});

describe("conversation", () => {
  test("comments have limits, owners, reactions and pages", async () => {
    const { owner, token, mint, bo, bot, open } = await project();
    await open("feature");
    const { id } = await bo("POST /issues/1/comments", { body: "/lgtm" });
    expect((await heard("issue_comment"))[0].payload.issue.pull_request).toBeDefined();
    const mine = await bot("POST /issues/1/comments", { body: "Hello" });
    expect(mine.performed_via_github_app.slug).toBe("slipway");
    expect(await refusal(bot("POST /issues/1/comments", { body: "x".repeat(65_537) }))).toMatch(/^422.*too long/);
    expect(await refusal(bo(`PATCH /issues/comments/${mine.id}`, { body: "Mine now" }))).toMatch(/^403/);

    const { request, paginate } = as(token);
    const base = `/repos/${owner}/operator/issues`;
    const react = async () => (await request(`POST ${base}/comments/${id}/reactions`, { content: "+1" })).status;
    expect([await react(), await react()]).toEqual([201, 200]);
    expect(await paginate(`GET ${base}/1/comments`, { per_page: 1 })).toHaveLength(2);
    const headers = { "if-none-match": (await request(`GET ${base}/1/comments`)).headers.etag };
    expect(await refusal(request(`GET ${base}/1/comments`, { headers }))).toMatch(/^304/);
    // An ETag dies with its token.
    expect((await as(await mint()).request(`GET ${base}/1/comments`, { headers })).status).toBe(200);
    await bot(`PATCH /issues/comments/${mine.id}`, { body: "Hello again" });
    await bot(`DELETE /issues/comments/${mine.id}`);
    expect(await names()).toEqual(["issue_comment.created", "issue_comment.edited", "issue_comment.deleted"]);
  });

  test("labels, assignees and reviewers need triage", async () => {
    const { ada, bo, bot, open } = await project();
    await open("feature");
    expect(await refusal(bo("POST /issues/1/labels", { labels: ["lgtm"] }))).toMatch(/^403/);
    await ada("PUT /collaborators/bo", { permission: "triage" });
    expect(await bot("GET /collaborators/bo/permission")).toMatchObject({ permission: "read", role_name: "triage" });
    await bot("POST /labels", { name: "kind/bug", color: "ff0000" });
    await heard();
    expect(await bo("POST /issues/1/labels", { labels: ["Kind/Bug"] })).toMatchObject([{ name: "kind/bug" }]);
    expect(await bot("DELETE /issues/1/labels/{name}", { name: "kind/bug" })).toEqual([]);
    await bo("POST /issues/1/assignees", { assignees: ["bo", "stranger"] });
    await bot("POST /pulls/1/requested_reviewers", { reviewers: ["bo"] });
    await bot("DELETE /pulls/1/requested_reviewers", { reviewers: ["bo"] });
    await bo("DELETE /issues/1/assignees", { assignees: ["bo"] });
    expect(await names()).toEqual(
      ["labeled", "unlabeled", "assigned", "review_requested", "review_request_removed", "unassigned"].map(
        (it) => `pull_request.${it}`,
      ),
    );
    expect(await bo("POST /issues", { title: "Bug" })).toMatchObject({ number: 2 });
    await bo("POST /issues/2/comments", { body: "More" });
    expect(await bot("GET /issues")).toHaveLength(2);
  });

  test("reviews can be edited and dismissed, and GraphQL shows the edits", async () => {
    const { ada, bo, bot, token, open } = await project();
    const pr = await open("feature");
    expect(await refusal(ada("POST /pulls/1/reviews", { event: "APPROVE" }))).toMatch(/^422.*your own/);
    const review = await bo("POST /pulls/1/reviews", { event: "APPROVE", body: "Fine" });
    const remark = await bo("POST /pulls/1/comments", {
      body: "Why?",
      path: "feature.txt",
      line: 1,
      commit_id: pr.head.sha,
    });
    await bo(`PUT /pulls/1/reviews/${review.id}`, { body: "/merge" });
    await ada(`PUT /pulls/1/reviews/${review.id}/dismissals`, { message: "No" });
    expect((await bot("GET /pulls/1/reviews")).map((it) => it.state)).toEqual(["DISMISSED", "COMMENTED"]);

    const { graphql } = as(token);
    await graphql("mutation($id: ID!) { addReaction(input: {subjectId: $id, content: EYES}) { clientMutationId } }", {
      id: review.node_id,
    });
    const { nodes } = await graphql(
      "query($ids: [ID!]!) { nodes(ids: $ids) { ... on Comment { lastEditedAt } ... on Reactable { reactions(first: 5) { nodes { content } } } } }",
      { ids: [review.node_id, remark.node_id, pr.node_id] },
    );
    expect(nodes.map((node) => node.lastEditedAt)).toEqual([expect.any(String), null, null]);
    expect(nodes[0].reactions.nodes).toEqual([{ content: "EYES" }]);
    await bo(`PATCH /pulls/comments/${remark.id}`, { body: "Why not?" });
    await bo(`DELETE /pulls/comments/${remark.id}`);
    await heard();
    for (const mutation of ["convertPullRequestToDraft", "markPullRequestReadyForReview"])
      await as("ada").graphql(`mutation($id: ID!) { ${mutation}(input: {pullRequestId: $id}) { clientMutationId } }`, {
        id: pr.node_id,
      });
    expect(await names()).toEqual(["pull_request.converted_to_draft", "pull_request.ready_for_review"]);
  });
});

describe("checks and deployments", () => {
  test("a check run belongs to its App and stays completed", async () => {
    const { ada, bot, git } = await project();
    const head_sha = await git("rev-parse", "HEAD");
    const annotations = [{ path: "README.md", start_line: 1, end_line: 1, annotation_level: "notice", message: "Hm" }];
    const run = await bot("POST /check-runs", {
      name: "gate",
      head_sha,
      output: { title: "Gate", summary: "", annotations },
    });
    const path = `/check-runs/${run.id}`;
    expect(await refusal(bot(`PATCH ${path}`, { output: { title: "Gate", summary: "é".repeat(40_000) } }))).toMatch(
      /^422.*bytes/s,
    );
    expect(await refusal(ada(`PATCH ${path}`, { conclusion: "success" }))).toMatch(/^403/);
    await bot(`PATCH ${path}`, { conclusion: "failure" });
    expect((await bot(`PATCH ${path}`, { status: "in_progress" })).status).toBe("completed");
    expect(await bot(`GET ${path}/annotations`)).toMatchObject(annotations);
    await ada(`POST ${path}/rerequest`);
    await ada(`POST /check-suites/${run.check_suite.id}/rerequest`);
    expect(await names("check")).toEqual([
      "check_run.created",
      "check_run.completed",
      "check_suite.completed",
      "check_run.rerequested",
      "check_suite.rerequested",
    ]);
    expect((await bot("GET /commits/main/check-suites")).total_count).toBe(1);
    await ada(`POST /statuses/${head_sha}`, { state: "error" });
    expect((await bot("GET /commits/main/status")).state).toBe("failure");
    expect(await bot("GET /commits/main/statuses")).toHaveLength(1);
  });

  test("rerunning failed jobs queues only those", async () => {
    const { owner, bot, git } = await project();
    const head_sha = await git("rev-parse", "HEAD");
    const jobs = [
      { name: "lint", conclusion: "success" },
      { name: "unit", conclusion: "failure" },
    ];
    await control("POST", `repos/${owner}/operator/workflow-runs`, { head_sha, name: "CI", jobs });
    const [run] = (await bot("GET /actions/runs", { head_sha, status: "failure" })).workflow_runs;
    await bot(`POST /actions/runs/${run.id}/rerun-failed-jobs`);
    const { check_runs } = await bot(`GET /commits/${head_sha}/check-runs`);
    expect(check_runs).toMatchObject([
      { name: "unit", status: "queued", check_suite: { id: run.check_suite_id } },
      { name: "lint" },
    ]);
    await control("PATCH", `repos/${owner}/operator/jobs/${check_runs[0].id}`, { conclusion: "success" });
    expect(await bot(`GET /actions/runs/${run.id}`)).toMatchObject({ run_attempt: 2, conclusion: "success" });
    expect((await bot(`GET /actions/runs/${run.id}/jobs`, { filter: "all" })).total_count).toBe(3);
  });

  test("deployments keep GitHub's dangerous defaults", async () => {
    const { ada, bot, open } = await project();
    const { head } = await open("feature");
    await ada("PUT /contents/new.txt", { message: "Move on", content: btoa("new") });
    await bot("POST /check-runs", { name: "gate", head_sha: head.sha });
    expect(await refusal(bot("POST /deployments", { ref: head.sha, auto_merge: false }))).toMatch(/^409/);
    expect((await bot("POST /deployments", { ref: "feature" })).message).toMatch(/^Auto-merged main/);
    const { id } = await bot("POST /deployments", { ref: head.sha, auto_merge: false, required_contexts: [] });
    await bot(`POST /deployments/${id}/statuses`, { state: "success" });
    expect(await bot("GET /deployments", { sha: head.sha })).toMatchObject([{ environment: "production" }]);
    expect(await bot(`GET /deployments/${id}/statuses`)).toMatchObject([{ state: "success" }]);
  });
});

describe("repositories and access", () => {
  test("contents and refs follow git", async () => {
    const { ada, bot, git, remote } = await project();
    const first = await git("rev-parse", "HEAD");
    const { content } = await ada("PUT /contents/.github/slipway.yml", {
      message: "Configure",
      content: btoa("jobs: {}\n"),
    });
    const raw = await bot("GET /contents/{path}", { path: ".github/slipway.yml", mediaType: { format: "raw" } });
    expect(raw).toBe("jobs: {}\n");
    expect(atob((await bot("GET /contents/.github/slipway.yml")).content)).toBe(raw);
    expect(await bot("GET /contents/.github")).toMatchObject([{ name: "slipway.yml" }]);
    expect(await refusal(bot("GET /contents/.github/slipway.yml", { ref: first }))).toMatch(/^404/);
    await ada("DELETE /contents/.github/slipway.yml", { message: "Undo", sha: content.sha });
    expect(await bot("GET /commits")).toHaveLength(3);
    expect(await refusal(bot("PATCH /git/refs/heads/main", { sha: first }))).toMatch(
      /^422 Update is not a fast forward/,
    );
    await bot("PATCH /git/refs/heads/main", { sha: first, force: true });
    expect((await bot("GET /git/ref/heads/main")).object.sha).toBe(first);
    expect((await bot(`GET /git/commits/${first}`)).message).toBe("Initial commit");
    expect((await bot("GET /git/trees/main")).tree).toMatchObject([{ path: "README.md" }]);

    await as("cy").repos.createForAuthenticatedUser({ name: "empty", private: true });
    await git("push", remote("cy", "cy/empty"), "main:trunk");
    expect((await as("cy").repos.get({ owner: "cy", repo: "empty" })).data.default_branch).toBe("trunk");
    await expect(git("fetch", remote("ada", "cy/empty"))).rejects.toThrow("not found");
  });

  test("a large push from a shallow clone keeps odd files apart in the list", async () => {
    const { ada, bot, git, commit } = await project();
    await ada("PUT /contents/old.txt", { message: "Add", content: btoa("kept as it is\n") });
    await git("fetch", "--depth=1");
    await git("checkout", "-b", "large", "origin/main");
    await git("mv", "old.txt", "renamed.txt");
    await commit("blob.bin", Buffer.concat([Buffer.of(0), randomBytes(3_000_000)]));
    await commit("zé\t.txt", "diff --git a b\n");
    await git("push", "origin", "large");
    await ada("POST /pulls", { title: "Large", head: "large", base: "main" });
    expect(await bot("GET /pulls/1/files")).toMatchObject([
      { filename: "blob.bin", status: "added", changes: 0 },
      { filename: "renamed.txt", status: "renamed", previous_filename: "old.txt" },
      { filename: "zé\t.txt", additions: 1 },
    ]);
  });

  test("tokens can be narrowed, and follow the installation", async () => {
    const { owner, repo, installation_id, mint, token, caller, bot, git, remote } = await project();
    const reader = await mint({ repository_ids: [repo.id], permissions: { contents: "read" } });
    expect(await refusal(caller(reader)("POST /labels", { name: "x" }))).toMatch(/^403 Resource not accessible/);
    await expect(git("push", remote(reader), "main:other")).rejects.toThrow("denied");
    expect(await refusal(mint({ permissions: { administration: "write" } }))).toMatch(/^422/);
    expect(await refusal(as("not.a.jwt").apps.getAuthenticated())).toMatch(/^401/);
    expect((await app.rest.apps.getAuthenticated()).data.owner.login).toBe("slipway-playground");

    await heard();
    const link = "/user/installations/{installation_id}/repositories/{id}";
    await as("ada").request(`DELETE ${link}`, { installation_id, id: repo.id });
    await as("ada").issues.create({ owner, repo: "operator", title: "Unheard" });
    expect(await refusal(bot("POST /labels", { name: "x" }))).toMatch(/^403/);
    await as("ada").request(`PUT ${link}`, { installation_id, id: repo.id });
    expect(await names()).toEqual(["installation_repositories.removed", "installation_repositories.added"]);
    expect((await as(token).apps.listReposAccessibleToInstallation()).data.total_count).toBe(1);
  });

  test("a team gives its members its role", async () => {
    const { owner, bot } = await project();
    const { teams, users } = as("ada");
    const team = { org: owner, team_slug: (await teams.create({ org: owner, name: "Core Team" })).data.slug };
    await teams.addOrUpdateMembershipForUserInOrg({ ...team, username: "bo" });
    await teams.addOrUpdateRepoPermissionsInOrg({ ...team, owner, repo: "operator", permission: "maintain" });
    expect(await bot("GET /collaborators/bo/permission")).toMatchObject({ permission: "write", role_name: "maintain" });
    expect((await bot("GET /collaborators")).map((user) => user.login)).toEqual(["ada", "bo"]);
    expect((await users.getAuthenticated()).data.login).toBe("ada");
  });
});

test("the remaining routes answer as GitHub's schema says", async () => {
  const { owner, repo, installation_id, ada, bo, bot, git, open } = await project();
  const { head } = await open("feature");
  await ada("PUT /collaborators/bo");
  await ada("PATCH", { delete_branch_on_merge: true, allow_squash_merge: false });
  const fork = await bo("POST /forks", { name: owner });
  const comment = await bo("POST /issues/1/comments", { body: "Hi" });
  const reaction = await bo("POST /issues/1/reactions", { content: "heart" });
  const remark = await bo("POST /pulls/1/comments", {
    body: "Why?",
    path: "feature.txt",
    line: 1,
    commit_id: head.sha,
  });
  await bot(`POST /pulls/1/comments/${remark.id}/replies`, { body: "Because" });
  await bo("POST /pulls/1/reviews", { event: "REQUEST_CHANGES", body: "No" });
  const run = await bot("POST /check-runs", { name: "gate", head_sha: head.sha, conclusion: "neutral" });
  await bot("PUT /issues/1/labels", { labels: ["a"] });
  await bot("PATCH /labels/a", { new_name: "b" });
  await bot("PATCH /issues/1", { body: "Text" });
  const blob = await git("rev-parse", "HEAD:feature.txt");
  for (const path of [
    ...[
      "",
      "/forks",
      "/branches",
      "/labels",
      "/labels/b",
      "/assignees",
      "/rulesets",
      "/contents",
      "/issues/1",
      "/issues/1/labels",
      "/issues/1/reactions",
    ],
    ...[
      "/issues/comments",
      `/issues/comments/${comment.id}`,
      "/pulls/1/comments",
      "/pulls/1/requested_reviewers",
      `/pulls/comments/${remark.id}`,
    ],
    ...[
      `/pulls/1/reviews/${remark.pull_request_review_id}`,
      `/pulls/1/reviews/${remark.pull_request_review_id}/comments`,
      `/commits/${head.sha}/pulls`,
    ],
    ...[
      "/git/matching-refs/heads/fea",
      `/git/blobs/${blob}`,
      `/check-runs/${run.id}`,
      `/check-suites/${run.check_suite.id}`,
      `/check-suites/${run.check_suite.id}/check-runs`,
    ],
  ])
    expect(await refusal(bot(`GET ${path}`.trim())), path).toBe("accepted");
  for (const path of [
    "/app/installations",
    `/app/installations/${installation_id}`,
    `/orgs/${owner}/installation`,
    "/app/hook/deliveries/1",
  ])
    expect((await app.request(path)).status).toBe(200);
  for (const path of [
    "/rate_limit",
    "/users/bo",
    "/user/repos",
    "/user/installations",
    `/orgs/${owner}/repos`,
    `/repos/${fork.full_name}`,
  ])
    expect((await as("ada").request(path)).status).toBe(200);
  await bo(`DELETE /issues/1/reactions/${reaction.id}`);
  expect(await refusal(bot("PUT /pulls/1/merge", { merge_method: "squash" }))).toMatch(
    /^405 Squash merges are not allowed/,
  );
  await bot("PUT /pulls/1/merge");
  expect((await bot("GET /branches")).map(({ name }) => name)).toEqual(["main"]);
  await ada("DELETE");
  expect((await heard("installation_repositories.removed"))[0].payload.repositories_removed).toMatchObject([
    { id: repo.id },
  ]);
});

test("a fork's held workflow run starts once approved, and the pull request closes with the fork", async () => {
  const { owner, bo, bot, git, remote, commit } = await project();
  await bo("POST /forks", { name: owner });
  const head_sha = await commit("fix.txt", "fix\n");
  await git("push", remote("bo", `bo/${owner}`), "main");
  await bo("POST /pulls", { title: "Fix", head: "bo:main", base: "main" });
  await control("POST", `repos/${owner}/operator/workflow-runs`, {
    head_sha,
    name: "CI",
    held: true,
    jobs: [{ name: "unit" }],
  });
  const [run] = (await bot("GET /actions/runs", { status: "action_required" })).workflow_runs;
  await bot(`POST /actions/runs/${run.id}/approve`);
  expect((await heard("check_run"))[0].payload.check_run).toMatchObject({
    name: "unit",
    pull_requests: [],
    check_suite: { head_branch: null },
  });
  await as("bo").repos.delete({ owner: "bo", repo: owner });
  expect(await bot("GET /pulls/1")).toMatchObject({ state: "closed", head: { repo: null } });
});

describe("faults", () => {
  test("errors and rate limits hit only the App", async () => {
    const { owner, ada, bot } = await project();
    await control("POST", "faults", {
      kind: "error",
      status: 502,
      method: "POST",
      path: "/labels",
      afterWrite: true,
      times: 1,
    });
    await ada("POST /labels", { name: "one" });
    expect(await refusal(bot("POST /labels", { name: "two" }))).toMatch(/^502/);
    expect((await (await control("GET", "requests")).json()).at(-1)).toEqual({
      method: "POST",
      path: `/repos/${owner}/operator/labels`,
      status: 502,
    });
    await control("POST", "faults", [{ kind: "rate-limit", type: "secondary", seconds: 30, times: 1 }]);
    await expect(bot("GET /labels")).rejects.toMatchObject({
      status: 403,
      response: { headers: { "retry-after": "30" } },
    });
    expect(await bot("GET /labels")).toHaveLength(2);
    const bad = await control("POST", "faults", { kind: "error", status: 200 });
    expect([bad.status, (await bad.json()).message]).toEqual([400, expect.stringContaining("status")]);
  });

  test("webhooks are dropped, doubled, reordered, held and redelivered", async () => {
    const { ada } = await project();
    await ada("POST /issues", { title: "Talk" });
    const bodies = async () => (await heard("issue_comment")).map(({ payload }) => payload.comment.body);
    const effects = ["hold", "drop", "double", "reorder"];
    await control(
      "POST",
      "faults",
      effects.map((effect) => ({ kind: "webhook", effect, event: "issue_comment", times: 1 })),
    );
    for (const body of [...effects, "plain"]) await ada("POST /issues/1/comments", { body });
    expect(await bodies()).toEqual(["double", "double", "plain", "reorder"]);
    await control("DELETE", "faults");
    const failed = (await app.rest.apps.listWebhookDeliveries()).data.find((delivery) => delivery.status_code === 0);
    await app.rest.apps.redeliverWebhookDelivery({ delivery_id: failed.id });
    expect(await bodies()).toEqual(["hold", "drop"]);
  });
});

describe("its own honesty", () => {
  test("unknown routes and fields, and requests that GitHub's schema rejects, are violations", async () => {
    const { ada } = await project();
    expect(await refusal(ada("GET /stargazers"))).toMatch(/^501.*GET \/repos\/.*\/stargazers/);
    await expect(as("ada").graphql("{ viewer { login } }")).rejects.toThrow("Query.viewer");
    expect(await refusal(ada("POST /labels", { name: 7 }))).toMatch(/^422/);
    expect(github.violations.splice(0)).toEqual(
      ["stargazers", "Query.viewer", "/name must be string"].map((text) => expect.stringContaining(text)),
    );
  });

  test("the validator rejects wrong responses and webhooks", () => {
    const route = "GET /repos/{owner}/{repo}/pulls/{pull_number}";
    expect(checkExchange(route, undefined, 200, { number: 1 })[0]).toContain("must have required property");
    expect(checkExchange(route, undefined, 201, {})[0]).toContain("never answers 201");
    expect(checkWebhook("pull_request", { action: "opened" })[0]).toContain("must have required property");
    expect(checkWebhook("pull_request", { action: "invented" })[0]).toContain("no such event");
  });

  test("a page can be mounted while it runs", async () => {
    github.mount(
      "/",
      new Hono().get("/:owner/:repo/pull/:number", (c) => c.text(`#${c.req.param("number")}`)),
    );
    const response = await fetch(`${github.gitUrl}/acme/operator/pull/7`);
    expect([await response.text(), response.headers.has("date")]).toEqual(["#7", true]);
  });
});

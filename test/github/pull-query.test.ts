// The one query must give what REST gives, and leave to REST whatever it can't give in full.
import { expect, test } from "vitest";
import { readSettings } from "../../src/config/settings.ts";
import { GitHubApp } from "../../src/github/app.ts";
import { readChecks } from "../../src/github/checks.ts";
import { createProbot } from "../../src/github/clients.ts";
import { readOpenAtHead, readProposals } from "../../src/github/earlier-checks.ts";
import { queryPull } from "../../src/github/pull-query.ts";
import { readPull } from "../../src/github/pulls.ts";
import { readThread } from "../../src/github/thread.ts";
import { createLog } from "../../src/lib/log.ts";
import { useStage } from "../support/stage.ts";

const stage = useStage({ bot: false });

async function opened(options) {
  const repo = await stage.repository();
  const { pr } = await stage.open(repo, { ...options, settle: false });
  const settings = readSettings(stage.playground.env).github;
  const github = new GitHubApp(createProbot(settings, createLog("silent")), settings);
  const { data } = await (await github.asApp()).rest.apps.getRepoInstallation(repo.ref);
  const api = await github.repo({ ...repo.ref, installationId: data.id }, { assertHeld() {} });
  return { repo, pr, api, head: await pr.head() };
}

/** Gives the parts that the query left to REST. */
async function expectSameAsRest({ api, pr, head }) {
  const known = await queryPull(api, pr.number, "change");
  const pull = await readPull(api, pr.number);
  expect({ ...known.pull, readAt: pull.readAt }).toEqual(pull);
  expect(await readThread(api, pr.number, known.thread)).toEqual(await readThread(api, pr.number));
  expect(await readChecks(api, head, known.checks)).toEqual(await readChecks(api, head));
  expect(known.fromBranch).toEqual(await readProposals(api, pull, []));
  expect(known.open.proposals).toEqual((await readOpenAtHead(api, head, "recent")).found);
  const { comments, inline, reviews } = known.thread;
  const { runs, statuses } = known.checks;
  return Object.entries({ comments, inline, reviews, runs, statuses }).flatMap(([part, list]) => (list ? [] : part));
}

test("a fork's pull request with every kind of post and check reads the same, for one point", async () => {
  const scene = await opened({ by: "otto", draft: true, body: "/hold" });
  const { repo, pr, api, head } = scene;
  await pr.label("ada", "kind/bug");
  await repo.api.issues.addAssignees({ ...pr.issue, assignees: ["mira"] });
  await repo.api.pulls.requestReviewers({ ...pr.ref, reviewers: ["wes"] });
  await api.octokit.rest.issues.createComment({ ...pr.issue, body: "Ours" });
  for (const login of ["wanda", "builder[bot]"]) await pr.comment(login, "/lgtm");
  await pr.review("mira", "REQUEST_CHANGES", "Not yet");
  const where = { ...pr.ref, commit_id: head, path: "change.txt", line: 1 };
  const { data: inline } = await repo.api.pulls.createReviewComment({ ...where, body: "/hold" });
  await repo.api.pulls.createReplyForReviewComment({ ...pr.ref, comment_id: inline.id, body: "/unhold" });
  for (const state of ["pending", "error"]) await repo.api.repos.createCommitStatus({ ...repo.ref, sha: head, state });
  const own = { ...repo.ref, head_sha: head, name: "slipway/gate", external_id: "v1/1/" };
  for (const conclusion of ["success", undefined])
    await api.octokit.rest.checks.create({ ...own, conclusion, output: { title: "Title", summary: "Summary" } });
  const jobs = [{ name: "unit", conclusion: "failure" }, { name: "unit", conclusion: "skipped" }, { name: "e2e" }];
  const runs = `repos/harbour/${repo.ref.repo}/workflow-runs`;
  await stage.control("POST", runs, { head_sha: head, name: "CI", jobs });
  await stage.control("POST", runs, { head_sha: head, name: "Invalid", jobs: [], conclusion: "failure" });
  expect(await expectSameAsRest(scene)).toEqual([]);

  const used = [];
  api.octokit.hook.after("request", ({ headers }) => used.push(Number(headers["x-ratelimit-used"])));
  for (const _ of [1, 2]) await queryPull(api, pr.number, "change");
  expect(used[1] - used[0]).toBe(1);
});

test("a workflow run without a check run is seen", async () => {
  const scene = await opened();
  const run = { head_sha: scene.head, name: "Invalid", jobs: [], conclusion: "failure" };
  await stage.control("POST", `repos/harbour/${scene.repo.ref.repo}/workflow-runs`, run);
  expect(await expectSameAsRest(scene)).toEqual([]);
});

test("a long thread, and a private App's check run, are left to REST", async () => {
  const scene = await opened();
  const { repo, pr, head } = scene;
  for (let count = 0; count <= 100; count++) await pr.comment("wes", count < 100 ? "Hm" : "/hold");
  await repo.api.checks.create({ ...repo.ref, head_sha: head, name: "lint", conclusion: "failure" });
  expect(await expectSameAsRest(scene)).toEqual(["comments", "runs"]);
});

test("a query that fails, or finds nothing, leaves everything to REST", async () => {
  const { api, pr } = await opened();
  await stage.control("POST", "faults", { kind: "error", status: 502, path: "/graphql", times: 1 });
  expect([await queryPull(api, pr.number), await queryPull(api, 99)]).toEqual([{}, {}]);
});

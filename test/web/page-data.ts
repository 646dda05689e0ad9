// The pages on their own, over a real Redis and the playground's GitHub, and a busy repository to show on them.
import { createHash } from "node:crypto";
import { Hono } from "hono";
import { pino } from "pino";
import { readSettings } from "../../src/config/settings.ts";
import { GitHubApp } from "../../src/github/app.ts";
import { createProbot } from "../../src/github/clients.ts";
import { EnvironmentStore } from "../../src/store/environments.ts";
import { FlakeStore } from "../../src/store/flakes.ts";
import { withLease } from "../../src/store/lease.ts";
import { MergeQueueStore, queueEntryCommand } from "../../src/store/merge-queues.ts";
import { OverviewStore } from "../../src/store/overviews.ts";
import { newRecord } from "../../src/store/pull-record.ts";
import { PullStore } from "../../src/store/pulls.ts";
import { repoPages, sitePages } from "../../src/web/pages/index.ts";
import { notFoundPage } from "../../src/web/pages/layout.ts";

/** The `viewer` header says who is signed in. Only ada may read a repository whose name starts with `secret`. */
export async function pagesOver(env, redis) {
  const settings = readSettings(env);
  const log = pino({ level: "silent" });
  const probot = createProbot(settings.github, log);
  const overviews = new OverviewStore(redis);
  const canRead = async (viewer, { repo }) => !repo.startsWith("secret") || viewer?.login === "ada";
  const github = new GitHubApp(probot, settings.github);
  const site = {
    settings,
    log,
    redis,
    github,
    overviews,
    access: { offersSignIn: true, canRead, isRationed: () => false },
  };
  const app = new Hono()
    .use((context, next) => {
      const login = context.req.header("viewer");
      context.set("viewer", login ? { login, isAdmin: login === "ada" } : undefined);
      context.set("visitor", [{ key: login ?? "", share: 1 }]);
      return next();
    })
    .route("/", sitePages(site))
    .use("/repos/:owner/:repo/*", async (context, next) => {
      context.set("repo", await overviews.repositoryNamed(context.req.param("owner"), context.req.param("repo")));
      await next();
    })
    .route("/repos/:owner/:repo", repoPages(site))
    .notFound((context) => notFoundPage(context, site));

  let repoId = 0;
  /** Makes a repository of harbour's known to the pages. */
  async function note(repo) {
    const { data } = await (await probot.auth()).rest.apps.getOrgInstallation({ org: "harbour" });
    const ref = { installationId: data.id, repoId: ++repoId, owner: "harbour", repo };
    await overviews.noteRepository(ref);
    return ref;
  }
  return { app, site, note };
}

export const sha = (seed) => createHash("sha1").update(String(seed)).digest("hex");
const ago = (minutes) => Math.floor(Date.now() / 1000) - minutes * 60;

export const overview = (number, title, rest = {}) => ({
  ...{ number, title, author: "wes", state: "open", draft: false, head: sha(number), baseBranch: "main", labels: [] },
  ...{ createdAt: ago(90 + (number % 7) * 700), blockers: [], mergeWanted: false, waitsFor: [] },
  blockerCount: rest.blockers?.length ?? 0,
  ...rest,
});

export const savePulls = (redis, repo, histories) =>
  withLease(redis, "seed", 60_000, (lease) =>
    Promise.all(
      histories.map((history) =>
        new OverviewStore(redis).save(
          lease,
          { ...repo, ...history.overview },
          { commits: [], commands: [], ...history },
        ),
      ),
    ),
  );

/** `text` is given everything that somebody else could have written, and `address` every link of theirs. */
export async function seedBusy(redis, repo, text = (words) => words, address = (url) => url) {
  await savePulls(redis, repo, histories(text, address));
  await withLease(redis, "seed", 60_000, async (lease) => {
    await seedQueue(redis, lease, repo, text);
    await seedStaging(redis, lease, repo, text, address);
  });
  const flakes = new FlakeStore(redis);
  const flaky = [
    [
      "e2e",
      "Berth controller releases its finalizer when the namespace is deleted",
      [11, 9, 8, 6, 6, 5, 5, 5, 4, 2, 0],
    ],
    ["e2e", "Webhook serves a renewed certificate", [6, 5, 5, 1]],
    ["unit", "TestLeaderElection/handover", [12, 7, 3]],
  ];
  for (const [job, test, days] of flaky) {
    for (const [index, day] of days.entries()) {
      const trial = { check: text(`slipway/job/${job}`), subject: sha(test + index), failedTests: [], passedTests: [] };
      const at = Date.now() - day * 86_400_000 - 7_200_000;
      await flakes.record(repo, { ...trial, passed: false, failedTests: [text(test)] }, at);
      await flakes.record(repo, { ...trial, passed: true, passedTests: [text(test)] }, at);
    }
  }
}

function histories(text, address) {
  const problem = (cause, remedy) => ({ cause: text(cause), remedy: text(remedy) });
  const unreviewed = problem("Nobody has said that this version looks good.", "Ask a reviewer for `/lgtm`.");
  const failing = problem("`slipway/job/e2e` failed.", "Push a fix, or comment `/retest`.");
  const held = problem("mira has put it on hold.", "Lift it with `/unhold`.");
  const pull = (number, title, author, { labels = [], ...rest } = {}) => ({
    overview: overview(number, text(title), { author, labels: labels.map(text), ...rest }),
  });
  let runs = 0;
  const job = (name, state, seconds) => ({
    ...{ name: text(`slipway/job/${name}`), state, seconds, optional: name === "bench" },
    ...{ attemptId: `${++runs}`, runId: `run-${runs}` },
  });
  const lint = (state) => ({ name: text("ci/lint"), state, attemptId: "1", url: address("https://ci.example.org/7") });
  const command = (minutes, by, typed, outcome, reason) => ({
    ...{ key: `${minutes}`, at: ago(minutes), by, typed: text(typed), sha: sha(minutes > 50 ? "b" : 412), outcome },
    reason: reason && text(reason),
  });
  const merging = { mergeWanted: true, labels: ["lgtm"] };
  return [
    {
      ...pull(412, "Reconcile berths when their tide table changes", "wes", {
        ...{ labels: ["kind/feature", "area/api"], blockers: [failing, unreviewed], waitsFor: ["ada"] },
        createdAt: ago(1700),
      }),
      commits: [
        {
          sha: sha("a"),
          seenAt: ago(1700),
          checks: [job("unit", "failed", 48), job("e2e", "cancelled"), lint("failed")],
        },
        {
          ...{ sha: sha("b"), seenAt: ago(300) },
          checks: [job("unit", "passed", 95), job("e2e", "failed", 431), job("e2e", "passed", 512), lint("passed")],
        },
        {
          ...{ sha: sha(412), seenAt: ago(50) },
          checks: [
            job("unit", "passed", 91),
            job("e2e", "failed", 402),
            job("e2e", "failed", 417),
            job("bench", "pending"),
            lint("passed"),
          ],
        },
      ],
      commands: [
        command(280, "wes", "/rebase", "failed", "It conflicts with `main` in `api/v1/berth_types.go`."),
        command(200, "mira", "/deploy-staging", "accepted"),
        command(40, "wes", "/lgtm", "refused", "You can't `/lgtm` your own pull request."),
        command(25, "wes", "/retest", "accepted"),
      ],
    },
    pull(411, "Document the upgrade from v1alpha1", "ada", { labels: ["kind/docs", "lgtm"] }),
    pull(409, "Keep the finalizer until the volume is released", "wanda", merging),
    pull(408, "Let the manager watch Secrets in every namespace", "otto", {
      blockers: [unreviewed, held],
      waitsFor: ["ada"],
    }),
    pull(406, "Try server-side apply for moorings", "ada", {
      draft: true,
      blockers: [problem("It is a draft.", "Mark it ready for review.")],
    }),
    pull(405, "Update controller-runtime", "mira", merging),
    pull(403, "Report the depth of each berth", "tris", merging),
    pull(401, "Fix the webhook's timeout", "wanda", { baseBranch: text("release-1.4"), blockers: [held] }),
  ];
}

async function seedQueue(redis, lease, repo, text) {
  const store = new MergeQueueStore(redis);
  const tickets = [
    [405, "Update controller-runtime"],
    [409, "Keep the finalizer until the volume is released"],
    [403, "Report the depth of each berth"],
  ].map(([number, title], index) => ({
    ...{ key: `t${number}`, number, title: text(title), head: sha(number), baseBranch: "main", method: "merge" },
    ...{ since: ago(index === 0 ? 7 : 12) * 1000, priority: index === 0 },
  }));
  await lease.write(tickets.map((ticket) => queueEntryCommand({ ...repo, number: ticket.number }, ticket)));
  const runs = ["unit", "e2e"].map((name) => ({
    check: text(`slipway/job/${name}`),
    fingerprint: name,
    attempt: 1,
    commands: [],
    context: { trigger: "queue" },
  }));
  const views = {
    t405: { place: 1, testing: true, minutes: 9 },
    t409: { place: 2, testing: true, minutes: 9 },
    t403: { place: 3, testing: false, minutes: 20, conflicts: [text("go.mod")] },
  };
  const candidates = [{ commit: sha("c"), members: tickets.slice(0, 2), startedAtMs: ago(4) * 1000, runs }];
  const branch = { branch: "main", plan: { landed: [] }, done: {}, views, candidates };
  await store.save(lease, repo, { branches: [branch], refs: [], durations: [], stampedAt: 0 });
  const outcomes = { "unit-1": { kind: "exited", exitCode: 0 } };
  await new PullStore(redis).saveRunResults(lease, { ...repo, number: 0 }, { outcomes, losses: {} });
  const freeze = { frozen: true, at: ago(180), id: 1, by: "mira", reason: text("1.4.2 is being cut") };
  await store.setFreeze(lease, repo, text("release-1.4"), freeze);
}

async function seedStaging(redis, lease, repo, text, address) {
  const [environments, pulls] = [new EnvironmentStore(redis), new PullStore(redis)];
  const links = {
    [text("Console")]: address("https://412.staging.example.org"),
    Metrics: "https://metrics.example.org",
  };
  const config = { ttl: 72 * 3600, links, notes: [text("Label your tenant `selector=staging-412`.")] };
  const statuses = {
    412: { phase: "ready", links, notes: [] },
    411: {
      phase: "deploying",
      missing: [{ image: text("registry.example.org/tide:411"), reason: "it isn't pushed yet" }],
    },
    408: {
      phase: "failed",
      problems: [
        {
          cause: text("The Deployment `manager` didn't become ready."),
          remedy: "See its pods with `/staging-status`.",
        },
      ],
    },
    406: { phase: "queued", place: 1, holders: [412] },
  };
  for (const [number, status] of Object.entries(statuses)) {
    const pull = { ...repo, number: Number(number) };
    const attempt = { id: "order", sha: sha(number), by: "mira", namespace: `tide-pr-${number}`, cluster: "main" };
    await environments.claim(lease, pull);
    await pulls.saveStagingStatus(lease, pull, { ...attempt, ...status });
    await pulls.saveRecord(lease, pull, {
      ...newRecord(0, true),
      staging: { id: "order", want: "deployed", config },
      stagingIdleness: { activeAt: ago(48 * 60), head: sha(number), nextAt: 0 },
    });
  }
  await environments.joinLine(lease, { pull: { ...repo, number: 406 }, pool: ["spare"], sinceMs: ago(15) * 1000 });
}

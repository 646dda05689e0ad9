import { z } from "zod";
import { announceCompleted, announceRun, announceSuite, conclude, newRun, suiteFor } from "../checks.ts";
import { ApiError, found } from "../errors.ts";
import { commitAt } from "../git/refs.ts";
import { type App, type CheckRun, type CheckSuite, timestamp } from "../model.ts";
import { byId, counted, created, input, ok, paged, type RepoCall, repoRoute, signedIn, wanted } from "../route.ts";
import { need } from "../rules/access.ts";
import { latestRuns, runsOn, suitesOn } from "../rules/checks.ts";
import { runView, suiteView } from "../views/checks.ts";
import { escapePath } from "../views/commits.ts";
import { repoView } from "../views/repos.ts";

const READ = need("read", "checks:read");
const WRITE = need("write", "checks:write");

const bytes = (limit: number) =>
  z.string().refine((text) => Buffer.byteLength(text) <= limit, `only ${limit} bytes are allowed`);
const time = z.iso.datetime({ offset: true }).transform((text) => timestamp(text));
export const conclusion = z.enum([
  "action_required",
  "cancelled",
  "failure",
  "neutral",
  "success",
  "skipped",
  "timed_out",
]);

const annotation = z.looseObject({
  path: z.string(),
  start_line: z.int(),
  end_line: z.int(),
  annotation_level: z.enum(["notice", "warning", "failure"]),
  message: bytes(65_536),
  title: z.string().max(255).optional(),
});

const runSchema = z
  .object({
    name: z.string().min(1),
    status: z.enum(["queued", "in_progress", "completed"]),
    conclusion,
    started_at: time,
    completed_at: time,
    details_url: z.string(),
    external_id: z.string(),
    output: z.object({
      title: z.string(),
      summary: bytes(65_535),
      text: bytes(65_535).optional(),
      annotations: z.array(annotation).max(50).default([]),
    }),
    actions: z
      .array(z.object({ label: z.string().max(20), identifier: z.string().max(20), description: z.string().max(40) }))
      .max(3),
  })
  .partial();

function fieldsOf(call: RepoCall, current?: CheckRun): z.infer<typeof runSchema> {
  const fields = input(call, runSchema);
  if ((fields.status === "completed" || fields.completed_at) && !fields.conclusion && !current?.conclusion)
    throw new ApiError(422, 'Invalid request.\n\n"conclusion" wasn\'t supplied.');
  return fields;
}

function apply(run: CheckRun, fields: z.infer<typeof runSchema>): void {
  run.name = fields.name ?? run.name;
  run.startedAt = fields.started_at ?? run.startedAt;
  run.detailsUrl = fields.details_url ?? run.detailsUrl;
  run.externalId = fields.external_id ?? run.externalId;
  if (fields.output) {
    const { annotations, ...output } = fields.output;
    Object.assign(run.output, output);
    run.annotations.push(...annotations);
  }
  // GitHub accepts another status for a completed run, and leaves it completed.
  if (fields.conclusion) conclude(run, fields.conclusion, fields.completed_at);
  else if (run.status !== "completed") run.status = fields.status ?? run.status;
}

/** Only Apps write checks, so a person's token stands in for a CI App of their own. */
function appOf(call: RepoCall): App {
  const user = signedIn(call);
  return user.app ?? call.hub.appNamed(`${user.login.toLowerCase()}-ci`);
}

const runOf = ({ repo, param }: RepoCall): CheckRun => found(repo.checkRuns.get(param("check_run_id")));
const suiteOf = ({ repo, param }: RepoCall): CheckSuite =>
  byId([...repo.suites.values()].flat(), param("check_suite_id"));
const fullSuiteView = (suite: CheckSuite) => ({ ...suiteView(suite), repository: repoView(suite.repo) });

function listRuns(call: RepoCall, all: CheckRun[]) {
  const runs = (call.query("filter") === "all" ? all : latestRuns(all)).filter(
    (run) =>
      wanted(call, "check_name", run.name) &&
      wanted(call, "status", run.status) &&
      wanted(call, "app_id", run.suite.app.id),
  );
  return counted(
    call,
    "check_runs",
    runs.sort((a, b) => b.id - a.id),
    runView,
  );
}

/** A person stands in for the button. Only the App that owns the check hears of it. */
function rerequest(call: RepoCall, suite: CheckSuite, announce: () => void) {
  const own = suite.app === call.hub.app;
  if (call.actor.kind !== "person" && !own) throw new ApiError(403, "This check belongs to another GitHub App");
  if (own) announce();
  return created({});
}

export const checkRoutes = [
  repoRoute("POST /check-runs", WRITE, async (call) => {
    const { hub, repo } = call;
    const { name, head_sha } = input(call, z.object({ name: z.string().min(1), head_sha: z.string().length(40) }));
    const fields = fieldsOf(call);
    const run = newRun(hub, suiteFor(hub, repo, appOf(call), await commitAt(repo, head_sha)), name);
    apply(run, fields);
    announceRun(hub, run, "created", signedIn(call));
    if (run.conclusion) announceCompleted(hub, [run], signedIn(call));
    return created(runView(run));
  }),
  repoRoute("PATCH /check-runs/{check_run_id}", WRITE, (call) => {
    const run = runOf(call);
    const isJob = call.actor.kind === "person" && run.suite.app.slug === "github-actions";
    if (run.suite.app !== appOf(call) && !isJob)
      throw new ApiError(
        403,
        `Invalid app_id \`${appOf(call).id}\` - check run can only be modified by the GitHub App that created it.`,
      );
    const fields = fieldsOf(call, run);
    apply(run, fields);
    if (fields.conclusion) announceCompleted(call.hub, [run], signedIn(call));
    return ok(runView(run));
  }),
  repoRoute("GET /check-runs/{check_run_id}", READ, (call) => ok(runView(runOf(call)))),
  repoRoute("GET /check-runs/{check_run_id}/annotations", READ, (call) => {
    const { annotations, suite } = runOf(call);
    const absent = { start_column: null, end_column: null, title: null, raw_details: null };
    return paged(call, annotations, (it) => ({
      ...absent,
      ...it,
      blob_href: `${call.repo.htmlUrl}/blob/${suite.commit.sha}/${escapePath(it.path)}`,
    }));
  }),
  repoRoute("POST /check-runs/{check_run_id}/rerequest", WRITE, (call) => {
    const run = runOf(call);
    if (run.status !== "completed") throw new ApiError(422, "This check run is not rerequestable");
    return rerequest(call, run.suite, () => announceRun(call.hub, run, "rerequested", signedIn(call)));
  }),
  repoRoute("GET /commits/{ref+}/check-runs", READ, async (call) =>
    listRuns(call, runsOn(call.repo, (await commitAt(call.repo, call.param("ref"))).sha)),
  ),
  repoRoute("GET /commits/{ref+}/check-suites", READ, async (call) => {
    const { sha } = await commitAt(call.repo, call.param("ref"));
    const suites = suitesOn(call.repo, sha).filter(
      (suite) =>
        wanted(call, "app_id", suite.app.id) && wanted(call, "check_name", ...suite.runs.map((run) => run.name)),
    );
    return counted(call, "check_suites", suites, fullSuiteView);
  }),
  repoRoute("GET /check-suites/{check_suite_id}", READ, (call) => ok(fullSuiteView(suiteOf(call)))),
  repoRoute("GET /check-suites/{check_suite_id}/check-runs", READ, (call) => listRuns(call, suiteOf(call).runs)),
  repoRoute("POST /check-suites/{check_suite_id}/rerequest", WRITE, (call) =>
    rerequest(call, suiteOf(call), () => announceSuite(call.hub, suiteOf(call), "rerequested", signedIn(call))),
  ),
];

// A commit's checks and statuses, as GraphQL shows them.
import { ApiError } from "../errors.ts";
import { type CheckRun, type CheckSuite, nodeId, type Repo, type Status } from "../model.ts";
import type { Call } from "../route.ts";
import { demand, need } from "../rules/access.ts";
import { latestRuns, latestStatuses, suitesOn } from "../rules/checks.ts";
import { connection, type Slice } from "../timeline.ts";

const runObject = ({ id, suite, output, status, conclusion, ...run }: CheckRun) => ({
  ...run,
  databaseId: id,
  status: status.toUpperCase(),
  conclusion: conclusion?.toUpperCase() ?? null,
  title: output.title,
  summary: output.summary,
  url: `${suite.repo.htmlUrl}/runs/${id}`,
});

const suiteObject = ({ actor }: Call, { id, app, runs }: CheckSuite) => ({
  databaseId: id,
  // REST names a private App beside its check runs, but GraphQL doesn't. All but Actions are private here.
  app() {
    if (actor.kind === "installation" && app.slug !== "github-actions")
      throw new ApiError(403, "Resource not accessible by integration");
    return { databaseId: app.id, slug: app.slug };
  },
  checkRuns: ({ filterBy, ...slice }: Slice & { filterBy?: { checkType?: string } }) =>
    connection((filterBy?.checkType === "ALL" ? runs : latestRuns(runs)).map(runObject), slice),
});

const contextObject = ({ id, state, ...status }: Status) => ({
  ...status,
  id: nodeId("SC", id),
  state: state.toUpperCase(),
  updatedAt: status.createdAt,
});

export const commitObject = (call: Call, repo: Repo, oid: string) => ({
  __typename: "Commit",
  oid,
  checkSuites({ filterBy, ...slice }: Slice & { filterBy?: { appId?: number } }) {
    demand(call.actor, repo, need("read", "checks:read"));
    const suites = suitesOn(repo, oid).filter(({ app }) => (filterBy?.appId ?? app.id) === app.id);
    return connection(
      suites.map((suite) => suiteObject(call, suite)),
      slice,
    );
  },
  status() {
    demand(call.actor, repo, need("read", "statuses:read"));
    const contexts = latestStatuses(repo, oid).map(contextObject);
    return contexts.length > 0 ? { contexts } : null;
  },
});

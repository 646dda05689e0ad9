// A commit's check runs and statuses in GraphQL, given in REST's words so that one function reads both.

import { ACTIONS_APP } from "../policy/checks/standing-checks.ts";
import type { ListedChecks, ListedRun } from "./checks.ts";
import { type Connection, isWhole, pageOf } from "./graphql.ts";

const RUN = "databaseId name status conclusion url startedAt completedAt";
const runs = (fields: string) => `checkRuns(first: 100, filterBy: { checkType: ALL }) ${pageOf(fields)}`;

/** Needs the variable `$app`. A private App isn't named, so Slipway's own suites are asked for by its id. */
export const CHECKS_FRAGMENT = `fragment checks on Commit {
  oid
  own: checkSuites(first: 3, filterBy: { appId: $app }) ${pageOf(`databaseId ${runs(`${RUN} externalId title summary`)}`)}
  checkSuites(first: 40) ${pageOf(`databaseId app { databaseId slug } ${runs(RUN)}`)}
  status { contexts { id context state targetUrl createdAt updatedAt } }
}`;

interface Suite {
  databaseId: number;
  app?: { databaseId: number; slug: string } | null;
  checkRuns: Connection<
    Record<"name" | "status" | "url", string> &
      Record<"conclusion" | "startedAt" | "completedAt", string | null> &
      Partial<Record<"externalId" | "title" | "summary", string | null>> & { databaseId: number }
  >;
}

export interface QueriedCommit {
  oid: string;
  own: Connection<Suite>;
  checkSuites: Connection<Suite>;
  status: {
    contexts: (Record<"id" | "context" | "state" | "createdAt" | "updatedAt", string> & { targetUrl: string | null })[];
  } | null;
}

const runsOf = ({ databaseId: suite, checkRuns }: Suite, app: ListedRun["app"]): ListedRun[] =>
  checkRuns.nodes.map((run) => ({
    id: run.databaseId,
    name: run.name,
    status: run.status.toLowerCase(),
    conclusion: run.conclusion?.toLowerCase() ?? null,
    html_url: run.url,
    started_at: run.startedAt,
    completed_at: run.completedAt,
    external_id: run.externalId ?? null,
    output: { title: run.title ?? null, summary: run.summary ?? null },
    check_suite: { id: suite },
    app,
  }));

/** Leaves out the check runs where they are cut short, or where one's App isn't named. */
export function listedChecks({ own, checkSuites, status }: QueriedCommit, appId: number): Partial<ListedChecks> {
  const others = checkSuites.nodes.filter((suite) => !own.nodes.some((each) => each.databaseId === suite.databaseId));
  const areKnown =
    isWhole(own, checkSuites, ...[...own.nodes, ...others].map(({ checkRuns }) => checkRuns)) &&
    others.every(({ app, checkRuns }) => app || checkRuns.nodes.length === 0);
  const statuses = (status?.contexts ?? []).map((each) => ({
    node_id: each.id,
    context: each.context,
    state: each.state.toLowerCase(),
    target_url: each.targetUrl,
    created_at: each.createdAt,
    updated_at: each.updatedAt,
  }));
  if (!areKnown) return { statuses };
  return {
    statuses,
    runs: [
      ...own.nodes.flatMap((suite) => runsOf(suite, { id: appId })),
      ...others.flatMap((suite) =>
        runsOf(suite, suite.app ? { id: suite.app.databaseId, slug: suite.app.slug } : null),
      ),
    ].sort((a, b) => Number(b.id) - Number(a.id)),
    // Every workflow run has a suite, even one that is held or whose file is invalid.
    ...(others.every(({ app }) => app?.slug !== ACTIONS_APP) && { workflowRuns: [] }),
  };
}

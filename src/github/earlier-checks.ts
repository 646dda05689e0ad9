// Other CI's history: its results on other commits, and the earlier states of a status.

import type { Proposal } from "../policy/checks/other-bases.ts";
import { type ExternalCheck, type Pull, secondsOf } from "../policy/facts.ts";
import { readChecks, STATUS_SOURCE, statusAttempt } from "./checks.ts";
import { CHECKS_FRAGMENT, listedChecks, type QueriedCommit } from "./checks-query.ts";
import { unlessMissing, unlessStatus } from "./errors.ts";
import { LATEST_FIRST, tryQuery } from "./graphql.ts";
import { listAll, listPulls, listStatuses, PAGE_SIZE, type RepoApi, secondsIfAny } from "./repo.ts";

const SAMPLES = 3;

/** Each commit costs about half a point of GraphQL's quota. */
const COMMITS_A_QUERY = 12;

/** For each commit. Empty for one that GitHub no longer has. */
export async function readExternalChecks(api: RepoApi, shas: string[]): Promise<ExternalCheck[][]> {
  if (shas.length === 0) return [];
  const asked = shas.slice(0, COMMITS_A_QUERY).map((sha, index) => [`c${index}`, sha] as const);
  const query = `query($owner: String!, $repo: String!, $app: Int!, ${asked.map(([name]) => `$${name}: GitObjectID!`)}) {
    repository(owner: $owner, name: $repo) { ${asked.map(([name]) => `${name}: object(oid: $${name}) { ...checks }`)} }
  } ${CHECKS_FRAGMENT}`;
  const variables = { ...api.at, app: api.app.id, ...Object.fromEntries(asked) };
  const { data } = await tryQuery<{ repository: Record<string, QueriedCommit | null> }>(api.octokit, query, variables);
  return Promise.all(
    shas.map(async (sha, index) => {
      const commit = data?.repository[`c${index}`];
      const known = commit ? listedChecks(commit, api.app.id) : {};
      return (await unlessStatus([404, 422], readChecks(api, sha, known)))?.external ?? [];
    }),
  );
}

const latest = (states: string) =>
  `pullRequests(states: ${states}, baseRefName: $base, first: ${SAMPLES + 1}, ${LATEST_FIRST}) { nodes { number headRefOid } }`;
const RECENT = `query($owner: String!, $repo: String!, $base: String!) {
  repository(owner: $owner, name: $repo) { closed: ${latest("[CLOSED, MERGED]")} open: ${latest("OPEN")} }
}`;
type Recent = { repository: Record<"closed" | "open", { nodes: { number: number; headRefOid: string }[] }> };

/** The heads of a few closed and a few open pull requests with the same base. */
export async function recentHeads({ octokit, at }: RepoApi, pull: Pull): Promise<string[]> {
  const { data } = await tryQuery<Recent>(octokit, RECENT, { ...at, base: pull.baseBranch });
  const heads = async (state: "closed" | "open") => {
    const query = { state, base: pull.baseBranch, sort: "updated", direction: "desc", per_page: SAMPLES + 1 } as const;
    const listed =
      data?.repository[state].nodes ??
      (await octokit.rest.pulls.list({ ...at, ...query })).data.map(({ number, head }) => ({
        number,
        headRefOid: head.sha,
      }));
    const others = listed.filter(({ number, headRefOid }) => number !== pull.number && headRefOid !== pull.head);
    return others.slice(0, SAMPLES).map(({ headRefOid }) => headRefOid);
  };
  return (await Promise.all([heads("closed"), heads("open")])).flat();
}

type Listed = Pick<Awaited<ReturnType<typeof listPulls>>[number], "number" | "created_at" | "closed_at"> & {
  head: { sha: string };
  base: { ref: string };
};

const proposalOf = ({ number, head, base, created_at, closed_at }: Listed): Proposal => ({
  number,
  head: head.sha,
  baseBranch: base.ref,
  openedAt: secondsOf(created_at),
  closedAt: secondsIfAny(closed_at),
});

/** The pull requests with these numbers, and all those from the same head branch, closed ones included. */
export async function readProposals(
  api: RepoApi,
  { headRepo, headBranch }: Pull,
  numbers: number[],
  known?: Proposal[],
) {
  const owner = headRepo?.fullName.split("/")[0];
  const [fromBranch, named] = await Promise.all([
    owner && !known ? listPulls(api, { state: "all", head: `${owner}:${headBranch}` }) : [],
    Promise.all(numbers.map((pull_number) => unlessMissing(api.octokit.rest.pulls.get({ ...api.at, pull_number })))),
  ]);
  return [...(known ?? []), ...[...fromBranch, ...named.flatMap((answer) => answer?.data ?? [])].map(proposalOf)];
}

/** The open pull requests with this head, from any branch, among the most recently changed page or among all. */
export async function readOpenAtHead({ octokit, at }: RepoApi, head: string, extent: "recent" | "all") {
  const query = { ...at, state: "open", sort: "updated", direction: "desc", per_page: PAGE_SIZE } as const;
  const pulls =
    extent === "all"
      ? await listAll(octokit.rest.pulls.list, query)
      : (await octokit.rest.pulls.list({ ...query, page: 1 })).data;
  const found = pulls.filter((pull) => pull.head.sha === head).map(proposalOf);
  return { found, isComplete: extent === "all" || pulls.length < PAGE_SIZE };
}

/** A status has only the time of its result. Its work began with the pending status just before, if there is one. */
export async function withStatusStarts(api: RepoApi, sha: string, checks: ExternalCheck[]): Promise<ExternalCheck[]> {
  if (!checks.some(({ source }) => source === STATUS_SOURCE)) return checks;
  const statuses = await listStatuses(api, sha);
  const newestFirst = statuses.toSorted((a, b) => Number(b.id) - Number(a.id));
  return checks.map((check) => {
    if (check.source !== STATUS_SOURCE) return check;
    const ofContext = newestFirst.filter(({ context }) => context === check.name);
    const place = ofContext.findIndex((status) => statusAttempt(status) === check.attempt);
    // A start that isn't known counts as an early one.
    if (place < 0) return { ...check, startedAt: undefined };
    const before = ofContext[place + 1];
    return before?.state === "pending" ? { ...check, startedAt: secondsOf(before.created_at) } : check;
  });
}

// What changed lately in a repository, a page at a time, and which changes were Slipway's own.

import type { Octokit } from "@octokit/rest";
import type { RepoRef } from "../lib/pull-ref.ts";
import type { Post } from "../policy/commands/message.ts";
import { type Pull, secondsOf } from "../policy/facts.ts";
import { LATEST_FIRST, tryQuery } from "./graphql.ts";
import { listAll, PAGE_SIZE, type RepoApi } from "./repo.ts";
import { postFrom } from "./thread.ts";

export type ListedPull = Pick<
  Pull,
  "number" | "head" | "baseBranch" | "title" | "body" | "draft" | "labels" | "createdAt" | "updatedAt"
> & { isOpen: boolean };

export interface ListedComment {
  post: Post;
  number: number;
  isOnPull: boolean;
  updatedAt: number;
}

interface Page<Item> {
  items: Item[];
  isLast: boolean;
  readAt: number;
}

function pageOf<Item>(items: Item[], date: string | undefined): Page<Item> {
  if (!date) throw new Error("GitHub's answer has no Date header");
  return { items, isLast: items.length < PAGE_SIZE, readAt: secondsOf(date) };
}

/** Most recently changed first, so a change during paging can repeat a pull request but never hide one. */
export async function changedPulls({ octokit, at }: RepoApi, page: number): Promise<Page<ListedPull>> {
  const order = { state: "all", sort: "updated", direction: "desc" } as const;
  const { data, headers } = await octokit.rest.pulls.list({ ...at, ...order, page, per_page: PAGE_SIZE });
  const items = data.map((pull) => ({
    number: pull.number,
    isOpen: pull.state === "open",
    head: pull.head.sha,
    baseBranch: pull.base.ref,
    title: pull.title,
    body: pull.body ?? "",
    draft: pull.draft ?? false,
    labels: pull.labels.map(({ name }) => name),
    createdAt: secondsOf(pull.created_at),
    updatedAt: secondsOf(pull.updated_at),
  }));
  return pageOf(items, headers.date);
}

/** Comments on issues and pull requests, open or closed, most recently changed last. */
export async function changedComments({ octokit, at }: RepoApi, from: number, page: number) {
  // GitHub words `since` as "after", so the second before is asked for too.
  const since = new Date((from - 1) * 1000).toISOString().replace(".000", "");
  const query = { since, sort: "updated", direction: "asc", page, per_page: PAGE_SIZE } as const;
  const { data, headers } = await octokit.rest.issues.listCommentsForRepo({ ...at, ...query });
  const items = data.map(
    (comment): ListedComment => ({
      post: postFrom("comment", comment, comment.created_at),
      number: Number(comment.issue_url.split("/").at(-1)),
      isOnPull: /\/pull\/\d+#[^/]*$/.test(comment.html_url),
      updatedAt: secondsOf(comment.updated_at),
    }),
  );
  return pageOf(items, headers.date);
}

/** Submitted reviews only. Every inline comment comes with a review. */
export async function reviewStates({ octokit, at }: RepoApi, number: number): Promise<{ id: number; state: string }[]> {
  const reviews = await listAll(octokit.rest.pulls.listReviews, { ...at, pull_number: number });
  return reviews
    .filter(({ submitted_at }) => submitted_at)
    .map(({ id, state }) => ({ id: Number(id), state: state.toLowerCase() }));
}

/** What a client's writes did to a pull request, so that a sweep doesn't take them for somebody else's. */
export interface OwnWrites {
  /** By GitHub's clock. */
  lastAt: number;
  /** True for added labels, false for removed ones. */
  labels: Map<string, boolean>;
}

export const noOwnWrites = (): OwnWrites => ({ lastAt: 0, labels: new Map() });

/** Has the client note its writes in `writes`. */
export function followOwnWrites(api: RepoApi, number: number, writes: OwnWrites): RepoApi {
  const { octokit } = api;
  octokit.hook.after("request", ({ headers }, { method, url, issue_number, labels, name }) => {
    if (method === "GET" || !/\/(issues|pulls)\//.test(url)) return;
    if (headers.date) writes.lastAt = Math.max(writes.lastAt, secondsOf(headers.date));
    if (issue_number !== number || !url.includes("/labels")) return;
    for (const label of [labels ?? name].flat()) writes.labels.set(String(label).toLowerCase(), method !== "DELETE");
  });
  return api;
}

/** Two lists for each make one point of GraphQL's quota. */
const REPOSITORIES_A_QUERY = 50;
const LATEST = `(first: 1, ${LATEST_FIRST}) { nodes { updatedAt } }`;
type Latest = { databaseId: number } & Record<"pullRequests" | "issues", { nodes: { updatedAt: string }[] }>;

/** By repository, when an issue or a pull request last changed, or 0. One that GitHub doesn't answer for is left out. */
export async function lastChanges(octokit: Octokit, repos: RepoRef[]): Promise<Map<number, number>> {
  const changes = new Map<number, number>();
  for (let start = 0; start < repos.length; start += REPOSITORIES_A_QUERY) {
    const asked = repos
      .slice(start, start + REPOSITORIES_A_QUERY)
      .map(
        ({ owner, repo }, index) =>
          `r${index}: repository(owner: ${JSON.stringify(owner)}, name: ${JSON.stringify(repo)}) { ...latest }`,
      );
    const query = `query { ${asked} } fragment latest on Repository { databaseId pullRequests${LATEST} issues${LATEST} }`;
    const { data = {} } = await tryQuery<Record<string, Latest>>(octokit, query, {});
    for (const { databaseId, pullRequests, issues } of Object.values(data)) {
      const times = [...pullRequests.nodes, ...issues.nodes].map(({ updatedAt }) => secondsOf(updatedAt));
      changes.set(databaseId, Math.max(0, ...times));
    }
  }
  return changes;
}

// Queries that only save calls. Where one fails or is cut short, its caller reads the same facts through REST.

import type { Octokit } from "@octokit/rest";
import { secondsOf } from "../policy/facts.ts";

export interface Connection<Node> {
  nodes: Node[];
  pageInfo: { hasNextPage: boolean };
}

/** The selection of a `Connection`. */
export const pageOf = (fields: string): string => `{ pageInfo { hasNextPage } nodes { ${fields} } }`;

export const isWhole = (...connections: Connection<unknown>[]): boolean =>
  connections.every(({ pageInfo }) => !pageInfo.hasNextPage);

export type Actor = { __typename: string; login: string } | null;
export const ACTOR = "{ __typename login }";

/** As REST has it. GraphQL leaves out a bot's suffix, and a person may have the name that remains. */
export const userFrom = (actor: Actor) =>
  actor && { type: actor.__typename, login: actor.__typename === "Bot" ? `${actor.login}[bot]` : actor.login };

export interface QueryError {
  type?: string;
  message: string;
  path?: (string | number)[];
}

/** An App may be denied these, which are then null: another owner's private App, and a team. */
const isWithheld = ({ type, path }: QueryError) =>
  type === "FORBIDDEN" && ["app", "requestedReviewer"].includes(String(path?.at(-1)));

interface Answer<Data> {
  data?: Data;
  errors: QueryError[];
  /** By GitHub's clock. */
  readAt: number;
}

/** `data` is given only where nothing but a private App or a team is missing from it. Never throws. */
export async function tryQuery<Data>(octokit: Octokit, query: string, variables: object): Promise<Answer<Data>> {
  // Not `octokit.graphql`, which drops the Date header.
  const baseUrl = octokit.request.endpoint.DEFAULTS.baseUrl.replace(/\/api\/v3$/, "/api");
  const response = await octokit.request("POST /graphql", { baseUrl, query, variables }).catch(() => undefined);
  const { data, errors = [] }: Partial<Answer<Data>> = response?.data ?? {};
  const readAt = secondsOf(response?.headers.date ?? "");
  return { data: readAt && errors.every(isWithheld) ? data : undefined, errors, readAt };
}

export const LATEST_FIRST = "orderBy: { field: UPDATED_AT, direction: DESC }";

import type { Worth } from "../policy/allowance.ts";

interface GitHubError extends Error {
  status: number;
  request: unknown;
  response?: { headers: Record<string, string | number | undefined>; data: unknown };
}

export const isGitHubError = (error: unknown, ...statuses: number[]): error is GitHubError =>
  error instanceof Error &&
  error.name === "HttpError" &&
  "status" in error &&
  (statuses.length === 0 || statuses.includes(Number(error.status)));

export async function unlessStatus<T>(statuses: number[], request: Promise<T>): Promise<T | undefined> {
  try {
    return await request;
  } catch (error) {
    if (isGitHubError(error, ...statuses) && !isForNow(error)) return undefined;
    throw error;
  }
}

export const unlessMissing = <T>(request: Promise<T>): Promise<T | undefined> => unlessStatus([404, 410], request);

/** GitHub's own sentence, without the link that Octokit appends. */
export const reasonOf = (error: GitHubError): string =>
  error.message.replace(/ - https?:\/\/\S+$/, "").replace(/\.$/, "");

/** How long GitHub asks us to stay away, in milliseconds; undefined when this is no rate limit. */
export function rateLimitDelay(error: unknown): number | undefined {
  if (error instanceof Throttled) return error.delayMs;
  if (!isGitHubError(error, 403, 429)) return undefined;
  const headers = error.response?.headers ?? {};
  if (headers["retry-after"] !== undefined) return Number(headers["retry-after"]) * 1000;
  if (String(headers["x-ratelimit-remaining"]) === "0")
    return Math.max(1000, Number(headers["x-ratelimit-reset"]) * 1000 - Date.now());
  return error.status === 429 || /rate limit/i.test(error.message) ? 60_000 : undefined;
}

/** A rate limit, an archived repository or a suspended installation: the same request may work later. */
const isForNow = (error: GitHubError): boolean =>
  rateLimitDelay(error) !== undefined || (error.status === 403 && /archived|suspended/i.test(error.message));

/** GitHub understood the request and refused, so a retry would change nothing. */
export const isRefusal = (error: unknown): error is GitHubError =>
  isGitHubError(error, 403, 404, 405, 409, 410, 422) && !isForNow(error);

/** The request was not sent, because of a rate limit. The work is requeued, so that it doesn't hold a worker. */
export class Throttled extends Error {
  readonly delayMs: number;

  constructor(delayMs: number) {
    super(`GitHub's allowance is spent for the next ${Math.ceil(delayMs / 1000)} s`);
    this.delayMs = delayMs;
  }
}

/** The write was not sent, since the allowance is kept for worthier ones. The work waits in line for its turn. */
export class HeldBack extends Throttled {
  readonly worth: Worth;

  constructor(delayMs: number, worth: Worth) {
    super(delayMs);
    this.worth = worth;
  }
}

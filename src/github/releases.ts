// Releases, and the merged pull requests that their notes are made from.
import { inBatches } from "../lib/collections.ts";
import { bareClient, withinTimeLimit } from "./clients.ts";
import { unlessStatus } from "./errors.ts";
import { ACTOR, type Actor, type QueryError, userFrom } from "./graphql.ts";
import { listAll, type RepoApi } from "./repo.ts";

type Client = Pick<RepoApi, "octokit" | "at">;

/** A client with a person's own token. Throws unless that may read the repository. */
export async function openWithToken(apiUrl: string, token: string, at: RepoApi["at"]): Promise<RepoApi["octokit"]> {
  const octokit = bareClient(apiUrl);
  octokit.hook.wrap("request", (send, options) =>
    withinTimeLimit(async (signal) => {
      options.headers.authorization = `token ${token}`;
      options.request = { ...options.request, signal };
      return send(options);
    }),
  );
  await octokit.rest.repos.get(at);
  return octokit;
}

export interface MergedPull {
  number: number;
  title: string;
  body: string;
  author: string;
  labels: string[];
  headBranch: string;
  head: string;
}

interface Queried extends Record<"title" | "body" | "state" | "headRefName" | "headRefOid", string> {
  number: number;
  author: Actor;
  labels: { nodes: { name: string }[] };
}

const IN_A_QUERY = 50;
const FIELDS = `number state title body headRefName headRefOid author ${ACTOR} labels(first: 100) { nodes { name } }`;

async function queryPulls({ octokit, at }: Client, numbers: number[]): Promise<Queried[]> {
  const pulls = numbers.map((number) => `p${number}: pullRequest(number: ${number}) { ${FIELDS} }`).join(" ");
  const query = `query($owner: String!, $repo: String!) { repository(owner: $owner, name: $repo) { ${pulls} } }`;
  type Data = { repository: Record<string, Queried | null> };
  const { repository } = await octokit
    .graphql<Data>(query, at)
    // A commit's title can name an issue, or another repository's pull request.
    .catch((error: { data?: Data; errors?: QueryError[] }) =>
      error.data?.repository && error.errors?.every(({ type }) => type === "NOT_FOUND")
        ? error.data
        : Promise.reject(error),
    );
  return Object.values(repository).filter((pull) => pull !== null);
}

/** Leaves out the numbers that aren't merged pull requests. */
export async function readMergedPulls(api: Client, wanted: number[]): Promise<MergedPull[]> {
  // GraphQL's integers have 32 bits.
  const numbers = wanted.filter((number) => number < 2 ** 31);
  const pulls: Queried[] = [];
  for (let at = 0; at < numbers.length; at += IN_A_QUERY)
    pulls.push(...(await queryPulls(api, numbers.slice(at, at + IN_A_QUERY))));
  return pulls
    .filter(({ state }) => state === "MERGED")
    .map(({ number, title, body, author, labels, headRefName: headBranch, headRefOid: head }) => ({
      ...{ number, title, body, headBranch, head },
      author: userFrom(author)?.login ?? "ghost",
      labels: labels.nodes.map(({ name }) => name),
    }));
}

/** For each commit, the pull request that landed it. A rebased commit's message doesn't say. */
export const pullsThatLanded = ({ octokit, at }: Client, commits: string[]): Promise<(number | undefined)[]> =>
  inBatches(commits, async (commit_sha) => {
    const answer = await unlessStatus(
      [404, 422],
      octokit.rest.repos.listPullRequestsAssociatedWithCommit({ ...at, commit_sha }),
    );
    return answer?.data.find(({ merged_at }) => merged_at)?.number;
  });

/** Drafts count too, and only the list has them. */
export const hasRelease = async ({ octokit, at }: Client, tag: string): Promise<boolean> =>
  (await listAll(octokit.rest.repos.listReleases, at)).some(({ tag_name }) => tag_name === tag);

export async function draftRelease({ octokit, at }: Client, tag: string, body: string, prerelease: boolean) {
  await octokit.rest.repos.createRelease({ ...at, tag_name: tag, name: tag, body, prerelease, draft: true });
}

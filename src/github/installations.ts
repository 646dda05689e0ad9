// Where the App is installed. A repository is found by its id, since its name may have passed to another.
import { setTimeout as pause } from "node:timers/promises";
import type { Octokit } from "@octokit/rest";
import type { RepoRef } from "../lib/pull-ref.ts";
import type { GitHubApp } from "./app.ts";
import { timeLimit } from "./clients.ts";
import { isGitHubError } from "./errors.ts";
import { allPages } from "./repo.ts";

interface Installation {
  id: number;
  owner: string;
  isSuspended: boolean;
}

export type Whereabouts = RepoRef & { archived: boolean };

/** A 422 says that the repository was removed. A bare 404 may be a mistake. */
const MISSING_PAUSES_MS = [100, 400];

/** Requests a token for just that repository: the response describes it, and can't be stale as an older token can. */
export async function findInInstallation(
  github: GitHubApp,
  installationId: number,
  repoId: number,
  [wait, ...further] = MISSING_PAUSES_MS,
): Promise<Whereabouts | "suspended" | undefined> {
  try {
    const { data } = await (await github.asApp()).rest.apps.createInstallationAccessToken({
      installation_id: installationId,
      repository_ids: [repoId],
      permissions: { metadata: "read" },
      request: timeLimit(),
    });
    const found = data.repositories?.find(({ id }) => id === repoId);
    if (!found) throw new Error("GitHub gave a token for a repository without describing it");
    return { installationId, repoId, owner: found.owner.login, repo: found.name, archived: found.archived };
  } catch (error) {
    if (isGitHubError(error, 403) && /suspended/i.test(error.message)) return "suspended";
    if (isGitHubError(error, 404) && wait)
      return pause(wait).then(() => findInInstallation(github, installationId, repoId, further));
    if (isGitHubError(error, 404, 422)) return undefined;
    throw error;
  }
}

export async function listInstallations(github: GitHubApp): Promise<Installation[]> {
  const { apps } = (await github.asApp()).rest;
  const all = await allPages(async (page) => (await apps.listInstallations({ ...page, request: timeLimit() })).data);
  return all.map(({ id, account, suspended_at }) => ({
    id,
    owner: account?.login ?? "",
    isSuspended: Boolean(suspended_at),
  }));
}

export interface ListedRepo {
  ref: RepoRef;
  /** Changes with every push, and with the default branch. */
  version: string;
}

export const listRepos = (octokit: Octokit, installationId: number): Promise<ListedRepo[]> =>
  allPages(async (page) => {
    const { data } = await octokit.rest.apps.listReposAccessibleToInstallation(page);
    return data.repositories.map(({ id, owner, name, pushed_at, default_branch }) => ({
      ref: { installationId, repoId: id, owner: owner.login, repo: name },
      version: `${pushed_at} ${default_branch}`,
    }));
  });

export const installedRepos = async (octokit: Octokit, installationId: number): Promise<RepoRef[]> =>
  (await listRepos(octokit, installationId)).map(({ ref }) => ref);

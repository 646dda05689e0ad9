import { LRUCache } from "lru-cache";
import { upTo } from "../lib/collections.ts";
import { unlessStatus } from "./errors.ts";
import type { RepoApi } from "./repo.ts";

/** Neither answer has an ETag, so GitHub would charge for each on every reconcile. */
const answers = new LRUCache<string, boolean>({ ...upTo(10_000), ttl: 5 * 60_000 });

/** An answer is reused only for the same head, and never where `isFresh`. */
export interface Occasion {
  head: string;
  isFresh: boolean;
}

/** For an organisation other than the installation's, GitHub redirects to its public members. */
async function isMember({ octokit, at }: RepoApi, org: string, username: string, { head, isFresh }: Occasion) {
  const key = `${at.owner} ${org} ${username} ${head}`.toLowerCase();
  const known = isFresh ? undefined : answers.get(key);
  if (known !== undefined) return known;
  const answer = await unlessStatus([403, 404], octokit.rest.orgs.checkMembershipForUser({ org, username }));
  const found = Number(answer?.status) === 204;
  answers.set(key, found);
  return found;
}

export async function isMemberOfAny(api: RepoApi, orgs: string[], login: string, occasion: Occasion): Promise<boolean> {
  for (const org of orgs) if (await isMember(api, org, login, occasion)) return true;
  return false;
}

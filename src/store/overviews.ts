// Where each repository is, and what the pages show of pull requests.
import { type PullRef, pullKey, type RepoRef } from "../lib/pull-ref.ts";
import { hasName, sameName } from "../lib/text/patterns.ts";
import type { Overview, PullHistory } from "../policy/overview.ts";
import { type Lease, setField } from "./lease.ts";
import { encode, Store } from "./store.ts";

const REPOSITORIES = "slipway:repositories";
const KEEP_CLOSED_SECONDS = String(30 * 86_400);

const openKey = ({ repoId }: RepoRef) => `slipway:overviews:${repoId}`;
const historyKey = (pull: PullRef) => `slipway:history:${pullKey(pull)}`;

export interface Dormancy {
  reason: "archived" | "suspended";
  sinceMs: number;
  checkedAtMs: number;
}

export interface KnownRepo extends RepoRef {
  /** While this is set, the repository's reconciles wait. */
  dormant?: Dormancy;
  /** As `owner/repo`, oldest first. Comments and checks still link to these. */
  formerNames?: string[];
}

export class OverviewStore extends Store {
  /** Sorted by their last known names. */
  async repositories(): Promise<KnownRepo[]> {
    const repos = await this.readFields<KnownRepo>(REPOSITORIES);
    return repos.sort((a, b) => `${a.owner}/${a.repo}`.localeCompare(`${b.owner}/${b.repo}`));
  }

  repository(repoId: number): Promise<KnownRepo | undefined> {
    return this.readField(REPOSITORIES, repoId);
  }

  /** When a name has passed to another repository, gives the newer one. A former name counts while nothing has it. */
  async repositoryNamed(owner: string, repo: string): Promise<RepoRef | undefined> {
    const all = (await this.repositories()).sort((a, b) => b.repoId - a.repoId);
    const name = `${owner}/${repo}`;
    return (
      all.find((each) => sameName(`${each.owner}/${each.repo}`, name)) ??
      all.find(({ owner: now, firstName = "", formerNames = [`${now}/${firstName}`] }) => hasName(formerNames, name))
    );
  }

  async noteRepository(known: KnownRepo): Promise<void> {
    const { installationId, repoId, owner, repo, firstName, formerNames, shadowedAs, dormant } = known;
    const text = encode({ installationId, repoId, owner, repo, firstName, formerNames, shadowedAs, dormant });
    await this.redis.hset(REPOSITORIES, String(repoId), text);
  }

  async forgetRepository({ repoId }: RepoRef): Promise<void> {
    await this.redis.hdel(REPOSITORIES, String(repoId));
  }

  /** The newest first. */
  async openPulls(repo: RepoRef): Promise<Overview[]> {
    return (await this.readFields<Overview>(openKey(repo))).sort((a, b) => b.number - a.number);
  }

  history(pull: PullRef): Promise<PullHistory | undefined> {
    return this.read(historyKey(pull));
  }

  save(lease: Lease, pull: PullRef, history: PullHistory): Promise<void> {
    const { overview } = history;
    const isOpen = overview.state === "open";
    return lease.write([
      setField(openKey(pull), pull, isOpen ? overview : undefined),
      ["SET", historyKey(pull), encode(history), ...(isOpen ? [] : ["EX", KEEP_CLOSED_SECONDS])],
    ]);
  }

  remove(lease: Lease, pull: PullRef): Promise<void> {
    return lease.write([setField(openKey(pull), pull, undefined), ["DEL", historyKey(pull)]]);
  }
}

import type { Redis } from "ioredis";
import type { Logger } from "pino";
import type { ConfigSchema } from "../../config/schema.ts";
import type { Settings } from "../../config/settings.ts";
import type { Mirrors } from "../../git/mirror.ts";
import type { GitHubApp } from "../../github/app.ts";
import { findInInstallation } from "../../github/installations.ts";
import type { Cluster } from "../../k8s/cluster.ts";
import type { Clusters } from "../../k8s/clusters.ts";
import type { Problem } from "../../lib/problem.ts";
import type { PullRef, RepoRef } from "../../lib/pull-ref.ts";
import type { Surges } from "../../lib/surge.ts";
import { matchesName, matchesRepository } from "../../lib/text/patterns.ts";
import type { Worth } from "../../policy/allowance.ts";
import type { CommandSet } from "../../policy/commands/command-set.ts";
import type { ResultStorage } from "../../results/index.ts";
import type { ClusterStore } from "../../store/clusters.ts";
import type { EnvironmentStore } from "../../store/environments.ts";
import type { FlakeStore } from "../../store/flakes.ts";
import type { HeldStore } from "../../store/held.ts";
import type { Lease } from "../../store/lease.ts";
import type { MergeQueueStore } from "../../store/merge-queues.ts";
import type { OverviewStore } from "../../store/overviews.ts";
import type { PullStore } from "../../store/pulls.ts";
import type { PushStore } from "../../store/pushes.ts";
import type { Controller, WorkQueues } from "../../store/queues.ts";
import type { RepoStore } from "../../store/repos.ts";
import type { ScheduleStore } from "../../store/schedules.ts";
import type { ShadowStore } from "../../store/shadow.ts";
import type { SlotStore } from "../../store/slots.ts";
import type { ThrottleStore } from "../../store/throttle.ts";

/** Everything that a worker can reach. */
export interface Services {
  commands: CommandSet;
  configSchema: ConfigSchema;
  settings: Settings;
  log: Logger;
  redis: Redis;
  pulls: PullStore;
  repos: RepoStore;
  pushes: PushStore;
  schedules: ScheduleStore;
  overviews: OverviewStore;
  mergeQueues: MergeQueueStore;
  shadows: ShadowStore;
  slots: SlotStore;
  flakes: FlakeStore;
  storage: ResultStorage;
  workQueues: WorkQueues;
  surges: Surges;
  github: GitHubApp;
  throttle: ThrottleStore;
  held: HeldStore;
  mirrors: Mirrors;
  environments: EnvironmentStore;
  throwaways: ClusterStore;
  /** The cluster that jobs run on. */
  cluster: Cluster | undefined;
  /** The jobs' cluster, and the others that staging may use. */
  clusters: Clusters;
}

/** One reconcile, by one controller, of one pull request. */
export interface ReconcileContext extends Services {
  ref: PullRef;
  lease: Lease;
  /** How many reconciles in a row have thrown. */
  failures: number;
  /** The last reconcile left work undone: it threw, was killed, or had a write held back. */
  resumed: boolean;
  /** It threw or was killed, so it may have stored a spec without enqueuing its controller. */
  wasCutShort: boolean;
  /** What its writes are worth, unless its plan says otherwise. */
  worth: Worth;
  /** Asks another controller to reconcile the same pull request. */
  enqueue(controller: Controller): Promise<void>;
  /** Throws unless `ref` still names its repository. Call before giving up, or acting on a name alone. */
  assertUnmoved(): Promise<void>;
}

/** Does what can be done now without waiting, and says in how many milliseconds to requeue, if at all. */
export type Reconciler = (ctx: ReconcileContext) => Promise<number | undefined>;

export const NO_CLUSTER: Problem = {
  cause: "This Slipway server has no Kubernetes cluster.",
  remedy: "Its owner can set `KUBECONFIG`, or run it in a cluster.",
};

type Server = Pick<Services, "settings" | "github">;

async function allowedPatterns({ settings, github }: Server): Promise<string[]> {
  // An enterprise's App can be installed only inside that enterprise.
  return settings.allowedRepos ?? [(await github.identity()).owner ?? "*"];
}

/** The server's owner decides who is served: by default, only the App's owner. */
export async function isAllowed(services: Server, repo: Pick<RepoRef, "owner" | "repo">): Promise<boolean> {
  return matchesRepository(await allowedPatterns(services), repo);
}

/** A late webhook may carry a name that the repository no longer has. */
export async function isServed(services: Services, repo: RepoRef): Promise<boolean> {
  const current = (await isAllowed(services, repo)) ? repo : await services.overviews.repository(repo.repoId);
  return current !== undefined && (await isAllowed(services, current)) && isInstalled(services, current);
}

/** A public repository stays readable once the App is removed. The removal webhook may be stale, so GitHub decides. */
async function isInstalled(services: Services, repo: RepoRef): Promise<boolean> {
  const { repos, github } = services;
  if (!(await repos.wasRemoved(repo))) return true;
  const found = await findInInstallation(github, repo.installationId, repo.repoId);
  if (typeof found !== "object" || !(await isAllowed(services, found))) return false;
  await repos.forgetRemoval(repo);
  return true;
}

export async function servesAnyOf(services: Services, owner: string): Promise<boolean> {
  const owners = (await allowedPatterns(services)).map((each) => each.replace(/\/.*/, ""));
  return matchesName(owners, owner);
}

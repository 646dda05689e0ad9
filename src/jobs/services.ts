import type { Redis } from "ioredis";
import type { Logger } from "pino";
import type { Probot } from "probot";
import type { Settings } from "../config/settings.ts";
import { MAIN_CLUSTER } from "../config/staging-grant.ts";
import type { Services } from "../features/shared/services.ts";
import { Mirrors } from "../git/mirror.ts";
import { GitHubApp } from "../github/app.ts";
import { openClusters } from "../k8s/clusters.ts";
import { Surges } from "../lib/surge.ts";
import { openStorage } from "../results/index.ts";
import { ClusterStore } from "../store/clusters.ts";
import { EnvironmentStore } from "../store/environments.ts";
import { FlakeStore } from "../store/flakes.ts";
import { gitHubCache } from "../store/github-cache.ts";
import { HeldStore } from "../store/held.ts";
import { MergeQueueStore } from "../store/merge-queues.ts";
import { OverviewStore } from "../store/overviews.ts";
import { PullStore } from "../store/pulls.ts";
import { PushStore } from "../store/pushes.ts";
import { WorkQueues } from "../store/queues.ts";
import { RepoStore } from "../store/repos.ts";
import { ScheduleStore } from "../store/schedules.ts";
import { ShadowStore } from "../store/shadow.ts";
import { SlotStore } from "../store/slots.ts";
import { ThrottleStore } from "../store/throttle.ts";
import { COMMANDS, CONFIG_SCHEMA } from "./features.ts";

export function createServices(settings: Settings, probot: Probot, redis: Redis, log: Logger): Services {
  const throttle = new ThrottleStore(redis, settings.github);
  const github = new GitHubApp(probot, settings.github, {
    throttle,
    ...gitHubCache(redis, settings.github.privateKey),
  });
  const clusters = openClusters(settings);
  return {
    commands: COMMANDS,
    configSchema: CONFIG_SCHEMA,
    settings,
    log,
    redis,
    github,
    throttle,
    held: new HeldStore(redis),
    clusters,
    cluster: clusters.get(MAIN_CLUSTER),
    environments: new EnvironmentStore(redis),
    throwaways: new ClusterStore(redis),
    pulls: new PullStore(redis),
    repos: new RepoStore(redis),
    pushes: new PushStore(redis),
    schedules: new ScheduleStore(redis),
    overviews: new OverviewStore(redis),
    mergeQueues: new MergeQueueStore(redis),
    shadows: new ShadowStore(redis),
    slots: new SlotStore(redis, settings.maxPods),
    flakes: new FlakeStore(redis),
    storage: openStorage(settings),
    workQueues: new WorkQueues(redis),
    surges: new Surges(),
    mirrors: new Mirrors(
      settings.dataDir,
      settings.github.webUrl,
      (id) => github.token(id),
      settings.extraCaFile,
      settings.github.shadow,
    ),
  };
}

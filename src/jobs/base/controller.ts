// After a push to a base branch, finds in the mirror which pull requests it changes, and enqueues only those.

import { loadConfig } from "../../config/load.ts";
import type { ReadFile } from "../../config/location.ts";
import { isInterruption } from "../../features/shared/retry.ts";
import { isServed, type ReconcileContext, type Reconciler } from "../../features/shared/services.ts";
import { compare } from "../../git/compare.ts";
import { filesChanged } from "../../git/contents.ts";
import type { Mirror } from "../../git/mirror.ts";
import { loadOwners } from "../../git/owners.ts";
import { fileReader } from "../../github/repository.ts";
import { groupBy } from "../../lib/collections.ts";
import type { PullRef } from "../../lib/pull-ref.ts";
import { leaseName } from "../../store/held.ts";
import { isLeased } from "../../store/lease.ts";
import { greenGates, hasGreenGate, type OpenPull } from "../../store/repos.ts";
import { comparisonHash, isRuleFile, rulesHash } from "./plan/footing.ts";

/** A reconcile makes about five requests, and GitHub allows 900 a minute. */
const SPACING_MS = 600;

interface Base {
  tip: string;
  rules: string;
  /** Has the tip. */
  mirror: Mirror;
  /** Whether a file that holds rules differs from that earlier tip. */
  hasNewRules(since: string): Promise<boolean>;
}

export const reconcileBases: Reconciler = async (ctx) => {
  const { github, repos, redis, workQueues, settings, ref } = ctx;
  if (!(await isServed(ctx, ref))) return undefined;
  const read = once(fileReader(await github.repo(ref)));
  const green = new Set((await greenGates(redis, ref)).map(({ number }) => number));
  // A green gate may have to close.
  const open = (await repos.openPulls(ref)).sort((a, b) => Number(green.has(b.number)) - Number(green.has(a.number)));
  const spacingMs = settings.github.writesPerMinute && SPACING_MS;
  let enqueued = 0;
  for (const [branch, pulls] of groupBy(open, ({ baseBranch }) => baseBranch)) {
    const base = await unlessInDoubt(readBase(ctx, branch, read));
    for (const each of pulls) {
      const pull = { ...ref, number: each.number };
      if (await mayWait(ctx, pull, each, base)) continue;
      if (await hasGreenGate(redis, pull)) await workQueues.urgently({ pull });
      else await workQueues.inBackground({ pull }, spacingMs * enqueued++);
    }
  }
  await ctx.mirrors.of(ref).release();
  return undefined;
};

/** Whatever can't be told here is left to the pull request's own reconcile, which reports the reason. */
const unlessInDoubt = <T>(work: Promise<T>): Promise<T | undefined> =>
  work.catch((error: unknown) => (isInterruption(error) ? Promise.reject(error) : undefined));

/** Reads each file once for all the branches. */
function once(read: ReadFile): ReadFile {
  const files = new Map<string, ReturnType<ReadFile>>();
  return (location) => {
    const file = files.get(JSON.stringify(location)) ?? read(location);
    files.set(JSON.stringify(location), file);
    return file;
  };
}

async function readBase({ mirrors, configSchema, ref }: ReconcileContext, branch: string, read: ReadFile) {
  const mirror = mirrors.of(ref);
  const [found, { config, problems }] = await Promise.all([
    mirror.resolve(branch),
    loadConfig(configSchema, ref, read, branch),
  ]);
  if (!found?.isBranch) return undefined;
  const tip = found.sha;
  await mirror.fetch(tip);
  // `OWNERS_ALIASES` may be a link to a file of any name.
  const linked = (await loadOwners(mirror.dir, tip, "owners"))?.files ?? [];
  const verdicts = new Map<string, boolean>([[tip, false]]);
  return {
    ...{ tip, mirror, rules: rulesHash({ config, configProblems: problems }) },
    async hasNewRules(since) {
      const isNew =
        verdicts.get(since) ??
        (await filesChanged(mirror.dir, since, tip)).some((path) => isRuleFile(path) || linked.includes(path));
      verdicts.set(since, isNew);
      return isNew;
    },
  } satisfies Base;
}

async function mayWait(ctx: ReconcileContext, pull: PullRef, open: OpenPull, base: Base | undefined): Promise<boolean> {
  const { redis, held, pulls } = ctx;
  // A reconcile that is under way may have read the earlier tip, and has yet to store what it found.
  if (await isLeased(redis, leaseName("pull", pull))) return false;
  if (await held.find("pull", pull)) {
    // Its footing may be older than its gate. It is read again at its turn, which will do while it is far from a merge.
    const record = await pulls.record(pull);
    return !record?.gate?.isClear && !record?.gate?.mayBeGreen && !record?.ledger.length;
  }
  return base !== undefined && (await unlessInDoubt(standsAsBefore(ctx, pull, open, base))) === true;
}

async function standsAsBefore(ctx: ReconcileContext, pull: PullRef, { head }: OpenPull, base: Base): Promise<boolean> {
  const { repos, mirrors } = ctx;
  const digest = await repos.digest(pull, pull.number);
  const footing = digest?.head === head ? digest.footing : undefined;
  if (footing?.rules !== base.rules || (await base.hasNewRules(footing.tip))) return false;
  if (footing.tip === base.tip) return true;
  // The tip is there already, and fetching it for each pull request would take a request each.
  const mirror = { ...base.mirror, fetch: () => mirrors.of(pull).fetch(head) };
  return comparisonHash(await compare(mirror, base.tip, head)) === footing.comparison;
}

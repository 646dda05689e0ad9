// The controller of a repository's pushes: specifies their jobs for the runs controller, and shows the results.

import { isDeepStrictEqual } from "node:util";
import { isGitHubError } from "../../../github/errors.ts";
import type { RepoApi } from "../../../github/repo.ts";
import { readRepository } from "../../../github/repository.ts";
import { groupBy } from "../../../lib/collections.ts";
import type { Build, PushInboxEvent, PushRecord, Rerun } from "../../../store/pushes.ts";
import { isServed, type ReconcileContext, type Reconciler } from "../../shared/services.ts";
import { isOwnBranch, refKey, rerunJobs, tidied } from "../plan/push-builds.ts";
import { isCheckOf, showJob } from "./checks.ts";
import { followBranch } from "./follow.ts";
import { followTag } from "./follow-tag.ts";

const emptyRecord = (): PushRecord => ({ builds: [], seen: [], runs: [] });

export const reconcilePushes: Reconciler = async (ctx) => {
  const { pushes, pulls, ref, lease } = ctx;
  const [inbox, stored = emptyRecord()] = await Promise.all([pushes.inbox(ref), pushes.record(ref)]);
  if (ctx.wasCutShort) await ctx.enqueue("runs");
  let savedRuns = stored.runs;
  const save = async (record: PushRecord) => {
    const tidy = tidied(record);
    await pushes.save(lease, ref, tidy, inbox.ids);
    if (!isDeepStrictEqual(tidy.runs, savedRuns)) await ctx.enqueue("runs");
    savedRuns = tidy.runs;
  };
  const abandon = async () => {
    await save(emptyRecord());
    await ctx.mirrors.of(ref).release();
    return undefined;
  };
  await ctx.assertUnmoved();
  if (!(await isServed(ctx, ref))) return abandon();

  const api = await ctx.github.repo(ref, lease, ctx.worth);
  const record = structuredClone(stored);
  try {
    await takeInbox(ctx, api, record, inbox.events);
    await save(record);
    const results = await pulls.runResults(ref);
    for (const build of record.builds) {
      // One job's end can start or cancel another.
      for (let moved = true; moved; ) {
        moved = false;
        for (const job of build.jobs) moved = (await showJob(api, ctx.settings, build, job, results)) || moved;
        if (moved) await save(record);
      }
    }
  } catch (error) {
    if (isGitHubError(error, 404) && (await isGone(api))) return abandon();
    throw error;
  }
  if (record.builds.length > 0 && savedRuns.length === 0) await ctx.mirrors.of(ref).release();
  return undefined;
};

async function takeInbox(
  ctx: ReconcileContext,
  api: RepoApi,
  record: PushRecord,
  events: PushInboxEvent[],
): Promise<void> {
  const fresh = events.filter(({ key }) => !record.seen.includes(key));
  await followPushes(ctx, api, record, fresh);
  for (const event of fresh) if (event.type === "rerun") rerun(record, event);
  record.seen.push(...fresh.map(({ key }) => key));
}

export async function followPushes(ctx: ReconcileContext, api: RepoApi, record: PushRecord, events: PushInboxEvent[]) {
  const pushed = events.filter((event) => event.type === "pushed");
  const toBranches = pushed.filter(({ branch, isTag }) => !isTag && !isOwnBranch(branch));
  const toTags = pushed.filter(({ isTag }) => isTag);
  for (const [branch, pushes] of groupBy(toBranches, ({ branch }) => branch))
    await followBranch(ctx, api, record, branch, pushes);
  for (const [tag, pushes] of groupBy(toTags, ({ branch }) => branch)) await followTag(ctx, api, record, tag, pushes);
}

function rerun(record: PushRecord, { sha, externalId }: Rerun): void {
  // A tag that has moved or gone isn't released again, and an unread one starts only from its own checks.
  const mayRun = ({ tag, isTip }: Build) => !tag || (isTip && (externalId !== undefined || tag.obstacle !== "unread"));
  const builds = record.builds.filter((build) => build.sha === sha && mayRun(build));
  for (const build of new Map(builds.map((each) => [refKey(each), each])).values()) {
    const asked = build.jobs.filter((job) => (externalId ? isCheckOf(build, job, externalId) : job.ended !== "passed"));
    rerunJobs(record, build, asked);
  }
}

const isGone = (api: RepoApi): Promise<boolean> =>
  readRepository(api).then(
    (repository) => !repository,
    () => false,
  );

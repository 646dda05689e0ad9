// Works out which jobs a pushed tag needs. GitHub says what the tag names, and the webhook who made it so.

import { loadConfig } from "../../../config/load.ts";
import { isReachable } from "../../../git/compare.ts";
import { branchTip, protectedTips, readTag } from "../../../github/refs.ts";
import type { RepoApi } from "../../../github/repo.ts";
import { fileReader, readRepository } from "../../../github/repository.ts";
import { unique } from "../../../lib/collections.ts";
import { runDefinitions } from "../../../policy/runs/definitions.ts";
import type { Pushed, PushRecord } from "../../../store/pushes.ts";
import type { ReconcileContext } from "../../shared/services.ts";
import { isAbsent, supersede } from "../plan/push-builds.ts";
import { dueOnTag, startTagBuild, tagBuild } from "../plan/tag-builds.ts";
import { isBehind, MAX_STALE_READS } from "./follow.ts";

export async function followTag(
  ctx: ReconcileContext,
  api: RepoApi,
  record: PushRecord,
  name: string,
  pushes: Pushed[],
) {
  // No branch's overrides apply, even where a branch has the tag's name.
  const { config, problems } = await loadConfig(ctx.configSchema, ctx.ref, fileReader(api));
  const dueAt = (sha: string) =>
    dueOnTag(config, runDefinitions(config, { sha, pr: "", namespace: "", ...api.at }), name);
  const isWanted = problems.length > 0 || dueAt("").length > 0;
  const previous = tagBuild(record, name);
  if (!previous && !isWanted) return;

  const found = await readTag(api, name);
  const causes = pushes.filter(({ after }) => after === found?.object || after === found?.commit);
  if (causes.length === 0 && isBehind(found?.object, pushes) && ctx.failures < MAX_STALE_READS)
    throw new Error("GitHub doesn't show the tag yet");
  if (previous) {
    const isPushedAgain = causes.length > 0 && pushes.some(({ after }) => isAbsent(after));
    if (previous.tag?.object === found?.object && !isPushedAgain) return;
    supersede(previous, found && !isPushedAgain ? "Its tag was moved." : "Its tag was deleted.");
  }
  // Where a later push has moved the tag, only that push's webhook can say who made it.
  if (!found || causes.length === 0 || !isWanted) return;

  const repository = await readRepository(api);
  if (!repository) throw new Error("GitHub has the tag but not its repository");
  const { commit: sha, object } = found;
  const isUnread = async () =>
    causes.every(({ byBot }) => byBot) && !(await isOnGuardedBranch(ctx, api, repository.defaultBranch, sha));
  const obstacle = problems.length > 0 ? "configuration" : (await isUnread()) ? "unread" : undefined;
  startTagBuild(
    record,
    { name, sha, object, isPublic: repository.isPublic, pushedAtMs: Date.now(), obstacle },
    dueAt(sha),
  );
}

/** A release bot tags what people have merged. A tag can also name a stranger's pull request, or a bot's own code. */
async function isOnGuardedBranch({ mirrors, ref }: ReconcileContext, api: RepoApi, defaultBranch: string, sha: string) {
  const [tip, others] = await Promise.all([branchTip(api, defaultBranch), protectedTips(api)]);
  const tips = unique([...(tip ? [tip] : []), ...others]);
  return tips.includes(sha) || isReachable(mirrors.of(ref), sha, tips);
}

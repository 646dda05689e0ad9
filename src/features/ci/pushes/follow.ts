// Works out which jobs a branch's tip needs. The tip is read from GitHub, and a webhook only prompts that read.

import { loadConfig } from "../../../config/load.ts";
import { filesChanged } from "../../../git/contents.ts";
import { isUnknownCommit, type Mirror } from "../../../git/mirror.ts";
import type { RepoApi } from "../../../github/repo.ts";
import { fileReader, readBranch, readRepository } from "../../../github/repository.ts";
import { unique } from "../../../lib/collections.ts";
import { isForBranch, runDefinitions } from "../../../policy/runs/definitions.ts";
import type { Pushed, PushRecord } from "../../../store/pushes.ts";
import type { ReconcileContext } from "../../shared/services.ts";
import { basesFor, dueOnPush, isAbsent, startBuild, supersede, tipBuild } from "../plan/push-builds.ts";

/** About two seconds of retries. */
export const MAX_STALE_READS = 3;

export async function followBranch(
  ctx: ReconcileContext,
  api: RepoApi,
  record: PushRecord,
  branch: string,
  pushes: Pushed[],
) {
  const { ref, log } = ctx;
  const { config, problems } = await loadConfig(ctx.configSchema, ref, fileReader(api), branch);
  // Running jobs go on, and the next build is compared with the last build that was made.
  if (problems.length > 0) return log.warn({ branch }, "No push jobs start while the configuration is not valid");
  const definitionsAt = (sha: string) =>
    runDefinitions(config, { sha, pr: "", namespace: "", ...api.at }, branch).filter((each) =>
      isForBranch(each, branch),
    );
  const previous = tipBuild(record, branch);
  if (!previous && dueOnPush(definitionsAt(""), branch, undefined).length === 0) return;

  const found = await readBranch(api, branch);
  const sha = found?.tip;
  if (isBehind(sha, pushes) && ctx.failures < MAX_STALE_READS) throw new Error("GitHub doesn't show the push yet");
  const since = basesFor(previous, pushes, sha ?? "");
  if (previous && previous.sha !== sha)
    supersede(previous, sha ? "A later push superseded it." : "Its branch was deleted.");
  if (!sha) return;

  const [changedFiles, repository] = await Promise.all([
    changedSince(ctx.mirrors.of(ref), since, sha),
    readRepository(api),
  ]);
  if (!repository) throw new Error("GitHub has the branch but not its repository");
  const { isPublic } = repository;
  const context = { trigger: "push", baseBranch: branch, baseSha: sha, isPublic, writesCache: true } as const;
  // A dependency bot's branch holds code that nobody has read, so only jobs that name the branch run there.
  const unread = pushes.some(({ byBot }) => byBot) && !found?.isProtected && branch !== repository.defaultBranch;
  const definitions = definitionsAt(sha).map((each) =>
    unread && each.branches.includes("*") ? { ...each, triggers: [] } : each,
  );
  const due = dueOnPush(definitions, branch, changedFiles).map((definition) => ({ ...definition, context }));
  startBuild(record, { branch, sha, since }, due);
}

/** Whether GitHub's tip is stale: it predates one of these pushes, and no push moved the branch back to it. */
export function isBehind(tip: string | undefined, pushes: Pushed[]): boolean {
  const isTip = (sha: string) => (tip ? sha === tip : isAbsent(sha));
  return pushes.some(({ before }) => isTip(before)) && !pushes.some(({ after }) => isTip(after));
}

/** Undefined when there is nothing to compare with, as on a new branch. Then every path counts as changed. */
async function changedSince(mirror: Mirror, bases: string[], sha: string): Promise<string[] | undefined> {
  if (bases.length === 0 || bases.some(isAbsent)) return undefined;
  try {
    await mirror.fetch(sha, ...bases);
  } catch (error) {
    if (isUnknownCommit(error)) return undefined;
    throw error;
  }
  return unique((await Promise.all(bases.map((base) => filesChanged(mirror.dir, base, sha)))).flat());
}

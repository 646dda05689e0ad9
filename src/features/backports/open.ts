import { loadConfig } from "../../config/load.ts";
import { cherryPickLanded, findLanded } from "../../git/cherry-pick.ts";
import { pushWithLease } from "../../git/push.ts";
import { withWorkspace } from "../../git/workspace.ts";
import { assign, deleteUnusedBranch, openPull, pullsFrom } from "../../github/backports.ts";
import { pullsOnto, requiresSignatures } from "../../github/branch-use.ts";
import { isGitHubError, isRefusal, reasonOf } from "../../github/errors.ts";
import { changeLabels } from "../../github/issues.ts";
import { branchTip } from "../../github/refs.ts";
import { fileReader } from "../../github/repository.ts";
import { ProblemError } from "../../lib/problem.ts";
import { listed, quoted } from "../../lib/text/words.ts";
import { refusal } from "../../policy/commands/command.ts";
import { roleAllows } from "../../policy/commands/permissions.ts";
import { unsignable } from "../../policy/rebase.ts";
import type { Reader, Result, Writer } from "../shared/feature.ts";
import { endedInShadow, type PullState, patched, type RecordPatch } from "../shared/plan/state.ts";
import { botCommitter } from "../shared/push-head.ts";
import { isInterruption, problemsFrom } from "../shared/retry.ts";
import { cherryPick } from "./cherry-pick.ts";
import { replyTo } from "./plan/index.ts";
import {
  answerTo,
  type Backport,
  type BackportOutcome,
  backportBranch,
  backportRequests,
  inheritedLabels,
  labelledBranches,
  withRequests,
} from "./plan/requests.ts";
import { backportBody, backportTitle, pickByHand } from "./plan/wording.ts";

const MAX_FAILURES = 5;
/** About a minute of retries. */
const MAX_MISSES = 8;

/** Nothing says who added a label, so labels count only where the command is open to everyone who can write. */
export async function observeRequests({ api, configSchema }: Reader, { pull, record, ref }: PullState) {
  const isHistory = pull.state === "merged" && (pull.closedAt ?? 0) < (record.watchedSince ?? 0);
  const labelled = isHistory || endedInShadow({ pull, record }) ? [] : labelledBranches(pull);
  const loaded = labelled.length > 0 && (await loadConfig(configSchema, ref, fileReader(api)));
  const labelsCount = loaded && loaded.problems.length === 0 && roleAllows(cherryPick, loaded.config, "write");
  return backportRequests(record.ledger, pull, labelsCount ? labelled : []);
}

/** One backport under way. `save` stores a change to its attempt before the next write. */
interface Work extends Writer {
  state: PullState;
  attempt: Readonly<Backport>;
  save(change: Partial<Backport>, patch?: RecordPatch): Promise<void>;
}

export async function openBackports(io: Writer, observed: PullState): Promise<Result | undefined> {
  let attempts = withRequests(observed.record.backports?.attempts ?? [], await observeRequests(io, observed));
  const due = attempts.filter(({ outcome }) => !outcome);
  let state = observed;
  for (const attempt of due) {
    const work: Work = {
      ...io,
      state,
      attempt,
      save(change, others) {
        work.attempt = { ...work.attempt, ...change };
        attempts = attempts.map((each) => (each.branch === attempt.branch ? work.attempt : each));
        const patch = { ...others, backports: { ...state.record.backports, attempts } };
        state = patched(state, patch);
        return io.checkpoint(patch);
      },
    };
    await backport(work).then(
      (outcome) => work.save({ outcome }),
      (error: unknown) => fail(work, error),
    );
    io.log.info({ branch: attempt.branch, ...work.attempt.outcome }, "Backport settled");
  }
  return due.length > 0 ? { reread: "later" } : undefined;
}

/** Rethrows while a retry may help. */
async function fail({ api, state, attempt, save }: Work, error: unknown): Promise<void> {
  const remedy = `Comment \`/cherry-pick ${attempt.branch}\` to try again.`;
  // After a lost answer, GitHub can know of a pull request that it doesn't list yet.
  const problems =
    isRefusal(error) && !/pull request already exists/i.test(error.message)
      ? [{ cause: `GitHub refused: ${reasonOf(error)}.`, remedy }]
      : problemsFrom(error, attempt.failures >= MAX_FAILURES, remedy);
  if (!problems || attempt.opened) {
    await save({ failures: attempt.failures + (isInterruption(error) ? 0 : 1) });
    throw error;
  }
  if (attempt.pushed.length > 0)
    await deleteUnusedBranch(api, backportBranch(state.pull.number, attempt.branch), attempt.pushed);
  await save({ outcome: { type: "failed" } }, replyTo(state, attempt, "failed", problems));
}

async function backport(work: Work): Promise<BackportOutcome> {
  const { api, attempt } = work;
  const { pull } = work.state;
  if (attempt.opened) return introduce(work, attempt.opened);
  const head = backportBranch(pull.number, attempt.branch);
  const existing = answerTo(attempt, await pullsFrom(api, head), api.app.login);
  if (existing && (!existing.open || existing.number === attempt.earlier))
    return { type: "opened", number: existing.number };

  const title = backportTitle(pull, attempt.branch);
  if (!existing && (await pushBackport(work, head, title)) === "present") return { type: "present" };
  const body = backportBody(pull, attempt);
  const opened = existing?.number ?? (await openPull(api, { head, base: attempt.branch, title, body }));
  await work.save({ opened });
  return introduce(work, opened);
}

/** Labels, assigns and enqueues a backport. Its pull request is open by now, so no error here fails the backport. */
async function introduce(work: Work, number: number): Promise<BackportOutcome> {
  const { api, attempt, pulls, workQueues, ref, log } = work;
  const { pull } = work.state;
  try {
    await changeLabels(api, number, inheritedLabels(pull.labels), []);
    await assign(api, number, attempt.by);
  } catch (error) {
    const mayPass = isGitHubError(error, 404) || !isRefusal(error);
    if (isInterruption(error) || (mayPass && attempt.failures < MAX_MISSES)) throw error;
    log.warn({ err: error, number }, "A backport goes without its labels or its assignee");
  }
  // Webhooks about Slipway's own writes enqueue nothing.
  await pulls.addToInbox({ ...ref, number }, [{ type: "activity" }]);
  await workQueues.enqueue("pull", { pull: { ...ref, number }, delivery: `backport-${pull.number}` });
  return { type: "opened", number };
}

async function pushBackport(work: Work, head: string, title: string): Promise<"pushed" | "present"> {
  const { api, mirror, lease, attempt } = work;
  const { pull, app, settings } = work.state;
  const target = attempt.branch;
  const [targetTip, headTip] = await Promise.all([branchTip(api, target), branchTip(api, head)]);
  if (!targetTip) {
    const remedy = "Check the name, and comment `/cherry-pick BRANCH` again.";
    throw refusal(`There is no branch ${quoted(target)}.`, remedy);
  }
  if (!pull.mergeCommit) throw new Error("GitHub names no merge commit for the pull request");
  const landed = await findLanded(mirror, { ...pull, mergeCommit: pull.mergeCommit });
  const repository = `${api.at.owner}/${api.at.repo}`;
  const mustSign = await requiresSignatures(api, target);
  const byHand = (cause: string) =>
    new ProblemError({
      cause,
      remedy: `Backport it by hand, and open a pull request against ${quoted(target)}:`,
      detail: pickByHand(mirror.urlOf(repository), target, head, landed, mustSign),
    });

  return withWorkspace(mirror, targetTip, botCommitter(app, settings), async (workspace) => {
    const picked = await cherryPickLanded(workspace, landed, title);
    if (picked.type === "present") return "present";
    if (picked.type === "conflict")
      throw byHand(`It conflicts with ${quoted(target)} in ${listed(picked.files.map(quoted), "and", 30)}.`);
    if (mustSign) throw byHand(unsignable(target));
    if (headTip && !attempt.pushed.includes(headTip)) {
      throw refusal(
        `The branch ${quoted(head)} already exists, with commits that Slipway didn't push.`,
        `Rename or delete it, then comment \`/cherry-pick ${target}\`.`,
      );
    }
    const built = headTip ? (await pullsOnto(api, head)).map((number) => `#${number}`) : [];
    if (built.length > 0) {
      throw refusal(
        `The branch ${quoted(head)} already exists, and is the base of ${listed(built)}.`,
        `Rename it, or retarget what is built on it, then comment \`/cherry-pick ${target}\`.`,
      );
    }

    await work.save({ pushed: [...attempt.pushed, picked.sha] });
    lease.assertHeld();
    const pushed = await pushWithLease(mirror, workspace, { repository, branch: head, expected: headTip });
    if (pushed.outcome === "refused")
      throw byHand(`GitHub refused Slipway's push to ${quoted(head)}: ${pushed.reason}.`);
    if (pushed.outcome === "stale") throw new Error(`somebody changed ${head} meanwhile`);
    return "pushed";
  });
}

import { CONFIG_PATH } from "../../../config/location.ts";
import { type Patch, readCommit, withPatchCommit } from "../../../git/patch.ts";
import { deleteOwnRef, pushOwnRef } from "../../../git/push.ts";
import type { Workspace } from "../../../git/workspace.ts";
import { requiresSignatures } from "../../../github/branch-use.ts";
import { type Problem, ProblemError } from "../../../lib/problem.ts";
import { quoted, shortSha } from "../../../lib/text/words.ts";
import { codegenCheck } from "../../../policy/checks/own-checks.ts";
import { ALSO_A_FORKS_AUTHOR, readArguments, refusal } from "../../../policy/commands/command.ts";
import type { Pull } from "../../../policy/facts.ts";
import { pushObstacle, unsignable } from "../../../policy/rebase.ts";
import {
  BY_HAND,
  commitMessage,
  offerRef,
  pullCommand,
  regeneratedFrom,
  replacedHead,
} from "../../../policy/regenerate.ts";
import { runId, type WantedRun } from "../../../policy/runs/planner.ts";
import type { RunOutcome } from "../../../policy/runs/types.ts";
import { readPatch } from "../../../results/index.ts";
import type { PendingTask } from "../../../store/pull-record.ts";
import type { Command, Result, TaskResult, Writer } from "../../shared/feature.ts";
import type { PullState } from "../../shared/plan/state.ts";
import { botCommitter, pushHead } from "../../shared/push-head.ts";

export const regenerate: Command<{ type: "regenerate"; sha: string }> = {
  name: "regenerate",
  syntax: "[SHA]",
  summary: "Commits what the generators changed to the branch.",
  role: "write",
  ...ALSO_A_FORKS_AUTHOR,
  unavailable: ({ config }) =>
    Object.keys(config.codegen).length > 0
      ? undefined
      : { cause: "No generators are configured.", remedy: `Add a \`codegen\` entry to ${quoted(CONFIG_PATH)}.` },
  decide({ consent }, args) {
    const { sha: named } = readArguments(regenerate, args, [], true);
    const sha = consent(named);
    // Consent outlives a pure rebase, but a patch doesn't.
    if (named && !sha.startsWith(named)) throw new ProblemError(replacedHead(named));
    return [{ task: { type: "regenerate", sha } }];
  },
  tasks: { regenerate: { run: regeneratePull } },
};

const baseName = ({ api }: Writer): string => `${api.at.owner}/${api.at.repo}`;

async function regeneratePull(
  io: Writer,
  state: PullState,
  { sha }: { sha: string },
  { asker }: PendingTask,
): Promise<TaskResult | undefined> {
  const { mirror } = io;
  const { pull, app, settings, config } = state;
  const { message } = await readCommit(mirror, pull.head);
  const { patches, problems } = await readPatches(io, state);
  if (patches.length + problems.length === 0)
    throw refusal("The generated code is up to date.", "There is nothing to commit.");
  if (regeneratedFrom(message)) {
    throw refusal(
      `\`/regenerate\` made ${quoted(shortSha(sha))}, and it never follows its own commit.`,
      `If the check fails again, see whether the output differs on each run, as a timestamp does. ${BY_HAND}`,
    );
  }
  if (problems.length > 0) throw new ProblemError(...problems);

  const generators = patches.map(({ generator }) => generator);
  const committer = botCommitter(app, settings);
  const signer = config.commits.signOff ? committer : undefined;
  const commit = { head: sha, patches, committer, message: commitMessage(sha, generators, asker.author, signer) };
  const mustSign = await requiresSignatures(io.api, pull.baseBranch);
  return withPatchCommit(mirror, commit, async (workspace) => {
    const obstacle = mustSign
      ? unsignable(pull.baseBranch)
      : (pushObstacle(pull) ?? (await pushHead(io, pull, workspace)));
    if (obstacle) throw new ProblemError(await offerCommit(io, pull, workspace, obstacle, mustSign));
    return { reread: "now" } as const;
  });
}

/** Every generator must have finished, since `/regenerate` never follows its own commit with a second one. */
async function readPatches(
  io: Writer,
  { config, record, pull, runResults: { outcomes } }: PullState,
): Promise<{ patches: Patch[]; problems: Problem[] }> {
  const patches: Patch[] = [];
  const problems: Problem[] = [];
  for (const check of Object.keys(config.codegen).map(codegenCheck)) {
    const run = record.runs.find((each) => each.check === check && each.sha === pull.head);
    const found = run
      ? await patchOf(io, run, run.again ? undefined : outcomes[runId(run)])
      : {
          cause: `${quoted(check)} hasn't started on this head.`,
          remedy: "The check says what it waits for, such as `/ok-to-test`. Type this again if it fails.",
        };
    if (found && "diff" in found) patches.push(found);
    else if (found) problems.push(found);
  }
  return { patches, problems };
}

/** Undefined when the generator changed nothing. */
async function patchOf(
  { storage }: Writer,
  run: WantedRun,
  outcome: RunOutcome | undefined,
): Promise<Patch | Problem | undefined> {
  const check = quoted(run.check);
  if (!outcome) return { cause: `${check} hasn't finished.`, remedy: "Type this again if it fails." };
  if (outcome.kind !== "exited" || outcome.exitCode !== 0) {
    return {
      cause: `${check} couldn't finish its work, so it has no patch.`,
      remedy: "Read why in the check, then push a fix or comment `/retest`.",
    };
  }
  const { changes, results } = outcome;
  if (!changes?.fileCount) return undefined;
  if (results && !results.hasPatch && !results.missing?.includes("patch")) {
    return run.secrets.length > 0
      ? { cause: `${check} takes Secrets, which its patch could hold, so none is kept.`, remedy: BY_HAND }
      : {
          cause: `The patch of ${check} was too large to keep.`,
          remedy: `${BY_HAND} The server's cap is \`SLIPWAY_MAX_PATCH_MB\`.`,
        };
  }
  const diff = results && (await readPatch(storage, results.key));
  if (diff) return { generator: run.name, diff };
  return {
    cause: `The patch of ${check} is no longer stored.`,
    remedy: "Comment `/retest` to make it afresh, and `/regenerate` once that has finished.",
  };
}

/** Leaves the commit in the base repository, which the author can read whether or not they can reach Slipway. */
async function offerCommit(
  io: Writer,
  pull: Pull,
  workspace: Workspace,
  obstacle: string,
  sign: boolean,
): Promise<Problem> {
  const { mirror, lease } = io;
  // Stored first, so that no crash leaves a ref that nothing remembers.
  await io.checkpoint({ regenerate: { ref: "offered" } });
  lease.assertHeld();
  const pushed = await pushOwnRef(mirror, workspace, baseName(io), offerRef(pull.number));
  if (pushed.outcome === "refused") {
    return { cause: `${obstacle} Nor will GitHub keep the commit for you to pull: ${pushed.reason}.`, remedy: BY_HAND };
  }
  return {
    cause: obstacle,
    remedy: `Run this in your checkout of ${quoted(pull.headBranch)}, look over the commit that it adds, and push:`,
    detail: pullCommand(mirror.urlOf(baseName(io)), pull.number, sign),
  };
}

export async function removeOffer(io: Writer, { pull }: PullState): Promise<Result | undefined> {
  const ref = offerRef(pull.number);
  io.lease.assertHeld();
  const deleted = await deleteOwnRef(io.mirror, baseName(io), ref);
  if (deleted.outcome !== "refused") return { patch: { regenerate: { ref: "removed" } } };
  io.log.warn({ ref, reason: deleted.reason }, "GitHub won't delete a ref");
}

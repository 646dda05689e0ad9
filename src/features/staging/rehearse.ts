import { loadProposedConfig } from "../../config/load.ts";
import { CONFIG_PATH } from "../../config/location.ts";
import { readBlob } from "../../git/contents.ts";
import { fileReader } from "../../github/repository.ts";
import { ProblemError } from "../../lib/problem.ts";
import { listed, quoted } from "../../lib/text/words.ts";
import { rehearsalCheck } from "../../policy/checks/own-checks.ts";
import { readArguments, refusal } from "../../policy/commands/command.ts";
import { asRehearsal, runDefinitions } from "../../policy/runs/definitions.ts";
import { stateOf } from "../../policy/runs/planner.ts";
import { isAutomatic } from "../../policy/runs/pull-runs.ts";
import type { PendingTask } from "../../store/pull-record.ts";
import type { Command, Reader, TaskResult } from "../shared/feature.ts";
import { askForRuns, placeholdersFor, planPullRuns, requestsOf, waive } from "../shared/plan/run-specs.ts";
import { type PullState, patched } from "../shared/plan/state.ts";
import { rehearseStaging } from "./plan/deploy-spec.ts";

export const rehearse: Command<{ type: "rehearse"; sha: string } | { type: "accept-rehearsal"; sha: string }> = {
  name: "rehearse",
  syntax: "[accept] [SHA]",
  summary:
    "Runs this pull request's own definitions of jobs and generators, without Secrets, and deploys by its own `staging` keys. An admin can `accept` the results.",
  role: "write",
  decide({ consent, role }, args) {
    const { word, sha } = readArguments(rehearse, args, ["accept"], true);
    if (word && role !== "admin")
      throw refusal("Only an admin can accept a rehearsal.", "Ask one to comment `/rehearse accept`.");
    return [{ task: { type: word ? "accept-rehearsal" : "rehearse", sha: consent(sha, word) } }];
  },
  tasks: {
    rehearse: { needsTrust: true, run: (io, state, _, pending) => startRehearsal(io, state, pending) },
    "accept-rehearsal": { run: (_io, state, _task, pending) => acceptRehearsal(state, pending) },
  },
};

async function startRehearsal(
  { api, mirror, configSchema }: Reader,
  state: PullState,
  { asker, at }: PendingTask,
): Promise<TaskResult> {
  const { pull, ref } = state;
  const { comparison } = state.contents;
  const proposed = comparison.changedFiles.includes(CONFIG_PATH)
    ? await readBlob(mirror, pull.head, CONFIG_PATH)
    : undefined;
  if (!proposed) {
    throw refusal(`This pull request doesn't change ${quoted(CONFIG_PATH)}.`, "`/test all` runs the jobs as they are.");
  }
  const { config, problems } = await loadProposedConfig(configSchema, ref, proposed, fileReader(api), pull.baseBranch);
  if (problems.length > 0) throw new ProblemError(...problems);

  const definitions = runDefinitions(config, placeholdersFor(state, pull.head), pull.baseBranch);
  const rehearsal = definitions.map(asRehearsal);
  const automatic = rehearsal.filter((each) => isAutomatic(each, pull.baseBranch, comparison));
  const requests = { requests: { ...requestsOf(state), rehearsal, rehearsedAt: at } };
  const origin = { ...asker, at: at ?? pull.readAt };
  const staged = rehearseStaging(patched(state, requests), origin, { config, definitions });
  if (!staged && automatic.length === 0) {
    throw refusal(
      "No job of its configuration applies to it, and it leaves `staging` as it is.",
      "There is nothing to rehearse.",
    );
  }
  const patch = { ...requests, ...staged };
  const checks = automatic.map(({ check }) => check);
  // A rehearsal's definitions have no Secrets, so "secrets" only allows the capabilities that the server grants.
  return { patch: { ...patch, ...askForRuns(patched(state, patch), checks, { vouch: "secrets", at }) } };
}

function acceptRehearsal(state: PullState, pending: PendingTask): TaskResult {
  const { views: runs } = planPullRuns(state);
  const rehearsed = runs.filter(({ definition }) => definition.rehearsal);
  if (rehearsed.length === 0) throw refusal("This commit hasn't been rehearsed.", "Comment `/rehearse` first.");
  const unpassed = rehearsed.filter((run) => !run.definition.optional && stateOf(run) !== "passed");
  if (unpassed.length > 0) {
    const names = listed(unpassed.map(({ definition }) => quoted(definition.check)));
    throw refusal(
      `${names} ${unpassed.length === 1 ? "hasn't" : "haven't"} passed.`,
      "Accept the rehearsal once it has.",
    );
  }
  const lacking = runs
    .filter((run) => !run.definition.rehearsal && !run.definition.optional && stateOf(run) !== "passed")
    .map(({ definition }) => definition.check);
  const hasStandIn = (check: string) =>
    rehearsed.some((run) => run.definition.check === rehearsalCheck(check) && stateOf(run) === "passed");
  const patch = waive(state, lacking.filter(hasStandIn), "rehearsal", pending);
  const others = lacking.filter((check) => !hasStandIn(check));
  const problem = {
    cause: `The rehearsal is accepted, but no passing run of it stands for ${listed(others.map(quoted))}.`,
    remedy: "If the pull request is right to drop that, `/override` it.",
  };
  return { patch, problems: others.length > 0 ? [problem] : [] };
}

// The work of /test, /skip, /override and /rehearse.
import { loadProposedConfig } from "../../config/load.ts";
import { CONFIG_PATH } from "../../config/location.ts";
import { readBlob } from "../../git/contents.ts";
import { fileReader } from "../../github/repository.ts";
import { PART_OF_THE_GATE, rehearsalCheck, type Waiver } from "../../policy/checks.ts";
import { judgeChecks } from "../../policy/judged-checks.ts";
import { isAutomatic, type Vouch } from "../../policy/pull-runs.ts";
import {
  answersTo,
  asRehearsal,
  isForPulls,
  type RunDefinition,
  runDefinitions,
  typedName,
} from "../../policy/run-definitions.ts";
import { stateOf } from "../../policy/runs.ts";
import { type Problem, ProblemError } from "../../problem.ts";
import type { PendingTask } from "../../store/pull-record.ts";
import { sameName } from "../../text/patterns.ts";
import { listed, quoted } from "../../text/words.ts";
import { gatherChecks, gatherJudgedChecks } from "./checks.ts";
import { rehearseStaging } from "./deploy-order.ts";
import type { Surroundings } from "./gather.ts";
import { askForRuns, definitionsOf, placeholdersFor, requestsOf, waiversOf } from "./orders.ts";
import type { Step } from "./step.ts";

const testable = (step: Step, surroundings: Surroundings): RunDefinition[] =>
  definitionsOf(step, surroundings).filter(isForPulls);

export function availableTests(step: Step, surroundings: Surroundings): Problem {
  const definitions = testable(step, surroundings);
  const automatic = definitions.filter(
    (each) => !each.rehearsal && isAutomatic(each, step.pull.baseBranch, surroundings.contents.comparison),
  );
  const names = (list: RunDefinition[]) =>
    listed(
      list.map((each) => quoted(typedName(each)) + (each.optional ? " (optional)" : "")),
      "and",
      100,
    ) || "nothing";
  return {
    cause: `Here \`/test\` can start ${names(definitions)}.`,
    remedy: `\`/test all\` starts ${names(automatic)}.`,
  };
}

export function testPull(
  step: Step,
  surroundings: Surroundings,
  { names, vouch }: { names: string[] | "all"; vouch: Vouch },
): undefined {
  const definitions = testable(step, surroundings);
  const chosen = definitions.filter((each) =>
    names === "all"
      ? !each.rehearsal && isAutomatic(each, step.pull.baseBranch, surroundings.contents.comparison)
      : names.some((name) => answersTo(each, name)),
  );
  askForRuns(
    step,
    surroundings,
    chosen.map(({ check }) => check),
    vouch,
  );

  const unknown = names === "all" ? [] : names.filter((name) => !definitions.some((each) => answersTo(each, name)));
  if (unknown.length === 0 && chosen.length > 0) return;
  const available = availableTests(step, surroundings);
  const cause =
    unknown.length > 0
      ? `There is no job ${listed(unknown.map(quoted), "or")} for this branch.`
      : "No job applies to this pull request.";
  throw new ProblemError({
    cause: chosen.length > 0 ? `${cause} The others have started.` : cause,
    remedy: available.cause,
  });
}

function waive(step: Step, checks: string[], kind: Waiver["kind"], by: string): undefined {
  const others = waiversOf(step).filter(({ check }) => !checks.includes(check));
  step.record.waivers = [...others, ...checks.map((check) => ({ check, sha: step.pull.head, by, kind }))];
}

export async function skipOptional(step: Step, surroundings: Surroundings, by: string): Promise<undefined> {
  const checks = await gatherJudgedChecks(step, surroundings);
  // One that somebody asked for and is still running is wanted.
  const isAwaited = (name: string, state: string) => state === "pending" && name in requestsOf(step).asked;
  // A job that another needs isn't optional to that one.
  const isNeeded = (name: string) => checks.some(({ run }) => run?.definition.needs.includes(name));
  const skipped = checks.filter(
    ({ name, run, state, counts }) =>
      run?.definition.optional && !counts && state !== "passed" && !isAwaited(name, state) && !isNeeded(name),
  );
  if (skipped.length === 0)
    throw new ProblemError({
      cause: "No optional job is failing or waiting.",
      remedy: "An admin can `/override` a required one.",
    });
  return waive(
    step,
    skipped.map(({ name }) => name),
    "skip",
    by,
  );
}

export async function overrideChecks(
  step: Step,
  surroundings: Surroundings,
  { names, undo }: { names: string[]; undo: boolean },
  by: string,
): Promise<undefined> {
  const facts = await gatherChecks(step, surroundings);
  const checks = judgeChecks(facts, surroundings.config);
  const absent = facts.requiredChecks.filter(
    (name) => !PART_OF_THE_GATE.includes(name) && !checks.some((check) => check.name === name),
  );
  const meant = (typed: string) => [
    ...checks
      .filter(({ name, run }) => (run ? answersTo(run.definition, typed) : sameName(name, typed)))
      .map(({ name }) => name),
    ...absent.filter((name) => sameName(name, typed)),
  ];
  // One name with spaces in it needs no quotes when it is all there is.
  const typedNames = meant(names.join(" ")).length > 0 ? [names.join(" ")] : names;
  const unknown = typedNames.filter((typed) => meant(typed).length === 0);
  if (unknown.length > 0) {
    const candidates = [...checks.filter(({ state }) => state !== "passed").map(({ name }) => name), ...absent];
    throw new ProblemError({
      cause: `${listed(unknown.map(quoted))} can't be overridden, so nothing was.`,
      remedy:
        candidates.length > 0
          ? `Choose from ${listed(candidates.map(quoted), "and", 30)}.`
          : "No check is failing or waiting.",
    });
  }
  const chosen = typedNames.flatMap(meant);
  if (!undo) return waive(step, chosen, "override", by);
  step.record.waivers = waiversOf(step).filter(({ check }) => names.length > 0 && !chosen.includes(check));
}

export async function rehearsePull(
  step: Step,
  surroundings: Surroundings,
  { asker, at }: PendingTask,
): Promise<undefined> {
  const { api, pull, mirror, record } = step;
  const { comparison } = surroundings.contents;
  const proposed = comparison.changedFiles.includes(CONFIG_PATH)
    ? await readBlob(mirror, pull.head, CONFIG_PATH)
    : undefined;
  if (!proposed) {
    throw new ProblemError({
      cause: `This pull request doesn't change ${quoted(CONFIG_PATH)}.`,
      remedy: "`/test all` runs the jobs as they are.",
    });
  }
  const { config, problems } = await loadProposedConfig(api.at, proposed, fileReader(api.octokit), pull.baseBranch);
  if (problems.length > 0) throw new ProblemError(...problems);

  const definitions = runDefinitions(config, placeholdersFor(step, pull.head));
  const rehearsal = definitions.map(asRehearsal);
  const automatic = rehearsal.filter((each) => isAutomatic(each, pull.baseBranch, comparison));
  const before = record.requests;
  record.requests = { ...requestsOf(step), rehearsal };
  const origin = { ...asker, at: at ?? pull.readAt };
  if (!rehearseStaging(step, surroundings, origin, { config, definitions }) && automatic.length === 0) {
    record.requests = before;
    throw new ProblemError({
      cause: "No job of its configuration applies to it, and it leaves `staging` as it is.",
      remedy: "There is nothing to rehearse.",
    });
  }
  // Its definitions have no Secrets left, so this word only lets them have the capabilities that the server grants.
  askForRuns(
    step,
    surroundings,
    automatic.map(({ check }) => check),
    "secrets",
  );
}

export async function acceptRehearsal(step: Step, surroundings: Surroundings, by: string): Promise<undefined> {
  const { runs } = await gatherChecks(step, surroundings);
  const rehearsed = runs.filter(({ definition }) => definition.rehearsal);
  if (rehearsed.length === 0)
    throw new ProblemError({ cause: "This commit hasn't been rehearsed.", remedy: "Comment `/rehearse` first." });
  const unpassed = rehearsed.filter((run) => !run.definition.optional && stateOf(run) !== "passed");
  if (unpassed.length > 0) {
    const names = listed(unpassed.map(({ definition }) => quoted(definition.check)));
    throw new ProblemError({
      cause: `${names} ${unpassed.length === 1 ? "hasn't" : "haven't"} passed.`,
      remedy: "Accept the rehearsal once it has.",
    });
  }
  const lacking = runs
    .filter((run) => !run.definition.rehearsal && !run.definition.optional && stateOf(run) !== "passed")
    .map(({ definition }) => definition.check);
  const hasStandIn = (check: string) =>
    rehearsed.some((run) => run.definition.check === rehearsalCheck(check) && stateOf(run) === "passed");
  waive(step, lacking.filter(hasStandIn), "rehearsal", by);
  const others = lacking.filter((check) => !hasStandIn(check));
  if (others.length === 0) return;
  throw new ProblemError({
    cause: `The rehearsal is accepted, but no passing run of it stands for ${listed(others.map(quoted))}.`,
    remedy: "If the pull request is right to drop that, `/override` it.",
  });
}

// Makes the order to deploy one commit, and asks for its builds. Pure changes to the record.
import { isDeepStrictEqual } from "node:util";
import { groupBy } from "../../collections.ts";
import { roleAllows } from "../../commands/registry.ts";
import { deployStaging } from "../../commands/staging.ts";
import { CONFIG_PATH } from "../../config/location.ts";
import { fillPlaceholders } from "../../config/placeholders.ts";
import type { Config } from "../../config/schema.ts";
import { buildNames, buildsAmong } from "../../policy/builds.ts";
import { keyOf, type Origin, standingOf, withAction } from "../../policy/ledger.ts";
import { withAsked, withNeeds } from "../../policy/pull-runs.ts";
import { atLeast, roleOf } from "../../policy/roles.ts";
import { asRehearsal, isForBranch, isForPulls, type RunDefinition } from "../../policy/run-definitions.ts";
import { runAgain, type WantedRun } from "../../policy/runs.ts";
import type { DeployOrder } from "../../policy/staging.ts";
import { mayHaveSecrets } from "../../policy/trust.ts";
import { type Problem, ProblemError } from "../../problem.ts";
import { listed, quoted } from "../../text/words.ts";
import type { Surroundings } from "./gather.ts";
import { definitionsOf, placeholdersFor, requestsOf } from "./orders.ts";
import type { Step } from "./step.ts";

type Attempt = Pick<DeployOrder, "id" | "command" | "pushes" | "sha" | "by" | "rehearsal">;

export function orderFor(
  step: Step,
  situation: Surroundings,
  attempt: Attempt,
  { staging } = situation.config,
): DeployOrder | undefined {
  if (!staging) return undefined;
  const editsConfig = situation.contents.comparison.changedFiles.includes(CONFIG_PATH);
  const config = fillPlaceholders(staging, placeholdersFor(step, attempt.sha));
  return { want: "deployed", ...attempt, base: situation.base?.tip, config, editsConfig };
}

/** Promise 5, and promise 4: a pull request's own keys can't reach for a Secret that the default branch doesn't give it. */
function withheldSecrets({ record }: Step, situation: Surroundings, order: DeployOrder): Problem | undefined {
  const { secrets = [] } = order.config;
  const added = secrets.filter((name) => !situation.config.staging?.secrets?.includes(name));
  if (added.length > 0) {
    return {
      cause: `A rehearsal gets only the Secrets that \`staging.secrets\` names on the default branch, and so not ${listed(added.map(quoted))}.`,
      remedy: "Rehearse without them, or add them there first.",
    };
  }
  const isVouched =
    atLeast(roleOf(situation.roles, order.by), "write") || mayHaveSecrets(situation, standingOf(record.ledger));
  if (secrets.length === 0 || isVouched) return undefined;
  return {
    cause: "It takes Secrets, and nobody with write access has consented to this version.",
    remedy: "Someone with write access can look it over and deploy it.",
  };
}

/** What is deployed by, where that isn't the default branch's configuration and its runs. */
interface Rehearsed {
  config: Config;
  definitions: RunDefinition[];
}

export function deploy(step: Step, situation: Surroundings, attempt: Attempt, rehearsed?: Rehearsed): void {
  const { record, pull } = step;
  const { roles, base, contents } = situation;
  const { config } = rehearsed ?? situation;
  const order = orderFor(step, situation, attempt, config);
  if (!order) return;
  const problem = withheldSecrets(step, situation, order);
  if (problem) {
    record.staging = { ...order, builds: { state: "failed", problem } };
    return;
  }
  const names = buildNames(config);
  const definitions = definitionsOf(step, situation);
  const usable = (rehearsed?.definitions ?? definitions.filter(({ rehearsal }) => !rehearsal)).filter(
    (each) => isForPulls(each) && isForBranch(each, pull.baseBranch),
  );
  const jobs = buildsAmong(usable, names, contents.comparison.mergeBase !== base?.tip);
  // A job that this branch doesn't have is nothing to wait for.
  const on = names.filter((name) => !Object.hasOwn(config.jobs, name) || jobs.some(({ group }) => group === name));
  const byJob = [...groupBy(jobs, ({ group }) => group)].map(([job, runs]) => [job, runs.map(({ check }) => check)]);
  const builds = on.length > 0 || order.config.artifacts ? ({ state: "waiting", on } as const) : undefined;
  record.staging = { ...order, builds, buildChecks: Object.fromEntries(byJob) };
  // The word that was given for one head starts nothing on another.
  if (attempt.sha !== pull.head) return;

  const checks = withNeeds(
    definitions,
    jobs.map(({ check }) => check),
  );
  const vouch = atLeast(roleOf(roles, attempt.by), "write") ? "secrets" : "run";
  record.requests = withAsked(requestsOf(step), definitions, checks, vouch);
  const hasFailed = (check: string) =>
    record.failures?.rows.some((row) => row.name === check && !row.rerunning) ?? false;
  // A later run on the merge has pushed over its twin's image.
  const isOvertaken = ({ repeats, attempt }: WantedRun) =>
    record.runs.some((run) => run.check === repeats && (run.again || run.attempt > attempt || hasFailed(run.check)));
  record.runs = runAgain(
    record.runs,
    (run) => checks.includes(run.check) && (hasFailed(run.check) || isOvertaken(run)),
  );
}

/**
 * Deploys by the pull request's own `staging` keys, if they or its builds differ from the default branch's.
 * `definitions` are its own runs. Says whether there was anything to try.
 */
export function rehearseStaging(
  step: Step,
  situation: Surroundings,
  origin: Origin,
  { config, definitions }: Rehearsed,
): boolean {
  const { record, pull } = step;
  const standing = definitionsOf(step, situation);
  const isUnchanged = (definition: RunDefinition) => standing.some((each) => isDeepStrictEqual(each, definition));
  const builds = definitions.filter(
    (each) => buildNames(config).includes(each.group) && isForBranch(each, pull.baseBranch),
  );
  if (!config.staging || (isDeepStrictEqual(config.staging, situation.config.staging) && builds.every(isUnchanged)))
    return false;
  if (!roleAllows(deployStaging, situation.config, roleOf(situation.roles, origin.author))) {
    throw new ProblemError({
      cause: "Rehearsing its `staging` keys deploys it, and you may not use `/deploy-staging` here.",
      remedy: "Ask someone who may.",
    });
  }

  record.ledger = withAction(record.ledger, origin, { type: "deploy", sha: pull.head });
  const command = keyOf(origin);
  // A later command has overtaken it.
  if (keyOf(standingOf(record.ledger).staging ?? origin) !== command) return true;
  // A build that is the default branch's own keeps the Secret that it pushes with.
  const isAsOnDefault = ({ group }: RunDefinition) =>
    definitions.every((each) => each.group !== group || isUnchanged(each));
  const runs = definitions.map((each) => (isAsOnDefault(each) ? each : asRehearsal(each)));
  const attempt = { id: `${command}.rehearsal`, command, sha: pull.head, by: origin.author, rehearsal: true };
  deploy(step, situation, attempt, { config, definitions: runs });
  return true;
}

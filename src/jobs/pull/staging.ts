// What the staging lane is asked to do. Pure changes to the record.
import { isDeepStrictEqual } from "node:util";
import { groupBy, unique } from "../../collections.ts";
import { roleAllows } from "../../commands/registry.ts";
import { deployStaging } from "../../commands/staging.ts";
import { CONFIG_PATH } from "../../config/location.ts";
import { fillPlaceholders } from "../../config/placeholders.ts";
import type { Config } from "../../config/schema.ts";
import { buildNames, buildsAmong, judgeBuilds, superseded } from "../../policy/builds.ts";
import type { CheckResult } from "../../policy/checks.ts";
import { judgeIdleness } from "../../policy/expiry.ts";
import { type Entry, keyOf, type Origin, standingOf, withAction } from "../../policy/ledger.ts";
import { withAsked, withNeeds } from "../../policy/pull-runs.ts";
import { standingAcks } from "../../policy/review.ts";
import { isGrantId } from "../../policy/risky-grants.ts";
import { atLeast, roleOf } from "../../policy/roles.ts";
import { asRehearsal, isForBranch, isForPulls, type RunDefinition } from "../../policy/run-definitions.ts";
import { runAgain, type WantedRun } from "../../policy/runs.ts";
import type { DeployOrder, StagingStatus } from "../../policy/staging.ts";
import { mayHaveSecrets } from "../../policy/trust.ts";
import { type Problem, ProblemError } from "../../problem.ts";
import type { PendingTask, PullRecord } from "../../store/pull-record.ts";
import { listed, quoted } from "../../text/words.ts";
import type { Surroundings } from "./gather.ts";
import { definitionsOf, placeholdersFor, requestsOf, runsAreUnknown } from "./orders.ts";
import type { Step } from "./step.ts";

type Attempt = Pick<DeployOrder, "id" | "command" | "pushes" | "sha" | "by" | "rehearsal">;

const isAdoption = ({ kind, at }: Entry): boolean => kind === "event" && at === 0;

/** An environment that outlived the record stands for the command that made it, ahead of all that is heard now. */
export function adoptStaging(record: PullRecord, status: StagingStatus | undefined): void {
  if (!status || !("adopted" in status) || standingOf(record.ledger).staging) return;
  const origin = { kind: "event", id: 0, at: 0, author: status.by } as const;
  record.ledger = withAction(record.ledger, origin, { type: "deploy", sha: status.sha });
  if (status.paused) record.ledger = withAction(record.ledger, { ...origin, id: 1 }, { type: "pause-staging" });
  record.active = true;
}

export function orderStaging(step: Step, situation: Surroundings, status: StagingStatus | undefined): void {
  const { record } = step;
  followCommands(step, situation, status);
  const order = record.staging;
  if (order?.want === "deployed") {
    const { stagingPause } = standingOf(record.ledger);
    order.paused = stagingPause?.type === "pause-staging";
    order.pauseCommand = stagingPause && keyOf(stagingPause);
    order.superseded = order.sha !== step.pull.head;
    followPushes(step, situation, order);
  }
  if (record.staging?.want === "deployed") {
    const acknowledged = standingAcks(situation, record.ledger).flatMap(({ findings }) => findings);
    record.staging.acknowledged = unique(acknowledged.filter(isGrantId));
  }
  if (hasExpired(step, status)) followCommands(step, situation, status);
}

function followCommands(step: Step, situation: Surroundings, status: StagingStatus | undefined): void {
  const { record } = step;
  const { staging: entry } = standingOf(record.ledger);
  const before = record.staging;
  if (!entry) return;
  const command = keyOf(entry);
  if (((before?.want === "deployed" && before.command) || before?.id) === command) return;

  if (entry.type === "deploy") {
    const attempt = { id: command, command, sha: entry.sha, by: entry.author };
    if (isAdoption(entry) && status)
      record.staging = orderFor(step, situation, { ...attempt, id: status.id }) ?? before;
    else deploy(step, situation, attempt);
    return;
  }
  const asked = entry.type === "undeploy" ? entry : undefined;
  // Closing mustn't take back a `force` that is under way.
  const force = asked ? asked.force : before?.want === "removed" && before.force;
  record.staging = { want: "removed", id: command, ...(force && { force }), ...(asked?.expired && { expired: true }) };
}

/** Promise 4: only the author's own write access carries a deployment to a head that nobody named. */
function followPushes(step: Step, situation: Surroundings, order: DeployOrder): void {
  const { pull } = step;
  const follows =
    atLeast(roleOf(situation.roles, pull.author), "write") &&
    !order.paused &&
    !order.rehearsal &&
    !runsAreUnknown(situation);
  if (order.sha === pull.head || !follows || situation.config.commands["deploy-staging"] === "off") return;
  const { command = order.id } = order;
  const pushes = (order.pushes ?? 0) + 1;
  // With the commit, since the count starts again when an environment is adopted.
  deploy(step, situation, {
    id: `${command}.${pushes}.${pull.head.slice(0, 12)}`,
    command,
    pushes,
    sha: pull.head,
    by: pull.author,
  });
}

function orderFor(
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

function deploy(step: Step, situation: Surroundings, attempt: Attempt, rehearsed?: Rehearsed): void {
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

/** The builds were asked for on another base, and that word has lapsed. */
export function endBuildsAtRetarget({ staging: order }: PullRecord): void {
  if (order?.want !== "deployed" || order.builds?.state !== "waiting") return;
  const problem = { cause: "The base branch changed before it was built.", remedy: "That branch may have other jobs." };
  order.builds = { state: "failed", problem };
}

/** Lets a waiting deployment go on, or ends it. */
export function followBuilds({ record, pull }: Step, surroundings: Surroundings, checks: CheckResult[]): void {
  const order = record.staging;
  if (order?.want !== "deployed" || order.builds?.state !== "waiting" || runsAreUnknown(surroundings)) return;
  order.builds =
    order.sha === pull.head
      ? judgeBuilds(order.builds.on, checks, order.config.artifacts, order.buildChecks)
      : { state: "failed", problem: superseded(order.sha) };
}

/** Keeps the count of idle time, and records the expiry as the `/undeploy-staging` that it is. */
function hasExpired({ record, pull, thread }: Step, status: StagingStatus | undefined): boolean {
  const order = record.staging;
  // Without a cluster there is nothing to remove, and what is under way has its own time limit.
  if (order?.want !== "deployed" || !status?.cluster || status.id !== order.id || status.phase === "deploying") {
    record.stagingIdleness = undefined;
    return false;
  }
  const now = pull.readAt;
  const activeAt = thread.posts.reduce((latest, { at, byBot }) => (byBot ? latest : Math.max(latest, at)), 0);
  const { idleness, expired, nextAt } = judgeIdleness(
    record.stagingIdleness,
    { head: pull.head, activeAt, now },
    order.config.ttl,
  );
  record.stagingIdleness = expired ? undefined : { ...idleness, nextAt };
  if (!expired) return false;
  const at = Math.max(now, record.ledger.at(-1)?.at ?? 0);
  record.ledger = withAction(
    record.ledger,
    { kind: "event", id: at, at, author: "" },
    { type: "undeploy", expired: true },
  );
  return true;
}

export const untilExpiryMatters = ({ record, pull }: Step): number | undefined =>
  record.stagingIdleness && Math.max(1, record.stagingIdleness.nextAt - pull.readAt) * 1000;

export async function askForInspection({ record, pulls, ref }: Step, { key, asker }: PendingTask): Promise<undefined> {
  const order = record.staging;
  if (!order || (order.want === "removed" && !(await pulls.stagingStatus(ref)))) {
    throw new ProblemError({
      cause: "This pull request has no staging environment.",
      remedy: "`/deploy-staging` makes one.",
    });
  }
  order.inspect = { key, by: asker.author };
  return undefined;
}

import { unique } from "../../collections.ts";
import { judgeBuilds, superseded } from "../../policy/builds.ts";
import type { CheckResult } from "../../policy/checks.ts";
import { judgeIdleness } from "../../policy/expiry.ts";
import { type Entry, keyOf, standingOf, withAction } from "../../policy/ledger.ts";
import { standingAcks } from "../../policy/review.ts";
import { isGrantId } from "../../policy/risky-grants.ts";
import { atLeast, roleOf } from "../../policy/roles.ts";
import type { DeployOrder, StagingStatus } from "../../policy/staging.ts";
import { ProblemError } from "../../problem.ts";
import type { PendingTask, PullRecord } from "../../store/pull-record.ts";
import { deploy, orderFor } from "./deploy-order.ts";
import type { Surroundings } from "./gather.ts";
import { runsAreUnknown } from "./orders.ts";
import type { Step } from "./step.ts";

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

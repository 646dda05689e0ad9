// Shows the staging environment in its comment and as GitHub Deployments.
import { ensureDeployment, ownDeployments, setDeploymentState } from "../../github/deployments.ts";
import { readRoles } from "../../github/repository.ts";
import { readMarker } from "../../messages/comment.ts";
import { lostStagingComment, stagingComment } from "../../messages/staging.ts";
import { atLeast, roleOf } from "../../policy/roles.ts";
import { deploymentState, type StagingStatus } from "../../policy/staging.ts";
import { sectionPath } from "../../web/paths.ts";
import { publishComment } from "../thread/answers.ts";
import { urlOf } from "./pages.ts";
import type { Step } from "./step.ts";

const NOTICES_KEPT = 8;

/** Gives the ids of the grants that the comment asks to have acknowledged. */
export async function publishStaging(step: Step): Promise<string[]> {
  const { pull, record, pulls, ref } = step;
  const status = await pulls.stagingStatus(ref);
  const shown = step.thread.own.findLast(({ body }) => readMarker(body)?.topic === "staging");
  if (shown && !record.stagingNotices) await recallDeployments(step);
  if (!status) {
    if (shown && record.staging?.want !== "deployed") await admitLoss(step, shown.body);
    return [];
  }

  const { occasions, ...comment } = stagingComment({
    pull,
    status,
    order: record.staging,
    idleness: record.stagingIdleness,
    pageUrl: urlOf(step, sectionPath(ref, "staging")),
  });
  const announced = record.stagingNotices ?? [];
  const fresh = occasions.filter((each) => !announced.includes(each));
  await publishComment(step, "staging", { ...comment, notice: fresh[0] });
  const older = announced.filter((each) => !occasions.includes(each));
  record.stagingNotices = [...older, ...occasions].slice(-NOTICES_KEPT);

  await publishDeployments(step, status);
  return status.phase === "unacknowledged" ? status.grants.map(({ id }) => id) : [];
}

/** A comment that the record knows nothing of means that Redis was lost, and with it what to mark inactive. */
async function recallDeployments({ api, pull, record }: Step): Promise<void> {
  const made = await ownDeployments(api, pull.number);
  const forgotten = made.filter(({ githubId }) => !record.deployments.some((known) => known.githubId === githubId));
  record.deployments.push(...forgotten.map((each) => ({ ...each, state: "success" as const })));
  record.stagingNotices = [];
}

async function admitLoss(step: Step, shown: string): Promise<void> {
  const body = lostStagingComment(shown);
  if (body) {
    await step.wake("staging");
    await publishComment(step, "staging", { body, editOnly: true });
  }
  if (step.pull.state !== "open") await publishDeployments(step, { phase: "removed", id: "", sha: undefined });
}

/** A Deployment starts the `on: deployment` workflows of its own commit, with the repository's secrets. */
async function isWritersWork({ api, pull }: Step): Promise<boolean> {
  // A writer can open a pull request from anybody's fork, whose owner then chooses its commits.
  const forkOwner = pull.headRepo?.fullName.split("/")[0];
  if (!forkOwner) return false;
  const people = pull.fromAnotherRepo ? [pull.author, forkOwner] : [pull.author];
  const roles = await readRoles(api, people);
  return people.every((login) => atLeast(roleOf(roles, login), "write"));
}

async function publishDeployments(step: Step, status: StagingStatus): Promise<void> {
  const { api, pull, record } = step;
  const isShown = record.deployments.some(({ orderId }) => orderId === status.id);
  if ("namespace" in status && !isShown && (await isWritersWork(step))) {
    record.deployments.push({ orderId: status.id, githubId: await ensureDeployment(api, pull.number, status) });
    await step.save();
  }
  for (const shown of record.deployments) {
    const state = deploymentState(shown, status);
    if (!state || state === shown.state) continue;
    const [url] =
      state === "success" && status.phase === "ready"
        ? Object.values(status.links).filter((link) => URL.canParse(link))
        : [];
    await setDeploymentState(api, shown.githubId, state, url && new URL(url).href);
    shown.state = state;
    await step.save();
  }
  record.deployments = record.deployments.filter(({ state }) => state !== "inactive");
}

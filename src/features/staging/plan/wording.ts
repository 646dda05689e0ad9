import { CONFIG_PATH } from "../../../config/location.ts";
import { MAIN_CLUSTER } from "../../../config/staging-grant.ts";
import type { Problem } from "../../../lib/problem.ts";
import {
  bullets,
  code,
  details,
  fitting,
  link,
  mention,
  paragraphs,
  plain,
  problemList,
  problemText,
  sentence,
  table,
} from "../../../lib/text/markdown.ts";
import { clip, lengthOfTime, listed, moment, quoted, shortSha } from "../../../lib/text/words.ts";
import type { Pull } from "../../../policy/facts.ts";
import { isThrowaway, THROWAWAY_PREFIX } from "../../../policy/namespace.ts";
import type { Attempted, DeploySpec, StagingSpec, StagingStatus } from "../../../store/staging.ts";
import { outageText } from "../../shared/plan/outage-text.ts";
import { expiryOf, type Idleness } from "./spec.ts";

interface StagingFacts {
  pull: Pick<Pull, "head">;
  status: StagingStatus;
  spec: StagingSpec | undefined;
  idleness: Idleness | undefined;
  pageUrl?: string;
  /** Absent where nobody can sign in. */
  kubeconfigUrl?: string;
}

interface StagingComment {
  body: string;
  /** Events that need a notification. The comment is reposted once for each. */
  occasions: string[];
  editOnly: boolean;
}

type Part = string | false | undefined;
type Phase<Name> = Extract<StagingStatus, { phase: Name }>;

/** Leaves room for an inspection. */
const LIST_BYTES = 30_000;

const LOST =
  "❔ **Slipway has lost its record of this staging environment.** If it is on the cluster, this comment will soon say so. Otherwise comment `/deploy-staging` again.";

/** Replaces a comment whose record is gone, unless the comment already reports a removal or the loss. */
export const lostStagingComment = (shown: string): string | undefined =>
  /^.*\n🧹/.test(shown) || shown.includes(LOST) ? undefined : LOST;

const commit = (sha: string) => code(shortSha(sha));
const sentenceList = (texts: string[]) => bullets(fitting(texts.map(sentence), LIST_BYTES));

export function stagingComment(facts: StagingFacts): StagingComment {
  const { status, idleness } = facts;
  const spec = facts.spec?.want === "deployed" ? facts.spec : undefined;
  const { id, phase, inspection, outage } = status;
  const ttl = spec?.config.ttl;
  const expiry = idleness && ttl ? moment(expiryOf(idleness, ttl)) : undefined;
  const isWarned = expiry !== undefined && idleness?.warnedAt !== undefined && "by" in status;
  const cannotPause = "cannotPause" in status ? status.cannotPause : undefined;
  const occasions = [
    isWarned ? `expiry.${idleness.warnedAt}` : undefined,
    inspection?.key,
    cannotPause && spec ? `${spec.pauseCommand}.pause` : undefined,
    phase === "failed" ? id : undefined,
    phase === "ready" && status.trouble?.state === "down" && status.trouble.isLasting ? `${id}.down` : undefined,
    phase === "unacknowledged" ? `${id}.grants` : undefined,
    phase === "removing" && status.stuckOn.length > 0 ? `${id}.stuck` : undefined,
  ].filter((each) => each !== undefined);
  return {
    body: paragraphs(
      ...phaseText(facts, spec),
      outage?.isLasting && (phase !== "ready" || status.paused) && outageText(outage),
      cannotPause && problemList(cannotPause, 2000),
      isWarned && `⌛ ${mention(status.by)}, **this environment expires at ${expiry}.** Any comment or push keeps it.`,
      inspection && inspectionText(inspection, expiry),
    ),
    occasions,
    editOnly: occasions.length === 0 && (phase === "removing" || phase === "removed"),
  };
}

function phaseText(facts: StagingFacts, spec: DeploySpec | undefined): Part[] {
  const { status } = facts;
  switch (status.phase) {
    case "building":
      return [
        `⏳ **${commit(status.sha)} goes to staging** after ${listed(status.on.map((name) => code(clip(name, 200))))}.`,
        stillServing(status),
      ];
    case "unacknowledged":
      return [
        `✋ ${mention(status.by)}, **${commit(status.sha)} waits for its high-risk grants to be acknowledged.** ${
          status.isBaseUnseen
            ? "Slipway can't render all that the base branch would deploy, so it can't tell whether these are new:"
            : "The base branch doesn't have these:"
        }`,
        sentenceList(status.grants.map(({ text }) => text)),
        "Once someone with write access has read them and commented `/ack-review`, it is deployed.",
        stillServing(status),
      ];
    case "queued": {
      const holders = listed(status.holders.map((number) => `#${number}`));
      return [
        `🚦 **${commit(status.sha)} is number ${status.place} in line for a cluster of its own.**`,
        `It is deployed when its turn comes.${holders && ` In use by ${holders}.`} \`/undeploy-staging\` leaves the line.`,
      ];
    }
    case "deploying":
      return [
        `⏳ **Deploying ${commit(status.sha)} to staging**${spec && spec.config.isolation !== "namespace" ? onCluster(status) : `, in ${placeOf(status)}`}.`,
        status.waiting && sentence(`It is waiting for ${listed(status.waiting.waitingFor)}.`),
        status.waiting && problemList(status.waiting.problems, LIST_BYTES),
        sentenceList(
          status.missing?.map(({ image, reason }) => `Waiting for ${quoted(image)}, because ${reason}.`) ?? [],
        ),
      ];
    case "ready":
      return readyText(facts, spec, status);
    case "failed":
      return [
        `❌ ${mention(status.by)}, **deploying ${commit(status.sha)} to staging failed.**`,
        problemList(status.problems, LIST_BYTES),
        whoseKeys(spec, status.problems),
        stillServing(status),
        bullets(fitting(linkLines(servingLinks(status)), 12_000)),
        status.serving && wayIn(facts),
        status.resumable && "Should it stop crashing within `staging.timeout`, the deployment goes on by itself.",
        `Comment ${commandOf(spec)} to try again, or \`/undeploy-staging\` to remove whatever is there.`,
      ];
    case "removing":
      return [
        `⏳ **Removing the staging environment${ofCommit(status)}.**`,
        status.stuckOn.length > 0 && "This is taking long. Slipway is still waiting for:",
        sentenceList(status.stuckOn),
        status.stuckOn.length > 0 &&
          "An admin can comment `/undeploy-staging force` to strip finalizers. Whatever they were to clean up is then left behind.",
      ];
    case "removed":
      return [
        `🧹 **The staging environment${ofCommit(status)} has been removed.**`,
        facts.spec?.want === "removed" &&
          facts.spec.expired &&
          "It expired without activity. `/deploy-staging` brings it back.",
        sentenceList(status.kept ?? []),
      ];
  }
}

const ofCommit = ({ sha }: { sha: string | undefined }) => (sha ? ` of ${commit(sha)}` : "");

const commandOf = (spec: DeploySpec | undefined) => code(spec?.rehearsal ? "/rehearse" : "/deploy-staging");

const onCluster = ({ cluster }: Attempted) =>
  isThrowaway(cluster)
    ? " on a throwaway cluster"
    : cluster && cluster !== MAIN_CLUSTER
      ? ` on the cluster ${code(cluster)}`
      : "";

function wayIn({ status: { cluster }, kubeconfigUrl }: StagingFacts): Part {
  if (!isThrowaway(cluster)) return undefined;
  if (kubeconfigUrl)
    return `Anyone with write access can ${link("download a kubeconfig", kubeconfigUrl)} that lasts an hour.`;
  const namespace = code(cluster?.slice(THROWAWAY_PREFIX.length) ?? "");
  return `Its kubeconfig is in the host's namespace ${namespace}. Once this server offers sign-in, anyone with write access can download one.`;
}

function placeOf(status: Attempted & { runsIn?: string[] }): string {
  const { namespace, runsIn = [namespace] } = status;
  return `the namespace${runsIn.length > 1 ? "s" : ""} ${listed(runsIn.map((each) => code(each)))}${onCluster(status)}`;
}

/** People correct a key in the pull request, and wonder why nothing changes. */
function whoseKeys(spec: DeploySpec | undefined, problems: Problem[]): Part {
  if (!spec || spec.rehearsal) return undefined;
  const from = `The \`staging\` keys came from ${code(CONFIG_PATH)} on the default branch`;
  if (spec.editsConfig) return `${from}, not from this pull request's. Comment \`/rehearse\` to try its own.`;
  const isAboutKeys = problems.some(({ cause, remedy }) => /`staging[.`]/.test(cause + remedy));
  return isAboutKeys && `${from}. To try others, change that file in this pull request and comment \`/rehearse\`.`;
}

function headline(status: Phase<"ready">): string {
  const [sha, place] = [commit(status.sha), placeOf(status)];
  if (status.paused) return `⏸️ **${sha} is paused in staging**, in ${place}. \`/resume-staging\` lets it run again.`;
  if (!status.trouble) return `🚀 **${sha} is running in staging**, in ${place}.`;
  const { state, sinceMs, isLasting } = status.trouble;
  const since = moment(sinceMs / 1000);
  if (state === "unseen")
    return `❔ **Slipway can't tell how ${sha} is doing in staging**, in ${place}, since ${since}.`;
  return `🔻 ${isLasting ? `${mention(status.by)}, ` : ""}**${sha} is down in staging**, in ${place}, since ${since}.`;
}

/** The links of the earlier commit that still answers at them. */
export const servingLinks = ({ serving, lastReady, paused, outage }: Attempted): Record<string, string> =>
  lastReady && serving?.includes(lastReady.sha) && !paused && !outage?.isLasting ? lastReady.links : {};

const linkLines = (links: Record<string, string>) => Object.entries(links).map(([label, url]) => link(label, url));

/** Plain text with `code spans`, for the page too. */
export function stillServing({ serving, sha, cluster, paused, outage }: Attempted): string | undefined {
  if (paused) return "The environment is paused.";
  if (!serving || !cluster || outage?.isLasting) return undefined;
  const earlier = serving.filter((each) => each !== sha).map(commit);
  const own = serving.includes(sha);
  if (earlier.length === 0) return own ? `Pods of ${commit(sha)} are running.` : "No commit is serving.";
  return `${listed(earlier)} ${earlier.length > 1 ? "are" : "is"} still serving${own ? `, beside pods of ${commit(sha)}` : ""}.`;
}

function readyText(facts: StagingFacts, spec: DeploySpec | undefined, status: Phase<"ready">): Part[] {
  const {
    pull: { head },
    pageUrl,
  } = facts;
  const config = spec?.id === status.id ? spec.config : undefined;
  // An adopted environment's links and notes are only in the spec.
  const { links, notes } = config ?? status;
  const lines = [...linkLines(links), ...notes.map(sentence)];
  const remarks = fitting((status.remarks ?? []).map(sentence), 8000);
  const trouble = !status.paused && status.trouble;
  // With a newer spec, the update is about to begin.
  const isStale = status.sha !== head && config !== undefined;
  return [
    headline(status),
    trouble && problemList(trouble.problems, 15_000),
    trouble && "This comment changes back if it recovers.",
    bullets(fitting(lines, 12_000)),
    wayIn(facts),
    isStale && `⚠️ **It is stale.** The head is now ${commit(head)}: comment ${commandOf(spec)} to update.`,
    spec?.rehearsal && "It is a rehearsal of this pull request's own `staging` keys.",
    remarks.length > 0 && details("How staging differs from the manifests", bullets(remarks)),
    spec &&
      `<sub>It is removed after ${lengthOfTime(spec.config.ttl)} without activity. \`/staging-status\` shows its pods.${pageUrl ? ` ${link("All environments", pageUrl)}` : ""}</sub>`,
  ];
}

function inspectionText(
  { by, at, pods, events, problem }: NonNullable<StagingStatus["inspection"]>,
  expiry: string | undefined,
): string {
  const podRows = pods.map(({ name, state, ready, restarts }) => [code(name), plain(state), ready, String(restarts)]);
  const eventRows = events.map(({ at, object, reason, message, warning }) => [
    moment(at).slice(11),
    code(object),
    `${warning ? "⚠️ " : ""}${plain(reason)}`,
    plain(message),
  ]);
  return paragraphs(
    `${mention(by)}, as of ${moment(at)}:`,
    problem
      ? problemText(problem)
      : podRows.length > 0
        ? table(["Pod", "State", "Ready", "Restarts"], podRows)
        : "It has no pods.",
    eventRows.length > 0 && table(["Time", "Object", "Event", "Message"], eventRows),
    expiry && `Without activity it expires at ${expiry}.`,
  );
}

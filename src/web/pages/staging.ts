// A repository's staging environments, and the pull requests that wait for a cluster.
import type { Context } from "hono";
import { html } from "hono/html";
import { kubeconfigPath } from "../../config/page-urls.ts";
import { expiryOf } from "../../features/staging/plan/spec.ts";
import { servingLinks, stillServing } from "../../features/staging/plan/wording.ts";
import type { Problem } from "../../lib/problem.ts";
import type { PullRef } from "../../lib/pull-ref.ts";
import { listed, moment, quoted, shortSha } from "../../lib/text/words.ts";
import { isThrowaway } from "../../policy/namespace.ts";
import { EnvironmentStore } from "../../store/environments.ts";
import { PullStore } from "../../store/pulls.ts";
import type { StagingStatus } from "../../store/staging.ts";
import type { RepoEnv, Site } from "../site.ts";
import { page } from "./layout.ts";
import {
  badge,
  type Content,
  commit,
  empty,
  fact,
  type Html,
  heading,
  outsideLink,
  problemText,
  rows,
  section,
  sentence,
  type Tone,
  when,
} from "./parts.ts";
import { pullLink } from "./pull-row.ts";

const TITLE = "Staging";

const PHASES: Record<StagingStatus["phase"], [Tone, string]> = {
  building: ["busy", "Building"],
  unacknowledged: ["warn", "Needs review"],
  queued: ["idle", "In line"],
  deploying: ["busy", "Deploying"],
  ready: ["good", "Running"],
  failed: ["bad", "Failed"],
  removing: ["busy", "Removing"],
  removed: ["idle", "Removed"],
};

function stateBadge(status: StagingStatus | undefined): Html {
  if (!status) return badge("busy", "Starting");
  if (status.phase !== "ready") return badge(...PHASES[status.phase]);
  if (status.paused) return badge("idle", "Paused");
  if (!status.trouble) return badge(...PHASES.ready);
  return status.trouble.state === "down" ? badge("bad", "Down") : badge("warn", "Unreachable");
}

const lines = (texts: string[]): Content => texts.map((text) => html`<p>${sentence(text)}</p>`);

const explained = (problems: Problem[]): Html =>
  html`<ul class="problems">${problems.map(
    (problem) =>
      html`<li>${problemText(problem)}${problem.detail && html`<pre tabindex="0">${problem.detail}</pre>`}</li>`,
  )}</ul>`;

function phaseDetails(status: StagingStatus): Content {
  switch (status.phase) {
    case "building":
      return lines([`It is deployed after ${listed(status.on.map(quoted))}.`]);
    case "unacknowledged":
      return lines([...status.grants.map(({ text }) => text), "These grants wait for `/ack-review`."]);
    case "queued":
      return lines([`It is number ${status.place} in line for a cluster of its own.`]);
    case "deploying":
      return status.waiting
        ? html`${lines([`It is waiting for ${listed(status.waiting.waitingFor)}.`])}${explained(status.waiting.problems)}`
        : lines((status.missing ?? []).map(({ image, reason }) => `Waiting for ${quoted(image)}, because ${reason}.`));
    case "ready":
      return status.trouble && !status.paused && explained(status.trouble.problems);
    case "failed":
      return explained(status.problems);
    case "removing":
      return status.stuckOn.length > 0 && lines(["Slipway is still waiting for:", ...status.stuckOn.slice(0, 10)]);
    default:
      return undefined;
  }
}

const throwawayText = ({ access }: Site, pull: PullRef, status: StagingStatus | undefined): Html =>
  html`Throwaway${access.offersSignIn && status?.phase === "ready" && html`, <a href="${kubeconfigPath(pull)}">kubeconfig</a>`}`;

async function environmentCard(site: Site, pull: PullRef): Promise<Html> {
  const pulls = new PullStore(site.redis);
  const [status, record, history] = await Promise.all([
    pulls.stagingStatus(pull),
    pulls.record(pull),
    site.overviews.history(pull),
  ]);
  const spec = record?.staging?.want === "deployed" ? record.staging : undefined;
  const idleness = record?.stagingIdleness;
  const attempt = status && "namespace" in status ? status : undefined;
  // An adopted environment's links are known only to the spec.
  const ready = status?.phase === "ready" ? (spec?.id === status.id ? spec.config : status) : undefined;
  const links = Object.entries(ready?.links ?? (attempt ? servingLinks(attempt) : {})).map(([label, url]) =>
    outsideLink(label, url),
  );
  const serving = attempt && !ready && attempt.phase !== "deploying" && stillServing(attempt);
  const expiry = idleness && spec && expiryOf(idleness, spec.config.ttl);
  const head = history?.overview.head;
  return html`<li class="card padded environment">
    <div class="spread"><p>${pullLink(pull, history?.overview.title)}</p>${stateBadge(status)}</div>
    <dl class="particulars">
      ${fact("Commit", status?.sha && commit(status.sha))}
      ${fact("Asked for by", attempt?.by)}
      ${fact("Expires if idle", expiry && html`${when(expiry)}<br><span class="muted">${moment(expiry)}</span>`)}
      ${fact("Namespace", (status?.phase === "ready" && status.runsIn?.join(", ")) || attempt?.namespace)}
      ${fact("Cluster", isThrowaway(status?.cluster) ? throwawayText(site, pull, status) : status?.cluster)}
    </dl>
    ${status && phaseDetails(status)}
    ${serving && lines([serving])}
    ${ready && head && head !== status?.sha && lines([`It is stale: the head is now ${quoted(shortSha(head))}.`])}
    ${ready && lines(ready.notes)}
    ${links.length > 0 && html`<p class="links">${links}</p>`}
  </li>`;
}

export async function stagingPage(context: Context<RepoEnv>, site: Site): Promise<Response> {
  const repo = context.get("repo");
  const store = new EnvironmentStore(site.redis);
  const [claimants, line] = await Promise.all([store.claimants(repo), store.line()]);
  const waiters = line.filter(({ pull }) => pull.repoId === repo.repoId);
  const holders = claimants.filter(({ number }) => !waiters.some(({ pull }) => pull.number === number));

  const cards = await Promise.all(holders.map(({ number }) => environmentCard(site, { ...repo, number })));
  const waiting = await Promise.all(
    waiters.map(async ({ pull: { number }, sinceMs }) => {
      const pull = { ...repo, number };
      const [status, history] = await Promise.all([
        new PullStore(site.redis).stagingStatus(pull),
        site.overviews.history(pull),
      ]);
      return html`<div class="grow"><div class="spread"><p>${pullLink(pull, history?.overview.title)}</p>
        ${badge("idle", status?.phase === "queued" ? `Number ${status.place} in line` : "In line")}</div>
        <p class="meta"><span>joined ${when(sinceMs / 1000)}</span></p></div>`;
    }),
  );
  const body = [
    heading(TITLE, "Pull requests that are deployed to a cluster. A comment or a push keeps an environment alive."),
    cards.length > 0 && section("Environments", html`<ul class="cards">${cards}</ul>`, cards.length),
    waiting.length > 0 && section("Waiting for a cluster", rows(waiting), waiting.length),
    cards.length + waiting.length === 0 &&
      empty(
        "Nothing is staged",
        "With `staging` set in `.github/slipway.yml`, comment `/deploy-staging` on a pull request to give it an environment of its own.",
      ),
  ];
  return page(context, site, { title: TITLE, repo, section: "staging", body });
}

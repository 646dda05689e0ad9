// One pull request: what blocks it, how its checks went, and who commanded what.
import type { Context } from "hono";
import { html } from "hono/html";
import { runPath } from "../../config/page-urls.ts";
import { groupBy, unique } from "../../lib/collections.ts";
import type { PullRef } from "../../lib/pull-ref.ts";
import { listed, minutesAndSeconds, shortSha } from "../../lib/text/words.ts";
import type { CheckAttempt, CommandRecord, CommitHistory, Overview } from "../../policy/overview.ts";
import { STATES } from "../run/summary.ts";
import type { RepoEnv, Site } from "../site.ts";
import { candidatesWith } from "./candidates.ts";
import { notFoundPage, page } from "./layout.ts";
import {
  badge,
  type Content,
  checkName,
  commit,
  type Html,
  icon,
  nothing,
  notice,
  problemList,
  problemText,
  prose,
  rows,
  section,
  sentence,
  type Tone,
  table,
  webAddress,
  when,
} from "./parts.ts";
import { BADGES, badgeOf, labelTags, pullBadge } from "./pull-row.ts";

const OUTCOMES: Record<CommandRecord["outcome"], [Tone, string]> = {
  accepted: ["good", "Accepted"],
  refused: ["warn", "Refused"],
  failed: ["bad", "Failed"],
};

function blockersOf(overview: Overview): Content {
  const { state, blockers, blockerCount, next = "", queue, ejection } = overview;
  if (state !== "open") return undefined;
  if (blockerCount === 0) {
    // An ejection says what to do next.
    const lead = !queue && html`<p><b>Nothing blocks it.</b></p>`;
    return !ejection && notice(BADGES[badgeOf(overview)][0], [lead, prose(next)]);
  }
  const items = blockers.map(
    (problem) => html`<div class="blocker warn">${icon("warn")}<div>${problemText(problem)}</div></div>`,
  );
  const more = blockerCount - blockers.length;
  if (more > 0) items.push(html`<p class="muted">The status comment on GitHub has ${more} more.</p>`);
  return section(
    "What blocks the merge",
    [rows(items), next && html`<div class="muted">${prose(next)}</div>`],
    blockerCount,
  );
}

function stateOf({ state, excuse, isBroken }: CheckAttempt): [Tone, string] {
  if (excuse) return ["idle", excuse];
  return state === "pending" ? ["busy", "Pending"] : STATES[isBroken ? "broken" : state];
}

/** The last attempt is spelled out, as are a waiver and what it waived. Earlier ones are numbered. */
function cell(pull: PullRef, sha: string, attempts: CheckAttempt[] | undefined): Html {
  if (!attempts)
    return html`<td class="muted"><span aria-hidden="true">·</span><span class="unseen">Not run</span></td>`;
  const marks = attempts.map((attempt, index) => {
    const { name, runId, url, seconds } = attempt;
    const [tone, word] = stateOf(attempt);
    const isSpelled = index === attempts.length - 1 || attempt.excuse || attempts[index + 1]?.excuse;
    const took = seconds === undefined ? "" : ` in ${minutesAndSeconds(seconds)}`;
    const label = `${word}${took}: ${name} on ${shortSha(sha)}, attempt ${index + 1}`;
    const content = html`${icon(tone)}${isSpelled ? word : `Try ${index + 1}`}`;
    const href = runId ? runPath(pull, runId) : webAddress(url);
    return href
      ? html`<a class="badge ${tone}" href="${href}" rel="noreferrer nofollow" title="${label}" aria-label="${label}">${content}</a>`
      : html`<span class="badge ${tone}" role="img" title="${label}" aria-label="${label}">${content}</span>`;
  });
  const seconds = attempts.at(-1)?.seconds;
  return html`<td><div class="attempts">${marks}</div>${seconds !== undefined && html`<small>${minutesAndSeconds(seconds)}</small>`}</td>`;
}

/** The newest commit comes first, so that a narrow screen shows it without scrolling. */
export function historyGrid(pull: PullRef, head: string, commits: CommitHistory[]): Html {
  const columns = commits.toReversed().map((each) => ({ ...each, byName: groupBy(each.checks, ({ name }) => name) }));
  const names = unique(columns.flatMap(({ byName }) => [...byName.keys()])).sort();
  const isOptional = (name: string) => columns.flatMap(({ byName }) => byName.get(name)?.at(-1) ?? [])[0]?.optional;
  const heads = columns.map(
    ({ sha, seenAt }) =>
      html`${commit(sha)}${sha === head && html` <span class="tag">head</span>`}<small>${when(seenAt)}</small>`,
  );
  const body = names.map(
    (name) =>
      html`<tr><th scope="row">${checkName(name)}${isOptional(name) && html`<small>optional</small>`}</th>
          ${columns.map(({ sha, byName }) => cell(pull, sha, byName.get(name)))}</tr>`,
  );
  return table("Checks by commit", "grid", ["Check", ...heads], body);
}

function commandRow({ at, by, typed, sha, outcome, reason }: CommandRecord): Html {
  return html`<div class="state">${badge(...OUTCOMES[outcome])}</div><div class="grow">
    <div class="spread"><p><b>${by}</b> <code>${typed}</code></p>
      <p class="meta">${sha && html`<span>on ${commit(sha)}</span>`}${when(at)}</p></div>
    ${reason && html`<p class="muted">${sentence(reason)}</p>`}</div>`;
}

export async function pullPage(context: Context<RepoEnv>, site: Site): Promise<Response> {
  const repo = context.get("repo");
  const pull = { ...repo, number: Number(context.req.param("number")) };
  const history = await site.overviews.history(pull);
  if (!history) return notFoundPage(context, site);

  const { overview, commits, commands } = history;
  const { number, title, author, baseBranch, head, createdAt, labels, queue, ejection } = overview;
  const waitsFor = overview.waitsForNames ?? overview.waitsFor;
  const candidates = queue ? await candidatesWith(site, pull) : [];
  const unchecked =
    queue || ejection
      ? "Its own commits have no checks. The merge queue tests it on a candidate."
      : "No checks have reported. Slipway's `jobs` and other CI's checks appear here, commit by commit.";
  const onGitHub = `${site.settings.github.webUrl}/${repo.owner}/${repo.repo}/pull/${number}`;
  const body = [
    html`<div class="heading"><div><h1><bdi>${title}</bdi> <span class="muted">#${number}</span></h1>
      <p class="meta">${pullBadge(overview)}
        <span>${author} · ${commit(head)} into ${baseBranch} · opened ${when(createdAt)}</span>
        ${waitsFor.length > 0 && html`<span>Waits for ${listed(waitsFor)}</span>`}${labelTags(labels)}</p>
    </div><a class="button" href="${onGitHub}">Open on GitHub</a></div>`,
    ejection && notice("bad", problemList(ejection)),
    blockersOf(overview),
    candidates.length > 0 && section("In the merge queue", rows(candidates)),
    section(
      "Test history",
      commits.some(({ checks }) => checks.length > 0) ? historyGrid(pull, head, commits) : nothing(unchecked),
    ),
    section(
      "Commands",
      commands.length > 0
        ? rows(commands.toReversed().map(commandRow))
        : nothing("Nobody has given a command. Comment `/help` on the pull request to see them all."),
      commands.length,
    ),
  ];
  return page(context, site, { title: `${title} #${number}`, repo, section: "pulls", body });
}

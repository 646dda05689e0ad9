import { html } from "hono/html";
import { pullPath } from "../../config/page-urls.ts";
import type { PullRef, RepoRef } from "../../lib/pull-ref.ts";
import type { Overview } from "../../policy/overview.ts";
import { badge, type Html, sentence, type Tone, when } from "./parts.ts";

const MAX_CAUSES = 3;
const MAX_LABELS = 6;

export const BADGES = {
  ready: ["good", "Ready"],
  merging: ["info", "Merging"],
  queued: ["info", "Queued"],
  frozen: ["warn", "Frozen"],
  ejected: ["bad", "Ejected"],
  blocked: ["warn", "Blocked"],
  draft: ["idle", "Draft"],
  merged: ["good", "Merged"],
  closed: ["idle", "Closed"],
} satisfies Record<string, [Tone, string]>;
export type PullBadge = keyof typeof BADGES;

export function badgeOf(pull: Overview): PullBadge {
  const { state, draft, blockerCount, mergeWanted, queue, ejection, isRefused } = pull;
  if (state !== "open") return state;
  if (draft) return "draft";
  if (ejection) return "ejected";
  if (blockerCount > 0 || isRefused) return "blocked";
  if (queue) return queue.isFrozen ? "frozen" : "queued";
  return mergeWanted ? "merging" : "ready";
}

const FILED_UNDER: Partial<Record<PullBadge, PullBadge>> = { queued: "merging", frozen: "merging", ejected: "blocked" };

/** For filters and counts, which are fewer than the badges. */
export const groupOf = (pull: Overview): PullBadge => FILED_UNDER[badgeOf(pull)] ?? badgeOf(pull);

export function pullBadge(pull: Overview): Html {
  const [tone, text] = BADGES[badgeOf(pull)];
  return badge(tone, text);
}

export const pullLink = (pull: PullRef, title = "Pull request"): Html =>
  html`<a class="title" href="${pullPath(pull)}"><bdi>${title}</bdi> <span class="muted">#${pull.number}</span></a>`;

export const labelTags = (labels: string[], most = labels.length): Html =>
  html`${labels.slice(0, most).map((label) => html`<span class="tag">${label}</span>`)}
    ${labels.length > most && html`<span>+${labels.length - most}</span>`}`;

export function pullRow(repo: RepoRef, pull: Overview, namesRepo = false): Html {
  const { number, title, author, baseBranch, createdAt, labels, blockers, blockerCount, queue, ejection = [] } = pull;
  const reasons = [...ejection, ...blockers].map(({ cause }) => cause);
  const causes = [
    ...(queue ? [queue.title] : []),
    ...(pull.isRefused ? ["GitHub refuses the merge."] : []),
    ...reasons.slice(0, MAX_CAUSES),
  ];
  const more = ejection.length + blockerCount - MAX_CAUSES;
  return html`<div class="state">${pullBadge(pull)}</div><div class="grow">
    <p>${pullLink({ ...repo, number }, title)}</p>
    <p class="meta">${namesRepo && html`<b>${repo.owner}/${repo.repo}</b>`}
      <span>${author} · into ${baseBranch} · ${when(createdAt)}</span>${labelTags(labels, MAX_LABELS)}</p>
    ${
      causes.length > 0 &&
      html`<ul class="causes">${causes.map((cause) => html`<li>${sentence(cause)}</li>`)}
        ${more > 0 && html`<li class="muted">and ${more} more</li>`}</ul>`
    }
  </div>`;
}

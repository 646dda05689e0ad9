import type { Landed } from "../../../git/cherry-pick.ts";
import { bullets, code, codeBlock, fitting, paragraphs, plain } from "../../../lib/text/markdown.ts";
import { clip, shellWord, shortSha } from "../../../lib/text/words.ts";
import type { Comment } from "../../../policy/comment.ts";
import { withoutSkipMarkers } from "../../../policy/commit-messages.ts";
import type { Pull } from "../../../policy/facts.ts";
import { releaseNoteIn } from "../../../policy/release-note.ts";
import { BACKPORT_LABEL, type Backport, type BackportRequest, isByLabel, type SeenRequests } from "./requests.ts";

const MENTION = /(?<!\w)@(?=\w)/g;
const CLOSING_KEYWORD = /\b(clos|fi|resolv)(?=(?:e[sd]?|x|xe[sd])[\s:]+(?:[\w./-]*#\d|gh-\d|https?:))/gi;

/** Breaks mentions and closing keywords without Markdown: a title becomes a commit message, and a note a changelog. */
const defused = (text: string): string => text.replace(MENTION, "$&\u200b").replace(CLOSING_KEYWORD, "$&\u200b");

/** A backport of a backport swaps the prefix. */
export function backportTitle({ title, baseBranch }: Pick<Pull, "title" | "baseBranch">, target: string): string {
  const prefix = `[${baseBranch}] `;
  const own = title.startsWith(prefix) ? title.slice(prefix.length) : title;
  return clip(defused(withoutSkipMarkers(`[${target}] ${own}`)), 256);
}

function releaseNote(body: string): string | undefined {
  const note = releaseNoteIn(body);
  // Other bots read a command even when it is indented.
  return note && codeBlock(defused(clip(note, 10_000)).replace(/^[^\S\n]*(?=\/)/gm, "$&\u200b"), "release-note");
}

const askedBy = (request: BackportRequest): string =>
  isByLabel(request) ? `the label ${code(BACKPORT_LABEL + request.branch)}` : plain(request.by);

export const backportBody = (pull: Pick<Pull, "number" | "body">, request: BackportRequest): string =>
  paragraphs(
    `This is an automated cherry-pick of #${pull.number} to ${code(request.branch)}, asked for by ${askedBy(request)}.`,
    releaseNote(pull.body),
  );

export function plannedBackports(planned: SeenRequests): string {
  const lines = planned.map(
    ({ request, exists }) =>
      `${code(request.branch)}, asked for by ${askedBy(request)}${exists ? "" : ". **That branch doesn't exist.**"}`,
  );
  return paragraphs("**Backports.** Once this is merged, Slipway cherry-picks it to:", bullets(fitting(lines, 5000)));
}

function resultLine({ branch, by, outcome }: Backport): string[] {
  if (outcome?.type === "opened") return [`${code(branch)}: #${outcome.number}`];
  if (outcome?.type === "present") return [`${code(branch)} already has these changes.`];
  return outcome ? [`${code(branch)}: not backported. Slipway's reply to ${plain(by)} says why.`] : [];
}

export const backportsComment = ({ mergeCommit, head }: Pull, attempts: Backport[]): Comment => ({
  body: paragraphs(
    `**Backports** of ${code(shortSha(mergeCommit ?? head))}`,
    bullets(fitting(attempts.flatMap(resultLine))),
  ),
  // A failure has a reply of its own.
  editOnly: attempts.every(({ outcome }) => outcome?.type === "failed"),
});

export function pickByHand(url: string, target: string, branch: string, landed: Landed, sign: boolean): string {
  const { before, after, isMergeCommit, commits } = landed;
  const what = isMergeCommit ? `-m 1 ${after}` : commits.length > 1 ? `${before}..${after}` : after;
  return [
    `git fetch ${shellWord(url)} ${shellWord(`refs/heads/${target}`)} ${after}`,
    `git switch -c ${shellWord(branch)} FETCH_HEAD`,
    `git cherry-pick -x ${sign ? "--gpg-sign " : ""}${what}`,
  ].join("\n");
}

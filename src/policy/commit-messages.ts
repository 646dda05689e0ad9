// Commit messages: the markers that turn CI off, the lines that credit people, and messages for several commits.

import { unique } from "../lib/collections.ts";
import { sameName } from "../lib/text/patterns.ts";
import type { Pull } from "./facts.ts";

const CI = "(?:ci|actions|appveyor|azp|azure[ _-]?pipelines|circle[ _-]?ci|cirrus|netlify|travis(?:[ _-]?ci)?)";
const BRACKETED = new RegExp(String.raw`\[(\s*(?:skip[\s_-]*${CI}|${CI}[\s_-]*skip|no[\s_-]*ci)\s*)\]`, "gi");
const SKIP_TRAILER = /skip-checks\s*:\s*(true)/gi;
/** Azure Pipelines' own. */
const STARRED = /\*{3}(NO_CI)\*{3}/gi;

/** Each marker stays readable, in round brackets, where no CI obeys it. */
export function withoutSkipMarkers(text: string): string {
  return text.replace(BRACKETED, "($1)").replace(SKIP_TRAILER, "(skip-checks $1)").replace(STARRED, "($1)");
}

export const hasSkipMarker = (text: string): boolean => withoutSkipMarkers(text) !== text;

/** Only GitHub's own markers. A marker for a single CI is no reason to wait for ever for the others. */
export const turnsCiOff = (message: string): boolean =>
  /\[(skip ci|ci skip|no ci|skip actions|actions skip)\]|^skip-checks: ?true\s*$/im.test(message);

const CLOSES_AN_ISSUE =
  /\b(clos(e[sd]?)|fix(e[sd])?|resolve[sd]?)[\s:]+(([\w.-]{1,100}\/[\w.-]{1,100})?#|GH-|https?:\/\/\S{1,300}\/issues\/)\d+/i;

/** The first words that would close an issue once they are on the default branch. */
export const closingWords = (text: string): string | undefined => CLOSES_AN_ISSUE.exec(text)?.[0];

const TRAILER = /^[\w-]+: \S/;

/** `Signed-off-by`, `Co-authored-by` and their like, wherever they stand: a squash leaves them mid-message. */
export const creditsIn = (message: string): string[] =>
  message
    .split("\n")
    .map((line) => line.trimEnd())
    .filter((line) => /^[\w-]+-by: *\S/i.test(line));

function split(message: string): { text: string; trailers: string[] } {
  const paragraphs = message.trim().split("\n\n");
  const last = paragraphs.at(-1)?.split("\n") ?? [];
  const hasBlock = paragraphs.length > 1 && last.every((line) => TRAILER.test(line));
  const text = (hasBlock ? paragraphs.slice(0, -1) : paragraphs).join("\n\n");
  return { text, trailers: [...creditsIn(text), ...(hasBlock ? last : [])] };
}

/** Keeps every message, gathers their trailers at the end, where tools look, and credits each author but `author`. */
export function foldedMessage(
  subject: string,
  origin: string,
  author: string | undefined,
  commits: { author: string; message: string }[],
): string {
  const parts = commits.map(({ message }) => split(message));
  const trailers = new Set([
    ...parts.flatMap((part) => part.trailers),
    ...commits.filter((each) => each.author !== author).map((each) => `Co-authored-by: ${each.author}`),
  ]);
  const texts = parts.map(({ text }) => text && `* ${text}`);
  const paragraphs = [subject, ...texts, `(cherry picked from commit ${origin})`, [...trailers].join("\n")];
  // One early commit's marker would otherwise turn CI off for the whole change.
  return withoutSkipMarkers(`${paragraphs.filter(Boolean).join("\n\n")}\n`);
}

// Rebuilds GitHub's default merge or squash message, for when a marker in it would turn CI off on the base branch.

export interface CommitText {
  title: string;
  body: string;
}

export interface SquashedCommit {
  message: string;
  /** As in a trailer: `Name <address>`. */
  author: string | undefined;
  login: string | undefined;
}

/** The repository's settings for the default message, as GitHub names them. GitHub may not reveal them. */
type MessageStyle = Record<keyof CommitText, string | undefined>;

export type Worded = Pick<Pull, "number" | "title" | "body" | "author" | "headRepo" | "headBranch">;

/** As in GitHub's own merge commits: `owner/branch`. */
export const sourceOf = (pull: Worded): string =>
  `${pull.headRepo?.fullName.replace(/\/.*/, "") ?? pull.author}/${pull.headBranch}`;

export function mergeText(pull: Worded, style: MessageStyle): CommitText {
  const { number, title, body } = pull;
  return {
    title:
      style.title === "PR_TITLE" ? `${title} (#${number})` : `Merge pull request #${number} from ${sourceOf(pull)}`,
    body: style.body === "BLANK" ? "" : style.body === "PR_BODY" ? body : title,
  };
}

export function squashText(pull: Worded, commits: SquashedCommit[], style: MessageStyle): CommitText {
  const [subject, ...rest] = commits.length === 1 ? (commits[0]?.message.split("\n") ?? []) : [];
  const title = (style.title !== "PR_TITLE" && subject) || pull.title;
  const messages = subject === title ? rest.join("\n") : commits.map(({ message }) => `* ${message}`).join("\n\n");
  const body = (style.body === "BLANK" ? "" : style.body === "PR_BODY" ? pull.body : messages).trim();
  // Only the last paragraph counts as trailers, so the sign-offs go there too.
  const trailers = unique([
    ...commits.flatMap(({ message }) => message.match(/^(co-authored|signed-off)-by: .*\S/gim) ?? []),
    ...commits.flatMap(({ author, login }) =>
      author && !sameName(login ?? "", pull.author) ? `Co-authored-by: ${author}` : [],
    ),
  ]);
  const prose = body.split("\n").filter((line) => !trailers.includes(line.trimEnd()));
  return { title: `${title} (#${pull.number})`, body: `${prose.join("\n").trim()}\n\n${trailers.join("\n")}`.trim() };
}

export const defused = ({ title, body }: CommitText): CommitText => ({
  title: withoutSkipMarkers(title),
  body: withoutSkipMarkers(body),
});

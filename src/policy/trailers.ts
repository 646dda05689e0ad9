// The lines of a commit message that credit people, and a message that stands for several commits.
import { withoutSkipMarkers } from "./skip-markers.ts";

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

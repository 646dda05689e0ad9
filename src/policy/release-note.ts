// The `release-note` block of a pull request's description, as Prow reads it.
import MarkdownIt from "markdown-it";

export const NO_NOTE_LABEL = "release-note-none";

// With HTML, so that a template's example in a comment isn't taken for the note.
const markdown = new MarkdownIt({ html: true });

/** Undefined where there is no block, or only empty ones. */
export function releaseNoteIn(body: string): string | undefined {
  const tokens = markdown.parse(body, {});
  const notes = tokens.flatMap(({ type, info, content, markup, children }, index) => {
    const onOneLine = (children ?? []).filter((each) => each.type === "code_inline" && each.markup === "```");
    if (type !== "fence") return onOneLine.flatMap((each) => /^release-note\s(.*)/s.exec(each.content)?.[1] ?? []);
    const followsHeading = info.trim() === "" && /release note\W*$/i.test(tokens[index - 2]?.content ?? "");
    // A closing fence at the end of the note's own line doesn't close it for Markdown.
    return info.trim().toLowerCase() === "release-note" || followsHeading ? content.split(markup, 1) : [];
  });
  return (
    notes
      .map((note) => note.trim())
      .filter(Boolean)
      .join("\n\n") || undefined
  );
}

export const saysNone = (note: string): boolean => /^\W*(none|no|n\/a)\W*$/i.test(note);

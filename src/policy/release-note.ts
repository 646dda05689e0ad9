// The `release-note` block of a pull request's description. Like Prow, this goes by the fences alone, since people
// put them where Markdown doesn't: straight after HTML, or on the note's own line.

export const NO_NOTE_LABEL = "release-note-none";

/** An opening fence with the language, or a bare one under a heading such as "Release note". */
const BLOCK =
  /(?:(?<![`~])(`{3,10}|~{3,10}) ?release-note(?![\w-])|release note[*_:\s]{1,40}(`{3,10})(?=\s))(.*?)(?:\1\2|$)/gis;

export const saysNone = (note: string): boolean => /^\W*(none|no|n\/a)\W*$/i.test(note);

/** Undefined where there is no block, or only empty ones. A template's example in an HTML comment is none. */
export function releaseNoteIn(body: string): string | undefined {
  const shown = body.replace(/<!--.*?(-->|$)/gs, "").replaceAll("\r\n", "\n");
  const notes = [...shown.matchAll(BLOCK)].map(([, , , note = ""]) => note.trim()).filter(Boolean);
  return notes.filter((note) => !saysNone(note)).join("\n\n") || notes[0];
}

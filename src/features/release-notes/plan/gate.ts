import { forTheAuthor } from "../../../lib/problem.ts";
import { hasName } from "../../../lib/text/patterns.ts";
import type { Contribution } from "../../../policy/gate.ts";
import { NO_NOTE_LABEL, releaseNoteIn } from "../../../policy/release-note.ts";
import type { PullState } from "../../shared/plan/state.ts";

export function noteGate({ config, pull }: PullState): Contribution | undefined {
  if (!config.releaseNotes.require || releaseNoteIn(pull.body) || hasName(pull.labels, NO_NOTE_LABEL)) return undefined;
  const without =
    config.commands["release-note-none"] === "off" ? "write `NONE` there" : "comment `/release-note-none`";
  const remedy = `Say what changes for users in a fenced code block whose language is \`release-note\`. If nothing does, ${without}.`;
  return { blockers: [forTheAuthor({ cause: "Its description has no release note.", remedy })] };
}

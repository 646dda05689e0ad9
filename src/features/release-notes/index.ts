import { changeLabels, createMissingLabels } from "../../github/issues.ts";
import { readArguments, refusal } from "../../policy/commands/command.ts";
import { NO_NOTE_LABEL, releaseNoteIn, saysNone } from "../../policy/release-note.ts";
import type { Command, Feature } from "../shared/feature.ts";
import { noteGate } from "./plan/gate.ts";

const NO_NOTE = { name: NO_NOTE_LABEL, color: "c2e0c6", description: "It is left out of the release notes" };

const releaseNoteNone: Command<{ type: "release-note-none" }> = {
  name: "release-note-none",
  syntax: "",
  summary: "Says that the change needs no release note.",
  role: "triage",
  who: (role) => `the author, or ${role}`,
  exempts: ({ isAuthor }) => isAuthor,
  turnedOnBy: { key: "releaseNotes.require", isSet: ({ releaseNotes }) => releaseNotes.require },
  decide({ pull }, args) {
    readArguments(releaseNoteNone, args, []);
    const note = releaseNoteIn(pull.body);
    if (note && !saysNone(note))
      throw refusal("Its description has a release note.", "Write `NONE` in that block to withdraw the note.");
    return [{ task: { type: "release-note-none" } }];
  },
  tasks: {
    "release-note-none": {
      remaining: (task, wasUndone) => (wasUndone("labeled", "unlabeled", NO_NOTE_LABEL) ? undefined : task),
      async run({ api }, { pull, existingLabels }) {
        await createMissingLabels(api, existingLabels, [NO_NOTE]);
        await changeLabels(api, pull.number, [NO_NOTE_LABEL], []);
        return { reread: "later" };
      },
    },
  },
};

export const releaseNotes: Feature = { commands: [releaseNoteNone], gate: noteGate };

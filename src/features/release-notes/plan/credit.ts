// Replaces what git says of each change with what its pull request says, and credits a backport to its original.
import type { MergedPull } from "../../../github/releases.ts";
import { unique } from "../../../lib/collections.ts";
import { releaseNoteIn } from "../../../policy/release-note.ts";
import { type Change, originalIn } from "./changes.ts";

export function withPull(change: Change, pull: MergedPull | undefined): Change {
  // A fork's history has its upstream's merges, whose numbers mean other pull requests here.
  if (!pull || (change.head && change.head !== pull.head)) return { ...change, number: undefined, original: undefined };
  const { title, body, author, labels, headBranch } = pull;
  const original = originalIn(body, headBranch) ?? change.original;
  return { ...change, title, body, author, labels, hasLogin: true, original };
}

/** The backport's own note stands, since it may have been written for the older branch. */
export function withOriginal(change: Change, pull: MergedPull | undefined): Change {
  if (!pull) return { ...change, original: undefined };
  const { title, body, author, labels, headBranch } = pull;
  return {
    ...{ ...change, title, author, labels: unique([...change.labels, ...labels]) },
    body: releaseNoteIn(change.body) ? change.body : body,
    original: originalIn(body, headBranch) ?? change.original,
  };
}

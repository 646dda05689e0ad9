// Reads all that a release's notes are made from: git, GitHub where there is a client, and the review.
import type { Config } from "../../config/schema.ts";
import { commitsBetween } from "../../git/history.ts";
import { pullsThatLanded, readMergedPulls } from "../../github/releases.ts";
import type { RepoApi } from "../../github/repo.ts";
import { groupBy, unique } from "../../lib/collections.ts";
import type { ReviewReport } from "../../manifests/findings.ts";
import { type Change, changesIn } from "./plan/changes.ts";
import { withOriginal, withPull } from "./plan/credit.ts";
import { headingsOf, sectionsOf } from "./plan/sections.ts";
import { upgradeOf } from "./plan/upgrade.ts";
import type { Notes } from "./plan/wording.ts";

type Client = Pick<RepoApi, "octokit" | "at">;

/** Each costs a call. Older commits are listed by themselves. */
const MAX_LOOKUPS = 300;
/** A backport of a backport of a backport. */
const MAX_HOPS = 3;

export interface NotesRequest extends Pick<Notes, "from" | "to"> {
  gitDir: string;
  /** Absent without credentials. */
  github?: { api: Client; config: Config };
  review(base: string, head: string): Promise<ReviewReport>;
}

async function pullsByNumber(api: Client, numbers: (number | undefined)[]) {
  const pulls = await readMergedPulls(api, unique(numbers.filter((number) => number !== undefined)));
  return new Map<number | undefined, (typeof pulls)[number]>(pulls.map((pull) => [pull.number, pull]));
}

async function askGitHub(api: Client, fromGit: Change[]): Promise<Change[]> {
  const bare = fromGit.flatMap(({ sha, number }) => (number ? [] : sha)).slice(-MAX_LOOKUPS);
  const landed = await pullsThatLanded(api, bare);
  const numbered = fromGit.map((change) => ({ ...change, number: change.number ?? landed[bare.indexOf(change.sha)] }));
  const pulls = await pullsByNumber(
    api,
    numbered.map(({ number }) => number),
  );
  // A rebased pull request is several commits.
  let changes = [
    ...groupBy(numbered, ({ number, sha, head }) => (pulls.has(number) && !head ? String(number) : sha)).values(),
  ].map((parts) => withPull({ ...parts[0], files: parts.flatMap(({ files }) => files) }, pulls.get(parts[0].number)));
  for (let hop = 0; hop < MAX_HOPS; hop++) {
    const originals = await pullsByNumber(
      api,
      changes.map(({ original }) => original),
    );
    const next = changes.map((change) => withOriginal(change, originals.get(change.original)));
    const hasMoved = next.some(({ original }, index) => original !== changes[index]?.original);
    changes = next;
    if (!hasMoved) break;
  }
  return changes;
}

export async function collectNotes({ gitDir, from, to, github, review }: NotesRequest): Promise<Notes> {
  const fromGit = changesIn(await commitsBetween(gitDir, from?.sha, to.sha), to.sha);
  const changes = github ? await askGitHub(github.api, fromGit) : fromGit;
  const sections = sectionsOf(changes, github ? headingsOf(github.config) : []);
  const entries = sections.flatMap((section) => section.entries);
  return { from, to, sections, upgrade: from && upgradeOf(await review(from.sha, to.sha), entries) };
}

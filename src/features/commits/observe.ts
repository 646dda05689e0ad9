import { LRUCache } from "lru-cache";
import { log } from "../../git/cherry-pick.ts";
import type { Mirror } from "../../git/mirror.ts";
import { commitId } from "../../git/run.ts";
import { unlessStatus } from "../../github/errors.ts";
import { isMemberOfAny } from "../../github/members.ts";
import { readCommitAuthors } from "../../github/pulls.ts";
import type { RepoApi } from "../../github/repo.ts";
import { readCollaborators } from "../../github/repository.ts";
import { inBatches, unique } from "../../lib/collections.ts";
import { untilLookingForRoom } from "../../lib/outage.ts";
import { NoRoom, whileWaiting } from "../../lib/system/room.ts";
import { hasName } from "../../lib/text/patterns.ts";
import type { Reader } from "../shared/feature.ts";
import type { PullState } from "../shared/plan/state.ts";
import { isInterruption } from "../shared/retry.ts";
import { type CommitSummary, MAX_COMMITS, type SeenCommits, summaryOf } from "./plan/rules.ts";

const RETRY_MS = 60_000;

// Commits never change, so the cache needs no expiry.
const summaries = new LRUCache<string, CommitSummary[]>({
  maxSize: 20_000,
  sizeCalculation: ({ length }) => length + 1,
});

/** From git rather than from GitHub's list, which stops at 250 commits. */
async function readCommits(mirror: Mirror, baseTip: string, head: string): Promise<CommitSummary[]> {
  const key = `${baseTip} ${head}`;
  const known = summaries.get(key);
  if (known) return known;
  await mirror.fetch(baseTip, head);
  const commits = await log(mirror, [`--max-count=${MAX_COMMITS + 1}`, `${commitId(baseTip)}..${commitId(head)}`]);
  const found = commits.map(summaryOf).reverse();
  summaries.set(key, found);
  return found;
}

/** The commits whose authors needn't sign off. Past the end of GitHub's list no author is known, so none is exempt. */
async function readExempt(
  api: RepoApi,
  { pull, config, isConfirming }: PullState,
  unsigned: string[],
): Promise<string[]> {
  const { signOff, signOffExempt: who } = config.commits;
  if (!signOff || who.length === 0 || unsigned.length === 0) return [];
  const orgs = who.flatMap((each) =>
    each === "members" ? pull.baseRepo.owner : (/^members:(.+)/.exec(each)?.[1] ?? []),
  );
  const collaborators = who.includes("collaborators")
    ? await unlessStatus([403, 404], readCollaborators(api))
    : undefined;
  const isExempt = async (login: string) =>
    login.endsWith("[bot]")
      ? hasName(who, login)
      : collaborators?.has(login.toLowerCase()) ||
        isMemberOfAny(api, orgs, login, { head: pull.head, isFresh: isConfirming });
  // Anyone can put another's address on a commit, so only an exempt person's pull request is taken at its word.
  if (!(await isExempt(pull.author))) return [];
  const authors = await readCommitAuthors(api, pull.number);
  const logins = unique(unsigned.flatMap((sha) => authors.get(sha) ?? []));
  const exempt = await inBatches(logins, async (login) => login === pull.author || (await isExempt(login)));
  return unsigned.filter((sha) => exempt[logins.indexOf(authors.get(sha) ?? "")]);
}

export async function observeCommits(io: Reader, state: PullState): Promise<SeenCommits> {
  const { config, base, pull, contents, settings } = state;
  if (!(config.commits.signOff || config.commits.refuse.length > 0) || !base || contents.doubts.length > 0)
    return undefined;
  let commits: CommitSummary[];
  try {
    commits = await readCommits(io.mirror, base.tip, pull.head);
  } catch (error) {
    if (error instanceof NoRoom) return { doubts: whileWaiting(error), requeueInMs: untilLookingForRoom(settings) };
    if (isInterruption(error)) throw error;
    io.log.warn({ err: error }, "Can't read the commit messages");
    const cause = "Slipway can't read its commit messages.";
    return { doubts: [{ cause, remedy: "It keeps trying; the server's log has the reason." }], requeueInMs: RETRY_MS };
  }
  const unsigned = commits.filter(({ lacksSignOff }) => lacksSignOff).map(({ sha }) => sha);
  return { commits, exempt: await readExempt(io.api, state, unsigned) };
}

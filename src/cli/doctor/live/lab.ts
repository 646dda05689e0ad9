// One run's corner of the scratch repository. It names every ref and pull request, and remembers them for cleaning up.
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as pause } from "node:timers/promises";
import type { MergeMethod } from "../../../config/merge.ts";
import type { Mirror } from "../../../git/mirror.ts";
import { pushWithLease } from "../../../git/push.ts";
import { git } from "../../../git/run.ts";
import { openPull as addPull } from "../../../github/backports.ts";
import { isGitHubError } from "../../../github/errors.ts";
import { readPull } from "../../../github/pulls.ts";
import type { RepoApi } from "../../../github/repo.ts";
import { addRef, readBranchIfChanged } from "../../../github/scratch-calls.ts";
import type { Manners, ScratchInstallation } from "../../../github/scratch-client.ts";
import { backoffMs } from "../../../lib/outage.ts";
import type { Pull } from "../../../policy/facts.ts";
import type { CommitName, Commits } from "./commits.ts";
import { Setback } from "./setback.ts";

/** The branch that has all of the run's commits. It never moves. */
export const STORE = "commits";

// "WIP" closes the gate, so a running Slipway never merges one of these, whatever the repository's configuration.
const TITLE = "WIP: a trial by slipway doctor";
const BODY =
  "`slipway doctor --live` opened this to see how GitHub behaves, and closes it again. Please leave it alone.";

export interface Equipment {
  /** Unique, and the first part of every ref's name. */
  run: string;
  installation: ScratchInstallation;
  manners: Manners;
  api: RepoApi;
  repository: { id: number; fullName: string; method: MergeMethod };
  mirror: Mirror;
  commits: Commits;
  /** Tells the person at the terminal. */
  say(text: string): void;
}

/** Each is noted before it is asked for, since a write whose answer is lost may have happened. */
export interface Made {
  refs: Set<string>;
  /** By head branch. */
  pulls: Map<string, number | undefined>;
}

type Falsy = false | undefined;

const isNotThereYet = (error: unknown): boolean =>
  isGitHubError(error, 404) || (error instanceof Error && /Could not resolve to a/.test(error.message));

export type Lab = ReturnType<typeof openLab>;

export function openLab(equipment: Equipment) {
  const { run, api, repository, mirror, commits } = equipment;
  const { pace, patienceMs, signal } = equipment.manners;
  const made: Made = { refs: new Set(), pulls: new Map() };
  const patience = `${Math.ceil(patienceMs / 1000)} s`;
  const nameOf = (branch: string) => `${run}/${branch}`;

  /** Polls, since GitHub's reads lag behind its writes. Undefined when patience runs out. */
  async function until<T>(look: () => Promise<T | Falsy>): Promise<T | undefined> {
    const deadline = Date.now() + patienceMs;
    for (let tries = 0; ; tries++) {
      signal?.throwIfAborted();
      const isLast = Date.now() >= deadline;
      const seen = await look().catch((error: unknown) => (isNotThereYet(error) ? undefined : Promise.reject(error)));
      if (seen || isLast) return seen || undefined;
      await pause(Math.max(0, Math.min(backoffMs(tries, 250, 4000), deadline - Date.now())), undefined, { signal });
    }
  }

  /** For what a verdict needs first, rather than what it is about. */
  async function need<T>(what: string, look: () => Promise<T | Falsy>): Promise<T> {
    const seen = await until(look);
    if (!seen) throw new Setback(`GitHub didn't ${what} within ${patience}.`);
    return seen;
  }

  /** Repeats a write while its refusal may be lag, and gives the last result. */
  async function insist<T>(write: () => Promise<T>, mayBeLag: (result: T) => boolean): Promise<T> {
    let last = await write();
    if (mayBeLag(last))
      await until(async () => {
        last = await write();
        return !mayBeLag(last);
      });
    return last;
  }

  /** For `until` and `need`. */
  const pullWhere = (number: number, isSo: (pull: Pull) => boolean) => async () => {
    const pull = await readPull(api, number);
    return pull && isSo(pull) && pull;
  };

  /** By the Date header, in seconds. */
  const now = () => need("date an answer", async () => (await readBranchIfChanged(api, nameOf(STORE))).date);

  /** Waits until a write may go at once, in a later second than all that came before. Gives that second. */
  async function nextSecond(): Promise<number> {
    const start = await now();
    await pace.ready("write", signal);
    for (let tries = 0; tries < 20; tries++) {
      const time = await now();
      if (time > start) return time;
      await pause(250, undefined, { signal });
    }
    throw new Setback("GitHub's Date header stood still.");
  }

  async function addOwnRef(ref: string, commit: CommitName): Promise<string> {
    await pace.ready("write", signal);
    made.refs.add(ref);
    await addRef(api, ref, commits[commit]);
    return ref;
  }

  /** Pushes with git, under a lease: the branch must be at `from`, or absent. */
  async function attemptPush(branch: string, commit: CommitName, from?: CommitName) {
    const { dir } = mirror;
    await writeFile(join(dir, "HEAD"), `${commits[commit]}\n`);
    const target = { repository: repository.fullName, branch: nameOf(branch), expected: from && commits[from] };
    made.refs.add(`refs/heads/${target.branch}`);
    return pace.write(() => pushWithLease(mirror, { dir, run: (args) => git(dir, args) }, target), signal);
  }

  async function push(branch: string, commit: CommitName, from?: CommitName): Promise<void> {
    const result = await insist(
      () => attemptPush(branch, commit, from),
      ({ outcome }) => outcome === "stale",
    );
    if (result.outcome !== "pushed")
      throw new Setback("GitHub refused a push.", "reason" in result ? result.reason : "the branch had moved");
  }

  const addBranch = (branch: string, commit: CommitName) => addOwnRef(`refs/heads/${nameOf(branch)}`, commit);

  /** From a new branch at the commit. */
  async function openPull(branch: string, commit: CommitName, base: string): Promise<Pull> {
    const head = nameOf(branch);
    await addBranch(branch, commit);
    made.pulls.set(head, undefined);
    const number = await addPull(api, { head, base: nameOf(base), title: TITLE, body: BODY });
    made.pulls.set(head, number);
    return need("show a new pull request", () => readPull(api, number));
  }

  return {
    ...equipment,
    ...{ made, patience, nameOf, until, need, insist, pullWhere, now, nextSecond },
    ...{ attemptPush, push, addBranch, openPull },
    addHiddenRef: (name: string, commit: CommitName) => addOwnRef(`refs/${nameOf(name)}`, commit),
  };
}

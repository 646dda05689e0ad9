import { randomUUID } from "node:crypto";
import { existsSync, renameSync } from "node:fs";
import { mkdir, rm } from "node:fs/promises";
import { join } from "node:path";
import { unique } from "../lib/collections.ts";
import type { PullRef } from "../lib/pull-ref.ts";
import { namesIn, sizeOf } from "../lib/system/disk.ts";
import { asRefusal, assertRoom, type Evictable, NoRoom, onceItMayFit, roomAt } from "../lib/system/room.ts";
import { refuseIfShadowed, splitName } from "../policy/shadow.ts";
import { type Cached, IDLE_MS, lastUse, noteUse, readCache, removeLeftovers, surplus } from "./cache.ts";
import { fetchCommits } from "./fetch.ts";
import { heldCommits } from "./held.ts";
import { type Credentials, commitId, GitError, git } from "./run.ts";
import { caBundle } from "./trust.ts";

/** A local bare copy of a repository, as one pull request uses it. It is only a cache. */
export interface Mirror {
  dir: string;
  /** Where throwaway checkouts go. */
  scratch: string;
  urlOf(fullName: string): string;
  /** Throws where this repository, or the one that is named, is in shadow mode. */
  pushUrlOf(fullName: string): string;
  credentials(): Promise<Credentials>;
  /** Fetches whichever commits are missing, with their history. */
  fetch(...shas: string[]): Promise<void>;
  /** The tags that GitHub has now. */
  tags(): Promise<Tag[]>;
  /** The commit of that branch, or else of that tag, as GitHub has it now. */
  resolve(name: string): Promise<{ sha: string; isBranch: boolean } | undefined>;
  /** Drops the refs that keep this pull request's commits. */
  release(): Promise<void>;
}

export interface Tag {
  ref: string;
  /** The tag object of an annotated one, or else the commit. */
  object: string;
  commit: string;
}

/** From what `git ls-remote --tags` prints. */
export function parseTags(listing: string): Tag[] {
  const lines = listing.split("\n").flatMap((line) => {
    const [, sha, ref] = /^(\w+)\t(refs\/tags\/\S+)$/.exec(line) ?? [];
    return sha && ref ? [[ref, commitId(sha)] as const] : [];
  });
  const objects = new Map(lines);
  return lines
    .filter(([ref]) => !ref.endsWith("^{}"))
    .map(([ref, object]) => ({ ref, object, commit: objects.get(`${ref}^{}`) ?? object }));
}

/** GitHub no longer has the commit, as can happen some time after a force-push. */
export const isUnknownCommit = (error: unknown): boolean =>
  error instanceof GitError && /not our ref|couldn't find remote ref|unadvertised object/.test(error.message);

/** Keeps up to sixteen recent commits, one for each first digit, so that a fetch brings only what is new. */
const LATELY = "refs/lately/";
const DROPPED = "dropped-";

export class Mirrors {
  readonly scratch: string;
  readonly #root: string;
  readonly #webUrl: string;
  readonly #token: (installationId: number) => Promise<string>;
  readonly #caFile: () => Promise<string | undefined>;
  readonly #shadow: string[] | undefined;
  readonly #turns = new Map<string, Promise<unknown>>();

  constructor(
    dataDir: string,
    webUrl: string,
    token: (installationId: number) => Promise<string>,
    extraCaFile?: string,
    shadow?: string[],
  ) {
    this.#shadow = shadow;
    this.#root = join(dataDir, "git");
    this.scratch = join(dataDir, "scratch");
    this.#webUrl = webUrl;
    this.#token = token;
    this.#caFile = caBundle(dataDir, extraCaFile);
  }

  of(pull: PullRef): Mirror {
    const dir = join(this.#root, `${pull.repoId}.git`);
    noteUse(dir);
    const refs = `refs/pull-${pull.number}/`;
    const urlOf = (fullName: string) => `${this.#webUrl}/${fullName}.git`;
    const pushUrlOf = (fullName: string) => {
      for (const repo of [pull, splitName(fullName)]) refuseIfShadowed(this.#shadow, repo);
      return urlOf(fullName);
    };
    const url = urlOf(`${pull.owner}/${pull.repo}`);
    const credentials = async () => ({
      origin: this.#webUrl,
      token: await this.#token(pull.installationId),
      caFile: await this.#caFile(),
    });
    const exists = () => existsSync(join(dir, "refs", "tags")) && existsSync(join(dir, "objects"));
    // A ref is written last, so it proves a complete history. A bare object may be from an interrupted fetch.
    const held = (...prefixes: string[]) => heldCommits(dir, ...prefixes);

    // Until git packs its refs, each is a file, so most fetches end with a look at those.
    const isLoose = (sha: string) => existsSync(join(dir, refs, commitId(sha)));

    const fetch = async (...shas: string[]) => {
      noteUse(dir);
      if (shas.every(isLoose)) return;
      const have = await held(refs);
      const missing = unique(shas)
        .map(commitId)
        .filter((sha) => !have.includes(sha));
      if (missing.length === 0) return;
      // Keyed by the head, which comes last, so that a moving base or another pull request doesn't change the verdict.
      await onceItMayFit(`fetch ${dir} ${pull.number} ${missing.at(-1)}`, this.scratch, () =>
        this.#inTurn(dir, async () => {
          if (!exists()) await this.#create(dir);
          await fetchCommits(dir, this.scratch, {
            url,
            credentials: await credentials(),
            wanted: missing,
            known: await held(refs, LATELY),
            refsOf: (sha) => [refs + sha, LATELY + sha[0]],
          });
        }).catch((error: unknown) => Promise.reject(asRefusal(error, dir))),
      );
    };

    const tags = async () =>
      parseTags((await git("/", ["ls-remote", "--tags", url], { credentials: await credentials() })).text);

    const resolve = async (name: string) => {
      const wanted = [`refs/heads/${name}`, `refs/tags/${name}^{}`, `refs/tags/${name}`];
      const { text } = await git("/", ["ls-remote", url, ...wanted], { credentials: await credentials() });
      const listed = text.split("\n").map((line) => line.split("\t"));
      const [sha, ref] = wanted.flatMap((each) => listed.find(([, ref]) => ref === each) ?? []);
      return sha ? { sha: commitId(sha), isBranch: ref === wanted[0] } : undefined;
    };

    const release = () =>
      this.#inTurn(dir, async () => {
        const shas = await held(refs);
        if (shas.length === 0) return;
        const input = shas.map((sha) => `delete ${refs}${sha}\n`).join("");
        await git(dir, ["update-ref", "--stdin"], { input, inMirror: true });
        // Packing writes everything a second time, and is worth no eviction.
        if ((await roomAt(dir)).free < 2 * (await sizeOf(dir))) return;
        await git(dir, ["gc", "--auto", "--quiet"], { inMirror: true, fills: dir });
      }).catch((error: unknown) => {
        // Closing a pull request doesn't wait for room. The next release packs the mirror.
        if (!(error instanceof NoRoom)) throw error;
      });

    return { dir, scratch: this.scratch, urlOf, pushUrlOf, credentials, fetch, tags, resolve, release };
  }

  /** Drops the mirrors that have long been unused, and the least recently used beyond a size. */
  async trim(maxBytes: number): Promise<void> {
    for (const mirror of surplus(await readCache(this.#root), maxBytes, Date.now())) await this.#drop(mirror);
  }

  /** The idle mirrors, least recently used first. */
  async evictable(idleMs = IDLE_MS): Promise<Evictable[]> {
    const idle = (await readCache(this.#root, idleMs)).sort((a, b) => a.usedAtMs - b.usedAtMs);
    return idle.map((mirror) => ({ path: this.#root, bytes: mirror.bytes, evict: () => this.#drop(mirror) }));
  }

  /** Removes what killed commands left: everything at start-up, and later only what no command can still be using. */
  async tidy(isStarting: boolean): Promise<void> {
    for (const name of await namesIn(this.#root)) {
      const dir = join(this.#root, name);
      if (name.startsWith(DROPPED)) await rm(dir, { recursive: true, force: true });
      else await removeLeftovers(dir, isStarting ? {} : { toMs: Date.now() - IDLE_MS });
    }
  }

  async #create(dir: string): Promise<void> {
    await assertRoom(dir, 0);
    await mkdir(dir, { recursive: true, mode: 0o700 });
    await git(dir, ["init", "--quiet", "--bare", "--template="], { inMirror: true });
  }

  async #drop({ dir, usedAtMs }: Cached): Promise<void> {
    if (this.#turns.has(dir) || lastUse(dir) !== usedAtMs) return;
    // Renamed first, so that no reader finds half a repository.
    const dropped = join(this.#root, `${DROPPED}${randomUUID()}`);
    renameSync(dir, dropped);
    await rm(dropped, { recursive: true, force: true });
  }

  /** One writer at a time, so that ten new pull requests don't clone a repository ten times. */
  async #inTurn(dir: string, work: () => Promise<void>): Promise<void> {
    const turn = (this.#turns.get(dir) ?? Promise.resolve()).then(work, work);
    this.#turns.set(dir, turn);
    try {
      await turn;
    } finally {
      if (this.#turns.get(dir) === turn) this.#turns.delete(dir);
    }
  }
}

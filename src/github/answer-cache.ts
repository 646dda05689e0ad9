import { setTimeout as pause } from "node:timers/promises";
import { deserialize, serialize } from "node:v8";
import { deflateRawSync, inflateRawSync } from "node:zlib";
import type { Octokit } from "@octokit/rest";
import { LRUCache } from "lru-cache";
import { isGitHubError } from "./errors.ts";

export type Answer = Awaited<ReturnType<Octokit["request"]>>;

const MAX_BYTES = 16 * 1024 * 1024;
/** What an entry costs beside its bytes. */
const OVERHEAD_BYTES = 500;

/** What every reconcile of a repository asks, whichever worker has it. */
const SHARED = /\/contents\/|\/branches\/|\/collaborators|\/rulesets\/|\{repo\}(\/labels)?$/;
const MAX_SHARED_BYTES = 256 * 1024;

/** One version of V8 may not read what another has serialised. */
const sharedKey = (address: string) => `${process.versions.v8} ${address}`;

export interface SharedAnswers {
  find(address: string): Promise<{ etag: string; packed: string } | undefined>;
  keep(address: string, answer: { etag: string; packed: string }): Promise<void>;
}

/** GitHub's last responses, for conditional requests. Compressed, so that more fit and they stay off the heap. */
export class AnswerCache {
  readonly #answers = new LRUCache<string, { etag: string; packed: Uint8Array }>({ maxSize: MAX_BYTES });
  readonly #shared: SharedAnswers | undefined;

  constructor(shared?: SharedAnswers) {
    this.#shared = shared;
  }

  /** Of this process's own last answer. */
  etagOf(address: string): string | undefined {
    return this.#answers.get(address)?.etag;
  }

  async find(address: string, route: string): Promise<{ etag: string; open(): Answer } | undefined> {
    const shared = SHARED.test(route) ? await this.#shared?.find(sharedKey(address)) : undefined;
    // So that this process, too, doubts a 404 for it.
    if (shared && shared.etag !== this.etagOf(address))
      this.#set(address, shared.etag, Buffer.from(shared.packed, "base64"));
    const found = this.#answers.get(address);
    return found && { etag: found.etag, open: () => deserialize(inflateRawSync(found.packed)) };
  }

  forget(address: string): void {
    this.#answers.delete(address);
  }

  async keep(address: string, route: string, answer: Answer): Promise<void> {
    const { etag } = answer.headers;
    if (!etag) return;
    const packed = deflateRawSync(serialize(answer), { level: 1 });
    this.#set(address, etag, packed);
    if (SHARED.test(route) && packed.length <= MAX_SHARED_BYTES)
      await this.#shared?.keep(sharedKey(address), { etag, packed: packed.toString("base64") });
  }

  #set(address: string, etag: string, packed: Buffer): void {
    // A copy, since a Buffer is often a slice of a larger one.
    this.#answers.set(address, { etag, packed: new Uint8Array(packed) }, { size: packed.length + OVERHEAD_BYTES });
  }
}

// GitHub sometimes answers 404 for something that exists. Believing that could cancel a merge, or allow one.

/** The URLs that any worker has read successfully. */
export interface Found {
  note(address: string): Promise<void>;
  has(address: string): Promise<boolean>;
  forget(address: string): Promise<void>;
}

/** The pauses before each retry of a 404 for something that used to exist. */
const PAUSES_MS = [50, 150, 400, 900];
/** Configuration, rules and roles: for these routes a 404 is a meaningful answer, not an error. */
const DECIDING = /\/contents\/|\/rules\/branches\/|\/permission$/;

export async function doubtingLoss<Answer>(
  addressOf: () => string | undefined,
  route: string,
  ask: () => Promise<Answer>,
  cache: AnswerCache,
  everywhere: Found | undefined,
): Promise<Answer> {
  const found = DECIDING.test(route) ? everywhere : undefined;
  const shared = found && addressOf();
  const etag = shared && cache.etagOf(shared);
  let wasThere = false;
  for (let tries = 0; ; tries++) {
    try {
      const answer = await ask();
      if (shared && cache.etagOf(shared) !== etag) await found.note(shared);
      return answer;
    } catch (error) {
      const address = isGitHubError(error, 404) ? addressOf() : undefined;
      if (!address) throw error;
      wasThere ||= cache.etagOf(address) !== undefined || (await found?.has(address)) === true;
      if (!wasThere) throw error;
      const wait = PAUSES_MS[tries];
      if (wait === undefined) {
        cache.forget(address);
        await found?.forget(address);
        throw error;
      }
      await pause(wait);
    }
  }
}

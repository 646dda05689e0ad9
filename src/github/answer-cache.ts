import { deflateRawSync, inflateRawSync } from "node:zlib";
import { LRUCache } from "lru-cache";
import type { RawAnswer } from "./raw-answer.ts";

const MOST_BYTES = 16 * 1024 * 1024;
/** What an entry costs beside its bytes. */
const OVERHEAD_BYTES = 500;

/** GitHub's last answers, for conditional requests. Packed, several times as many fit, and none is on the heap. */
export class AnswerCache {
  readonly #answers = new LRUCache<string, { etag: string; packed: Uint8Array }>({ maxSize: MOST_BYTES });

  find(key: string): { etag: string; open(): RawAnswer } | undefined {
    const found = this.#answers.get(key);
    return found && { etag: found.etag, open: () => unpack(found.packed) };
  }

  forget(key: string): void {
    this.#answers.delete(key);
  }

  keep(key: string, answer: RawAnswer): void {
    const { etag } = answer.headers;
    if (!etag) return;
    const packed = pack(answer);
    this.#answers.set(key, { etag, packed }, { size: packed.length + OVERHEAD_BYTES });
  }
}

function pack({ body, ...head }: RawAnswer): Uint8Array {
  // A copy, since zlib's result is a slice of a larger buffer.
  return new Uint8Array(deflateRawSync(Buffer.concat([Buffer.from(`${JSON.stringify(head)}\n`), body]), { level: 1 }));
}

function unpack(packed: Uint8Array): RawAnswer {
  const bytes = inflateRawSync(packed);
  const end = bytes.indexOf("\n");
  return { ...JSON.parse(bytes.toString("utf8", 0, end)), body: bytes.subarray(end + 1) };
}

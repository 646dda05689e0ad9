import { createHmac, randomBytes, randomUUID } from "node:crypto";
import { setMaxListeners } from "node:events";
import { request } from "node:http";
import { deflateRawSync, inflateRawSync } from "node:zlib";
import type { Faults } from "./faults.ts";
import { timestamp } from "./model.ts";
import { taps } from "./taps.ts";

export interface Message {
  guid: string;
  event: string;
  action: string | null;
  body: string;
  installationId: number;
  repositoryId: number | null;
}

export interface Delivery {
  id: number;
  message: Omit<Message, "body">;
  /** Deflated, since every delivery is kept, and a pull request's come to hundreds of kilobytes. */
  payload: Buffer;
  redelivery: boolean;
  deliveredAt: string;
  seconds: number;
  /** Zero when nothing answered. */
  statusCode: number;
}

export const messageIn = ({ message, payload }: Delivery): Message => ({
  ...message,
  body: inflateRawSync(payload).toString(),
});

const TIMEOUT_MS = 10_000;
const MAX_PAYLOAD_BYTES = 25 * 1024 * 1024;
/** How long a reordered delivery waits for another to overtake it. */
const OVERTAKE_MS = 2000;

/** Delivers an installation's messages in order, with one attempt each. As on GitHub, no other's hold them up. */
export class Webhooks {
  readonly secret = randomBytes(20).toString("hex");
  readonly deliveries: Delivery[] = [];
  /** A manifest changes it. */
  url: string;
  readonly #faults: Faults;
  readonly #stopped = new AbortController();
  readonly #held: Message[] = [];
  #late: { message: Message; timer: NodeJS.Timeout } | undefined;
  #queued = 0;
  readonly #tails = new Map<number, Promise<void>>();
  readonly #waiting: (() => void)[] = [];

  constructor(url: string, faults: Faults) {
    this.url = url;
    this.#faults = faults;
    setMaxListeners(0, this.#stopped.signal);
  }

  send(fields: Omit<Message, "guid">): void {
    // A job may still finish by itself after the stop.
    if (this.#stopped.signal.aborted) return;
    taps.emit("event", fields.event, fields.body);
    if (Buffer.byteLength(fields.body) > MAX_PAYLOAD_BYTES) return;
    const message = { ...fields, guid: randomUUID() };
    const effect = this.#faults.forWebhook(message.event, message.action);
    if (effect === "drop") this.#record(message, false, Date.now(), 0);
    else if (effect === "hold") this.#held.push(message);
    else if (effect === "reorder" && !this.#late)
      this.#late = { message, timer: setTimeout(() => this.#releaseLate(), OVERTAKE_MS) };
    else {
      this.enqueue(message);
      if (effect === "double") this.enqueue(message, true);
      this.#releaseLate();
    }
  }

  enqueue(message: Message, redelivery = false): void {
    this.#queued++;
    const earlier = this.#tails.get(message.installationId) ?? Promise.resolve();
    const tail = earlier.then(async () => {
      const started = Date.now();
      if (!this.#stopped.signal.aborted)
        this.#record(message, redelivery, started, await this.#post(message).catch(() => 0));
      if (--this.#queued === 0 && !this.#late) for (const resolve of this.#waiting.splice(0)) resolve();
    });
    this.#tails.set(message.installationId, tail);
  }

  releaseHeld(): void {
    for (const message of this.#held.splice(0)) this.enqueue(message);
    this.#releaseLate();
  }

  async settled(): Promise<void> {
    if (this.#queued > 0 || this.#late) await new Promise<void>((resolve) => this.#waiting.push(resolve));
  }

  stop(): void {
    this.#stopped.abort();
    this.#releaseLate();
  }

  #releaseLate(): void {
    if (!this.#late) return;
    clearTimeout(this.#late.timer);
    this.enqueue(this.#late.message);
    this.#late = undefined;
  }

  #record({ body, ...message }: Message, redelivery: boolean, started: number, statusCode: number): void {
    const seconds = (Date.now() - started) / 1000;
    this.deliveries.push({
      id: this.deliveries.length + 1,
      message,
      // A copy, as zlib answers with a slice of a far larger buffer.
      payload: Buffer.from(deflateRawSync(body, { level: 1 })),
      redelivery,
      deliveredAt: timestamp(),
      seconds,
      statusCode,
    });
  }

  #post({ guid, event, body }: Message): Promise<number> {
    const headers = {
      "content-type": "application/json",
      "user-agent": "GitHub-Hookshot/playground",
      "x-github-delivery": guid,
      "x-github-event": event,
      "x-hub-signature-256": `sha256=${createHmac("sha256", this.secret).update(body).digest("hex")}`,
    };
    // A connection each: with one attempt, a kept-alive socket that the receiver has closed would lose the event.
    const options = { method: "POST", headers, agent: false, timeout: TIMEOUT_MS, signal: this.#stopped.signal };
    return new Promise((resolve, reject) => {
      const outgoing = request(this.url, options, (response) =>
        resolve(response.on("error", reject).resume().statusCode ?? 0),
      );
      outgoing
        .on("timeout", () => outgoing.destroy(new Error("timed out")))
        .on("error", reject)
        .end(body);
    });
  }
}

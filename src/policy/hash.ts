import { createHash } from "node:crypto";

/** Short, and for telling whether a value has changed. Stored, so it must stay the same. */
export const hashOf = (value: unknown, length = 16): string =>
  createHash("sha256").update(JSON.stringify(value)).digest("base64url").slice(0, length);

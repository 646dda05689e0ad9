// Redis writes to disk, so a credential that passes through it is encrypted with a key made from the App's.
import { createCipheriv, createDecipheriv, createHmac } from "node:crypto";

export interface Sealed {
  text: string;
  tag: string;
}

/** Each id has a key of its own and seals one value, so one nonce serves. */
const cipherOf = (secret: string, id: string) =>
  ["aes-256-gcm", createHmac("sha256", secret.trim()).update(id).digest(), Buffer.alloc(12)] as const;

export function seal(secret: string, id: string, plain: string): Sealed {
  const cipher = createCipheriv(...cipherOf(secret, id));
  const text = cipher.update(plain, "utf8", "base64") + cipher.final("base64");
  return { text, tag: cipher.getAuthTag().toString("base64") };
}

/** Throws where the secret or the id is another. */
export function unseal(secret: string, id: string, { text, tag }: Sealed): string {
  const cipher = createDecipheriv(...cipherOf(secret, id)).setAuthTag(Buffer.from(tag, "base64"));
  return cipher.update(text, "base64", "utf8") + cipher.final("utf8");
}

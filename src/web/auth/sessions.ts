// A session is a signed cookie that names the account, and a key in Redis that says that it is still valid.
import { createHmac, randomUUID } from "node:crypto";
import type { Context } from "hono";
import { deleteCookie, getCookie, getSignedCookie, setSignedCookie } from "hono/cookie";
import type { Redis } from "ioredis";
import { z } from "zod";
import type { Settings } from "../../config/settings.ts";
import type { Account } from "../../github/visitors.ts";
import { hasName } from "../../lib/text/patterns.ts";
import { hashOf } from "../../policy/hash.ts";
import { beginSession, endSession, isInSession } from "../../store/sessions.ts";
import type { SignedIn } from "./access.ts";
import { originOf } from "./origin.ts";

const envelope = z.object({ v: z.literal(1), expiresAt: z.number(), value: z.unknown() });

/** A cookie that every replica can check by its signature. */
function signedCookie<T>(settings: Settings, name: string, lifeSeconds: number, schema: z.ZodType<T>) {
  // Changing the App's key or its client secret signs everybody out.
  const key = createHmac("sha256", settings.github.privateKey.trim())
    .update(`${name} ${settings.signIn?.clientSecret}`)
    .digest("hex");
  const placeIn = (context: Context) => {
    const secure = originOf(context, settings).startsWith("https:");
    // The prefix keeps a neighbouring host from planting the cookie.
    const fullName = secure ? `__Host-${name}` : name;
    return { fullName, options: { path: "/", httpOnly: true, sameSite: "Lax", secure } as const };
  };

  return {
    async read(context: Context): Promise<T | undefined> {
      const text = await getSignedCookie(context, key, placeIn(context).fullName);
      const sealed = text ? envelope.safeParse(JSON.parse(text)).data : undefined;
      return sealed && sealed.expiresAt > Date.now() ? schema.safeParse(sealed.value).data : undefined;
    },
    write(context: Context, value: T): Promise<void> {
      const { fullName, options } = placeIn(context);
      const text = JSON.stringify({ v: 1, expiresAt: Date.now() + lifeSeconds * 1000, value });
      return setSignedCookie(context, fullName, text, key, { ...options, maxAge: lifeSeconds });
    },
    clear(context: Context): void {
      const { fullName, options } = placeIn(context);
      deleteCookie(context, fullName, options);
    },
  };
}

const SESSION_SECONDS = 8 * 3600;

const claimSchema = z.object({ id: z.number(), login: z.string(), session: z.string() });
const attemptSchema = z.object({ state: z.string(), verifier: z.string(), next: z.string() });

const ATTEMPT = "slipway-sign-in-";
/** Any site can send a browser to sign in, and a few more of these cookies would make its requests too large. */
const MAX_ATTEMPTS = 4;

/** The sign-ins that are under way, a cookie for each tab. Each lasts as long as GitHub's OAuth code. */
export function openAttempts(settings: Settings) {
  const cookieNamed = (name: string) => signedCookie(settings, name, 600, attemptSchema);
  const cookieFor = (state: string) => cookieNamed(ATTEMPT + hashOf(state, 12));
  return {
    begin(context: Context, attempt: z.infer<typeof attemptSchema>): Promise<void> {
      // Browsers send the oldest first.
      const names = Object.keys(getCookie(context)).map((name) => name.replace(/^__Host-/, ""));
      for (const name of names.filter((each) => each.startsWith(ATTEMPT)).slice(0, 1 - MAX_ATTEMPTS))
        cookieNamed(name).clear(context);
      return cookieFor(attempt.state).write(context, attempt);
    },
    async take(context: Context, state: string) {
      const attempt = await cookieFor(state).read(context);
      if (attempt?.state !== state) return undefined;
      cookieFor(state).clear(context);
      return attempt;
    },
  };
}

type Claim = z.infer<typeof claimSchema>;

export type Sessions = ReturnType<typeof openSessions>;

export function openSessions(settings: Settings, redis: Redis) {
  const cookie = signedCookie(settings, "slipway-session", SESSION_SECONDS, claimSchema);
  const claimed = async (context: Context): Promise<Claim | undefined> => settings.signIn && cookie.read(context);
  async function revoke(context: Context): Promise<void> {
    const claim = await claimed(context);
    if (claim) await endSession(redis, claim.session);
  }

  return {
    /** What the cookie says. The session may have ended since. */
    claimed,
    async viewerOf(claim: Claim | undefined): Promise<SignedIn | undefined> {
      if (!claim || !(await isInSession(redis, claim.session))) return undefined;
      return { id: claim.id, login: claim.login, isAdmin: hasName(settings.admins, claim.login) };
    },
    async begin(context: Context, account: Account): Promise<void> {
      // Otherwise nobody could sign out of the replaced session.
      await revoke(context);
      const session = randomUUID();
      await beginSession(redis, session, SESSION_SECONDS);
      await cookie.write(context, { ...account, session });
    },
    async end(context: Context): Promise<void> {
      await revoke(context);
      cookie.clear(context);
    },
  };
}

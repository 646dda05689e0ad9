import { randomBytes } from "node:crypto";
import { type Context, Hono } from "hono";
import { html } from "hono/html";
import { HOME_PATH, SIGN_IN_CALLBACK_PATH, SIGN_IN_PATH, SIGN_OUT_PATH } from "../../config/page-urls.ts";
import { accountFor, authorizeUrl } from "../../github/visitors.ts";
import { messagePage } from "../pages/layout.ts";
import type { Site, SiteEnv } from "../site.ts";
import { GitHubAway } from "./access.ts";
import { isFromThisSite, localPath, originOf } from "./origin.ts";
import { openAttempts, type Sessions } from "./sessions.ts";

const REMEDIES: Record<string, string> = {
  access_denied: "You didn't let GitHub tell Slipway who you are. Sign in again to change that.",
  bad_verification_code: "GitHub's code has expired or was used before. Sign in again.",
  unverified_user_email: "GitHub wants you to verify your e-mail address first.",
  incorrect_client_credentials:
    "GitHub refused this server's credentials. Its owner needs to check GITHUB_CLIENT_ID and GITHUB_CLIENT_SECRET.",
  redirect_uri_mismatch: `The App's callback URL must be SLIPWAY_PUBLIC_URL followed by ${SIGN_IN_CALLBACK_PATH}.`,
};

const unguessable = () => randomBytes(32).toString("base64url");

/** Mounted before the rate limits, or someone with a copy of the cookie could keep its owner from signing out. */
export function signOutRoute(site: Site, sessions: Sessions): Hono<SiteEnv> {
  return new Hono<SiteEnv>().post(SIGN_OUT_PATH, async (context, next) => {
    if (!isFromThisSite(context, site.settings)) return next();
    try {
      await sessions.end(context);
    } catch (error) {
      site.log.warn({ err: error }, "A session couldn't be ended");
      const text = "Redis didn't confirm the end of your session. Try again in a minute.";
      const again = html`<form method="post" action="${SIGN_OUT_PATH}"><button class="button primary">Sign out</button></form>`;
      return messagePage(context, site, 503, "You are not signed out", text, again);
    }
    return context.redirect(HOME_PATH, 303);
  });
}

export function signInRoutes(site: Site, sessions: Sessions): Hono<SiteEnv> {
  const { settings, log } = site;
  const client = settings.signIn;
  const routes = new Hono<SiteEnv>();
  if (!client) {
    const remedy = "This server's owner can turn it on with GITHUB_CLIENT_ID and GITHUB_CLIENT_SECRET.";
    return routes.get(SIGN_IN_PATH, (context) => messagePage(context, site, 404, "Sign-in is not set up", remedy));
  }

  const attempts = openAttempts(settings);
  const flowOf = (context: Context, attempt: { state: string; verifier: string }) => ({
    ...client,
    ...attempt,
    redirectUri: originOf(context, settings) + SIGN_IN_CALLBACK_PATH,
  });

  routes.get(SIGN_IN_PATH, async (context) => {
    const next = localPath(context.req.query("next"));
    const attempt = {
      state: unguessable(),
      verifier: unguessable(),
      // Signing in from the page of a failed sign-in mustn't lead back there.
      next: next.startsWith(SIGN_IN_PATH) ? HOME_PATH : next,
    };
    await attempts.begin(context, attempt);
    return context.redirect(authorizeUrl(settings.github, flowOf(context, attempt)));
  });

  routes.get(SIGN_IN_CALLBACK_PATH, async (context) => {
    const refuse = (text: string) => messagePage(context, site, 400, "Signing in didn't work", text);
    const { state = "", code, error = "no_code" } = context.req.query();
    const attempt = await attempts.take(context, state);
    if (!attempt) {
      return refuse("This sign-in didn't start in this browser, or took over ten minutes. Sign in again.");
    }

    const answer = code
      ? await accountFor(settings.github, flowOf(context, attempt), code).catch((cause: unknown) => {
          throw new GitHubAway("GitHub didn't say who is signing in", { cause });
        })
      : { error };
    if ("error" in answer) {
      log.warn({ reason: answer.error.slice(0, 100) }, "GitHub refused a sign-in");
      const isKnown = Object.hasOwn(REMEDIES, answer.error);
      return refuse((isKnown && REMEDIES[answer.error]) || "GitHub refused, and Slipway's log has the reason.");
    }
    await sessions.begin(context, answer);
    log.info({ login: answer.login }, "Signed in");
    return context.redirect(attempt.next);
  });

  return routes.post(SIGN_OUT_PATH, (context) =>
    messagePage(context, site, 403, "You are not signed out", "Use the button on one of Slipway's own pages."),
  );
}

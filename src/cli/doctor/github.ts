import type { Settings } from "../../config/settings.ts";
import { isGitHubError, reasonOf } from "../../github/errors.ts";
import { type OwnApp, openOwnApp } from "../../github/own-app.ts";
import { messageOf } from "../../lib/problem.ts";
import { notShadowed } from "../../policy/shadow.ts";
import { readAppFile, readOnly } from "../setup/manifest.ts";
import { judgeDeliveries, judgeHook, judgeInstallations, judgePermissions, servedPatterns } from "./app.ts";
import { type Check, checked, failed, failure, skipped } from "./report.ts";

const RECENT_DELIVERIES = 50;
export const GITHUB_CHECKS = ["credentials", "permissions", "installations", "webhook", "deliveries"];

function unanswered(name: string, { apiUrl }: Settings["github"], error: unknown): Check {
  const reason = isGitHubError(error) ? reasonOf(error) : messageOf(error);
  if (name === "credentials" && isGitHubError(error, 401, 404)) {
    return failed(name, {
      cause: `${apiUrl} refused the App's credentials: ${reason}.`,
      remedy:
        "Check that APP_ID, the private key and GHE_HOST belong to one App, and that this machine's clock is right.",
    });
  }
  return failed(name, {
    cause: `Asking ${apiUrl} failed: ${reason}.`,
    remedy: "Check GHE_HOST and the network, and try again. A private CA goes in NODE_EXTRA_CA_CERTS.",
  });
}

export async function checkGitHub(settings: Settings): Promise<Check[]> {
  const { github, webhookProxyUrl: proxyUrl, signIn } = settings;
  const file = readAppFile();
  const own = await openOwnApp(github);
  let app: OwnApp;
  try {
    app = await own.describe();
  } catch (error) {
    const rest = GITHUB_CHECKS.slice(1).map((name) => skipped(name, "It needs credentials that work."));
    return [unanswered("credentials", github, error), ...rest];
  }
  const live = notShadowed(github.shadow, servedPatterns(app, settings.allowedRepos));
  const needed = live.length > 0 ? file : readOnly(file);
  const ask = (name: string, check: () => Promise<Check>) => check().catch((error) => unanswered(name, github, error));

  return Promise.all([
    checked("credentials", `GitHub knows them as ${app.name}, owned by ${app.owner}.`, [
      Boolean(signIn && app.clientId && signIn.clientId !== app.clientId) &&
        failure("GITHUB_CLIENT_ID isn't this App's, so nobody can sign in.", `Copy it from ${app.settingsUrl}`),
    ]),
    judgePermissions(app, file, github.shadow && live),
    ask("installations", async () => judgeInstallations(app, await own.installations(), needed, settings.allowedRepos)),
    ask("webhook", async () =>
      judgeHook(await own.hook(), { publicUrl: settings.results.publicUrl, proxyUrl }, app.settingsUrl),
    ),
    ask("deliveries", async () =>
      judgeDeliveries(await own.deliveries(RECENT_DELIVERIES), app.settingsUrl, Boolean(proxyUrl)),
    ),
  ]);
}

// Only reads, and only as the App: no installation token is made.
import type { Settings } from "../config/settings.ts";
import { isGitHubError, reasonOf, unlessMissing } from "../github/errors.ts";
import { createProbot } from "../github/probot.ts";
import { createLog } from "../log.ts";
import { messageOf } from "../problem.ts";
import { readAppFile } from "../setup/manifest.ts";
import { type App, judgeInstallations, judgePermissions } from "./app.ts";
import { type Check, checked, failed, failure, skipped } from "./report.ts";
import { judgeDeliveries, judgeHook } from "./webhook.ts";

const TIMEOUT_MS = 15_000;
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
  const octokit = await createProbot(github, createLog("silent")).auth();
  octokit.hook.before("request", (options) => {
    options.request = { ...options.request, signal: AbortSignal.timeout(TIMEOUT_MS) };
  });
  const { apps } = octokit.rest;

  let data: Awaited<ReturnType<typeof apps.getAuthenticated>>["data"];
  try {
    ({ data } = await apps.getAuthenticated());
    if (!data?.owner) throw new Error("the answer isn't an App");
  } catch (error) {
    const rest = GITHUB_CHECKS.slice(1).map((name) => skipped(name, "It needs credentials that work."));
    return [unanswered("credentials", github, error), ...rest];
  }
  const owner = "login" in data.owner ? data.owner.login : data.owner.slug;
  const kind = "login" in data.owner ? data.owner.type : "Enterprise";
  const home = { Organization: `/organizations/${owner}`, Enterprise: `/enterprises/${owner}` }[kind] ?? "";
  const app: App = {
    owner,
    isOfEnterprise: kind === "Enterprise",
    permissions: data.permissions,
    events: data.events,
    settingsUrl: `${github.webUrl}${home}/settings/apps/${data.slug}`,
    installUrl: `${data.html_url}/installations/new`,
  };
  const ask = (name: string, check: () => Promise<Check>) => check().catch((error) => unanswered(name, github, error));

  return Promise.all([
    checked("credentials", `GitHub knows them as ${data.name}, owned by ${owner}.`, [
      Boolean(signIn && data.client_id && signIn.clientId !== data.client_id) &&
        failure("GITHUB_CLIENT_ID isn't this App's, so nobody can sign in.", `Copy it from ${app.settingsUrl}`),
    ]),
    judgePermissions(app, file),
    ask("installations", async () => {
      const installations = (await octokit.paginate(apps.listInstallations, { per_page: 100 })).map((each) => ({
        account: each.account?.login ?? each.account?.slug ?? String(each.id),
        url: each.html_url,
        isSuspended: Boolean(each.suspended_at),
        permissions: each.permissions,
        events: each.events,
      }));
      return judgeInstallations(app, installations, file, settings.allowedRepos);
    }),
    ask("webhook", async () => {
      const hook = await unlessMissing(apps.getWebhookConfigForApp());
      return judgeHook(hook?.data ?? {}, { publicUrl: settings.results.publicUrl, proxyUrl }, app.settingsUrl);
    }),
    ask("deliveries", async () => {
      const recent = await unlessMissing(apps.listWebhookDeliveries({ per_page: RECENT_DELIVERIES }));
      return judgeDeliveries(recent?.data ?? [], app.settingsUrl, Boolean(proxyUrl));
    }),
  ]);
}

// Judges what GitHub says of the App: its permissions, installations, webhook and recent deliveries. Pure.

import type { Settings } from "../../config/settings.ts";
import type { OwnApp } from "../../github/own-app.ts";
import { WEBHOOK_PATH } from "../../handlers/route.ts";
import { groupBy } from "../../lib/collections.ts";
import { matchesName } from "../../lib/text/patterns.ts";
import { listed, plural } from "../../lib/text/words.ts";
import { type AppFile, readOnly } from "../setup/manifest.ts";
import { type Check, checked, failure, skipped, warning } from "./report.ts";

interface Access {
  permissions: Record<string, string | undefined>;
  events: string[];
}

interface Installation extends Access {
  account: string;
  url: string;
  isSuspended: boolean;
}

const rank = (level: string | undefined): number => ["read", "write", "admin"].indexOf(level ?? "");
const accessOf = (file: AppFile): Access => ({ permissions: file.default_permissions, events: file.default_events });

const permissionsBeyond = (more: Access, less: Access): string[] =>
  Object.entries(more.permissions)
    .filter(([name, level]) => rank(level) > rank(less.permissions[name]))
    .map(([name, level]) => `${name}: ${level}`);
const eventsBeyond = (more: Access, less: Access): string[] =>
  more.events.filter((each) => !less.events.includes(each));
const all = (items: string[]) => listed(items, "and", items.length);

/** An enterprise's App can be installed only within that enterprise, whose name is not an account's. */
export const servedPatterns = (app: OwnApp, allowedRepos: Settings["allowedRepos"]): string[] =>
  allowedRepos ?? [app.isOfEnterprise ? "*" : app.owner];

/** `live` is given where `SLIPWAY_SHADOW` is set: the served patterns that it doesn't cover. */
export function judgePermissions(app: OwnApp, file: AppFile, live?: string[]): Check {
  const onlyWatches = live?.length === 0;
  const wanted = accessOf(onlyWatches ? readOnly(file) : file);
  const lacking = permissionsBeyond(wanted, app);
  const unsubscribed = eventsBeyond(wanted, app);
  const spare = permissionsBeyond(app, accessOf(file));
  const page = `${app.settingsUrl}/permissions`;
  const toLeave = permissionsBeyond(accessOf(file), app);
  const summary =
    toLeave.length > 0
      ? `The App can read all that shadow mode needs. To leave that mode, grant ${all(toLeave)} at ${page} and have each installation accept that. Then restart without SLIPWAY_SHADOW.`
      : "The App has the permissions and events of app.yml.";
  const orWatch = live?.length
    ? `SLIPWAY_SHADOW doesn't cover all of ${all(live)}. To only watch, widen it or narrow SLIPWAY_ALLOWED_REPOS. Otherwise grant`
    : "Grant";
  return checked("permissions", summary, [
    lacking.length > 0 && failure(`The App lacks ${all(lacking)}.`, `${orWatch} that at ${page}`),
    unsubscribed.length > 0 && failure(`The App isn't subscribed to ${all(unsubscribed)}.`, `Subscribe at ${page}`),
    spare.length > 0 &&
      warning(`The App has ${all(spare)}, which is more than Slipway uses.`, `Reduce that at ${page}`),
  ]);
}

export function judgeInstallations(
  app: OwnApp,
  installations: Installation[],
  file: AppFile,
  allowedRepos: Settings["allowedRepos"],
): Check {
  const owners = servedPatterns(app, allowedRepos).map((each) => each.replace(/\/.*/, ""));
  const served = installations.filter(({ account }) => matchesName(owners, account));
  const others = installations.filter((each) => !served.includes(each)).map(({ account }) => account);
  // An installation can't accept what the App doesn't ask for.
  const missingFrom = (access: Access) => [
    ...permissionsBeyond(accessOf(file), access),
    ...eventsBeyond(accessOf(file), access).map((event) => `the ${event} event`),
  ];
  const notAsked = missingFrom(app);
  return checked("installations", `The App has ${plural(served.length, "installation")}.`, [
    installations.length === 0 && warning("The App isn't installed anywhere.", `Install it at ${app.installUrl}`),
    others.length > 0 &&
      warning(
        `The App is installed on ${listed(others)}, which this server doesn't serve.`,
        "Add them to SLIPWAY_ALLOWED_REPOS, or uninstall it there.",
      ),
    ...served.flatMap((installation) => {
      const { account, url, isSuspended } = installation;
      const pending = missingFrom(installation).filter((each) => !notAsked.includes(each));
      return [
        isSuspended &&
          failure(`The installation on ${account} is suspended.`, `Whoever suspended it can undo that: ${url}`),
        pending.length > 0 &&
          failure(`${account} hasn't accepted ${all(pending)}.`, `One of its owners can accept the request at ${url}`),
      ];
    }),
  ]);
}

interface Hook {
  url?: string;
  content_type?: string;
  secret?: string;
  insecure_ssl?: string | number;
}

interface Delivery {
  guid: string;
  event: string;
  status: string;
  status_code: number;
}

const parsed = (url = "") => (URL.canParse(url) ? new URL(url) : undefined);

/** Hides what may be secret: a smee channel's path, a login and a query. */
const shown = ({ origin, pathname }: URL): string =>
  origin + (pathname === "/" || pathname.endsWith(WEBHOOK_PATH) ? pathname : "/…");

export function judgeHook(hook: Hook, ours: { publicUrl?: string; proxyUrl?: string }, settingsUrl: string): Check {
  const actual = parsed(hook.url);
  const expected = parsed(ours.proxyUrl ?? (ours.publicUrl && ours.publicUrl + WEBHOOK_PATH));
  const wanted = ours.proxyUrl
    ? "the value of WEBHOOK_PROXY_URL"
    : (expected?.href ?? `Slipway's address plus ${WEBHOOK_PATH}`);
  const remedy = `Set the webhook URL to ${wanted} at ${settingsUrl}`;
  if (!actual) return checked("webhook", "", [failure("The App has no active webhook.", remedy)]);

  const isExpected = actual.origin === expected?.origin && actual.pathname === expected.pathname;
  const mayBeOurs = !ours.proxyUrl && actual.pathname.endsWith(WEBHOOK_PATH);
  const goesTo = `GitHub sends webhooks to ${shown(actual)}`;
  return checked("webhook", `${goesTo}.`, [
    !isExpected && !mayBeOurs && failure(`${goesTo}, where Slipway doesn't take them.`, remedy),
    // Webhooks may arrive by another host name than the public one.
    !isExpected && mayBeOurs && expected && warning(`${goesTo}, which isn't under SLIPWAY_PUBLIC_URL.`, remedy),
    !hook.secret &&
      failure("The App has no webhook secret.", `Set it to the value of WEBHOOK_SECRET at ${settingsUrl}`),
    hook.content_type === "form" &&
      failure("Webhooks are sent as forms.", "Set `content_type` to `json` with `PATCH /app/hook/config`."),
    String(hook.insecure_ssl) === "1" &&
      warning("GitHub doesn't verify the webhook's certificate.", `Enable SSL verification at ${settingsUrl}`),
  ]);
}

const REMEDIES: Record<number, string> = {
  401: "Make WEBHOOK_SECRET and the App's webhook secret the same",
  404: "Correct the webhook URL",
  503: "Bring Slipway and its Redis back",
};

const arrived = ({ status_code }: Delivery): boolean => status_code >= 200 && status_code < 300;

/** `recent` is newest first. */
export function judgeDeliveries(recent: Delivery[], settingsUrl: string, isProxied: boolean): Check {
  // GitHub pings a new App before its server can have the credentials to start.
  const attempts = recent.filter((each) => each.event !== "ping" || arrived(each));
  const [latest] = attempts;
  if (!latest) return skipped("deliveries", "GitHub has sent no events lately.");
  const events = [...groupBy(attempts, ({ guid }) => guid).values()];
  const lost = events.filter((tries) => !tries.some(arrived)).length;
  const count = `${lost} of the last ${plural(events.length, "event")} didn't arrive`;
  const where = `at ${settingsUrl}/advanced`;
  const fix = REMEDIES[latest.status_code] ?? "Start `slipway serve`, and check that GitHub can reach it";
  const summary = `The last ${plural(events.length, "event")} reached ${isProxied ? "the smee channel" : "Slipway"}.`;
  return checked("deliveries", summary, [
    arrived(latest)
      ? lost > 0 && warning(`${count}, though the latest did.`, `Redeliver them ${where}`)
      : failure(`The latest delivery failed (${latest.status}), and ${count}.`, `${fix}, then redeliver ${where}`),
  ]);
}

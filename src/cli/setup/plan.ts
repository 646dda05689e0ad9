// From the command line's choices to the manifest, GitHub's addresses and the settings to store. Pure.

import { environmentSchema } from "../../config/environment.ts";
import { SIGN_IN_CALLBACK_PATH } from "../../config/page-urls.ts";
import { githubUrls } from "../../config/settings.ts";
import { WEBHOOK_PATH } from "../../handlers/route.ts";
import { type Problem, ProblemError } from "../../lib/problem.ts";
import type { Options, setup } from "../command-line.ts";
import type { Variables } from "./credentials.ts";
import { type AppFile, readOnly } from "./manifest.ts";

type Choices = Options<typeof setup>;
export type SetupPlan = ReturnType<typeof planSetup>;

const MAX_NAME_LENGTH = 34;
const FLAGS = {
  SLIPWAY_PUBLIC_URL: "url",
  WEBHOOK_PROXY_URL: "smeeUrl",
  GHE_HOST: "gheHost",
  GHE_PROTOCOL: "gheProtocol",
} as const;
const schema = environmentSchema.pick({
  SLIPWAY_PUBLIC_URL: true,
  WEBHOOK_PROXY_URL: true,
  GHE_HOST: true,
  GHE_PROTOCOL: true,
  PORT: true,
});

const isLocal = (url: string): boolean => /^(localhost|127(\.\d+){3}|\[::1\])$/.test(new URL(url).hostname);

function readChoices(choices: Choices, variables: Variables) {
  const flagged = Object.entries(FLAGS).filter(([, flag]) => choices[flag]);
  const given = {
    ...Object.fromEntries(Object.entries(variables).filter(([, value]) => value)),
    ...Object.fromEntries(flagged.map(([name, flag]) => [name, choices[flag]])),
  };
  const { data, error } = schema.safeParse(given);
  const problems: Problem[] = Object.entries(schema.shape)
    .filter(([name]) => error?.issues.some(({ path }) => path[0] === name))
    .map(([name, { description }]) => {
      const flag = flagged
        .find(([each]) => each === name)?.[1]
        .replace(/[A-Z]/, "-$&")
        .toLowerCase();
      return { cause: `${flag ? `--${flag}` : name} is not valid.`, remedy: `Set it to ${description}.` };
    });
  if (choices.org !== undefined && !/^[a-z\d][\w-]{0,38}$/i.test(choices.org)) {
    problems.push({ cause: "--org is not valid.", remedy: "Set it to the organisation's login, as in its address." });
  }
  if (choices.name !== undefined && (!choices.name.trim() || choices.name.length > MAX_NAME_LENGTH)) {
    problems.push({ cause: "--name is not valid.", remedy: `GitHub takes 1 to ${MAX_NAME_LENGTH} characters.` });
  }
  if (!given.SLIPWAY_PUBLIC_URL && !given.WEBHOOK_PROXY_URL && !choices.smee) {
    problems.push({
      cause: "GitHub needs an address to send webhooks to.",
      remedy: "Give --url with Slipway's public address, or --smee on a machine that has none.",
    });
  }
  if (!data || problems.length > 0) throw new ProblemError(...problems);
  return data;
}

/** `channel` names a new smee channel, if one is wanted. smee accepts any name, so it need only be unguessable. */
export function planSetup(app: AppFile, choices: Choices, variables: Variables, channel: string) {
  const given = readChoices(choices, variables);
  const { webUrl: github, apiUrl } = githubUrls(given.GHE_HOST, given.GHE_PROTOCOL);
  const publicUrl = given.SLIPWAY_PUBLIC_URL ?? `http://localhost:${given.PORT}`;
  const proxy = given.WEBHOOK_PROXY_URL ?? (choices.smee ? `https://smee.io/${channel}` : undefined);
  const webhookUrl = proxy ? new URL(proxy).href : publicUrl + WEBHOOK_PATH;
  if (isLocal(webhookUrl) && !isLocal(github)) {
    throw new ProblemError({
      cause: `GitHub can't send webhooks to ${new URL(webhookUrl).origin}, which only this machine reaches.`,
      remedy: "Give a public address, or use --smee.",
    });
  }
  const { org, name = (org ? `${app.name} for ${org}` : app.name).slice(0, MAX_NAME_LENGTH) } = choices;
  return {
    formUrl: `${github}${org ? `/organizations/${org}` : ""}/settings/apps/new`,
    apiUrl,
    manifest: {
      ...(choices.shadow ? readOnly(app) : app),
      name,
      url: publicUrl,
      hook_attributes: { url: webhookUrl, active: true },
      callback_urls: [publicUrl + SIGN_IN_CALLBACK_PATH],
    },
    settings: {
      ...(given.GHE_HOST && { GHE_HOST: given.GHE_HOST, GHE_PROTOCOL: given.GHE_PROTOCOL }),
      ...(choices.shadow && { SLIPWAY_SHADOW: "*" }),
      SLIPWAY_PUBLIC_URL: publicUrl,
      WEBHOOK_PROXY_URL: proxy && webhookUrl,
      ...listeningAt(publicUrl),
    },
  };
}

/** A local `http://` address has no proxy in front of it, so `serve` must listen there. */
function listeningAt(publicUrl: string): Variables {
  const { protocol, hostname, port } = new URL(publicUrl);
  if (protocol !== "http:" || !isLocal(publicUrl)) return {};
  return { HOST: hostname === "localhost" ? undefined : hostname.replace(/[[\]]/g, ""), PORT: port || "80" };
}

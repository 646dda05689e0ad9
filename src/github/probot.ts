import { Octokit as Client } from "@octokit/rest";
import type { Logger } from "pino";
import { Probot, ProbotOctokit } from "probot";
import type { Settings } from "../config/settings.ts";
import { pinApiVersion } from "./api-version.ts";

/** Probot builds a client for each webhook, which is most of what one costs. No handler calls GitHub, so all share one that can't. */
function withoutEventClients({ auth }: Pick<ProbotOctokit, "auth">): object {
  let idle: Client | undefined;
  const refuse = () => Promise.reject(new Error("A webhook's handler must not call GitHub"));
  return {
    async auth(options?: { type?: string }) {
      if (options?.type !== "event-octokit") return auth(options);
      idle ??= new Client({ request: { fetch: refuse } });
      return idle;
    },
  };
}

export function createProbot({ appId, privateKey, webhookSecret, apiUrl }: Settings["github"], log: Logger): Probot {
  // Probot would repeat a failed POST or merge and sleep inside calls. Here, a retry is a new pass over fresh facts.
  const Octokit = ProbotOctokit.defaults((options: object) => ({
    ...options,
    retry: { enabled: false },
    throttle: { enabled: false },
  })).plugin(withoutEventClients, (octokit) => void pinApiVersion(octokit));
  return new Probot({ appId, privateKey, secret: webhookSecret, baseUrl: apiUrl, log, Octokit });
}

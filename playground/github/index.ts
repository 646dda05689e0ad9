import { once } from "node:events";
import { mkdir } from "node:fs/promises";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { resolve } from "node:path";
import type { Hono } from "hono";
import { Hub } from "./hub.ts";
import type { Permissions } from "./model.ts";
import { createSite } from "./site.ts";

export interface GitHubOptions {
  /** Where the bare repositories go. The caller removes it. */
  dir: string;
  webhookUrl: string;
  /** Delays each of the App's API calls. */
  latencyMs?: number;
  /** Checks every request, response and webhook against GitHub's published schemas. */
  validate?: boolean;
}

export interface GitHub {
  /** `http://127.0.0.1:PORT/api/v3` */
  apiUrl: string;
  /** `http://127.0.0.1:PORT` */
  gitUrl: string;
  env: Record<
    | "APP_ID"
    | "GITHUB_CLIENT_ID"
    | "GITHUB_CLIENT_SECRET"
    | "PRIVATE_KEY"
    | "WEBHOOK_SECRET"
    | "GHE_HOST"
    | "GHE_PROTOCOL",
    string
  >;
  /** Unknown routes, crashes and, with `validate`, departures from the schemas. */
  violations: string[];
  /** Resolves once no delivery is queued or in flight. Held ones don't count. */
  webhooksSettled(): Promise<void>;
  /** How many of the App's calls a `stall` fault is holding. */
  stalledCalls(): number;
  /** Makes this the next id, so that a scene gets the same ids whatever the App has created meanwhile. */
  skipIdsTo(id: number): void;
  /** Changes the App's permissions, as accepted by every installation. Tokens that exist keep theirs. */
  setPermissions(permissions: Permissions): void;
  /** Serves `app` under `prefix`, as Hono's `route` does, wherever GitHub's own routes don't answer. */
  mount(prefix: string, app: Hono): void;
  stop(): Promise<void>;
}

export async function startGitHub(options: GitHubOptions): Promise<GitHub> {
  const dir = resolve(options.dir);
  await mkdir(dir, { recursive: true });
  const server = createServer({ keepAliveTimeout: 120_000 });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const host = `127.0.0.1:${(server.address() as AddressInfo).port}`;
  const hub = new Hub({ ...options, dir }, `http://${host}`);
  const site = createSite(hub);
  server.on("request", site.listener);

  return {
    apiUrl: hub.apiUrl,
    gitUrl: hub.origin,
    env: {
      APP_ID: String(hub.app.id),
      PRIVATE_KEY: hub.keys.privateKey,
      WEBHOOK_SECRET: hub.webhooks.secret,
      GITHUB_CLIENT_ID: hub.client.id,
      GITHUB_CLIENT_SECRET: hub.client.secret,
      GHE_HOST: host,
      GHE_PROTOCOL: "http",
    },
    violations: hub.violations,
    stalledCalls: () => hub.faults.stalled.length,
    webhooksSettled: () => hub.webhooks.settled(),
    skipIdsTo: (id) => hub.skipIdsTo(id),
    setPermissions: (permissions) => void Object.assign(hub.app, { permissions }),
    mount: site.mount,
    async stop() {
      hub.webhooks.stop();
      const closed = new Promise((done) => server.close(done));
      server.closeAllConnections();
      await closed;
      // The caller is about to remove the folder, so no write may still be under way.
      await Promise.all([...hub.repos.values()].map((repo) => repo.git.exclusively(async () => {})));
    },
  };
}

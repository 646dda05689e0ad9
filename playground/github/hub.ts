import { generateKeyPairSync, randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { parse } from "yaml";
import { Allowances } from "./allowances.ts";
import { ApiError } from "./errors.ts";
import { Faults } from "./faults.ts";
import type { GitHubOptions } from "./index.ts";
import {
  type Account,
  type App,
  type Installation,
  type Issue,
  type Permissions,
  type Post,
  type Repo,
  type Team,
  type Token,
  timestamp,
} from "./model.ts";
import { checkWebhook } from "./schema.ts";
import { organizationView, userView } from "./views/accounts.ts";
import { repoView } from "./views/repos.ts";
import { Webhooks } from "./webhooks.ts";

export const LOGIN = /^[a-z\d][a-z\d-]{0,38}(\[bot\])?$/i;

let keys: { publicKey: string; privateKey: string } | undefined;

/** One pair for the process, since finding primes can take a second. */
function appKeys() {
  keys ??= generateKeyPairSync("rsa", {
    modulusLength: 2048,
    publicKeyEncoding: { type: "spki", format: "pem" },
    privateKeyEncoding: { type: "pkcs1", format: "pem" },
  });
  return keys;
}

export interface PostNode {
  type: "Issue" | "PullRequest" | "IssueComment" | "PullRequestReview" | "PullRequestReviewComment";
  issue: Issue;
  post: Post;
}

/** Everything that one GitHub knows. Maps by name have lower-case keys. */
export class Hub {
  readonly options: GitHubOptions;
  readonly origin: string;
  readonly apiUrl: string;
  readonly app: App;
  readonly bot: Account;
  readonly webhooks: Webhooks;
  readonly faults = new Faults();
  readonly allowances = new Allowances(this.faults);
  readonly keys = appKeys();
  readonly client = { id: `Iv23${randomBytes(8).toString("hex")}`, secret: randomBytes(20).toString("hex") };
  readonly accounts = new Map<string, Account>();
  readonly repos = new Map<string, Repo>();
  /** These lead to a renamed or transferred repository until another takes them. */
  readonly formerNames = new Map<string, Repo>();
  readonly installations = new Map<Account, Installation>();
  readonly tokens = new Map<string, Token>();
  readonly teams: Team[] = [];
  readonly nodes = new Map<string, PostNode>();
  readonly requests: { method: string; path: string; status: number }[] = [];
  readonly violations: string[] = [];
  /** As an Enterprise Server has it: repositories still say that they are public, but nobody anonymous is served. */
  privateMode = false;
  readonly #otherApps = new Map<string, App>();
  #lastId = 1000;

  constructor(options: GitHubOptions, origin: string) {
    this.options = options;
    this.origin = origin;
    this.apiUrl = `${origin}/api/v3`;
    this.webhooks = new Webhooks(options.webhookUrl, this.faults);
    const manifest: { default_permissions: Permissions; default_events: string[] } = parse(
      readFileSync(new URL("../../app.yml", import.meta.url), "utf8"),
    );
    this.app = {
      id: this.nextId(),
      slug: "slipway",
      name: "Slipway",
      owner: this.organization("slipway-playground"),
      permissions: manifest.default_permissions,
      events: manifest.default_events,
    };
    this.bot = this.account("slipway[bot]");
  }

  skipIdsTo(id: number): void {
    if (id <= this.#lastId) throw new Error(`The id ${id} has been given out.`);
    this.#lastId = id - 1;
  }

  nextId(): number {
    return ++this.#lastId;
  }

  /** People exist once named. */
  account(login: string): Account {
    if (!LOGIN.test(login)) throw new ApiError(404, "Not Found");
    const account: Account = this.accounts.get(login.toLowerCase()) ?? {
      id: this.nextId(),
      login,
      type: login.endsWith("[bot]") ? "Bot" : "User",
      established: login.endsWith("[bot]"),
      url: `${this.apiUrl}/users/${encodeURIComponent(login)}`,
      htmlUrl: `${this.origin}/${encodeURIComponent(login)}`,
      createdAt: timestamp(),
      app: login.endsWith("[bot]") ? this.appNamed(login.replace("[bot]", "").toLowerCase()) : undefined,
    };
    this.accounts.set(login.toLowerCase(), account);
    return account;
  }

  organization(login: string): Account {
    const account = this.account(login);
    if (!account.established) Object.assign(account, { type: "Organization", established: true });
    if (account.type !== "Organization") throw new ApiError(404, `${login} is a person, not an organisation`);
    return account;
  }

  /** Other Apps, such as GitHub Actions, exist once named. */
  appNamed(slug: string): App {
    if (slug === this.app.slug) return this.app;
    const app = this.#otherApps.get(slug) ?? {
      id: slug === "github-actions" ? 15368 : this.nextId(),
      slug,
      name: slug === "github-actions" ? "GitHub Actions" : slug,
      owner: this.app.owner,
      permissions: { checks: "write", statuses: "write" },
      events: [],
    };
    this.#otherApps.set(slug, app);
    return app;
  }

  repo(owner: string, name: string): Repo | undefined {
    const key = `${owner}/${name}`.toLowerCase();
    return this.repos.get(key) ?? this.formerNames.get(key);
  }

  installationOn(repo: Repo): Installation | undefined {
    const installation = this.installations.get(repo.owner);
    return installation?.repos.has(repo) ? installation : undefined;
  }

  /** Sends a repository's event, if the App is installed there and subscribes to it. */
  emit(repo: Repo, event: string, sender: Account, fields: () => object): void {
    const installation = this.installationOn(repo);
    if (!installation || installation.suspended || !this.app.events.includes(event)) return;
    this.send(event, installation, repo, {
      repository: repoView(repo),
      organization: repo.owner.type === "Organization" ? organizationView(repo.owner) : undefined,
      installation: { id: installation.id, node_id: `I_${installation.id}` },
      sender: userView(sender),
      ...fields(),
    });
  }

  /** Sends an organisation's event, if the App is installed on it and subscribes. */
  emitFor(org: Account, event: string, sender: Account, fields: object): void {
    const installation = this.installations.get(org);
    if (!installation || installation.suspended || !this.app.events.includes(event)) return;
    this.send(event, installation, undefined, {
      organization: organizationView(org),
      installation: { id: installation.id, node_id: `I_${installation.id}` },
      sender: userView(sender),
      ...fields,
    });
  }

  send(event: string, installation: Installation, repo: Repo | undefined, payload: object): void {
    const body = JSON.stringify(payload);
    if (this.options.validate) this.violations.push(...checkWebhook(event, JSON.parse(body)));
    const action = "action" in payload ? String(payload.action) : null;
    this.webhooks.send({ event, action, body, installationId: installation.id, repositoryId: repo?.id ?? null });
  }
}

// The environment variables that the server reads. `settings.ts` makes its settings from them.
import { existsSync } from "node:fs";
import { z } from "zod";
import { rangeOf } from "../lib/ip-ranges.ts";
import { amountOf } from "../manifests/manifest.ts";
import { quantity } from "./fields.ts";

const whole = (least: number, most: number) =>
  z.string().trim().regex(/^\d+$/).transform(Number).pipe(z.number().min(least).max(most));

const upTo = (most: number, fallback: number) =>
  whole(1, most).default(fallback).describe(`a whole number from 1 to ${most}`);

const token = z
  .string()
  .trim()
  .regex(/^[!-~]+$/);

const amount = (isMeant: (amount: number) => boolean) => quantity.refine((text) => isMeant(amountOf(text) ?? 0));
const existingFile = z.string().refine(existsSync).optional();
const image = z.string().regex(/^\S+$/);
const dnsLabel = z.string().regex(/^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/);
const commaList = (item: RegExp) =>
  z
    .string()
    .transform((text) => text.split(/[\s,]+/).filter(Boolean))
    .pipe(z.array(z.string().regex(item)).min(1));

const repoList = commaList(/^[\w*-]+(\/[\w.*-]+)?$/);

/** Credentials are sent to this URL, so plain HTTP is allowed only on localhost. */
function isSite(text: string): boolean {
  if (!URL.canParse(text)) return false;
  const { protocol, hostname, username, password, search, hash } = new URL(text);
  const isLocal = protocol === "http:" && ["localhost", "127.0.0.1", "[::1]"].includes(hostname);
  return (protocol === "https:" || isLocal) && !(username || password || search || hash);
}

const address = z
  .string()
  .refine((text) => /^https?:\/\/[^\s@?#]+$/.test(text) && URL.canParse(text))
  .transform((text) => new URL(text).href.replace(/\/+$/, ""));

/** A destination that the server's owner opens to jobs and environments. No port means all ports. */
export type Opening = ({ range: string } | { namespace: string }) & { port?: number };

export interface NetworkSettings {
  open: Opening[];
  /** Ranges that don't count as public internet here. */
  closed: string[];
}

function openingOf(text: string): Opening | undefined {
  const [, bracketed, plain, digits] = /^(?:\[(.+)\]|([^:]+)):(\d+)$/.exec(text) ?? [];
  const target = bracketed ?? plain ?? text;
  const port = digits === undefined ? {} : { port: Number(digits) };
  if (port.port === 0 || Number(port.port) > 65_535) return undefined;
  const namespace = /^namespace\/([a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?)$/.exec(target)?.[1];
  if (namespace) return { namespace, ...port };
  const range = rangeOf(target);
  return range === undefined ? undefined : { range, ...port };
}

const networkList = <Item>(read: (text: string) => Item | undefined) =>
  z
    .string()
    .transform((text) => text.match(/[^\s,]+/g)?.map(read) ?? [])
    .pipe(z.array(z.custom<Item>((item) => item !== undefined)))
    .default([]);

export const resultsEnvironment = {
  SLIPWAY_PUBLIC_URL: address.optional().describe("the `https://` address at which people reach Slipway"),
  SLIPWAY_RESULTS_DAYS: upTo(3650, 30),
  SLIPWAY_RESULTS_MB: whole(1, 100_000_000).optional().describe("a whole number of megabytes from 1 to 100000000"),
  SLIPWAY_MAX_LOG_MB: upTo(1024, 16),
  SLIPWAY_MAX_ARTIFACTS_MB: upTo(4096, 100),
  SLIPWAY_MAX_ARTIFACT_FILES: upTo(10_000, 1000),
  SLIPWAY_MAX_PATCH_MB: upTo(64, 8),
  SLIPWAY_S3_BUCKET: z
    .string()
    .regex(/^[a-z0-9][a-z0-9._-]{1,61}[a-z0-9]$/)
    .optional()
    .describe("the name of an existing bucket"),
  SLIPWAY_S3_ENDPOINT: address.optional().describe("the storage service's `https://` address, without the bucket"),
  SLIPWAY_S3_REGION: z
    .string()
    .regex(/^[a-z0-9-]+$/)
    .default("us-east-1")
    .describe("the bucket's region, such as `eu-west-1`"),
  SLIPWAY_S3_PREFIX: z
    .string()
    .regex(/^\w[\w.-]*(\/\w[\w.-]*)*\/?$/)
    .default("slipway")
    .describe("a folder in the bucket, such as `ci/slipway`"),
  SLIPWAY_S3_ACCESS_KEY_ID: token.optional().describe("the ID of an access key for the bucket"),
  SLIPWAY_S3_SECRET_ACCESS_KEY: token.optional().describe("the secret of that access key"),
};

/** Each description completes "Set it to …". */
export const environmentSchema = z.object({
  APP_ID: whole(1, Number.MAX_SAFE_INTEGER).describe("the number on the GitHub App's settings page"),
  PRIVATE_KEY: z.string().optional().describe("the App's private key, as PEM or as base64 of the PEM"),
  PRIVATE_KEY_PATH: z.string().optional().describe("the path of the App's `.pem` file"),
  WEBHOOK_SECRET: z.string().describe("the webhook secret from the App's settings page"),
  GITHUB_CLIENT_ID: z.string().optional().describe("the client ID on the App's settings page"),
  GITHUB_CLIENT_SECRET: z.string().optional().describe("a client secret from the App's settings page"),
  WEBHOOK_PROXY_URL: z.string().refine(isSite).optional().describe("the `https://` address of a smee channel"),
  GHE_HOST: z
    .string()
    .regex(/^[\w.-]+(:\d+)?$/)
    .optional()
    .describe("the host name of a GitHub Enterprise Server, or `NAME.ghe.com`, without `https://`"),
  GHE_PROTOCOL: z.enum(["https", "http"]).default("https").describe("`https` or `http`"),
  NODE_EXTRA_CA_CERTS: z.string().optional().describe("the path of a PEM file of further certificate authorities"),
  HOST: z.string().default("localhost").describe("the address to listen on"),
  PORT: whole(0, 65535).default(3000).describe("a port number"),
  LOG_LEVEL: z
    .enum(["trace", "debug", "info", "warn", "error", "fatal", "silent"])
    .default("info")
    .describe("`trace`, `debug`, `info`, `warn`, `error`, `fatal` or `silent`"),
  REDIS_URL: z
    .string()
    .optional()
    .describe("a `redis://`, `rediss://`, `redis+sentinel://` or `rediss+sentinel://` URL"),
  KUBECONFIG: existingFile.describe("the path of one existing kubeconfig file"),
  SLIPWAY_DATA_DIR: z.string().default(".slipway").describe("a folder that Slipway may write to"),
  SLIPWAY_DATA_MB: whole(32, 100_000_000).optional().describe("a whole number of megabytes from 32 to 100000000"),
  SLIPWAY_GIT_CACHE_MB: whole(1, 10_000_000).default(5000).describe("a whole number of megabytes from 1 to 10000000"),
  SLIPWAY_ALLOWED_REPOS: repoList
    .optional()
    .describe("a comma-separated list of `owner` or `owner/repo`, where `*` is any text"),
  SLIPWAY_SHADOW: repoList
    .optional()
    .describe("a comma-separated list of `owner` or `owner/repo`, where `*` is any text"),
  SLIPWAY_SHADOW_GRACE_SECONDS: upTo(86_400, 180),
  SLIPWAY_ADMINS: commaList(/^[\w-]+$/)
    .default([])
    .describe("a comma-separated list of GitHub logins"),
  SLIPWAY_TRUSTED_PROXIES: whole(0, 5).optional().describe("the number of proxies in front of Slipway, from 0 to 5"),
  SLIPWAY_METRICS_PORT: whole(1, 65535).optional().describe("a port number other than PORT"),
  SLIPWAY_INSTANCE: dnsLabel.optional().describe("a name of lower-case letters, digits and dashes"),
  SLIPWAY_JOBS_NAMESPACE: dnsLabel.default("slipway-jobs").describe("a namespace's name"),
  SLIPWAY_HELPER_IMAGE: image.default("docker.io/alpine/git:v2.49.1").describe("an image that has busybox and git"),
  SLIPWAY_JOB_CPU: amount((cores) => cores < 100)
    .default("500m")
    .describe("a number of cores below 100, such as `500m` or `2`"),
  // Kubernetes would read `512` as bytes, and `512m` as half a byte.
  SLIPWAY_JOB_MEMORY: amount((bytes) => bytes === 0 || bytes >= 1e6)
    .default("1Gi")
    .describe("an amount of memory with its unit, such as `512Mi` or `2Gi`"),
  SLIPWAY_PROXY_IMAGE: image
    .default("docker.io/nginxinc/nginx-unprivileged:1.28-alpine")
    .describe("an image that has nginx and `sh`, and a numeric user other than root"),
  SLIPWAY_NETWORK_ALLOW: networkList(openingOf).describe(
    "a comma-separated list of addresses, ranges or namespaces, each with an optional port, such as `10.0.5.7:5000`, `[fd00::/64]:443` or `namespace/registry`. A policy can't name a host",
  ),
  SLIPWAY_NETWORK_DENY: networkList(rangeOf).describe(
    "a comma-separated list of addresses or ranges, such as `11.0.0.0/8` or `2001:db8::/56`",
  ),
  SLIPWAY_GRANTS_FILE: z.string().optional().describe("the path of a YAML file of grants"),
  SLIPWAY_NAMESPACE: dnsLabel.optional().describe("the namespace that Slipway itself runs in"),
  SLIPWAY_CLUSTER_URL: z
    .url({ protocol: /^https$/ })
    .optional()
    .describe("the `https://` address at which people reach this cluster's API server"),
  SLIPWAY_STAGING_KUBECONFIG: existingFile.describe(
    "the path of a kubeconfig whose contexts are further clusters for staging",
  ),
  SLIPWAY_TEARDOWN_PATIENCE_SECONDS: upTo(86_400, 60),
  SLIPWAY_REGISTRY_AUTH_FILE: existingFile.describe("the path of a Docker `config.json` with `auths`"),
  SLIPWAY_INSECURE_REGISTRIES: commaList(/^[\w.-]+(:\d+)?$/)
    .default([])
    .describe("a comma-separated list of each `host` or `host:port` that is reached over plain HTTP"),
  SLIPWAY_MAX_PODS: upTo(10_000, 20),
  ...resultsEnvironment,
  SLIPWAY_WRITES_PER_MINUTE: whole(0, 6000).default(60).describe("a whole number up to 6000; 0 turns pacing off"),
  SLIPWAY_WRITES_PER_HOUR: whole(0, 20_000).default(500).describe("a whole number up to 20000; 0 sets no hourly limit"),
  SLIPWAY_COMMAND_AGE_SECONDS: upTo(604_800, 86_400),
  SLIPWAY_CONCURRENCY: upTo(256, 8),
  SLIPWAY_LEASE_SECONDS: whole(2, 600).default(15).describe("a whole number from 2 to 600"),
  SLIPWAY_SWEEP_SECONDS: upTo(86_400, 300),
  SLIPWAY_JIRA_URL: z
    .string()
    .refine(isSite)
    .optional()
    .describe("the Jira site's `https://` address, without a login or a query"),
  SLIPWAY_JIRA_EMAIL: z
    .string()
    .trim()
    .regex(/^[^\s:@]+@[^\s:@]+$/)
    .optional()
    .describe("the e-mail address of the Jira Cloud account that owns the token"),
  SLIPWAY_JIRA_TOKEN: token
    .optional()
    .describe("an API token for Jira Cloud, or a personal access token for Data Center"),
  SLIPWAY_JIRA_REPOS: repoList
    .optional()
    .describe("a comma-separated list of each `owner` or `owner/repo` that may use Jira, where `*` is any text"),
  SLIPWAY_JIRA_SHOWN_PROJECTS: commaList(/^[\w*]+$/)
    .default([])
    .describe("a comma-separated list of the Jira projects whose issues may be quoted on GitHub, or `*`"),
  SLIPWAY_JIRA_SHOWN_LEVELS: z
    .string()
    .transform((text) =>
      text
        .split(",")
        .map((level) => level.trim())
        .filter(Boolean),
    )
    .default([])
    .describe("a comma-separated list of the Jira security levels whose issues may be quoted on GitHub"),
  SLIPWAY_JIRA_TIMEOUT_SECONDS: upTo(60, 5),
  SLIPWAY_JIRA_RETRY_SECONDS: upTo(900, 15),
});

export type Environment = z.infer<typeof environmentSchema>;

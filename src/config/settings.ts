import { createPrivateKey } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { messageOf, type Problem, ProblemError } from "../lib/problem.ts";
import { nearest } from "../lib/text/words.ts";
import { type Environment, environmentSchema } from "./environment.ts";
import { type GrantsFile, readGrants } from "./grants.ts";
import { redisUrlProblems } from "./redis-url.ts";

export type Settings = ReturnType<typeof settingsFrom>;
export type JiraSettings = NonNullable<ReturnType<typeof jiraFrom>>;
export type Caps = Settings["results"]["caps"];
export type BucketSettings = NonNullable<Settings["results"]["s3"]>;

const MB = 1024 * 1024;

/** Settings in which whitespace is significant. */
const VERBATIM = ["WEBHOOK_SECRET", "PRIVATE_KEY", "SLIPWAY_DATA_DIR"];

/** A Secret made from a file, or a YAML block, ends in a newline. A blank value stays, so it can't pass for unset. */
const tidied = (name: string, value: string): string => (VERBATIM.includes(name) ? value : value.trim() || value);

/** Reads the server's settings, or throws one ProblemError that names every bad setting. Values are never echoed. */
export function readSettings(variables: NodeJS.ProcessEnv): Settings {
  const given = Object.fromEntries(
    Object.entries(variables).flatMap(([name, value]) => (value ? [[name, tidied(name, value)]] : [])),
  );
  const parsed = environmentSchema.safeParse(given);
  const invalid = new Set([
    ...(parsed.error?.issues ?? []).map((issue) => String(issue.path[0])),
    ...missingForJira(given),
    ...(given.GITHUB_CLIENT_SECRET && !given.GITHUB_CLIENT_ID ? ["GITHUB_CLIENT_ID"] : []),
  ]);
  const key = readPrivateKey(given.PRIVATE_KEY, given.PRIVATE_KEY_PATH);
  const { grants, problems: badGrants } = readGrants(given.SLIPWAY_GRANTS_FILE);
  const problems = [
    ...Object.entries(environmentSchema.shape)
      .filter(([name]) => invalid.has(name))
      .map(([name, { description }]) => ({
        cause: `${name} is ${name in given ? "not valid" : "not set"}.`,
        remedy: `Set it to ${description}.`,
      })),
    ...(typeof key === "string" ? [] : [key]),
    ...badGrants,
    ...redisUrlProblems(given.REDIS_URL),
    ...Object.keys(given).flatMap(misspelling),
  ];
  if (!parsed.success || typeof key !== "string" || problems.length > 0) throw new ProblemError(...problems);
  return settingsFrom(parsed.data, key, grants, Boolean(given.KUBERNETES_SERVICE_HOST));
}

function settingsFrom(env: Environment, privateKey: string, grants: GrantsFile, inPod: boolean) {
  const network = { open: env.SLIPWAY_NETWORK_ALLOW, closed: env.SLIPWAY_NETWORK_DENY };
  return {
    github: {
      appId: env.APP_ID,
      privateKey,
      webhookSecret: env.WEBHOOK_SECRET,
      ...githubUrls(env.GHE_HOST, env.GHE_PROTOCOL),
      writesPerMinute: env.SLIPWAY_WRITES_PER_MINUTE,
      writesPerHour: env.SLIPWAY_WRITES_PER_HOUR,
      /** Here, so that no client of GitHub can be made without it. */
      shadow: env.SLIPWAY_SHADOW,
    },
    signIn:
      env.GITHUB_CLIENT_ID && env.GITHUB_CLIENT_SECRET
        ? { clientId: env.GITHUB_CLIENT_ID, clientSecret: env.GITHUB_CLIENT_SECRET }
        : undefined,
    admins: env.SLIPWAY_ADMINS,
    trustedProxies: env.SLIPWAY_TRUSTED_PROXIES,
    webhookProxyUrl: env.WEBHOOK_PROXY_URL,
    metrics: env.SLIPWAY_METRICS_PORT ? { port: env.SLIPWAY_METRICS_PORT } : undefined,
    host: env.HOST,
    port: env.PORT,
    logLevel: env.LOG_LEVEL,
    redisUrl: env.REDIS_URL,
    dataDir: resolve(env.SLIPWAY_DATA_DIR),
    dataBytes: env.SLIPWAY_DATA_MB && env.SLIPWAY_DATA_MB * MB,
    extraCaFile: env.NODE_EXTRA_CA_CERTS,
    gitCacheBytes: env.SLIPWAY_GIT_CACHE_MB * MB,
    allowedRepos: env.SLIPWAY_ALLOWED_REPOS,
    shadowGraceSeconds: env.SLIPWAY_SHADOW_GRACE_SECONDS,
    instance: env.SLIPWAY_INSTANCE ?? `app-${env.APP_ID}`,
    hasCluster: Boolean(env.KUBECONFIG) || inPod,
    kubeconfig: env.KUBECONFIG,
    runs: {
      namespace: env.SLIPWAY_JOBS_NAMESPACE,
      helperImage: env.SLIPWAY_HELPER_IMAGE,
      requests: { cpu: env.SLIPWAY_JOB_CPU, memory: env.SLIPWAY_JOB_MEMORY },
      network,
    },
    staging: {
      kubeconfig: env.SLIPWAY_STAGING_KUBECONFIG,
      ownNamespace: env.SLIPWAY_NAMESPACE ?? podNamespace(inPod),
      proxyImage: env.SLIPWAY_PROXY_IMAGE,
      network,
      stuckMs: env.SLIPWAY_TEARDOWN_PATIENCE_SECONDS * 1000,
    },
    registries: { authFile: env.SLIPWAY_REGISTRY_AUTH_FILE, insecure: env.SLIPWAY_INSECURE_REGISTRIES },
    grants: grants.repositories,
    podProfiles: grants.pods,
    throwaway: {
      templates: grants.clusterTemplates,
      max: grants.maxClusters,
      /** Where the templates' paths start. */
      folder: dirname(env.SLIPWAY_GRANTS_FILE ?? "."),
      hostUrl: env.SLIPWAY_CLUSTER_URL,
    },
    maxPods: env.SLIPWAY_MAX_PODS,
    results: resultsSettings(env),
    oldestCommandSeconds: env.SLIPWAY_COMMAND_AGE_SECONDS,
    concurrency: env.SLIPWAY_CONCURRENCY,
    leaseMs: env.SLIPWAY_LEASE_SECONDS * 1000,
    sweepMs: env.SLIPWAY_SWEEP_SECONDS * 1000,
    jira: jiraFrom(env),
  };
}

/** No host means github.com. */
export function githubUrls(host: string | undefined, protocol: string): { webUrl: string; apiUrl: string } {
  if (!host) return { webUrl: "https://github.com", apiUrl: "https://api.github.com" };
  if (/^[\w-]+\.ghe\.com$/i.test(host)) return { webUrl: `https://${host}`, apiUrl: `https://api.${host}` };
  return { webUrl: `${protocol}://${host}`, apiUrl: `${protocol}://${host}/api/v3` };
}

/** Throws a ProblemError when a bucket is only half described. */
export function resultsSettings(env: Environment) {
  return {
    publicUrl: env.SLIPWAY_PUBLIC_URL,
    retentionDays: env.SLIPWAY_RESULTS_DAYS,
    totalBytes: env.SLIPWAY_RESULTS_MB && env.SLIPWAY_RESULTS_MB * MB,
    caps: {
      logBytes: env.SLIPWAY_MAX_LOG_MB * MB,
      artifactBytes: env.SLIPWAY_MAX_ARTIFACTS_MB * MB,
      artifactFiles: env.SLIPWAY_MAX_ARTIFACT_FILES,
      patchBytes: env.SLIPWAY_MAX_PATCH_MB * MB,
    },
    s3: bucketFrom(env),
  };
}

function bucketFrom(env: Environment) {
  const { SLIPWAY_S3_BUCKET: bucket, SLIPWAY_S3_ENDPOINT: endpoint, SLIPWAY_S3_REGION: region } = env;
  const { SLIPWAY_S3_ACCESS_KEY_ID: accessKeyId, SLIPWAY_S3_SECRET_ACCESS_KEY: secretAccessKey } = env;
  if (!(bucket || endpoint || accessKeyId || secretAccessKey)) return undefined;
  const credentials = accessKeyId && secretAccessKey ? { accessKeyId, secretAccessKey } : undefined;
  const isHalfKey = !credentials && (accessKeyId || secretAccessKey);
  if (!bucket || isHalfKey) {
    const key = isHalfKey ? (["SLIPWAY_S3_ACCESS_KEY_ID", "SLIPWAY_S3_SECRET_ACCESS_KEY"] as const) : [];
    const needed = ["SLIPWAY_S3_BUCKET", ...key] as const;
    throw new ProblemError(
      ...needed
        .filter((name) => !env[name])
        .map((name) => ({
          cause: `${name} is not set, and keeping results in a bucket needs it.`,
          remedy: `Set it to ${environmentSchema.shape[name].description}.`,
        })),
    );
  }
  return { bucket, endpoint, region, prefix: env.SLIPWAY_S3_PREFIX.replace(/\/?$/, "/"), credentials };
}

const POD_NAMESPACE = "/var/run/secrets/kubernetes.io/serviceaccount/namespace";

const podNamespace = (inPod: boolean): string | undefined =>
  inPod && existsSync(POD_NAMESPACE) ? readFileSync(POD_NAMESPACE, "utf8").trim() : undefined;

function jiraFrom(env: Environment) {
  if (!env.SLIPWAY_JIRA_URL || !env.SLIPWAY_JIRA_TOKEN || !env.SLIPWAY_JIRA_REPOS) return undefined;
  const { origin, pathname } = new URL(env.SLIPWAY_JIRA_URL);
  return {
    site: `${origin}${pathname.replace(/\/+$/, "")}`,
    email: env.SLIPWAY_JIRA_EMAIL,
    token: env.SLIPWAY_JIRA_TOKEN,
    repos: env.SLIPWAY_JIRA_REPOS,
    disclosure: { projects: env.SLIPWAY_JIRA_SHOWN_PROJECTS, levels: env.SLIPWAY_JIRA_SHOWN_LEVELS },
    timeoutMs: env.SLIPWAY_JIRA_TIMEOUT_SECONDS * 1000,
    retryMs: env.SLIPWAY_JIRA_RETRY_SECONDS * 1000,
  };
}

/** The Jira settings are set together or not at all. */
function missingForJira(given: NodeJS.ProcessEnv): string[] {
  const isCloud = /^https:\/\/[\w-]+\.atlassian\.net(\/|$)/i.test(given.SLIPWAY_JIRA_URL ?? "");
  const needed = ["URL", "TOKEN", "REPOS", ...(isCloud ? ["EMAIL"] : [])].map((name) => `SLIPWAY_JIRA_${name}`);
  return needed.some((name) => name in given) ? needed.filter((name) => !(name in given)) : [];
}

// Only near misses count, because Kubernetes itself sets SLIPWAY_PORT and the like for a Service named slipway.
function misspelling(name: string): Problem[] {
  const meant = name.startsWith("SLIPWAY_") && nearest(name, Object.keys(environmentSchema.shape), 2);
  return meant && meant !== name ? [{ cause: `${name} is not a setting.`, remedy: `Did you mean ${meant}?` }] : [];
}

function readPrivateKey(inline: string | undefined, path: string | undefined): string | Problem {
  const remedy = "Use the `.pem` file that GitHub generates on the App's settings page.";
  if (!inline && !path) return { cause: "Neither PRIVATE_KEY nor PRIVATE_KEY_PATH is set.", remedy };
  let text: string;
  try {
    text = inline ?? readFileSync(path ?? "", "utf8");
  } catch (error) {
    // Node's message ends with the path, which may be a key that was pasted in its place.
    return { cause: `PRIVATE_KEY_PATH can't be read: ${messageOf(error).split(", ")[0]}.`, remedy };
  }
  const pem = (text.includes("-----BEGIN") ? text : Buffer.from(text, "base64").toString()).replaceAll("\\n", "\n");
  try {
    if (createPrivateKey(pem).asymmetricKeyType === "rsa") return pem;
  } catch {
    // Reported below: OpenSSL's own message helps nobody.
  }
  return { cause: `${inline ? "PRIVATE_KEY" : "PRIVATE_KEY_PATH"} doesn't hold an RSA private key.`, remedy };
}

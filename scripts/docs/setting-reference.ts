import { type Environment, environmentSchema } from "../../src/config/environment.ts";
import { code, table } from "../../src/lib/text/markdown.ts";

/** What each setting is for, and what happens without it where the schema has no default to show. */
const MEANINGS: Record<keyof Environment, [meaning: string, unset?: string]> = {
  APP_ID: ["The GitHub App"],
  PRIVATE_KEY: ["The App's key", "This or the next is required"],
  PRIVATE_KEY_PATH: ["The same key, as a file"],
  WEBHOOK_SECRET: ["Proves that a webhook is GitHub's"],
  GITHUB_CLIENT_ID: ["Sign-in to [the pages](../using/pages.md#setting-them-up)", "No sign-in"],
  GITHUB_CLIENT_SECRET: ["Goes with the client ID"],
  WEBHOOK_PROXY_URL: ["Takes webhooks through smee"],
  GHE_HOST: ["Another GitHub", "github.com"],
  GHE_PROTOCOL: ["How that host is reached"],
  NODE_EXTRA_CA_CERTS: [
    "A private CA, for Node and for git unless `GIT_SSL_CAINFO` is set. Node reads it at start, so set it in the environment",
  ],
  HOST: ["Where to listen"],
  PORT: ["For webhooks, pages and probes"],
  LOG_LEVEL: ["Logs are JSON lines on standard output. Those that a webhook led to have its `delivery` id"],
  REDIS_URL: ["A primary, or its Sentinels", "Its own Redis"],
  KUBECONFIG: [
    "The cluster. `~/.kube/config` is never used unasked. A `tokenFile` is read for each request, so it can be rotated",
    "The pod's service account, if any",
  ],
  SLIPWAY_DATA_DIR: ["Holds its own Redis's data, results, and a cache of git repositories"],
  SLIPWAY_DATA_MB: ["The data folder's limit, where its file system doesn't show one", "What the disk has"],
  SLIPWAY_GIT_CACHE_MB: ["Beyond this, a worker drops repositories from its cache"],
  SLIPWAY_ALLOWED_REPOS: [
    "The repositories that are served",
    "The App's owner, or every installation of an enterprise's App",
  ],
  SLIPWAY_SHADOW: ["Served repositories that Slipway [only watches](../using/from-prow.md#shadow-mode)"],
  SLIPWAY_SHADOW_GRACE_SECONDS: ["How long the other bot may lag there before that is a disagreement"],
  SLIPWAY_ADMINS: ["Who may see and retry failed queue jobs"],
  SLIPWAY_TRUSTED_PROXIES: [
    "How many [proxies](../using/pages.md#behind-a-proxy) add to `X-Forwarded-For`",
    "One, on a private address, if the public URL is `https://`",
  ],
  SLIPWAY_METRICS_PORT: ["Serves [Prometheus metrics](running.md#metrics)", "No metrics"],
  SLIPWAY_INSTANCE: [
    "Tells this installation's cluster objects from another's. Changing it orphans them",
    "`app-<APP_ID>`",
  ],
  SLIPWAY_JOBS_NAMESPACE: ["Where jobs and generators run. Keep it apart from Slipway's own"],
  SLIPWAY_HELPER_IMAGE: ["Receives each job's checkout. Its user should be root"],
  SLIPWAY_JOB_CPU: ["What a job reserves unless it names its own"],
  SLIPWAY_JOB_MEMORY: ["The same for memory"],
  SLIPWAY_PROXY_IMAGE: [
    "[Narrows a staged operator's view](../using/staging-isolation.md). It needs nginx 1.20 or later and `grep`. Only Debian's nginx 1.22 has been tried",
  ],
  SLIPWAY_NETWORK_ALLOW: [
    "What jobs and environments [may reach](security.md#the-network), such as a registry",
    "Nothing private",
  ],
  SLIPWAY_NETWORK_DENY: ["Public ranges that they may not reach"],
  SLIPWAY_GRANTS_FILE: ["What each repository [may use](#grants)", "No grants"],
  SLIPWAY_NAMESPACE: ["Nothing that is staged may reach it", "Its pod's, if any"],
  SLIPWAY_CLUSTER_URL: ["For the kubeconfigs that people download", "The one that Slipway uses"],
  SLIPWAY_STAGING_KUBECONFIG: ["Further clusters for staging"],
  SLIPWAY_TEARDOWN_PATIENCE_SECONDS: ["How long a teardown takes before its comment names what it waits for"],
  SLIPWAY_REGISTRY_AUTH_FILE: ["Logins for looking images up. It is read afresh each time"],
  SLIPWAY_INSECURE_REGISTRIES: ["Registries without TLS. Loopback always counts as one"],
  SLIPWAY_MAX_PODS: ["Jobs and generators that run at once, across all workers. Give every worker the same value"],
  SLIPWAY_PUBLIC_URL: ["For links to the pages", "No links"],
  SLIPWAY_RESULTS_DAYS: ["How long [results](../using/job-pods.md#results) are kept. They go up to a day later"],
  SLIPWAY_RESULTS_MB: ["Beyond this, the oldest results are evicted", "A third of their disk, or 100000 in a bucket"],
  SLIPWAY_MAX_LOG_MB: ["A longer log keeps its start and its end. The end gets half, up to 4 MB"],
  SLIPWAY_MAX_ARTIFACTS_MB: ["For each run. A file that doesn't fit is left out, and later ones that fit are kept"],
  SLIPWAY_MAX_ARTIFACT_FILES: ["For each run. Further files are left out"],
  SLIPWAY_MAX_PATCH_MB: ["A generator's larger patch isn't kept"],
  SLIPWAY_S3_BUCKET: ["Keeps results in a bucket, which should be private", "The data folder"],
  SLIPWAY_S3_ENDPOINT: ["Requests to it are path-style", "Amazon's, for the region"],
  SLIPWAY_S3_REGION: ["For signing requests"],
  SLIPWAY_S3_PREFIX: ["Give each installation its own"],
  SLIPWAY_S3_ACCESS_KEY_ID: ["Set it with its secret, or set neither", "Slipway's AWS identity"],
  SLIPWAY_S3_SECRET_ACCESS_KEY: ["Goes with the key's ID"],
  SLIPWAY_WRITES_PER_MINUTE: [
    "The pace of each installation's [writes to GitHub](limits.md#githubs-allowance). `0` lifts the hourly limit too",
  ],
  SLIPWAY_WRITES_PER_HOUR: ["The most of those writes in any hour"],
  SLIPWAY_COMMAND_AGE_SECONDS: ["A command that is older when Slipway first sees it is answered rather than run"],
  SLIPWAY_CONCURRENCY: ["Pull requests that a worker handles at once, in each controller"],
  SLIPWAY_LEASE_SECONDS: ["How long a dead worker's pull requests wait for another"],
  SLIPWAY_SWEEP_SECONDS: [
    "How often to look for [lost webhooks](running.md#recovery), and for leftovers on the cluster",
  ],
  SLIPWAY_JIRA_URL: ["Turns on [Jira](../using/releases.md#jira), with the token and the repositories", "No Jira"],
  SLIPWAY_JIRA_EMAIL: ["Leave it unset for Data Center"],
  SLIPWAY_JIRA_TOKEN: ["For Jira Cloud, use a token without scopes"],
  SLIPWAY_JIRA_REPOS: ["Who may use Jira"],
  SLIPWAY_JIRA_SHOWN_PROJECTS: ["Keeps other projects' issues out of comments", "None"],
  SLIPWAY_JIRA_SHOWN_LEVELS: ["The same for restricted issues", "None"],
  SLIPWAY_JIRA_TIMEOUT_SECONDS: ["The longest that one reconcile waits for Jira"],
  SLIPWAY_JIRA_RETRY_SECONDS: ["The first wait after a failure. It doubles, up to 15 minutes"],
};

/** Defaults and forms come from the schema that the server checks its settings with. */
export function settingReference(): string {
  const rows = Object.entries(environmentSchema.shape).map(([name, schema]) => {
    const [meaning, unset = ""] = MEANINGS[name as keyof Environment];
    const { success, data } = schema.safeParse(undefined);
    const fallback = !success ? "Required" : data === undefined || Array.isArray(data) ? unset : code(String(data));
    return [code(name), fallback, `${meaning}. Set it to ${schema.description}`];
  });
  return table(["Variable", "Default", "Meaning"], rows);
}

import { generateKeyPairSync } from "node:crypto";
import { unescape as decodeLeniently } from "node:querystring";
import { readSettings, type Settings } from "../../config/settings.ts";
import { ProblemError, problemsOf } from "../../lib/problem.ts";
import { plural } from "../../lib/text/words.ts";
import { type doctor, EXIT, needsSharedRedis, type Options, type ServerRole } from "../command-line.ts";
import { type Variables, withStoredCredentials } from "../setup/credentials.ts";
import { checkAllowance } from "./allowance.ts";
import { checkGitHub, GITHUB_CHECKS } from "./github.ts";
import { checkDataFolder, checkProgram, checkRendering, type Program } from "./machine.ts";
import { checkRedis } from "./redis.ts";
import { type Check, checked, describeChecks, failed, skipped, withoutSecrets } from "./report.ts";

/** Checks that get only the settings matching `reads`, so that one bad setting doesn't hide other faults. */
interface Part {
  names: string[];
  reads: RegExp;
  run(settings: Settings): Promise<Check | Check[]>;
}

function partsFor(role: ServerRole, variables: Variables, signal: AbortSignal): Part[] {
  const programs: Program[] = [
    ...(role === "web" ? [] : (["git", "helm", "kustomize"] as const)),
    ...(role === "all" && !variables.REDIS_URL ? (["redis-server"] as const) : []),
  ];
  const parts: Part[] = [
    {
      names: GITHUB_CHECKS,
      reads:
        /^(APP_ID|PRIVATE_KEY(_PATH)?|GHE_\w+|GITHUB_CLIENT_\w+|WEBHOOK_PROXY_URL|SLIPWAY_(PUBLIC_URL|ALLOWED_REPOS|SHADOW))$/,
      run: checkGitHub,
    },
    {
      names: ["redis"],
      reads: /^REDIS_URL$/,
      run: async ({ redisUrl }) => {
        if (redisUrl) return checkRedis(redisUrl);
        if (role !== "all") return failed("redis", needsSharedRedis(role));
        return skipped("redis", "Slipway runs its own, which syncs every write and evicts nothing.");
      },
    },
    { names: ["allowance"], reads: /^(REDIS_URL|SLIPWAY_(DATA_DIR|WRITES_PER_\w+))$/, run: checkAllowance },
    {
      names: programs,
      reads: /^PATH$/,
      run: () => Promise.all(programs.map((program) => checkProgram(program, variables.PATH))),
    },
  ];
  const forWorkers: Part[] = [
    { names: ["rendering"], reads: /^PATH$/, run: checkRendering },
    { names: ["data folder"], reads: /^SLIPWAY_DATA_(DIR|MB)$/, run: checkDataFolder },
    {
      names: ["cluster"],
      reads:
        /^(KUBECONFIG|KUBERNETES_SERVICE_HOST|SLIPWAY_(STAGING_KUBECONFIG|GRANTS_FILE|(JOBS_)?NAMESPACE|INSTANCE|HELPER_IMAGE|JOB_\w+|NETWORK_\w+))$/,
      run: async (settings) => {
        const none = skipped("cluster", "KUBECONFIG is not set, so jobs and generators won't run.");
        if (!settings.hasCluster && !settings.staging.kubeconfig) return [none];
        // The Kubernetes client is slow to load.
        const { checkClusters } = await import("./cluster.ts");
        return [...(settings.hasCluster ? [] : [none]), ...(await checkClusters(settings, signal))];
      },
    },
  ];
  return role === "web" ? parts : [...parts, ...forWorkers];
}

async function runPart(part: Part, variables: Variables, standIns: Variables): Promise<Check[]> {
  const { names, reads } = part;
  let settings: Settings;
  try {
    settings = readSettings(
      Object.fromEntries([
        ...Object.entries(standIns).filter(([name]) => !reads.test(name)),
        ...Object.entries(variables).filter(([name]) => reads.test(name)),
      ]),
    );
  } catch (error) {
    if (!(error instanceof ProblemError)) throw error;
    return names.map((name) => skipped(name, "It needs the settings above."));
  }
  try {
    return [await part.run(settings)].flat();
  } catch (error) {
    return [failed(names[0] ?? "", ...problemsOf(error))];
  }
}

/** Placeholders for the required settings that a part doesn't read. */
function makeStandIns({ APP_ID = "" }: Variables): Variables {
  const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 1024 });
  return {
    // The instance's name is derived from APP_ID.
    APP_ID: /^[1-9]\d{0,14}$/.test(APP_ID) ? APP_ID : "1",
    WEBHOOK_SECRET: "unused",
    PRIVATE_KEY: String(privateKey.export({ type: "pkcs1", format: "pem" })),
  };
}

function secretsIn(variables: Variables): string[] {
  const { REDIS_URL: redis = "" } = variables;
  const passwords = [...redis.matchAll(/\/\/[^:/]*:([^/]*)@|password=([^&]*)/g)].map(
    (found) => found[1] ?? found[2] ?? "",
  );
  const named = Object.entries(variables).filter(([name]) =>
    /SECRET|TOKEN|^PRIVATE_KEY$|^WEBHOOK_PROXY_URL$/.test(name),
  );
  // Masking a short secret would garble ordinary words, and so give it away.
  return [
    ...named.map(([, value]) => value?.trim()),
    ...passwords,
    ...passwords.map((each) => decodeLeniently(each)),
  ].filter((value): value is string => value !== undefined && value.length >= 8);
}

/** `signal` interrupts the checks that start pods, which then clean up. */
export async function examine(
  real: Variables,
  role: ServerRole,
  signal = new AbortController().signal,
): Promise<Check[]> {
  // If the credentials file is refused, the key's GitHub host is unknown, so the GitHub checks are skipped.
  let variables: Variables = { ...real, APP_ID: undefined };
  let settings: Check;
  try {
    const stored = await withStoredCredentials(real);
    variables = stored.variables;
    readSettings(variables);
    settings = checked("settings", `Read from the environment${stored.file ? ` and ${stored.file}` : ""}.`, []);
  } catch (error) {
    const isNew = !variables.APP_ID && !variables.WEBHOOK_SECRET && problemsOf(error).length > 1;
    const noApp = { cause: "No App is set up here.", remedy: "Run `slipway setup`, or run this where you ran that." };
    settings = failed("settings", ...(isNew ? [noApp] : []), ...problemsOf(error));
  }
  const standIns = makeStandIns(variables);
  const rest = await Promise.all(partsFor(role, variables, signal).map((part) => runPart(part, variables, standIns)));
  const secrets = secretsIn(variables);
  return [settings, ...rest.flat()].map((check) => withoutSecrets(check, secrets));
}

export async function run(values: Options<typeof doctor>): Promise<number> {
  if (values.live !== undefined) return (await import("./live/index.ts")).runLive(values.live, values);
  if (values.confirm !== undefined)
    throw new ProblemError({ cause: "--confirm does nothing by itself.", remedy: "Add --live OWNER/REPO." });
  const interrupted = new AbortController();
  for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => interrupted.abort());
  const checks = await examine(process.env, values.role, interrupted.signal);
  if (interrupted.signal.aborted) {
    throw new ProblemError({ cause: "The checks were interrupted.", remedy: "Run them again." });
  }
  const failures = checks.filter(({ status }) => status === "failed").length;
  if (values.json) console.log(JSON.stringify({ ok: failures === 0, checks }));
  else console.log(`${describeChecks(checks)}\n\n${failures > 0 ? plural(failures, "check") : "No check"} failed.`);
  return failures === 0 ? EXIT.ok : EXIT.findings;
}

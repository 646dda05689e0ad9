// Compares the pod that Slipway would make from an import with a model of Prow's, job by job.
// The model is written from Prow's source, reads the job files itself, and shares no code with the importer.
//   node --import tsx test/support/prow-comparison.ts CONFIG OUT ACCOUNT.json [PATHS.txt]
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { isDeepStrictEqual } from "node:util";
import { RE2JS } from "re2js";
import { parse } from "yaml";
import { parseGrants } from "../../src/config/grants.ts";
import { validateConfig } from "../../src/config/validate.ts";
import { readYamlFile } from "../../src/config/yaml-file.ts";
import { specOf } from "../../src/features/ci/runs/advance.ts";
import { CONFIG_SCHEMA } from "../../src/jobs/features.ts";
import { buildJob } from "../../src/k8s/runs/job.ts";
import { appliesTo, isForBranch, runDefinitions } from "../../src/policy/runs/definitions.ts";
import { grantFor, refusalOf } from "../../src/policy/runs/grants.ts";
import { placedRepos } from "../../src/policy/runs/layout.ts";

const GOPATH = "/home/prow/go";
const TRIGGER = { presubmit: "pull-request", postsubmit: "push", periodic: "schedule" };
const PLACING = [
  "nodeSelector",
  "tolerations",
  "affinity",
  "priorityClassName",
  "runtimeClassName",
  "dnsPolicy",
  "dnsConfig",
];
const RIGHTS = ["serviceAccountName", "hostNetwork", "hostPID", "hostIPC"];

/** The library takes a bare `.` for a number, which Go doesn't. */
const undoDot = (_, value) => (Number.isNaN(value) ? "." : value);
const load = (file) =>
  parse(readFileSync(file, "utf8"), undoDot, { version: "1.1", uniqueKeys: false, maxAliasCount: -1 }) ?? {};
const plain = (value) =>
  JSON.parse(JSON.stringify(value, (_, each) => (each === null || each === false ? undefined : each)));
const some = (value) => (value && Object.keys(value).length > 0 ? value : undefined);
const expressions = new Map();
function finds(expression, text) {
  if (!expressions.has(expression)) expressions.set(expression, RE2JS.compile(expression));
  return expressions.get(expression).matcher(text).find();
}

/** What the kubelet makes of `$(NAME)` and `$$`. */
const expanded = (text, env) =>
  String(text ?? "").replace(/\$\$|\$\(([^)]*)\)/g, (whole, name) => (whole === "$$" ? "$" : (env[name] ?? whole)));

function environmentOf(variables) {
  const env = {};
  for (const { NAME, name = NAME, value, valueFrom } of variables) {
    const { name: secret, key } = valueFrom?.secretKeyRef ?? {};
    env[name] = valueFrom ? `<${secret ? `${secret} ${key}` : JSON.stringify(valueFrom)}>` : expanded(value, env);
  }
  return env;
}

const mountsOf = (volumes, mounts) =>
  Object.fromEntries(
    mounts.map(({ name, mountPath, readOnly, subPath }) => {
      const { name: _, secret, ...source } = volumes.find((each) => each.name === name);
      const items = secret?.items?.map(({ key, path }) => ({ key, path }));
      const mode = secret?.items?.[0]?.mode ?? secret?.defaultMode;
      const from = secret ? { secret: secret.secretName, mode, items } : (some(plain(source)) ?? { emptyDir: {} });
      return [mountPath, { ...from, subPath, readOnly: Boolean(secret || readOnly) }];
    }),
  );

function rightsOf(pod, { privileged, capabilities, runAsUser, runAsNonRoot, allowPrivilegeEscalation }) {
  const { runAsUser: podUser, runAsGroup, fsGroup } = pod.securityContext ?? {};
  const added = privileged ? undefined : some(capabilities?.add?.map((name) => name.replace("CAP_", "")));
  const keys = Object.fromEntries(
    [...PLACING, ...RIGHTS].map((key) => [key, typeof pod[key] === "object" ? some(pod[key]) : pod[key] || undefined]),
  );
  const escalates = privileged || allowPrivilegeEscalation;
  return { ...keys, privileged, added, escalates, runAsNonRoot, user: runAsUser ?? podUser, runAsGroup, fsGroup };
}

function prowsPod(job, { type, repo }, config, presets, givenByProw) {
  const [container] = job.spec.containers;
  const own = presets.filter(({ labels }) =>
    Object.entries(labels ?? {}).every(([key, value]) => String(job.labels?.[key]) === String(value)),
  );
  const gathered = (key, first) => [first ?? [], ...own.map((each) => each[key] ?? [])].flat();
  const isDecorated = job.decorate ?? config.decorate_all_jobs;
  const { default_decoration_configs: older, default_decoration_config_entries: newer } = config.plank ?? {};
  const defaults = (newer ?? []).filter(
    (each) =>
      [undefined, "*", job.cluster ?? "default"].includes(each.cluster) &&
      [undefined, "*", repo, repo.split("/")[0]].includes(each.repo),
  );
  const decoration = isDecorated
    ? Object.assign({}, older?.["*"], ...defaults.map((each) => each.config), job.decoration_config)
    : {};

  const [org, name] = repo.split("/");
  const all = [
    ...(type === "periodic" ? [] : [{ org, repo: name, path_alias: job.path_alias }]),
    ...(job.extra_refs ?? []),
  ];
  const refs = isDecorated && !decoration.skip_cloning ? all : [];
  const folderOf = (ref) => `${GOPATH}/src/${ref.path_alias || `github.com/${ref.org}/${ref.repo}`}`;
  const start = refs.find((ref) => ref.workdir) ?? refs[0];
  const laidOut = isDecorated && { GOPATH, ARTIFACTS: "/logs/artifacts" };
  const env = { ...environmentOf(gathered("env", container.env)), ...givenByProw, ...laidOut };
  const pod = {
    ...job.spec,
    affinity: job.spec.affinity ?? decoration.scheduling_options?.affinity,
    tolerations: some(gathered("tolerations", job.spec.tolerations)) ?? decoration.scheduling_options?.tolerations,
    serviceAccountName: job.spec.serviceAccountName || decoration.default_service_account_name,
  };
  return {
    image: container.image,
    command: [...(container.command ?? []), ...(container.args ?? [])].map((word) => expanded(word, env)),
    start: start ? folderOf(start) : ".",
    checkouts: Object.fromEntries(
      refs.map((ref) => [folderOf(ref), `${ref.org}/${ref.repo}@${ref.base_sha ?? ref.base_ref ?? ""}`.toLowerCase()]),
    ),
    env: {
      ...(!isDecorated && { HOME: "/slipway/home" }),
      ...env,
      ...(!isDecorated && { ARTIFACTS: "/slipway/artifacts" }),
    },
    mounts: mountsOf(
      [
        ...gathered("volumes", job.spec.volumes),
        { name: "gcs-credentials", secret: { secretName: decoration.gcs_credentials_secret } },
      ],
      gathered("volumeMounts", container.volumeMounts),
    ),
    rights: {
      ...rightsOf(pod, container.securityContext ?? {}),
      token: String(job.spec.automountServiceAccountToken ?? (job.spec.serviceAccountName ? undefined : false)),
    },
    cluster: job.cluster ?? "default",
    metadata: [
      ...Object.entries(job.labels ?? {}).filter(
        ([key]) => !/^preset-/.test(key) && !presets.some(({ labels }) => labels && key in labels),
      ),
      ...Object.entries(job.annotations ?? {}).filter(([key]) => key.includes("/")),
    ].map(([key, value]) => [key, String(value)]),
    asked: Object.entries(container.resources ?? {}).flatMap(([kind, amounts]) =>
      Object.entries(amounts ?? {}).map(([key, amount]) => [kind, key, String(amount)]),
    ),
  };
}

/** A real shell reads the job's script, with its last command's words printed instead of run. */
function wordsRun(script, env) {
  const printing = `eval() { case $1 in export\\ *) command eval "$1";; mkdir\\ *|cd\\ *) ;; *) command eval "printf '%s\\\\0' $1";; esac; }`;
  return execFileSync("/bin/bash", ["--norc", "-c", `${printing}\n${script}`], { env, encoding: "utf8" })
    .split("\0")
    .slice(0, -1);
}

function slipwaysPod(run, spec, { asked, checkouts: wanted, metadata: marks }) {
  const ref = spec.pull;
  const { metadata, spec: pod } = buildJob("compared", { namespace: "jobs", helperImage: "helper" }, spec).spec
    .template;
  const container = pod.containers.find(({ name }) => name === "job");
  const env = environmentOf(container.env);
  const [, script, start] = container.command.slice(4).map((word) => expanded(word, {}));
  const isOwn = ({ name }) => ["checkout", "home", "artifacts", "signals", "repos"].includes(name);
  const ownAt = container.volumeMounts.findLast(({ name, subPath }) => name === "checkout" && !subPath).mountPath;
  const branch = run.context.trigger === "schedule" ? run.branches[0] : "";
  const checkouts = [
    // The repository that hosts a periodic is always there, also where Prow didn't clone it.
    ...(ownAt in wanted ? [[ownAt, `${ref.owner}/${ref.repo}@${branch}`]] : []),
    ...placedRepos(run, "github.com").map((each) => [`${GOPATH}/${each.folder}`, `${each.repo}@${each.ref ?? ""}`]),
  ];
  return {
    image: container.image,
    command: wordsRun(script, env),
    start,
    checkouts: Object.fromEntries(checkouts.map(([folder, what]) => [folder, what.toLowerCase()])),
    env,
    mounts: mountsOf(
      pod.volumes,
      container.volumeMounts.filter((each) => !isOwn(each)),
    ),
    rights: { ...rightsOf(pod, container.securityContext), token: String(pod.automountServiceAccountToken) },
    cluster: spec.profile?.cluster ?? "default",
    metadata: marks.map(([key]) => [key, metadata.labels[key] ?? metadata.annotations[key]]),
    asked: asked.map(([kind, key]) => [kind, key, container.resources[kind][key]]),
  };
}

const OF_ALL = /^(CI|JOB_(NAME|TYPE|SPEC)|BUILD_(ID|NUMBER)|PROW_JOB_ID)$/;
const OF_REFS = /^(REPO_(OWNER|NAME)|SRC_(HOST|BASE)|PULL_(BASE_REF|BASE_SHA|REFS))$/;
const OF_PULLS = /^PULL_(NUMBER|PULL_SHA|HEAD_REF|TITLE)$/;
const GIVEN = { periodic: [OF_ALL], postsubmit: [OF_ALL, OF_REFS], presubmit: [OF_ALL, OF_REFS, OF_PULLS] };

function prowRuns(job, type, branch, file) {
  const matches = (list) => list?.length > 0 && finds(list.join("|"), branch);
  if (matches(job.skip_branches) || (job.branches?.length > 0 && !matches(job.branches))) return "no";
  if (type === "presubmit" && job.always_run) return "yes";
  if (job.run_if_changed) return finds(job.run_if_changed, file) ? "yes" : "if asked";
  if (job.skip_if_only_changed) return finds(job.skip_if_only_changed, file) ? "if asked" : "yes";
  return type === "postsubmit" ? "yes" : "if asked";
}

const slipwayRuns = (run, branch, file) =>
  !isForBranch(run, branch)
    ? "no"
    : run.triggers.includes(run.context.trigger) && appliesTo(run, branch, [file])
      ? "yes"
      : "if asked";

/** Near misses too: an expression's words, bare and with something round them. */
const probesFrom = (expression = "") =>
  expression
    .split(/[|()^$]/)
    .map((part) =>
      part
        .replace(/\\d\+?/g, "1")
        .replace(/\.[*+]/g, "x")
        .replaceAll("\\", ""),
    )
    .filter(Boolean)
    .flatMap((part) => [part, `${part}0`, `a/${part}`, `${part}/a.go`, part.replaceAll(".", "_"), part.toUpperCase()]);

/** `account` is what `import prow --json` printed. Gives the number of comparisons, and each difference. */
export function compareWithProw(configFile, out, account, paths = []) {
  const files = new Map(account.files.map((file) => [file, load(file)]));
  const config = files.get(configFile);
  const presets = [...files.values()].flatMap((each) => each.presets ?? []);
  const { repositories, pods } = parseGrants("grants.yml", readFileSync(join(out, "grants.yml")));
  const settings = { grants: repositories, podProfiles: pods, github: { webUrl: "https://github.com" } };
  const made = new Map();
  const once = (key, make) => (made.has(key) ? made : made.set(key, make())).get(key);
  const seen = new Map();
  const result = { jobs: 0, triggers: 0, differences: [] };

  for (const entry of account.jobs) {
    const { type, repo, file, name, key } = entry;
    const content = files.get(file);
    const listed =
      type === "periodic"
        ? content.periodics
        : Object.entries(content[`${type}s`]).flatMap(
            ([each, jobs]) => (each.toLowerCase() === repo.toLowerCase() && jobs) || [],
          );
    const place = JSON.stringify([file, type, type !== "periodic" && repo, name]);
    seen.set(place, (seen.get(place) ?? -1) + 1);
    const job = listed.filter((each) => each.name === name)[seen.get(place)];
    if (!entry.imported) continue;

    const [owner, short] = repo.split("/");
    const ref = { owner, repo: short, repoId: 1, installationId: 1, number: 7 };
    const branches = [
      "main",
      "master",
      "release-1.2",
      ...[job.branches ?? [], job.skip_branches ?? []].flat().flatMap((each) => probesFrom(String(each))),
    ];
    const usual = branches.find((branch) => prowRuns(job, type, branch, "") !== "no") ?? "main";
    const written = () => readYamlFile(repo, readFileSync(join(out, repo, "slipway.yml")));
    const read = once(repo, () => validateConfig(CONFIG_SCHEMA, [written()]));
    const definitions = once(`${repo} ${usual}`, () =>
      runDefinitions(read, { ...ref, sha: "a", pr: "7", namespace: "" }, usual),
    );
    const context = { trigger: TRIGGER[type], baseBranch: "main", baseSha: "b" };
    const run = { ...definitions.find(({ group }) => group === key), context };
    const grant = grantFor(settings, ref);
    const spec = specOf({ ref, settings }, run, "1", grant);
    const { env } = spec;
    // Their values differ from run to run, and have tests of their own.
    const given = Object.keys(env).filter((each) => GIVEN[type].some((names) => names.test(each)));
    const pinned = { ...Object.fromEntries(given.map((each) => [each, env[each]])), JOB_NAME: name, JOB_TYPE: type };
    const prows = prowsPod(job, entry, config, presets, pinned);
    const slipways = { ...slipwaysPod(run, spec, prows), refusal: refusalOf(run, grant, ref) };
    if (type === "presubmit")
      Object.assign(prows, { check: job.context ?? name, optional: job.optional || job.skip_report });
    if (type === "presubmit") Object.assign(slipways, { check: run.check, optional: run.optional });

    result.jobs++;
    const [ours, theirs] = [plain(slipways), plain(prows)];
    for (const what of new Set([...Object.keys(ours), ...Object.keys(theirs)]))
      if (!isDeepStrictEqual(ours[what], theirs[what]))
        result.differences.push({ name, what, prow: theirs[what], slipway: ours[what] });
    if (type === "periodic") continue;

    const expression = job.run_if_changed ?? job.skip_if_only_changed;
    const cases = [
      ...branches.map((branch) => [branch, "main.go"]),
      ...[...(expression ? paths : []), ...probesFrom(expression)].map((path) => [usual, path]),
    ];
    result.triggers += cases.length;
    const odd = cases.find((each) => prowRuns(job, type, ...each) !== slipwayRuns(run, ...each));
    if (odd)
      result.differences.push({
        name,
        what: `trigger ${odd}`,
        prow: prowRuns(job, type, ...odd),
        slipway: slipwayRuns(run, ...odd),
      });
  }
  return result;
}

if (import.meta.url === pathToFileURL(process.argv[1]).href) {
  const [config, out, account, paths] = process.argv.slice(2);
  const listed = paths ? readFileSync(paths, "utf8").split("\n").filter(Boolean) : [];
  const { differences, ...counts } = compareWithProw(config, out, JSON.parse(readFileSync(account, "utf8")), listed);
  for (const each of differences) console.log(JSON.stringify(each));
  console.log({ ...counts, differences: differences.length });
  process.exitCode = differences.length > 0 ? 1 : 0;
}

import { randomBytes } from "node:crypto";
import { chmod, readdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { parse, stringify } from "yaml";
import { Client, until } from "../../playground/client/index.ts";
import { startGitHub } from "../../playground/github/index.ts";
import { freePort } from "../../playground/listen.ts";
import { judgeDeliveries, judgeHook, judgeInstallations, judgePermissions } from "../../src/cli/doctor/app.ts";
import { examine } from "../../src/cli/doctor/index.ts";
import { checkRedis, judgeRedis } from "../../src/cli/doctor/redis.ts";
import { describeChecks } from "../../src/cli/doctor/report.ts";
import { clusterKindsOf, grantsOn } from "../../src/cli/doctor/rights.ts";
import { readAppFile } from "../../src/cli/setup/manifest.ts";
import { parseGrants } from "../../src/config/grants.ts";
import { connectCluster } from "../../src/k8s/cluster.ts";
import { slipway, useFolders } from "../support/cli.ts";
import { describeOnCluster, testCluster } from "../support/cluster.ts";
import { REFUSALS, startRedis } from "../support/redis.ts";
import { submit } from "./setup-support.ts";

const folder = useFolders();
const byName = (checks) => Object.fromEntries(checks.map((check) => [check.name, describeChecks([check])]));
const said = (check) => describeChecks([check]);
const matching = (patterns) =>
  Object.fromEntries(Object.entries(patterns).map(([name, pattern]) => [name, expect.stringMatching(pattern)]));

describe.concurrent("slipway doctor", () => {
  test("names every fault of a neglected server at once, changing nothing and printing no secret", async (context) => {
    const dir = await folder();
    const nowhere = `http://127.0.0.1:${await freePort()}`;
    const github = await startGitHub({ dir, webhookUrl: nowhere, validate: true });
    context.onTestFinished(() => github.stop());
    const manifest = JSON.stringify({
      name: "Old",
      url: nowhere,
      redirect_url: nowhere,
      hook_attributes: { url: `${nowhere}/unguessable` },
      default_permissions: { ...readAppFile().default_permissions, checks: "read" },
      default_events: ["push"],
    });
    const page = await fetch(`${github.gitUrl}/settings/apps/new`, {
      method: "POST",
      body: new URLSearchParams({ manifest }),
    });
    const code = new URL((await submit(page)).headers.get("location")).searchParams.get("code");
    await fetch(`${github.apiUrl}/app-manifests/${code}/conversions`, { method: "POST" });
    await new Client({ github: github.apiUrl, git: github.gitUrl })
      .as("wes")
      .repos.createForAuthenticatedUser({ name: "a" });
    await github.webhooksSettled();

    const scripts = { git: "echo git version 2.9.5", helm: "echo v3.9.0+g7", kustomize: "exit 1" };
    const cwd = await folder(
      Object.fromEntries(Object.entries(scripts).map(([name, run]) => [name, `#!/bin/sh\n${run}\n`])),
    );
    for (const name of Object.keys(scripts)) await chmod(join(cwd, name), 0o755);
    const env = { ...github.env, PATH: cwd, PORT: "eighty", GITHUB_CLIENT_ID: "another", SLIPWAY_DATA_DIR: "git/data" };
    const { code: exit, stdout, stderr } = await slipway(cwd, ["doctor", "--json"], env);

    expect([exit, stderr, JSON.parse(stdout).ok]).toEqual([1, "", false]);
    expect(byName(JSON.parse(stdout).checks)).toEqual(
      matching({
        settings: /^FAILED.*PORT is not valid/,
        credentials: /^FAILED.*GITHUB_CLIENT_ID isn't this App's/,
        permissions: /^FAILED.*lacks checks: write.*settings\/apps\/slipway\/permissions.*subscribed to check_run/s,
        installations: /^warning.*installed on wes.*SLIPWAY_ALLOWED_REPOS/s,
        webhook: /^FAILED.*\/…, where Slipway doesn't take them/,
        deliveries: /^FAILED.*failed to connect.*slipway serve/s,
        redis: /^skipped/,
        allowance: /^skipped/,
        git: /^FAILED.*2\.9\.5 is too old.*2\.38/s,
        helm: /^warning.*3\.9\.0 is too old/,
        kustomize: /^warning.*fails/,
        "redis-server": /^FAILED.*not on PATH/,
        rendering: /^warning.*can't cap the network, memory or CPU.*ok-to-test.*perl/s,
        "data folder": /^FAILED.*is not a folder/,
        cluster: /^skipped/,
      }),
    );
    for (const secret of [env.WEBHOOK_SECRET, env.GITHUB_CLIENT_SECRET, "unguessable"])
      expect(stdout).not.toContain(secret);
    const calls = await (await fetch(`${github.gitUrl}/_playground/requests`)).json();
    expect(calls.map(({ method }) => method)).toEqual(["GET", "GET", "GET", "GET"]);
    expect(github.violations).toEqual([]);

    expect(byName(await examine({ ...github.env, APP_ID: "5", SLIPWAY_DATA_DIR: dir }, "web"))).toMatchObject(
      matching({
        credentials: /^FAILED.*refused the App's credentials/,
        webhook: /^skipped/,
        redis: /^FAILED.*--role web/,
      }),
    );
    const pasted = await examine({ PRIVATE_KEY_PATH: env.PRIVATE_KEY, SLIPWAY_DATA_DIR: dir }, "web");
    expect(describeChecks(pasted)).toContain("PRIVATE_KEY_PATH can't be read");
    expect(describeChecks(pasted)).not.toContain(env.PRIVATE_KEY.split("\n")[1]);
  });

  test("with nothing set up, it points to setup, checks the machine and leaves the folder empty", async () => {
    const dir = await folder();
    expect(byName(await examine({ PATH: process.env.PATH, SLIPWAY_DATA_DIR: join(dir, "data") }, "all"))).toMatchObject(
      matching({
        settings: /slipway setup/,
        credentials: /^skipped/,
        git: /^ok/,
        "redis-server": /^ok/,
        rendering: process.platform === "linux" ? /^ok.*no network, by a seccomp filter/ : /^warning/,
        "data folder": /can be made/,
      }),
    );
    expect(await readdir(dir)).toEqual([]);
  });

  test("a real Redis: sound, forgetful, managed, locked and gone", async (context) => {
    const { url, client, remove, kill } = await startRedis();
    context.onTestFinished(remove);
    expect(said(await checkRedis(url))).toMatch(/^ok/);
    await client.config("SET", "appendfsync", "everysec");
    expect(said(await checkRedis(url))).toMatch(/^warning.*appendfsync everysec/);
    await client.acl("SETUSER", "managed", "on", ">long-password", "+@all", "-config");
    const as = (password) => url.replace("//", `//managed:${password}@`);
    expect(said(await checkRedis(as("long-password")))).toMatch(/^FAILED.*NOPERM.*slipway:\*/s);
    await client.acl("SETUSER", "managed", "~slipway:*");
    expect(said(await checkRedis(as("long-password")))).toMatch(/^warning.*won't tell how often it syncs/);
    await client.config("SET", "appendonly", "no", "maxmemory-policy", "allkeys-lru");
    expect(said(await checkRedis(as("long-password")))).toMatch(/^FAILED.*allkeys-lru.*appendonly yes/s);
    expect(said(await checkRedis(as("wrong")))).toMatch(/^FAILED.*WRONGPASS/);
    await kill();
    expect(said(await checkRedis(url))).toMatch(/^FAILED.*ECONNREFUSED/);
  });

  test("a real Redis that refuses writes, which it finds out without making one", async (context) => {
    const { url, client, remove, failOver } = await startRedis();
    context.onTestFinished(remove);
    const remedies = { OOM: "maxmemory", NOREPLICAS: "min-replicas-to-write", MISCONF: "free some space" };
    for (const [code, remedy] of Object.entries(remedies)) {
      const mend = await REFUSALS[code](client);
      expect(said(await checkRedis(url))).toMatch(new RegExp(`^FAILED.*${code}.*Fix: .*${remedy}`, "s"));
      await mend();
    }
    const isValkey = (await client.info()).includes("valkey_version");
    expect(said(await checkRedis(url))).toMatch(isValkey ? /^ok +redis +Valkey/ : /^ok +redis +Redis/);
    expect(await client.dbsize()).toBe(0);
    await failOver(async () => expect(said(await checkRedis(url))).toMatch(/^FAILED.*replica.*redis\+sentinel/s));
  });
});

describe("judgements", () => {
  const file = readAppFile();
  const access = { permissions: file.default_permissions, events: file.default_events };
  const app = { ...access, owner: "harbour", settingsUrl: "settings", installUrl: "install" };
  const installed = (more) => judgeInstallations(app, [{ ...access, account: "Harbour", url: "there", ...more }], file);
  const ours = { publicUrl: "https://ci.example.org" };
  const hook = (more, given = ours) =>
    judgeHook({ url: "https://ci.example.org/api/github/webhooks", secret: "*", ...more }, given, "settings");
  const deliveries = (...list) =>
    judgeDeliveries(
      list.map(([guid, status_code, event = "push"]) => ({ guid, status_code, event, status: "" })),
      "settings",
    );

  test.each([
    [installed({}), /^ok.*1 installation/],
    [installed({ isSuspended: true }), /^FAILED.*suspended/],
    [installed({ permissions: { ...access.permissions, actions: "read" } }), /^FAILED.*hasn't accepted actions: write/],
    [installed({ events: access.events.slice(1) }), /^FAILED.*hasn't accepted the check_run event/],
    [installed({ account: "quay" }), /^warning.*doesn't serve/],
    [
      judgeInstallations({ ...app, isOfEnterprise: true }, [{ ...access, account: "quay" }], file),
      /^ok.*1 installation/,
    ],
    [judgeInstallations(app, [], file), /^warning.*isn't installed/],
    [
      judgePermissions({ ...app, permissions: { ...access.permissions, secrets: "read" } }, file),
      /^warning.*secrets: read/,
    ],
    [hook({}), /^ok/],
    [hook({ url: undefined }), /^FAILED.*no active webhook/],
    [hook({ url: "https://ci.example.org/" }), /^FAILED.*to https:\/\/ci.example.org\/api\/github\/webhooks/s],
    [
      hook({ url: "https://a:b@hooks.example.org/api/github/webhooks?c" }),
      /^warning.* https:\/\/hooks.example.org\/[a-z/]+,/,
    ],
    [hook({}, { proxyUrl: "https://relay.example.org/c" }), /^FAILED.*value of WEBHOOK_PROXY_URL/s],
    [
      hook({ secret: undefined, content_type: "form", insecure_ssl: "1" }),
      /^FAILED.*no webhook secret.*forms.*certificate/s,
    ],
    [deliveries(["a", 502, "ping"]), /^skipped/],
    [deliveries(["a", 200], ["a", 503]), /^ok/],
    [deliveries(["b", 200], ["a", 503]), /^warning.*1 of the last 2/],
    [deliveries(["b", 401], ["a", 200]), /^FAILED.*WEBHOOK_SECRET/s],
    [judgeRedis({ redis_mode: "sentinel" }), /^FAILED.*names a Sentinel.*\n.*redis\+sentinel[^\n]*$/],
    [judgeRedis({}), /^warning.*eviction policy.*keeps its data/s],
    [
      judgeRedis({ redis_version: "4.0.9", role: "slave", aof_last_write_status: "err" }),
      /^FAILED.*too old.*replica.*disk/s,
    ],
  ])("case %#", (check, expected) => expect(said(check)).toMatch(expected));

  test("a cluster needs the kinds of every repository that may stage there, wider patterns' included", () => {
    const repositories = {
      "*": { staging: { clusterKinds: ["ClusterRole", "ClusterRoleBinding"] } },
      "harbour/*": { staging: { cluster: "far", clusterWide: true, clusterKinds: ["PriorityClass"] } },
    };
    const grants = parseGrants("grants", Buffer.from(stringify({ repositories }))).repositories;
    expect(["main", "far", "idle"].map((cluster) => clusterKindsOf(grantsOn(cluster, grants)))).toEqual([
      ["ClusterRole"],
      ["ClusterRole", "ClusterRoleBinding", "PriorityClass"],
      [],
    ]);
  });
});

describeOnCluster("slipway doctor on a cluster", () => {
  test("tells an account exactly what it lacks, for what is granted, on each cluster", async (context) => {
    const name = `doctor-${randomBytes(4).toString("hex")}`;
    const { core, objects } = connectCluster(name, testCluster.kubeconfig);
    await core.createNamespace({ body: { metadata: { name } } });
    context.onTestFinished(async () => void (await core.deleteNamespace({ name })));
    const metadata = { name, namespace: name };
    const rbac = { apiVersion: "rbac.authorization.k8s.io/v1", metadata };
    await core.createNamespacedServiceAccount({ namespace: name, body: { metadata } });
    const rules = [
      { apiGroups: ["batch"], resources: ["jobs"], verbs: ["*"] },
      { apiGroups: ["networking.k8s.io"], resources: ["networkpolicies"], verbs: ["get", "create", "delete"] },
      { apiGroups: [""], resources: ["pods", "events", "pods/exec"], verbs: ["get", "list", "watch", "delete"] },
      { apiGroups: [""], resources: ["limitranges", "resourcequotas"], verbs: ["list"] },
      { apiGroups: [""], resources: ["secrets"], resourceNames: ["login"], verbs: ["get"] },
    ];
    await objects.create({ ...rbac, kind: "Role", rules });
    await objects.create({
      ...rbac,
      kind: "RoleBinding",
      roleRef: { kind: "Role", name },
      subjects: [{ kind: "ServiceAccount", ...metadata }],
    });
    const { status } = await core.createNamespacedServiceAccountToken({
      ...metadata,
      body: { spec: { audiences: [] } },
    });

    const staging = { clusterKinds: ["CustomResourceDefinition", "ClusterRole"], pool: ["main"] };
    const repositories = { "*": { secrets: ["login", "other"], staging }, "a/b": { staging: { cluster: "far" } } };
    const dir = await folder({ grants: stringify({ repositories }) });
    const config = parse(await readFile(testCluster.kubeconfig, "utf8"));
    const users = config.users.map((user) => ({ ...user, user: { token: status.token } }));
    await writeFile(join(dir, "limited"), stringify({ ...config, users }));
    const server = `https://127.0.0.1:${await freePort()}`;
    const clusters = config.clusters.map((each) => ({ ...each, cluster: { ...each.cluster, server } }));
    await writeFile(
      join(dir, "far"),
      stringify({ ...config, clusters, contexts: [{ ...config.contexts[0], name: "far" }] }),
    );

    const base = {
      SLIPWAY_DATA_DIR: dir,
      SLIPWAY_HELPER_IMAGE: testCluster.toolboxImage,
      SLIPWAY_GRANTS_FILE: join(dir, "grants"),
      SLIPWAY_STAGING_KUBECONFIG: join(dir, "far"),
    };
    const look = async (more) => byName(await examine({ ...base, SLIPWAY_JOBS_NAMESPACE: name, ...more }, "worker"));
    const KUBECONFIG = join(dir, "limited");
    const limited = await until("the role is in force", async () => {
      const found = await look({ KUBECONFIG });
      return !found["job rights"].includes("jobs.batch") && found;
    });
    expect(limited).toMatchObject(
      matching({
        "job rights": RegExp(
          `^FAILED.*lacks create on pods/exec in ${name}; patch on networkpolicies.networking.k8s.io in ${name}; get on secrets named other in ${name}\\.`,
        ),
        "jobs namespace": /^skipped/,
        "trial job": /^skipped/,
        "network on main": /^skipped/,
        "staging on main":
          /^FAILED.*namespaces.*clusterroles.*update on customresourcedefinitions.*leases.*escalate and bind/s,
        "cluster far": /^FAILED.*ECONNREFUSED.*SLIPWAY_STAGING_KUBECONFIG/s,
      }),
    );
    expect(await look({ KUBECONFIG: testCluster.kubeconfig, SLIPWAY_NAMESPACE: name })).toMatchObject(
      matching({ "job rights": /^ok/, "staging on main": /^ok/, "jobs namespace": /^FAILED.*beside Slipway's own/ }),
    );
    const unknown = await look({ KUBECONFIG, SLIPWAY_STAGING_KUBECONFIG: "" });
    expect(unknown.cluster).toMatch(/^FAILED.*names `far`/);
  });
});

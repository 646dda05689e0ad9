import { createHmac, randomUUID } from "node:crypto";
import { readFile } from "node:fs/promises";
import { request } from "node:http";
import { connect } from "node:net";
import { join } from "node:path";
import { describe, expect, it, onTestFinished } from "vitest";
import { Bot } from "../../playground/bot.ts";
import { useSeparateRoles } from "../support/roles.ts";
import { until, useStage } from "../support/stage.ts";

const MEGABYTE = 1024 * 1024;
const PUSH = JSON.stringify({
  ref: "refs/heads/main",
  installation: { id: 1 },
  repository: { id: 999_999, full_name: "harbour/unknown", default_branch: "main" },
});

/** Posts a push webhook and gives the status. A list of chunks goes without a Content-Length. */
function deliver({ playground }, { body = PUSH, secret = playground.env.WEBHOOK_SECRET, headers } = {}) {
  const chunks = [body].flat();
  const digest = chunks.reduce((hmac, chunk) => hmac.update(chunk), createHmac("sha256", secret)).digest("hex");
  const all = {
    "x-github-event": "push",
    "x-github-delivery": randomUUID(),
    "x-hub-signature-256": `sha256=${digest}`,
    ...(Array.isArray(body) ? {} : { "content-length": Buffer.byteLength(body) }),
    ...headers,
  };
  return new Promise((resolve, reject) => {
    const post = request(`${playground.slipway}/api/github/webhooks`, { method: "POST", headers: all });
    post.on("response", (response) => resolve(response.resume().statusCode)).on("error", reject);
    for (const chunk of chunks) post.write(chunk);
    post.end();
  });
}

const probe = async ({ playground }, path) => (await fetch(`${playground.slipway}/${path}`)).status;
const logLines = (bot) =>
  bot
    .logs()
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
const held = (pr) => until("it is held", async () => (await pr.labels()).includes("do-not-merge/hold"));

describe("Slipway with a Redis of its own", () => {
  const stage = useStage({ env: { SLIPWAY_LEASE_SECONDS: "4", LOG_LEVEL: "debug" } });
  const redisFile = (name) => join(stage.playground.env.SLIPWAY_DATA_DIR, "redis", name);
  const eventsStored = async () => Number(await stage.redis.get("slipway:queue:events:id"));

  it("answers its probes", async () => {
    expect([await probe(stage, "healthz"), await probe(stage, "readyz")]).toEqual([200, 200]);
  });

  it("names every bad setting and doesn't start", async () => {
    const { env, dir } = stage.playground;
    const bot = new Bot({ ...env, PORT: "eighty" }, dir);
    const settings = {
      WEBHOOK_SECRET: undefined,
      PRIVATE_KEY: "hunter2",
      REDIS_URL: "localhost",
      SLIPWAY_DATADIR: "x",
    };
    await expect(bot.start(settings)).rejects.toThrow("exited with code 2");
    for (const name of ["PORT", ...Object.keys(settings)]) expect(bot.logs()).toContain(`${name} `);
    expect(bot.logs()).not.toContain("hunter2");
  });

  it("refuses bad signatures, huge bodies and nonsense, and stores none of them", async () => {
    const before = await eventsStored();
    const padded = [PUSH, ...Array(26).fill(" ".repeat(MEGABYTE))];
    expect(await deliver(stage, { secret: "another" })).toBe(401);
    expect(await deliver(stage, { headers: { "x-hub-signature-256": "" } })).toBe(401);
    expect(await deliver(stage, { body: padded.join("") })).toBe(413);
    expect(await deliver(stage, { body: padded })).toBe(413);
    expect(await deliver(stage, { body: "{" })).toBe(400);
    expect(await deliver(stage, { body: "{}" })).toBe(400);
    expect(await eventsStored()).toBe(before);

    expect(await deliver(stage, { body: padded.slice(0, 25) })).toBe(200);
    expect(await eventsStored()).toBe(before + 1);
  });

  it("says that generators and staging lack a cluster", async () => {
    const config = { codegen: { api: { image: "golang", run: "make" } }, staging: { kustomize: { path: "config" } } };
    const { pr } = await stage.open(await stage.repository({ config }));
    const { conclusion, output } = await stage.finished(pr, "slipway/codegen/api");
    expect([conclusion, output.summary]).toEqual(["failure", expect.stringContaining("KUBECONFIG")]);
    await stage.client.nextSecond();
    await pr.comment("mira", "/deploy-staging");
    await until("staging says why", async () => (await stage.text(pr, "staging")).includes("no Kubernetes cluster"));
  });

  it("logs JSON that follows a delivery from webhook to failure to command, without secrets", async () => {
    const { bot, env } = stage.playground;
    const repo = await stage.repository();
    const { pr } = await stage.open(repo);
    await stage.control("POST", "faults", { kind: "error", status: 502, path: `/${repo.ref.repo}/rules/`, times: 1 });
    await pr.comment("wes", "/hold");
    await held(pr);

    const { delivery } = logLines(bot).findLast(({ commands }) => commands?.includes("hold"));
    const told = logLines(bot).filter((line) => line.delivery === delivery);
    expect(told.map(({ msg }) => msg)).toEqual(expect.arrayContaining(["Webhook received", "A pass failed"]));
    expect(bot.logs()).not.toMatch(/ghs_|eyJ|PRIVATE KEY/);
    expect(bot.logs()).not.toContain(env.WEBHOOK_SECRET);
  });

  it("keeps answering commands while an installation's pull requests can't be listed", async () => {
    const { pr } = await stage.open(await stage.repository());
    await stage.control("POST", "faults", { kind: "error", status: 502, path: "/harbour/newcomer/pulls" });
    onTestFinished(() => stage.control("DELETE", "faults"));
    const newcomer = await stage.repository({ name: "newcomer" });
    await until("listing has failed", async () =>
      (await stage.requests(newcomer)).some(({ status }) => status === 502),
    );
    expect(await stage.say(pr, "wes", "/hold")).toEqual(["+1"]);

    await stage.control("DELETE", "faults");
    await until("it is tried again", async () => (await stage.requests(newcomer)).some(({ status }) => status === 200));
  });

  it("lets go of a repository's pull requests when it is uninstalled, until it comes back", async () => {
    const repo = await stage.repository();
    const { pr } = await stage.open(repo);
    const { id } = (await pr.get()).base.repo;
    const { installations } = (await repo.api.apps.listInstallationsForAuthenticatedUser()).data;
    const installation = installations.find(({ account }) => account.login === repo.ref.owner);
    const expiry = () => stage.redis.ttl(`slipway:record:${id}-${pr.number}`);
    expect(await expiry()).toBe(-1);
    await repo.api.apps.removeRepoFromInstallationForAuthenticatedUser({
      installation_id: installation.id,
      repository_id: id,
    });
    await until("its record is set to expire", async () => (await expiry()) > 0);

    await repo.api.apps.addRepoToInstallationForAuthenticatedUser({
      installation_id: installation.id,
      repository_id: id,
    });
    expect(await stage.say(pr, "wes", "/hold")).toEqual(["+1"]);
    expect(await expiry()).toBe(-1);
  });

  it("starts its Redis again when that dies", async () => {
    const pid = await readFile(redisFile("redis.pid"), "utf8");
    process.kill(Number(pid), "SIGKILL");
    await until("there is another", async () => (await readFile(redisFile("redis.pid"), "utf8")) !== pid);
    await until("it is ready", async () => (await probe(stage, "readyz")) === 200);
    const { pr } = await stage.open(await stage.repository());
    await until("it greets", () => pr.botComment("status"));
  });

  it("carries out an acknowledged command after it and its Redis are killed", async () => {
    const { bot, hub } = stage.playground;
    const repo = await stage.repository();
    const { pr } = await stage.open(repo);
    await stage.control("POST", "faults", { kind: "error", status: 502, path: `/${repo.ref.repo}/` });
    const comment = await pr.comment("wes", "/hold");
    await hub.webhooksSettled();
    process.kill(Number(await readFile(redisFile("redis.pid"), "utf8")), "SIGKILL");
    await bot.stop("SIGKILL");
    await stage.control("DELETE", "faults");
    expect(await pr.reactions(comment)).toEqual([]);

    await bot.start();
    await held(pr);
    expect(await pr.reactions(comment)).toEqual(["+1"]);
  });

  it("shuts down cleanly, even when told twice, and takes its Redis along", async () => {
    const { bot } = stage.playground;
    const first = bot.stop();
    await until("it is shutting down", () => bot.logs().includes("Shutting down"), { intervalMs: 1 });
    expect([await bot.stop(), await first]).toEqual([0, 0]);
    const refusal = await new Promise((resolve) => connect(redisFile("redis.sock"), resolve).on("error", resolve));
    expect(refusal?.code).toBe("ENOENT");
  });
});

describe("a web process and a worker that share a Redis, with no list of allowed owners", () => {
  const roles = useSeparateRoles({ SLIPWAY_ALLOWED_REPOS: undefined });
  const { stage } = roles;
  const owner = "slipway-playground";

  it("keeps what the web process took until a worker comes", async () => {
    const repo = await stage.repository({ org: owner });
    const { pr } = await stage.open(repo, { body: "/hold", settle: false });
    await stage.playground.hub.webhooksSettled();
    expect(await stage.requests(repo)).toEqual([]);
    await roles.worker.start({}, ["--role", "worker"]);
    await held(pr);
  });

  it("does nothing for anyone but the App's owner", async () => {
    const repo = await stage.repository({ org: "strangers" });
    const { pr } = await stage.open(repo);
    expect(await stage.say(pr, "ada", "/help")).toEqual([]);
    expect(await stage.requests(repo)).toEqual([]);
    expect(logLines(roles.worker)).toContainEqual(
      expect.objectContaining({ repository: `strangers/${repo.ref.repo}` }),
    );
  });

  it.each([
    ["dead", () => roles.redis.kill(), () => roles.redis.start()],
    ["frozen", () => roles.redis.signal("SIGSTOP"), () => roles.redis.signal("SIGCONT")],
  ])("answers 503 while Redis is %s, and recovers", async (_, breakRedis, mendRedis) => {
    const { pr } = await stage.open(await stage.repository({ org: owner }));
    onTestFinished(() => roles.redis.signal("SIGCONT"));
    await breakRedis();
    expect(await Promise.all([deliver(stage), probe(stage, "readyz"), probe(stage, "healthz")])).toEqual([
      503, 503, 200,
    ]);

    await mendRedis();
    await until("it is ready", async () => (await probe(stage, "readyz")) === 200);
    await pr.comment("wes", "/hold");
    await held(pr);
  });
});

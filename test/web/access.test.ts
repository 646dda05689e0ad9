import { once } from "node:events";
import { connect } from "node:net";
import { Hono } from "hono";
import { beforeAll, describe, expect, test } from "vitest";
import { until } from "../../playground/until.ts";
import { createProbot } from "../../src/github/clients.ts";
import { openStorage, storeResults } from "../../src/results/index.ts";
import { connectImpatiently } from "../../src/store/connection.ts";
import { OverviewStore } from "../../src/store/overviews.ts";
import { openSessions } from "../../src/web/auth/sessions.ts";
import { startWeb } from "../../src/web/server.ts";
import { chunks, tarOf } from "../results/support.ts";
import { cookieOf, log, observed, pass, useSite } from "./site-support.ts";

const BOARD = "/admin/queues";
const { stage, redis, settingsWith, repository, replica, calls } = useSite();
let open;
let vault;

beforeAll(async () => {
  open = await repository("open");
  vault = await repository("vault", { private: true });
  await vault.api.addCollaborator({ ...vault.at, username: "rhea", permission: "pull" });
});

describe("signing in", () => {
  test("gives a guarded cookie that names the account, and every replica takes it for eight hours", async () => {
    const https = { SLIPWAY_PUBLIC_URL: "https://localhost" };
    const site = replica(https);
    const back = await site.get(...(await site.begin({ login: "rhea" }, `${vault.page}?tab=1`)));
    expect(back.headers.get("location")).toBe(`${vault.page}?tab=1`);
    const [pair, ...attributes] = back.headers.getSetCookie().at(-1).split("; ");
    expect(attributes.sort()).toEqual(["HttpOnly", "Max-Age=28800", "Path=/", "SameSite=Lax", "Secure"]);
    const [, content] = /^__Host-slipway-session=(.*)\.[^.]+$/.exec(decodeURIComponent(pair));
    expect(JSON.parse(content).value).toEqual({ id: expect.any(Number), login: "rhea", session: expect.any(String) });

    expect(await replica(https).status(vault.log, pair)).toBe(200);
    expect(await replica({ ...https, GITHUB_CLIENT_SECRET: "rotated" }).status(vault.log, pair)).toBe(404);
    expect(await site.status(BOARD, pair.replace("rhea", "ada"))).toBe(404);
    pass(Date, 8 * 3600_000);
    expect(await site.status(vault.log, pair)).toBe(404);
  });

  test("only ever returns to this site", async () => {
    const site = replica();
    for (const next of ["//a.test", "/\\a.test", "https://a.test", "/\t/a.test", "a.test", "/sign-in/callback"]) {
      const back = await site.get(...(await site.begin({ login: "rhea" }, next)));
      expect(back.headers.get("location"), next).toBe("/");
    }
  });

  test("fails, with the reason, in another browser, a second time, when declined or with a wrong secret", async () => {
    const site = replica();
    const refusal = async (response) => {
      expect([response.status, cookieOf(response) ?? ""]).toEqual([400, expect.not.stringContaining("session")]);
      return response.text();
    };
    const [back, cookie] = await site.begin({ login: "otto" });
    const [, otherCookie] = await site.begin({ login: "rhea" });
    for (const each of ["", otherCookie]) expect(await refusal(await site.get(back, each))).toContain("this browser");
    expect(await site.status(back, cookie)).toBe(302);
    expect(await refusal(await site.get(back, cookie))).toContain("used before");
    expect(await refusal(await site.get(...(await site.begin({ cancel: "1" }))))).toContain("who you are");
    const wrong = replica({ GITHUB_CLIENT_SECRET: "wrong" });
    expect(await refusal(await wrong.get(...(await wrong.begin({ login: "rhea" }))))).toContain("GITHUB_CLIENT_SECRET");
  });

  test("is undone by a POST from this site alone", async () => {
    const site = replica();
    const cookie = await site.signIn("rhea");
    const out = (origin) => site.get("/sign-out", cookie, { method: "POST", headers: { origin } });
    expect(cookieOf(await site.get("/sign-out", cookie))).toBeUndefined();
    expect(cookieOf(await out("https://a.test"))).toBeUndefined();
    expect(cookieOf(await out(stage.playground.slipway))).toBe("slipway-session=");
  });

  test("isn't offered without a client secret, and then only public repositories show", async () => {
    const cookie = await replica().signIn("rhea");
    const site = replica({ GITHUB_CLIENT_SECRET: undefined });
    expect([await site.status(open.log), await site.status(vault.log, cookie)]).toEqual([200, 404]);
    expect(await (await site.get(vault.page)).text()).not.toContain("/sign-in");
    expect(await (await site.get("/sign-in")).text()).toContain("GITHUB_CLIENT_SECRET");
  });
});

describe("a private repository", () => {
  async function expectHidden(site, cookie, status) {
    const paths = [
      ...["", "/queue", "/pulls/1", "/runs/1/unit"].map((rest) => [`/repos/harbour/NAME${rest}`, "vault", "never"]),
      ...["log", "artifacts", "artifacts/", "artifacts/a.txt"].map((rest) => [
        `/results/NAME-unit/${rest}`,
        String(vault.id),
        "987654",
      ]),
    ];
    for (const [path, ...names] of paths) {
      const [hidden, absent] = await Promise.all(
        names.map(async (name) => observed(await site.get(path.replace("NAME", name), cookie), name)),
      );
      expect(hidden, path).toEqual({ ...absent, status });
    }
  }

  test("looks like one that doesn't exist, except to those who may read it", async () => {
    const site = replica();
    await expectHidden(site, "", 404);
    await expectHidden(site, await site.signIn("otto"), 404);
    expect(await (await site.get("/")).text()).not.toContain("vault");
    const cookie = await site.signIn("rhea");
    expect(await (await site.get(vault.log, cookie)).text()).toBe("the log");
    expect(await site.status(vault.page, cookie)).toBe(200);
  });

  test("stays hidden while GitHub fails, and those who were let in are told why", async () => {
    const site = replica();
    const cookie = await site.signIn("rhea");
    expect([await site.status(open.log), await site.status(vault.log, cookie)]).toEqual([200, 200]);
    pass(performance, 60_001);
    await stage.control("POST", "faults", { kind: "error", status: 502, path: "/installation/repositories" });
    await expectHidden(site, "", 404);
    expect([await site.status(open.log), await site.status(vault.log, cookie)]).toEqual([503, 503]);

    await stage.control("POST", "faults", { kind: "error", status: 502 });
    const cold = replica();
    await expectHidden(cold, "", 503);
    expect(await (await cold.get(open.page)).text()).toMatch(/GitHub can.+t be reached/);
    await stage.control("DELETE", "faults");
    pass(performance, 15_001);
    expect(await cold.status(open.log)).toBe(200);
  });

  test("isn't shown to an account whose login has passed to a collaborator", async () => {
    const former = new Hono().get("/", async (context) => {
      await openSessions(settingsWith(), redis.client).begin(context, { id: 1, login: "rhea" });
      return context.body(null);
    });
    const site = replica();
    expect(await site.status(vault.log, await site.signIn("rhea"))).toBe(200);
    expect(await site.status(vault.log, cookieOf(await former.request("/")))).toBe(404);
  });
});

test("a new repository shows at once, and going private, losing access or being replaced within a minute", async () => {
  const site = replica();
  await site.get(open.log);
  const repo = await repository("changing");
  const [wes, ada] = [await site.signIn("wes"), await site.signIn("ada")];
  const aMinuteLater = () => {
    pass(performance, 60_001);
    return Promise.all(["", wes, ada].map((cookie) => site.status(repo.log, cookie)));
  };
  expect(await site.status(repo.log)).toBe(200);
  await repo.api.addCollaborator({ ...repo.at, username: "wes" });
  await repo.api.update({ ...repo.at, private: true });
  expect(await aMinuteLater()).toEqual([404, 200, 200]);
  await repo.api.removeCollaborator({ ...repo.at, username: "wes" });
  expect(await aMinuteLater()).toEqual([404, 404, 200]);
  await repo.api.delete(repo.at);
  await repo.api.createInOrg({ org: "harbour", name: "changing" });
  expect(await aMinuteLater()).toEqual([404, 404, 404]);
});

test("a public repository's former name opens no private one's rules", async () => {
  const moved = await repository("moved");
  await stage.client.as("ada").repos.createInOrg({ org: "harbour", name: "former", private: true });
  const site = replica();
  expect(await site.status(`${moved.page}/commands`)).toBe(200);

  const overviews = new OverviewStore(redis.client);
  await overviews.noteRepository({ ...(await overviews.repository(moved.id)), repo: "former" });
  expect(await replica().status("/repos/harbour/former")).toBe(200);
  expect(await replica().status("/repos/harbour/former/commands")).toBe(404);
});

test("only served repositories have pages", async () => {
  expect(await replica({ SLIPWAY_ALLOWED_REPOS: "harbour" }).status(open.log)).toBe(200);
  for (const SLIPWAY_ALLOWED_REPOS of ["harbour/vault", undefined]) {
    expect(await replica({ SLIPWAY_ALLOWED_REPOS }).status(open.log)).toBe(404);
  }
});

test.each([
  ["answers", []],
  ["fails", { kind: "error", status: 500 }],
])("more anonymous visits cost no more calls while GitHub %s", async (_, faults) => {
  await stage.control("POST", "faults", faults);
  const site = replica();
  const visit = (n) => Promise.all(["/", open.log, vault.page, `/repos/x/y${n}`].map((path) => site.get(path)));
  const before = await calls();
  for (let round = 0; round < 3; round++) await Promise.all(Array.from({ length: 10 }, (_, n) => visit(n)));
  // A token, the list, a second look for a repository that is gone, and whether GitHub is there.
  expect((await calls()) - before).toBeLessThanOrEqual(4);
});

test("pages run only their own scripts, can't be framed and aren't cached, while assets are", async () => {
  const site = replica();
  for (const path of ["/", open.page, vault.page, "/sign-in", "/assets/none.css"]) {
    const headers = Object.fromEntries((await site.get(path)).headers);
    expect(headers, path).toMatchObject({
      "content-security-policy": expect.stringMatching(/^default-src 'none'; script-src 'self'; style-src 'self';/),
      "x-content-type-options": "nosniff",
      "x-frame-options": "DENY",
      "referrer-policy": "same-origin",
      "cache-control": "no-store",
    });
    expect(headers, path).not.toHaveProperty("strict-transport-security");
  }
  const [stylesheet] = /\/assets\/[^"]+\.css/.exec(await (await site.get("/")).text());
  expect((await site.get(stylesheet)).headers.get("cache-control")).toMatch(/max-age=[1-9]/);
  expect((await site.get(open.log)).headers.get("content-security-policy")).toMatch(/^sandbox /);
});

test("the queue board is for admins, who can only retry, and only from this site", async () => {
  const site = replica();
  for (const cookie of ["", await site.signIn("rhea")]) {
    for (const path of ["", "/api/queues", "/static/favicon.ico"]) {
      const absent = await observed(await site.get(`/admin/never${path}`, cookie), "never");
      expect(await observed(await site.get(BOARD + path, cookie), "queues")).toEqual({
        ...absent,
        body: absent.body.replaceAll("queues", "NAME"),
      });
    }
  }

  const ada = await site.signIn("ada");
  const { queues } = await (await site.get(`${BOARD}/api/queues`, ada)).json();
  expect(queues.map(({ name }) => name).join(" ")).toBe(
    "events pull runs staging review push queue schedule issue base release urgent background adoptions sweep clusters ticks turns",
  );
  const write = (method, path, headers = { "sec-fetch-site": "same-origin" }) =>
    site.status(`${BOARD}/api/queues/${path}`, ada, { method, headers });
  expect(await write("PUT", "pull/retry/failed")).toBe(200);
  for (const headers of [{}, { origin: "https://a.test" }, { "sec-fetch-site": "same-site" }]) {
    expect(await write("PUT", "pull/retry/failed", headers)).toBe(403);
  }
  for (const line of [
    "POST events/add",
    "PUT events/empty",
    "PUT pause",
    "PATCH events/1/update-data",
    "PUT events/clean/retry",
  ]) {
    expect(await write(...line.split(" ")), line).toBe(403);
  }
});

test("neither a stalled download nor a browser's spare connection keeps the server from stopping", async () => {
  const settings = settingsWith();
  const sources = { log: chunks(""), artifacts: chunks(await tarOf({ big: Buffer.alloc(32 << 20) })), secrets: [] };
  await storeResults(openStorage(settings), `${open.id}-big`, sources, { isPublic: true });
  const web = await startWeb({ settings, log, redis: redis.client, probot: createProbot(settings.github, log) });
  const spare = connect(settings.port, settings.host).resume();
  const download = await fetch(`${stage.playground.slipway}/results/${open.id}-big/artifacts/big`);
  expect(download.status).toBe(200);
  await Promise.all([web.stop(), once(spare, "close")]);
  await expect(download.arrayBuffer()).rejects.toThrow();
}, 20_000);

test("without Redis a page says so, and works again once it is back", async () => {
  const connection = connectImpatiently(redis.url, log);
  const site = replica({}, connection);
  const ada = await site.signIn("ada");
  await redis.kill();
  await until("the connection is lost", () => connection.status !== "ready");
  for (const path of ["/", open.page, open.log, BOARD]) {
    const response = await site.get(path, ada);
    expect([response.status, await response.text()]).toEqual([503, expect.stringMatching(/Redis can.+t be reached/)]);
  }
  await redis.start();
  await until("the connection is back", () => connection.status === "ready");
  // A Redis that has restarted may be a backup.
  expect(await site.status(BOARD, ada)).toBe(404);
  const again = await site.signIn("ada");
  expect([await site.status(open.log), await site.status(`${BOARD}/api/queues`, again)]).toEqual([200, 200]);
  connection.disconnect();
});

test("a private repository's shadow page needs a sign-in, and one that was never shadowed has none", async () => {
  const { page } = await repository("watched", { private: true });
  const site = replica({ SLIPWAY_SHADOW: "harbour/watched" });
  const cookie = await site.signIn("ada");
  expect([await site.status(`${page}/shadow`), await site.status(`${page}/shadow`, cookie)]).toEqual([404, 200]);
  expect([await replica().status(page, cookie), await replica().status(`${page}/shadow`, cookie)]).toEqual([200, 404]);
});

test("a former name leads on only for somebody who may read the repository", async () => {
  const vault = await repository("strongroom", { private: true });
  const store = new OverviewStore(redis.client);
  await store.noteRepository({ ...(await store.repository(vault.id)), formerNames: ["harbour/cellar"] });
  const site = replica();
  const asked = (name) => site.get(`/repos/harbour/${name}/queue/`).then((response) => observed(response, name));
  expect(await asked("cellar")).toEqual(await asked("grotto"));
  const response = await site.get("/repos/harbour/cellar/queue/", await site.signIn("ada"));
  expect(response.headers.get("location")).toBe(`${vault.page}/queue`);
});

test("a browser that is sent to sign in over and over keeps only a few of the attempts", async () => {
  const site = replica();
  const jar = new Map();
  for (let count = 0; count < 9; count++)
    for (const line of (await site.get("/sign-in", [...jar.values()].join("; "))).headers.getSetCookie()) {
      const [name] = line.split("=");
      if (line.includes("Max-Age=0")) jar.delete(name);
      else jar.set(name, line.split(";")[0]);
    }
  expect(jar.size).toBe(4);
});

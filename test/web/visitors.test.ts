import { once } from "node:events";
import { get } from "node:http";
import { finished } from "node:stream/promises";
import { beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { until } from "../../playground/until.ts";
import { runPath } from "../../src/config/page-urls.ts";
import { isOpenToAnyone } from "../../src/github/visitors.ts";
import { newRunRecord } from "../../src/policy/runs/records.ts";
import { openStorage, storeResults } from "../../src/results/index.ts";
import { connectImpatiently } from "../../src/store/connection.ts";
import { withLease } from "../../src/store/lease.ts";
import { extendLiveLog } from "../../src/store/live-logs.ts";
import { OverviewStore } from "../../src/store/overviews.ts";
import { saveRunRecords } from "../../src/store/runs.ts";
import { Allowance } from "../../src/web/limits/allowance.ts";
import { chunks, tarOf } from "../results/support.ts";
import { describeInBrowser, signIn, useBrowser } from "../support/browser.ts";
import { startRedis } from "../support/redis.ts";
import { wantedRun } from "./run-support.ts";
import { cookieOf, log, observed, pass, useSite } from "./site-support.ts";

const { stage, redis, settingsWith, repository, replica, calls } = useSite();
let open;
let vault;

beforeAll(async () => {
  open = await repository("open");
  vault = await repository("vault", { private: true });
  const artifacts = await tarOf({ big: Buffer.alloc(32 << 20) });
  for (const repo of [open, vault]) {
    const sources = { log: chunks(""), artifacts: chunks(artifacts), secrets: [] };
    await storeResults(openStorage(settingsWith()), `${repo.id}-big`, sources, { isPublic: true });
    repo.big = `/results/${repo.id}-big/artifacts/big`;
  }
});

/** Over a real connection from one of loopback's addresses. The body is left unread. */
async function ask(url, { from = "127.0.0.1", ...headers } = {}) {
  const [response] = await once(get(url, { localAddress: from, headers }), "response");
  return response.on("error", () => {});
}
const statusOf = async (...request) => (await ask(...request)).resume().statusCode;

/** Allowances don't refill, however slow the machine is. */
const stopClock = () => vi.spyOn(performance, "now").mockReturnValue(performance.now());

/** How many requests are served before the first refusals. `status` is given each one's number. */
async function flood(status, most = 800) {
  let [sent, served] = [0, 0];
  const client = async () => {
    while (sent < most && (await status(sent++)) !== 429) served++;
  };
  await Promise.all(Array.from({ length: 4 }, client));
  return served;
}

describe("in private mode", () => {
  test("a public repository looks absent until one signs in", async () => {
    const site = replica();
    expect(await site.status(open.log)).toBe(200);
    await stage.control("PUT", "private-mode");
    const refs = await fetch(`${stage.playground.git}/harbour/open.git/info/refs?service=git-upload-pack`);
    expect([refs.status, (await open.api.get(open.at)).data.private]).toEqual([401, false]);
    pass(performance, 5 * 60_000 + 1);

    const cookie = await site.signIn("otto");
    const paths = [
      ...["", "/queue", "/staging", "/schedules", "/tags", "/flakes", "/commands"].map((rest) => [
        open.page + rest,
        "open",
      ]),
      ...["log", "artifacts/", "artifacts/a.txt"].map((rest) => [`/results/${open.id}-unit/${rest}`, `${open.id}`]),
    ];
    for (const [path, name] of paths) {
      const absent = await observed(await site.get(path.replace(name, "987654")), "987654");
      expect(await observed(await site.get(path), name), path).toEqual({ ...absent, status: 404 });
      expect(await site.status(path, cookie), path).toBe(200);
    }
    expect(await (await site.get("/")).text()).not.toContain(open.page);
    expect(await (await site.get("/", cookie)).text()).toContain(open.page);
    expect(await site.status(vault.log, cookie)).toBe(404);
    expect(await replica({ GITHUB_CLIENT_SECRET: undefined }).status(open.log)).toBe(404);
  });

  test.each([
    ["a gateway's page", () => new Response("<h1>Sign in</h1>")],
    ["a redirect", () => new Response(null, { status: 302, headers: { location: "/login" } })],
    ["a rate limit", () => Response.json({ message: "API rate limit exceeded" }, { status: 403 })],
    ["no answer", () => Promise.reject(new TypeError("fetch failed"))],
  ])("or when the anonymous question gets %s, nothing is open", async (_, answer) => {
    const real = fetch;
    const isAnonymous = (url, init) => String(url).endsWith("/repos/harbour/open") && !init.headers.authorization;
    const spy = vi
      .spyOn(globalThis, "fetch")
      .mockImplementation(async (...call) => (isAnonymous(...call) ? answer() : real(...call)));
    const site = replica();
    expect([await site.status(open.log), await site.status(open.page)]).toEqual([404, 404]);
    expect(spy.mock.calls.filter((call) => isAnonymous(...call))).toHaveLength(1);
    spy.mockRestore();
    pass(performance, 15_001);
    expect(await site.status(open.log)).toBe(200);
  });

  test("GHE.com always is, and github.com never", async () => {
    expect(await isOpenToAnyone({ webUrl: "https://harbour.ghe.com", apiUrl: "" }, open.at)).toBe(false);
    expect(await isOpenToAnyone({ webUrl: "https://github.com", apiUrl: "" }, open.at)).toBe(true);
  });
});

describe("signing out", () => {
  test("ends every copy of the cookie on every replica, and no other session", async () => {
    const [here, there] = [replica(), replica()];
    const [laptop, phone] = [await here.signIn("ada"), await here.signIn("ada")];
    expect(await there.status(vault.log, laptop)).toBe(200);
    await here.signOut(laptop);
    for (const path of [vault.log, "/admin/queues"]) expect(await there.status(path, laptop)).toBe(404);
    expect(await there.status(vault.log, phone)).toBe(200);

    const [back, attempt] = await here.begin({ login: "ada" });
    await here.signOut(cookieOf(await here.get(back, `${attempt}; ${phone}`)));
    expect(await there.status(vault.log, phone)).toBe(404);
  });

  test("isn't undone by a Redis that is wiped, restored or replaced by a replica that lagged", async () => {
    const [own, standby] = await Promise.all([startRedis(), startRedis()]);
    onTestFinished(() => Promise.all([own.remove(), standby.remove()]));
    const site = replica({}, own.client);
    const isAdmin = async (cookie, where = site) =>
      (await (await where.get("/mine", cookie)).text()).includes(">Admin<");
    async function signOutAfter(backUp) {
      const cookie = await site.signIn("ada");
      const backup = await backUp();
      expect(await isAdmin(cookie)).toBe(true);
      await site.signOut(cookie);
      return [cookie, backup];
    }

    const [wiped] = await signOutAfter(() => {});
    await own.client.flushall();
    expect(await isAdmin(wiped)).toBe(false);

    const [copied, dumps] = await signOutAfter(async () =>
      Promise.all((await own.client.keys("*")).map(async (key) => [key, 0, await own.client.dumpBuffer(key)])),
    );
    for (const dump of dumps) await own.client.restore(...dump, "REPLACE");
    expect(await isAdmin(copied)).toBe(false);

    // From here on, the file on its disk is a backup.
    const [restarted, keys] = await signOutAfter(async () => {
      await own.client.config("SET", "appendonly", "no", "save", "");
      return own.client.dbsize();
    });
    await own.kill();
    await own.start();
    expect([await own.client.dbsize(), await isAdmin(restarted)]).toEqual([keys, false]);

    await own.client.config("SET", "repl-diskless-sync-delay", "0");
    const [failedOver] = await signOutAfter(async () => {
      await standby.client.replicaof("127.0.0.1", new URL(own.url).port);
      await until("the replica has it all", async () => (await standby.client.dbsize()) > keys);
      await standby.client.replicaof("NO", "ONE");
    });
    expect(await isAdmin(failedOver, replica({}, standby.client))).toBe(false);
  });

  test("says so when Redis can't end the session, and keeps the cookie to try again with", async () => {
    const cookie = await replica().signIn("ada");
    const away = connectImpatiently(redis.url, log);
    away.disconnect();
    const site = replica({}, away);
    const response = await site.signOut(cookie);
    expect([response.status, cookieOf(response)]).toEqual([503, undefined]);
    const text = await response.text();
    expect(text).toContain("You are not signed out");
    expect(await site.status(/\/assets\/[^"]+\.css/.exec(text)[0], cookie)).toBe(200);
  });

  test("cuts a private download that is under way, and no public one", async () => {
    const site = replica();
    const [origin, cookie] = [await site.listen(), await site.signIn("ada")];
    const [secret, harmless] = [await ask(origin + vault.big, { cookie }), await ask(origin + open.big, { cookie })];
    await site.signOut(cookie);
    // A little at a time, since only a reader learns that its connection has closed.
    const reader = setInterval(() => secret.read(), 20);
    await expect(finished(secret).finally(() => clearInterval(reader))).rejects.toThrow("aborted");
    await finished(harmless.resume());
  });
});

describe("one visitor", () => {
  const BEHIND_PROXY = { SLIPWAY_PUBLIC_URL: "https://localhost" };
  const forwarding = (origin) => (addresses, from) =>
    statusOf(`${origin}/mine`, { "x-forwarded-for": addresses, from });

  test("is limited alone, gains nothing by forging, and can still sign in for a share of their own", async () => {
    const site = replica();
    const origin = await site.listen();
    const as = forwarding(origin);
    stopClock();
    expect(await flood((n) => as(`198.51.${n >> 8}.${n & 255}, 127.0.0.${n % 200}`))).toBe(600);
    expect((await ask(`${origin}/mine`)).resume().headers["retry-after"]).toBe("1");
    expect(await statusOf(`${origin}/mine`, { from: "127.0.0.2" })).toBe(200);
    expect(await statusOf(`${origin}/sign-in`)).toBe(302);
    expect(await statusOf(`${origin}/mine`, { cookie: await site.signIn("rhea") })).toBe(200);
    pass(performance, 1000);
    expect(await statusOf(`${origin}/mine`)).toBe(200);
  });

  test("behind a proxy is the address that the proxy saw, whatever they claim", async () => {
    const as = forwarding(await replica(BEHIND_PROXY).listen());
    stopClock();
    expect(await flood((n) => as(`10.1.${n >> 8}.${n & 255}, 2001:db8:0:1::${n}`))).toBe(600);
    expect(await as("2001:db8:0:2::1, 2001:DB8:0:1:ffff::1")).toBe(429);
    for (const other of ["10.1.0.1", "2001:db8:0:2::1"]) expect(await as(other)).toBe(200);
    expect(await as("2001:db8:0:1::1", "127.0.0.2")).toBe(200);
  });

  test("behind a proxy that nobody declared leaves half to the others", async () => {
    const as = forwarding(await replica().listen());
    stopClock();
    expect(await flood((n) => as(`10.1.${n >> 8}.${n & 255}, 203.0.113.7`))).toBe(300);
    expect(await as("203.0.113.8")).toBe(200);
  });

  test("gets no further by a header that the proxy only passes on", async () => {
    const origin = await replica(BEHIND_PROXY).listen();
    const headers = (n) => (n > 0 ? { "x-forwarded-for": `203.0.113.${n}` } : {});
    stopClock();
    await statusOf(`${origin}/sign-in`, headers(0));
    expect(await flood((n) => statusOf(`${origin}/sign-in`, headers(n + 1)), 200)).toBe(119);
  });

  test("who passes for the proxy can't take the places of those behind the real one", async () => {
    const url = (await replica(BEHIND_PROXY).listen()) + open.big;
    const forged = (n) => ask(url, { from: "127.0.0.2", "x-forwarded-for": `203.0.113.${n}` });
    const held = await Promise.all(Array.from({ length: 70 }, (_, n) => forged(n)));
    held.push(await ask(url, { from: "127.0.0.2" }));
    const other = await ask(url, { "x-forwarded-for": "203.0.113.1" });
    for (const response of [...held, other]) response.destroy();
    expect(held.filter(({ statusCode }) => statusCode === 200)).toHaveLength(64);
    expect(other.statusCode).toBe(200);
  });

  test("holds only so many downloads, and gets the places back", async () => {
    const url = (await replica().listen()) + open.big;
    const held = await Promise.all(Array.from({ length: 10 }, () => ask(url)));
    expect(held.map(({ statusCode }) => statusCode).sort()).toEqual([...Array(8).fill(200), 429, 429]);
    const other = await ask(url, { from: "127.0.0.2" });
    expect(other.statusCode).toBe(200);
    for (const response of [...held, other]) response.destroy();
    await until("a place is free", async () => (await ask(url)).destroy().statusCode === 200);
  });

  test("can't keep the owner of a copied cookie from signing out, nor spend their share afterwards", async () => {
    const site = replica();
    const [copied, fresh] = [await site.signIn("ada"), await site.signIn("ada")];
    stopClock();
    expect(await flood(() => site.status("/nothing", copied))).toBe(600);
    expect(await site.status("/nothing", fresh)).toBe(429);
    expect((await site.signOut(copied)).status).toBe(303);
    pass(performance, 1000);
    expect(await flood(() => site.status("/nothing", copied))).toBe(20);
    expect(await site.status(vault.log, fresh)).toBe(200);
  });

  test("runs out of questions to GitHub, alike for hidden and absent repositories", async () => {
    const site = replica();
    const [otto, ada] = [await site.signIn("otto"), await site.signIn("ada")];
    stopClock();
    expect(await site.status(open.log, otto)).toBe(200);
    expect(await flood((n) => site.status(`/repos/harbour/guess-${n}`, otto))).toBe(120);
    const before = await calls();
    const answers = ["vault", "never"].map(async (name) =>
      observed(await site.get(`/repos/harbour/${name}`, otto), name),
    );
    const [hidden, absent] = await Promise.all(answers);
    expect(hidden).toEqual({ ...absent, status: 429 });
    expect(await calls()).toBe(before);
    expect([await site.status(open.log, otto), await site.status(vault.log, ada)]).toEqual([200, 200]);
  });

  test("who has had GitHub asked about them too often is told that a list is short", async () => {
    const site = replica();
    const ada = await site.signIn("ada");
    stopClock();
    // Each question about an account counts as it would on a server with a thousand times the repositories.
    const { spend } = Allowance.prototype;
    vi.spyOn(Allowance.prototype, "spend").mockImplementation(function (visitor) {
      spend.call(this, visitor, /^\d+$/.test(visitor[0]?.key) ? 1001 : 1);
    });
    await repository("vaulted", { private: true });
    const short = await (await site.get("/", ada)).text();
    expect(short).toContain("may be missing");
    expect(short.match(/href="\/repos\/harbour\/vault/g)).toHaveLength(1);
    expect(await site.status(vault.page, ada)).toBe(200);
  });

  test("has only so many repositories' commands read for them", async () => {
    const repos = await Promise.all(Array.from({ length: 21 }, (_, n) => repository(`berth-${n}`)));
    const origin = await replica().listen();
    const as = (client, { page }) => statusOf(`${origin}${page}/commands`, { "x-forwarded-for": client });
    stopClock();
    expect(await flood((n) => as("203.0.113.7", repos[n]), 20)).toBe(20);
    expect([await as("203.0.113.7", repos[20]), await as("203.0.113.7", repos[0])]).toEqual([429, 200]);
    expect(await as("203.0.113.8", repos[20])).toBe(200);
  });
});

describeInBrowser("a visitor who watches a run", () => {
  const browser = useBrowser();
  const SOON = { timeout: 30_000 };

  test("is told of their limit and carries on after it, until they sign out in another tab", async () => {
    const site = replica({ SLIPWAY_PUBLIC_URL: undefined });
    const origin = await site.listen();
    const pull = { ...(await new OverviewStore(redis.client).repository(vault.id)), number: 1 };
    const run = {
      ...newRunRecord(wantedRun(), Date.now()),
      state: "running",
      startedAt: Date.now(),
      pod: { id: "pod-0", secrets: [] },
    };
    await withLease(redis.client, "test", 10_000, (lease) => saveRunRecords(lease, pull, [run], 1));
    const print = (text) => extendLiveLog(redis.client, { pull, runId: run.id, podId: "pod-0" }, 0, Buffer.from(text));
    await print("first words\n");
    const { page, errors } = await browser.visitor();
    const trouble = () => page.locator("#log-trouble").textContent();
    await page.goto(origin + runPath(pull, run.id));
    await signIn(page, "ada");
    await page.getByText("first words").waitFor();

    const cookie = (await page.context().cookies()).map(({ name, value }) => `${name}=${value}`).join("; ");
    const clock = stopClock();
    await flood(() => site.status("/mine", cookie));
    await expect.poll(trouble, SOON).toContain("more than one visitor's share");
    const tab = await page.context().newPage();
    await tab.goto(`${origin}/mine`);
    await tab.getByRole("heading", { name: "Too many requests" }).waitFor();
    clock.mockRestore();
    await print("first words\nlater words\n");
    await page.getByText("later words").waitFor();
    await expect.poll(trouble, SOON).toBe("");

    await tab.getByRole("button", { name: "Sign out" }).click();
    await expect.poll(trouble, SOON).toContain("no longer have access");
    expect(await site.status(vault.log, cookie)).toBe(404);
    expect(errors).toEqual([]);
  });
});

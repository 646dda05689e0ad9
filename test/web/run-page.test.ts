import { once } from "node:events";
import { serve } from "@hono/node-server";
import { LRUCache } from "lru-cache";
import { afterAll, beforeAll, expect, it, onTestFinished, vi } from "vitest";
import { extendLiveLog, watchedRuns } from "../../src/store/live-logs.ts";
import { newRecord } from "../../src/store/pull-record.ts";
import { PullStore } from "../../src/store/pulls.ts";
import { describeInBrowser, useBrowser } from "../support/browser.ts";
import { startRedis } from "../support/redis.ts";
import { runOn, wantedRun } from "./run-support.ts";

const HOSTILE = '<img src=x onerror="alert(1)">';
const SOON = { timeout: 20_000 };
const numbered = (from, to) => Array.from({ length: to - from + 1 }, (_, at) => `step ${from + at}\n`).join("");

let redis;
beforeAll(async () => {
  redis = await startRedis();
});
afterAll(() => redis.remove());

it("shows a run that has only been ordered, and says why it may not know another", async () => {
  const { app, path, pull, leased } = runOn(redis.client);
  const unknown = await app.request(path);
  expect(unknown.status).toBe(404);
  expect(await unknown.text()).toContain(`See the other runs of #${pull.number}`);

  const record = { ...newRecord(0, true), runs: [wantedRun()] };
  await leased((lease) => new PullStore(redis.client).saveRecord(lease, pull, record));
  expect(await (await app.request(path)).text()).toContain("Waiting: slipway/job/unit");
  expect((await app.request(`${path}/log?style="><b>`)).status).toBe(400);
  expect(await watchedRuns(redis.client)).toEqual([]);
});

it("shows a finished run without JavaScript, as text, and lets its record expire", async () => {
  const { app, path, pull, finish } = runOn(redis.client);
  const report = '<testsuite><testcase name="&lt;b&gt;"><failure message="&lt;i&gt;"/></testcase></testsuite>';
  await finish(1, { log: `\x1b[31m${HOSTILE}\n${numbered(2, 2500)}`, files: { "a <b>#.xml": report } });
  const first = await (await app.request(path)).text();
  expect(first).toContain('<span class="f1">&lt;img src=x');
  expect(first).toMatch(/Failed tests.*&lt;b&gt;.*&lt;i&gt;.*artifacts\/a%20%3Cb%3E%23.xml.*\d+ B/s);
  expect(first).not.toMatch(/<img|<i>/);

  const later = /href="([^"]+)" rel="next"/.exec(first)[1].replaceAll("&amp;", "&");
  expect(await (await app.request(later)).text()).toMatch(/id="L2001".*?class="f1">step 2001<.*step 2500/s);
  const keys = await redis.client.keys(`slipway:*-run*:7-${pull.number}*`);
  expect(await Promise.all(keys.map((key) => redis.client.ttl(key)))).toEqual([expect.closeTo(30 * 86_400, -3)]);
});

it("turns readers away beyond those that it can work on, and takes more afterwards", async () => {
  const { app, path, finish } = runOn(redis.client);
  await finish(0, { log: "done\n" });
  const read = (_, at) => app.request(at % 2 ? path : `${path}/log`, { headers: { visitor: `reader-${at}` } });
  const answers = await Promise.all(Array.from({ length: 40 }, read));
  expect(answers.map(({ status }) => status)).toEqual([...Array(32).fill(200), ...Array(8).fill(503)]);
  expect((await app.request(`${path}/log`)).status).toBe(200);
});

it("leaves room for other readers while one asks for many logs at once", async () => {
  const { app, path, finish } = runOn(redis.client);
  await finish(0, { log: "done\n" });
  const read = async (visitor) => (await app.request(`${path}/log`, { headers: { visitor } })).status;
  const answers = await Promise.all([...Array(40).fill("greedy"), "patient"].map(read));
  expect(answers).toEqual([...Array(8).fill(200), ...Array(32).fill(429), 200]);
});

it("charges a reader for the logs that are fetched for them, and nobody else", async () => {
  const { app, path, finish } = runOn(redis.client);
  await finish(0, { log: `${"x".repeat(1023)}\n`.repeat(8200) });
  const read = async (visitor) =>
    (await app.request(`${path}/log?source=stored&at=99999999`, { headers: { visitor } })).status;
  // Its clock stands still, and each reading finds the log gone from memory.
  const spies = [
    vi.spyOn(performance, "now").mockReturnValue(performance.now()),
    vi.spyOn(LRUCache.prototype, "fetch"),
  ];
  onTestFinished(() => spies.map((spy) => spy.mockRestore()));
  let readings = 0;
  for (; readings < 40 && (await read("greedy")) === 200; readings++) spies[1].mock.contexts.at(-1).clear();
  expect(readings).toBe(32);
  expect(await read("patient")).toBe(200);
});

describeInBrowser("a run's page", () => {
  const browser = useBrowser();

  async function visit({ app, path }, hash = "") {
    const server = serve({ fetch: app.fetch, hostname: "127.0.0.1", port: 0, overrideGlobalObjects: false });
    await once(server, "listening");
    const visitor = await browser.visitor();
    onTestFinished(async () => {
      await visitor.page.close();
      server.close().closeAllConnections();
      await once(server, "close");
    });
    await visitor.page.goto(`http://127.0.0.1:${server.address().port}${path}${hash}`);
    return visitor;
  }
  const isInView = (page, selector) =>
    page.evaluate((wanted) => {
      const [row, log] = [wanted, "#log"].map((each) => document.querySelector(each)?.getBoundingClientRect());
      return Boolean(row) && row.top >= log.top && row.bottom <= log.bottom;
    }, selector);

  it("follows the end until the reader scrolls up, and goes over to the stored log", async () => {
    const run = runOn(redis.client);
    const { page, errors } = await visit(run);
    const print = (log) => extendLiveLog(redis.client, run.watched, 0, Buffer.from(log));
    await run.start();
    await print(`${numbered(1, 150)}half`);
    await expect.poll(() => isInView(page, "#L151"), SOON).toBe(true);
    expect(await watchedRuns(redis.client)).toMatchObject([run.watched]);

    await page.getByRole("log").evaluate((log) => log.scrollTo(0, 0));
    await page.getByRole("button", { name: "Go to the end" }).waitFor();
    const log = `${numbered(1, 150)}half ${HOSTILE}\n${numbered(152, 160)}`;
    await print(log);
    await run.finish(0, { log: `${log}bye` });
    await page.getByRole("heading", { name: "Passed" }).waitFor();
    expect(await isInView(page, "#L1")).toBe(true);
    await page.getByRole("button", { name: "Go to the end" }).click();
    expect((await page.locator(".line").allTextContents()).join("\n")).toBe(`${log}bye`);
    expect(errors).toEqual([]);
  });

  it("links to lines and searches a long log, of which it draws little", async () => {
    const run = runOn(redis.client);
    await run.finish(1, { log: `a (Nee\x1b[1mdle\x1b[m\n${numbered(2, 60_000)}(needle (needle\n` });
    const { page, errors } = await visit(run, "#L50000-L50002");
    await expect.poll(() => isInView(page, "#L50000"), SOON).toBe(true);
    expect(await page.locator(".chosen").allTextContents()).toEqual(["step 50000", "step 50001", "step 50002"]);
    await page.getByRole("link", { name: "Line 50005" }).click({ modifiers: ["Shift"] });
    expect(page.url()).toMatch(/#L50000-L50005$/);

    await page.getByRole("searchbox").fill("(needle");
    await page.getByText("1 of 3").waitFor();
    expect(await page.locator("mark.current").allTextContents()).toEqual(["(Nee", "dle"]);
    await page.keyboard.press("Shift+Enter");
    await page.getByText("3 of 3").waitFor();
    expect(await isInView(page, "#L60001 mark.current")).toBe(true);
    expect(await page.locator(".line").count()).toBeLessThan(1000);
    expect(errors).toEqual([]);
  });

  it("takes the keyboard from the search straight to its match, and on by the arrow keys", async () => {
    const run = runOn(redis.client);
    await run.finish(1, { log: `${numbered(1, 700)}needle\n${numbered(702, 1500)}` });
    const { page, errors } = await visit(run);
    const focused = () => page.evaluate("document.activeElement.ariaLabel");
    await page.getByRole("searchbox").waitFor();
    await page.keyboard.type("/needle");
    await page.keyboard.press("Tab");
    expect(await focused()).toBe("Line 701");
    await page.keyboard.press("ArrowDown");
    await page.keyboard.press("Enter");
    expect([await focused(), new URL(page.url()).hash, errors]).toEqual(["Line 702", "#L702", []]);
  });

  it("stops when access is withdrawn", async () => {
    const run = runOn(redis.client);
    await run.start();
    const { page } = await visit(run);
    run.gate.isOpen = false;
    await expect.poll(() => page.locator("#log-trouble").textContent(), SOON).toContain("no longer have access");
  });
});

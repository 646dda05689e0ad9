import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { withLease } from "../../src/store/lease.ts";
import { MergeQueueStore } from "../../src/store/merge-queues.ts";
import { byDay } from "../../src/web/pages/flakes.ts";
import { startRedis } from "../support/redis.ts";
import { useStage } from "../support/stage.ts";
import { overview, pagesOver, savePulls, seedBusy, sha } from "./page-data.ts";

const stage = useStage({ bot: false, cluster: false });
const HOSTILE = `"'><img src=x onerror=alert(1)>`;
const SECTIONS = ["", "/pulls/412", "/queue", "/staging", "/flakes"];
let redis;
let pages;

beforeAll(async () => {
  redis = await startRedis();
  const labels = { require: { [HOSTILE]: { "kind/bug": HOSTILE } } };
  await stage.repository({ name: "tide", config: { commands: { rebase: "admin", hold: "off" }, labels } });
  await stage.repository({ name: "quiet", config: { [HOSTILE]: 1 } });
  pages = await pagesOver(stage.playground.env, redis.client);
  await pages.note("quiet");
  await seedBusy(redis.client, await pages.note("tide"));
  const hostile = await pages.note("secret-plans");
  await seedBusy(
    redis.client,
    hostile,
    (words) => words + HOSTILE,
    () => "javascript:alert(1)",
  );
});
afterAll(() => redis?.remove());

async function visit(path, viewer = "") {
  const response = await pages.app.request(path, { headers: { viewer } });
  const html = await response.text();
  const text = html
    .replace(/<\/?(code|b|bdi|wbr)>/g, "")
    .replace(/<[^>]*>/g, " ")
    .replaceAll("&#39;", "'")
    .replace(/\s+/g, " ");
  const links = [...html.matchAll(/(?:href|src)="([^"]*)"/g)].map(([, link]) => link);
  return { status: response.status, headers: response.headers, html, text, links };
}

describe("the pages", () => {
  it("list only the repositories that the viewer may read", async () => {
    const { text, html } = await visit("/");
    expect(text).toContain("tide 8 open pull requests 1 ready 3 merging 3 blocked");
    expect(html).not.toContain("secret-plans");
    expect((await visit("/", "ada")).links).toContain("/repos/harbour/secret-plans");
  });

  it("show people their own pull requests, and those that wait for them", async () => {
    expect((await visit("/mine")).links).toContain("/sign-in?next=%2Fmine");
    expect((await visit("/mine", "ada")).text).toMatch(/Waiting for me 4 .*#412.* My pull requests 4 .*#411/);
    const { text } = await visit("/mine", "WES");
    expect(text).toMatch(/Nothing waits for you.* My pull requests 1 .*#412/);
    expect(text).not.toContain("secret-plans");
  });

  it("say what blocks each pull request, and filter them", async () => {
    expect((await visit("/repos/harbour/tide")).text).toMatch(/Blocked Reconcile berths.*?slipway\/job\/e2e failed\./);
    const { text } = await visit("/repos/harbour/tide?state=blocked&q=WANDA");
    expect(text.match(/#\d+/g)).toEqual(["#401"]);
    expect((await visit("/repos/harbour/tide?q=nonesuch")).text).toContain("Nothing matches");
  });

  it("show a thousand pull requests fifty at a time", async () => {
    const many = Array.from({ length: 1000 }, (_, index) => ({ overview: overview(index + 1, "A change") }));
    await savePulls(redis.client, await pages.note("crowded"), many);
    const second = await visit("/repos/harbour/crowded?page=2&q=change");
    expect(second.text.match(/#\d+/g)).toEqual(Array.from({ length: 50 }, (_, index) => `#${950 - index}`));
    expect(second.links).toContain("/repos/harbour/crowded?page=3&amp;q=change");
    expect((await visit("/repos/harbour/crowded?page=99")).text).toContain("951–1000 of 1000");
    expect((await visit("/repos/harbour/crowded?page=x")).text).toContain("1–50 of 1000");
  });

  it("show each attempt at each check, and who commanded what", async () => {
    const { html, text, links } = await visit("/repos/harbour/tide/pulls/412");
    const attempt = (label) => new RegExp(`href="([^"]*)"[^>]*aria-label="${label}"`).exec(html)?.[1];
    const e2e = `slipway/job/e2e on ${sha("b").slice(0, 7)}`;
    expect(attempt(`Failed in 7m 11s: ${e2e}, attempt 1`)).toBe("/repos/harbour/tide/runs/412/run-4");
    expect(attempt(`Passed in 8m 32s: ${e2e}, attempt 2`)).toBe("/repos/harbour/tide/runs/412/run-5");
    expect(links).toContain("https://ci.example.org/7");
    expect(text).toContain("Push a fix, or comment /retest.");
    expect(text).toMatch(/Refused wes \/lgtm on \w+ 40 minutes ago You can't \/lgtm your own/);
  });

  it("show the queue in its order, its candidates' runs, and a frozen queue that is empty", async () => {
    const { text, links } = await visit("/repos/harbour/tide/queue");
    expect(text).toMatch(
      /Place 1 .*#405 Testing .*about 9 minutes.* Place 2 .*#409.* Place 3 .*#403 Set aside .*go\.mod/,
    );
    expect(text).toContain("unit: Passed e2e: Waiting");
    expect(links).toContain("/repos/harbour/tide/runs/0/e2e-1");
    expect(text).toMatch(/Into release-1\.4 mira froze this queue 3 hours ago ?: 1\.4\.2 is being cut/);
  });

  it("give no time for a freeze that was recalled from GitHub", async () => {
    const repo = await pages.note("secret-ice");
    await savePulls(redis.client, repo, [{ overview: overview(1, "A change") }]);
    const recalled = { frozen: true, at: 0, id: 0, by: "A maintainer" };
    await withLease(redis.client, "seed", 60_000, (lease) =>
      new MergeQueueStore(redis.client).setFreeze(lease, repo, "main", recalled),
    );
    const { text } = await visit("/repos/harbour/secret-ice/queue", "ada");
    expect(text).toContain("A maintainer froze this queue Nothing lands");
  });

  it("show environments with their links and expiry, and the line for a cluster", async () => {
    const { text, links } = await visit("/repos/harbour/tide/staging");
    expect(text).toMatch(
      /Environments 3 .*#408 Failed .*didn't become ready.*#412 Running .*Expires if idle in 24 hours \d{4}-\d\d-\d\d \d\d:\d\d/,
    );
    expect(text).toMatch(/Waiting for a cluster 1 .*#406 Number 1 in line/);
    expect(links).toContain("https://412.staging.example.org/");
  });

  it("rank flakes and plot them by UTC day", async () => {
    const { text } = await visit("/repos/harbour/tide/flakes");
    expect(text).toMatch(
      /18 in all.*Flakiest jobs 2 .*e2e.*15 flakes.*unit.*3 flakes Flakiest tests 3 Berth.*11 flakes/,
    );
    const times = ["02-28T23:59", "03-01T00:00", "03-01T23:59"].map((time) => Date.parse(`2026-${time}Z`));
    expect(byDay(times, 2, Date.parse("2026-03-02T08:00Z"))).toEqual([
      { name: "Feb 28", count: 1 },
      { name: "Mar 1", count: 2 },
      { name: "Mar 2", count: 0 },
    ]);
  });

  it("give the commands as the repository has configured them, without asking GitHub at each view", async () => {
    const { text } = await visit("/repos/harbour/tide/commands");
    const [on, off] = text.split("Not available here");
    expect(on).toMatch(/\/rebase \[autosquash\] [^:]*Who: admin/);
    expect(on).toContain("/kind NAME");
    expect(off).toContain("/hold [reason] This repository has turned it off");
    expect(off).toContain("No generators are configured.");
    const calls = async () => (await (await fetch(`${stage.playground.git}/_playground/requests`)).json()).length;
    const before = await calls();
    await visit("/repos/harbour/tide/commands");
    expect(await calls()).toBe(before);
    expect((await visit("/repos/harbour/quiet/commands")).text).toContain("The configuration is broken");
  });

  it.each([
    ["", "No open pull requests"],
    ["/queue", "Nothing is queued"],
    ["/staging", "Nothing is staged"],
    ["/schedules", "No scheduled jobs"],
    ["/tags", "No tags have started jobs"],
    ["/flakes", "No flakes"],
  ])("say so when '%s' is empty", async (section, words) => {
    expect((await visit(`/repos/harbour/quiet${section}`)).text).toContain(words);
  });

  it.each([
    "/mine",
    ...SECTIONS.map((section) => `/repos/harbour/secret-plans${section}`),
    `/repos/harbour/tide?q=${encodeURIComponent(HOSTILE)}`,
    "/repos/harbour/tide/commands",
    "/repos/harbour/quiet/commands",
  ])("keep other people's text as text, with nothing inline, on %s", async (path) => {
    const { html, links } = await visit(path, "ada");
    expect(html).toContain("&lt;img src=x");
    expect(html).not.toMatch(/<img|<script|<style| style=|"'>/);
    expect(links.filter((link) => !/^(\/[^/]|\/$|#|https?:\/\/)/.test(link))).toEqual([]);
  });

  it("offer sign-in on a page that isn't there, and return to it", async () => {
    const { status, text, links } = await visit("/repos/harbour/tide/pulls/7?x=1");
    expect(status).toBe(404);
    expect(text).not.toContain("harbour");
    expect(links).toContain("/sign-in?next=%2Frepos%2Fharbour%2Ftide%2Fpulls%2F7%3Fx%3D1");
  });

  it("serve a stylesheet that may be kept for good, whose colours have AA contrast in light and dark", async () => {
    const path = (await visit("/")).links.find((link) => link.endsWith(".css"));
    const { headers, html: css } = await visit(path);
    expect(headers.get("cache-control")).toContain("immutable");
    expect((await visit("/assets/000000000000/base.css")).status).toBe(404);

    const pairs = ["text", "muted", "accent", "good", "bad", "warn"].flatMap((ink) =>
      ["bg", "surface", "sunken", ...(["text", "muted"].includes(ink) ? ["bad-bg", "warn-bg"] : [`${ink}-bg`])].map(
        (paper) => [ink, paper],
      ),
    );
    for (const scheme of [0, 1]) {
      const light = (name) => luminance([...css.matchAll(new RegExp(`--${name}: #(\\w{6})`, "g"))][scheme][1]) + 0.05;
      for (const [ink, paper] of [...pairs, ["on-accent", "accent"]])
        expect(Math.max(light(ink) / light(paper), light(paper) / light(ink)), `${ink} on ${paper}`).toBeGreaterThan(
          4.5,
        );
    }
  });
});

function luminance(hex) {
  const linear = (value) => (value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4);
  const [red, green, blue] = [...Buffer.from(hex, "hex")].map((byte) => linear(byte / 255));
  return 0.2126 * red + 0.7152 * green + 0.0722 * blue;
}

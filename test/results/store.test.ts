import { execFile } from "node:child_process";
import { mkdtempSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import fc from "fast-check";
import { expect, test } from "vitest";
import { resultUrls } from "../../src/policy/runs/result-urls.ts";
import { layArtifactsOver, readPatch, storeResults } from "../../src/results/index.ts";
import { chunks, KEY, setUp, tarOf } from "./support.ts";

const MB = 1024 * 1024;

test("secrets are masked in the log, in artifacts and in their names", async () => {
  const { store, read } = setUp();
  const files = { "./hunter2/env.txt": "TOKEN=hunter2" };
  const { stored } = await store({ log: "\x1b[31mas hunter2\x1b[0m\r\n", files, secrets: ["hunter2"], size: 3 });
  expect(stored.logTail).toBe("as ***");
  expect(await read("log")).toBe("\x1b[31mas ***\x1b[0m\r\n");
  expect(await read("artifacts/***/env.txt")).toBe("TOKEN=***");
});

test("a log past its cap keeps its start and its end, and no piece of a secret at either cut", async () => {
  const { store, read } = setUp({ SLIPWAY_MAX_LOG_MB: "1" });
  const log = `first\n${"QWXZQJXZWQJZ\n".repeat(200_000)}last\n`;
  const { stored } = await store({ log, secrets: ["QWXZQJXZWQJZ"] });
  const kept = await read("log");
  expect(kept).toMatch(/^first\n[*\n]+\[slipway: .* left out here\][*\n]+last\n$/);
  expect(stored).toMatchObject({ logBytes: log.length, notes: [expect.stringContaining("over the cap of 1 MB")] });
  expect(stored.logTail).toBe(`${"***\n".repeat(99)}last`);
});

test("a log that just fits is whole, and its tail is small", async () => {
  const { store, read } = setUp({ SLIPWAY_MAX_LOG_MB: "1" });
  const log = "é".repeat(MB / 2);
  const { stored } = await store({ log, size: 9999 });
  expect((await read("log")) === log).toBe(true);
  expect([stored.logTail, stored.notes]).toEqual(["é".repeat(8000), []]);
});

test("a 200 MB log adds under 100 MB of memory", async () => {
  const script = fileURLToPath(new URL("long-log.ts", import.meta.url));
  const { stdout } = await promisify(execFile)(process.execPath, ["--import", "tsx", script, setUp().settings.dataDir]);
  const { logMb, addedMb } = JSON.parse(stdout);
  expect(logMb).toBe(200);
  expect(addedMb).toBeLessThan(100);
});

test("links, devices, clashing names and paths that lead out are left out", async () => {
  const { store, settings } = setUp();
  const names = ["ok", "../out", "/abs", "a/../../b", "ok/under", "./ok", "new\nline", "x".repeat(300)];
  const tar = await tarOf(Object.fromEntries(names.map((name) => [name, "content"])), [
    { name: "soft", type: "symlink", linkname: ".." },
    { name: "hard", type: "link", linkname: "ok" },
    { name: "pipe", type: "fifo" },
    { name: "folder", type: "directory" },
  ]);
  const { stored } = await store({ tar });
  expect(stored.notes).toEqual([expect.stringMatching(/links.*: 10\.$/)]);
  expect(readdirSync(`${settings.dataDir}/results/runs/${KEY}/artifacts`)).toEqual(["ok"]);
  expect(readdirSync(`${settings.dataDir}/results/incoming`)).toEqual([]);
});

test("artifacts over the caps are left out, and a report among them is still read", async () => {
  const { store } = setUp({ SLIPWAY_MAX_ARTIFACTS_MB: "1", SLIPWAY_MAX_ARTIFACT_FILES: "2" });
  const files = { big: Buffer.alloc(2 * MB), a: "", b: "b", "c.xml": '<testsuite><testcase name="t"/></testsuite>' };
  const { stored, passedTests } = await store({ files });
  expect(stored).toMatchObject({ artifactCount: 2, notes: [expect.stringContaining("1 MB and 2 files: 2.")] });
  expect(passedTests).toEqual(["t"]);
});

test("an archive without end is given up", async () => {
  const { storage } = setUp({ SLIPWAY_MAX_ARTIFACTS_MB: "1" });
  const entry = (await tarOf({ big: Buffer.alloc(2 * MB) })).subarray(0, -1024);
  async function* artifacts() {
    for (;;) yield* chunks(entry);
  }
  const sources = { log: chunks(""), artifacts: artifacts(), secrets: [] };
  const { stored } = await storeResults(storage, KEY, sources, { isPublic: true });
  expect(stored.notes[0]).toContain("far over the cap");
});

test("an archive that is cut anywhere keeps its whole files", async () => {
  const { store } = setUp();
  const tar = await tarOf({ a: "a".repeat(512), "b.xml": "b".repeat(2048) });
  const property = fc.asyncProperty(fc.integer({ min: 1025, max: 3583 }), async (length) => {
    const { stored } = await store({ tar: tar.subarray(0, length), size: 300 });
    expect(stored.artifactCount).toBe(1);
    expect(stored.notes).toEqual(["Not all artifacts were read: their archive is damaged."]);
  });
  await fc.assert(property, { seed: 1, numRuns: 20, examples: [[1536]] });
  expect((await store({ tar: Buffer.alloc(2000, "junk") })).stored.notes).toHaveLength(1);
  expect((await store({ tar: Buffer.alloc(0) })).stored.notes).toEqual([]);
});

test("a source that fails is an error to retry, and leaves what was stored", async () => {
  const { store, storage, read } = setUp();
  await store({ log: "first" });
  async function* artifacts() {
    yield (await tarOf({ a: "a".repeat(2000) })).subarray(0, 900);
    throw new Error("connection lost");
  }
  const sources = { log: chunks("second"), artifacts: artifacts(), secrets: [] };
  await expect(storeResults(storage, KEY, sources, { isPublic: true })).rejects.toThrow("connection lost");
  expect(await read("log")).toBe("first");
});

test.each([
  ["is over the cap", "x".repeat(MB + 1)],
  ["holds a Secret", "+token: hunter2"],
])("a patch that %s isn't kept", async (reason, patch) => {
  const { store, storage } = setUp({ SLIPWAY_MAX_PATCH_MB: "1" });
  const { stored } = await store({ patch, secrets: ["hunter2"] });
  expect(stored).toMatchObject({ hasPatch: false, notes: [expect.stringContaining(reason)] });
  expect(await readPatch(storage, KEY)).toBeUndefined();
});

test("nothing that is served can run as the site", async () => {
  const { store, get, read } = setUp();
  await store({ log: "<script>", files: { "<img src=x>.html": "<script>", "a.xml": "<svg/>" } });
  const types = { log: "text/plain", "artifacts/a.xml": "text/plain", "artifacts/<img src=x>.html": "octet-stream" };
  for (const [path, type] of Object.entries(types)) {
    const response = await get(path);
    expect(Object.fromEntries(response.headers)).toMatchObject({
      "content-type": expect.stringContaining(type),
      "x-content-type-options": "nosniff",
      "content-security-policy": expect.stringMatching(/^sandbox /),
    });
    expect(await response.text()).toMatch(/^</);
  }
  expect(await read("artifacts/")).toContain('/artifacts/%3Cimg%20src%3Dx%3E.html">&lt;img src=x&gt;.html</a>');
});

test("only a run's log and artifacts have an address, and a private one's only where people can sign in", async () => {
  const { store, get, settings } = setUp({ SLIPWAY_PUBLIC_URL: "https://ci.example.org/" });
  const run = { log: "log", files: { a: "a" }, patch: "patch" };
  expect(resultUrls(settings, (await store(run)).stored).log).toBe(`https://ci.example.org/results/${KEY}/log`);
  for (const path of ["patch", "manifest.json", "artifacts/..%2Fpatch", "artifacts/%zz", "artifacts/b", ""]) {
    expect((await get(path)).status).toBe(404);
  }
  expect((await get("log", `..%2Fruns%2F${KEY}`)).status).toBe(404);

  const { stored } = await store({ ...run, isPublic: false });
  expect(resultUrls(settings, stored)).toBeUndefined();
  expect(resultUrls({ ...settings, signIn: {} }, stored).log).toBe(`https://ci.example.org/results/${KEY}/log`);
});

test("artifacts laid over a checkout replace its links rather than follow them", async () => {
  const { settings, storage, store } = setUp();
  const [root, outside] = ["checkout", "outside"].map((name) => mkdtempSync(join(settings.dataDir, name)));
  writeFileSync(join(outside, "b.yaml"), "untouched");
  symlinkSync(outside, join(root, "config"));
  symlinkSync(join(outside, "b.yaml"), join(root, "b.yaml"));
  await store({ files: { "config/a.yaml": "made", "b.yaml": "made too" } });

  expect(await layArtifactsOver(storage, KEY, root)).toBe(true);
  const read = (...path) => readFileSync(join(...path), "utf8");
  expect([read(root, "config/a.yaml"), read(root, "b.yaml")]).toEqual(["made", "made too"]);
  expect([readdirSync(outside), read(outside, "b.yaml")]).toEqual([["b.yaml"], "untouched"]);
  expect(await layArtifactsOver(storage, "7-expired", root)).toBe(false);
});

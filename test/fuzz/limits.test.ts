// Input at and just past each reader's limits, and the faults that fuzzing has found.
import { Readable } from "node:stream";
import { buffer, text as readText } from "node:stream/consumers";
import { Hono } from "hono";
import { describe, expect, it, vi } from "vitest";
import { loadConfig } from "../../src/config/load.ts";
import { readYamlFile } from "../../src/config/yaml-file.ts";
import { CONFIG_SCHEMA } from "../../src/jobs/features.ts";
import { maskStream, maskText, secretForms } from "../../src/lib/masking.ts";
import { plain, problemText } from "../../src/lib/text/markdown.ts";
import { parseManifests } from "../../src/manifests/kubernetes-yaml.ts";
import { validateOwnersFile } from "../../src/policy/owners/index.ts";
import { TestReports } from "../../src/results/test-reports.ts";
import { commandsPage } from "../../src/web/pages/commands.ts";
import { assertFits, KINDS } from "./comments.ts";
import { messages } from "./messages.ts";

const lines = (count, line) => Array.from({ length: count }, (_, index) => `${line(index)}\n`).join("");
const nested = (depth) => "[".repeat(depth) + "]".repeat(depth);
const causes = (problems) => problems.map(({ cause }) => cause).join(" ");
function thrownBy(read) {
  try {
    read();
    return "";
  } catch (error) {
    return `${causes(error.problems)} ${error.problems[0].detail ?? ""}`;
  }
}

const yaml = (file) => thrownBy(() => readYamlFile("a.yml", Buffer.from(file)));
const config = async (file) =>
  causes((await loadConfig(CONFIG_SCHEMA, { owner: "harbour", repo: "tide" }, async () => Buffer.from(file))).problems);
const owners = (file, path = "OWNERS") => causes(validateOwnersFile(path, Buffer.from(file)).problems);
const manifest = (rest) =>
  thrownBy(() => parseManifests(`apiVersion: v1\nkind: Pod\nmetadata: {name: a}\n${rest}`, "a.yml", 1e7));
async function junit(inner) {
  const reports = new TestReports([]);
  await buffer(reports.reading("a.xml", Readable.from([Buffer.from(`<testsuite>${inner}</testsuite>`)])));
  return reports.notes.join();
}
const LARGE = `jobs: {unit: {image: a, run: ${"a".repeat(70_000)}}}\n`;
const aliases = (count, value = "1") => `a: &a ${value}\nb: [${"*a, ".repeat(count)}]`;

describe("a limit admits its figure and refuses one more", () => {
  it.each([
    ["YAML's size", 1024 * 1024, (n) => yaml("#".repeat(n)), "larger than 1024 KB"],
    ["YAML's nesting", 64, (n) => yaml(nested(n)), "nested more than 64 deep"],
    ["nesting through an alias", 62, (n) => yaml(aliases(1, nested(n))), "line 2: Values are nested"],
    ["aliases", 1000, (n) => yaml(aliases(n)), "Excessive alias"],
    ["what aliases copy", 16, (n) => yaml(aliases(n, "x".repeat(65_000))), "Excessive alias"],
    ["branch patterns", 50, (n) => config(`branches:\n${lines(n, (i) => `  b${i}: {}`)}`), "more than 50 patterns"],
    [
      "those of a large file",
      4,
      (n) => config(`${LARGE}branches:\n${lines(n, (i) => `  b${i}: {jobs: {}}`)}`),
      "4 patterns",
    ],
    [
      "those that leave its jobs alone",
      50,
      (n) => config(`${LARGE}branches:\n${lines(n, (i) => `  b${i}: {}`)}`),
      "50 patterns",
    ],
    ["jobs", 2000, (n) => config(`jobs:\n${lines(n, (i) => `  j${i}: {image: a, run: a}`)}`), "more than 2000 jobs"],
    ["a manifest's nesting", 99, (n) => manifest(`a: ${nested(n)}`), "nesting exceeded"],
    ["a filter", 4096, (n) => owners(`filters:\n  ? ${"a".repeat(n)}\n  : {}`), "longer than 4096"],
    ["repeats", 12, (n) => owners(`filters:\n${lines(n, (i) => `  ${(i + 10).toString(36)}a{1000}: {}`)}`), "100000"],
    ["CODEOWNERS", 3 * 1024 ** 2, (n) => owners(" ".repeat(n), "CODEOWNERS"), "larger than 3 MB"],
    ["its patterns", 4096, (n) => owners(`${"a".repeat(n)} @ada`, "CODEOWNERS"), "a pattern this long"],
    ["JUnit's nesting", 63, (n) => junit("<a>".repeat(n) + "</a>".repeat(n)), "nested too deeply"],
    ["its attributes", 64, (n) => junit(`<a ${lines(n, (i) => `a${i}="1"`)}/>`), "too many attributes"],
    ["a manifest's aliases", 1000, (n) => manifest(aliases(n)), "expand too far"],
  ])("%s", async (_, most, read, refusal) => {
    expect(await read(most)).toBe("");
    expect(await read(most + 1)).toContain(refusal);
  });

  it("in the same words where the parser runs out of stack", () => {
    expect(yaml("[".repeat(5000))).toContain("nested more than 64 deep");
  });
});

describe("comments", () => {
  it("fit GitHub's size when every text and every list is long", () => {
    const all = messages("界@".repeat(1600), "https://ci.test/", 31);
    for (const kind of KINDS) assertFits(kind, all[kind]());
  });

  it("keep the remedy of a long cause", () => {
    expect(problemText({ cause: "a".repeat(70_000), remedy: "Do this." })).toMatch(/^a{1499}… Do this\.$/);
  });

  it("give no command behind control characters, and no reference as GH-1", () => {
    expect(plain(" \x01 /merge")).toBe(" /\u200bmerge");
    expect(plain("GH-1")).toBe("GH-\u200b1");
  });
});

it("masks a secret that colour codes split, wherever the stream is cut", async () => {
  const log = "é \x1b[1mkey\x1b[m=hun\x1b[01;31m\x1b[Kter\x1b[m\x1b[K2! \x1b[32mok\n";
  const masked = "é \x1b[1mkey\x1b[m=***! \x1b[32mok\n";
  expect(maskText(log, ["hunter2"])).toBe(masked);
  const bytes = Buffer.from(log);
  for (let at = 0; at < bytes.length; at++) {
    const chunks = Readable.from([bytes.subarray(0, at), bytes.subarray(at)]);
    expect(await readText(maskStream(chunks, secretForms(["hunter2"])))).toBe(masked);
  }
});

it("doesn't ask GitHub again for each visit to the commands page after a read has failed", async () => {
  const repo = vi.fn(() => Promise.reject(new Error("GitHub is down")));
  const app = new Hono()
    .use((context, next) => {
      context.set("repo", { repoId: 1 });
      context.set("visitor", [{ key: "192.0.2.1", share: 1 }]);
      return next();
    })
    .get("/", commandsPage({ github: { repo } }))
    .onError((_, context) => context.text("", 500));
  expect([(await app.request("/")).status, (await app.request("/")).status]).toEqual([500, 500]);
  expect(repo).toHaveBeenCalledOnce();
});

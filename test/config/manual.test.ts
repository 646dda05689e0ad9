import { existsSync, readdirSync, readFileSync } from "node:fs";
import { Ajv } from "ajv";
import { describe, expect, it } from "vitest";
import { parse, stringify } from "yaml";
import { generatedFiles, inRepository } from "../../scripts/docs/generated.ts";
import { keysBelow } from "../../scripts/docs/key-reference.ts";
import { parseGrants } from "../../src/config/grants.ts";
import { jsonSchemaText } from "../../src/config/json-schema.ts";
import { outlineOf } from "../../src/config/outline.ts";
import { validateConfig, validatePartOfConfig, wording } from "../../src/config/validate.ts";
import { readYamlFile } from "../../src/config/yaml-file.ts";
import { CONFIG_SCHEMA } from "../../src/jobs/features.ts";

const read = (path) => readFileSync(inRepository(path), "utf8");
const fileOf = (text) => [readYamlFile("example", Buffer.from(text))];
const editor = new Ajv({ allowUnionTypes: true }).compile(JSON.parse(jsonSchemaText(CONFIG_SCHEMA)));
const complaints = (value) => (editor(value) ? [] : editor.errors);
const keys = keysBelow(outlineOf(CONFIG_SCHEMA), "");

it.each(generatedFiles())("%s is up to date", (path, text) => {
  // Biome lays the JSON out afterwards.
  const content = path.endsWith(".json") ? JSON.parse : String;
  expect(content(read(path)), `${path} is stale. Run \`npm run docs\`.`).toEqual(content(text));
});

const pages = [
  ...["README.md", "CONTRIBUTING.md", "SECURITY.md"],
  ...readdirSync(inRepository("docs"), { recursive: true }).map((name) => `docs/${name}`),
].filter((page) => page.endsWith(".md"));

it.each([...pages, "CHANGELOG.md"])("every link in %s leads to a file and a heading that exist", (page) => {
  const anchorsOf = (url) =>
    [...readFileSync(url, "utf8").matchAll(/^#+ (.*)/gm)].map(
      ([, heading]) =>
        `#${heading
          .toLowerCase()
          .replace(/[^\w -]/g, "")
          .replaceAll(" ", "-")}`,
    );
  const broken = [...read(page).matchAll(/\]\((?!https?:)([^)\s]+)\)/g)]
    .map(([, target]) => target)
    .filter((target) => {
      const url = new URL(target, inRepository(page));
      return !existsSync(url) || (url.hash && !anchorsOf(url).includes(url.hash));
    });
  expect(broken).toEqual([]);
});

describe("the manual's examples", () => {
  const examples = pages.flatMap((page) =>
    [...read(page).matchAll(/^( *)```ya?ml\n([\s\S]*?)^\1```/gm)].map(([, , text]) => ({ page, text })),
  );
  const has = (text, names) => names.some((name) => new RegExp(`^${name}:`, "m").test(text));
  const tops = keys.map(({ name }) => name).filter((name) => !name.includes("."));
  // An OWNERS file has `labels` too, and the chart's values have `staging`.
  const configs = examples.filter(({ text }) => has(text, tops) && !has(text, ["approvers", "grants"]));
  const grants = examples.filter(({ text }) => has(text, ["repositories"]));

  it.each(configs)("a configuration in $page is valid, to Slipway and to an editor", ({ text }) => {
    expect(() => validateConfig(CONFIG_SCHEMA, fileOf(text))).not.toThrow();
    expect(complaints(parse(text))).toEqual([]);
  });

  it.each(grants)("a grant in $page is valid", ({ text }) => {
    expect(parseGrants("example", Buffer.from(text)).repositories).not.toEqual({});
  });

  it("grant each recipe what it asks for", () => {
    const inRecipes = ({ page }) => page === "docs/using/configuration.md";
    const recipes = configs.filter(inRecipes).map(({ text }) => validateConfig(CONFIG_SCHEMA, fileOf(text)));
    expect(recipes).toHaveLength(2);
    for (const [index, { jobs, codegen, staging }] of recipes.entries()) {
      const [grant] = Object.values(
        parseGrants("example", Buffer.from(grants.filter(inRecipes)[index].text)).repositories,
      );
      const runs = [...Object.values(jobs), ...Object.values(codegen)];
      expect(runs.flatMap(({ capabilities }) => capabilities)).toEqual(grant.capabilities);
      expect(runs.flatMap(({ secrets }) => secrets.map(({ name }) => name))).toEqual(grant.secrets);
      expect(Object.values(staging.images)).toEqual([expect.stringContaining(`${grant.staging.registries[0]}/`)]);
    }
  });
});

describe("the JSON Schema", () => {
  const at = (path, value) =>
    path
      .split(".")
      .reduceRight(
        (inner, step) => ({ [step.replace(/^<name>$/, "x").replace("[]", "")]: step.endsWith("[]") ? [inner] : inner }),
        value,
      );

  it("takes a file with every section, in short forms and long", () => {
    const text = read("test/fixtures/whole-config.yml");
    expect(validateConfig(CONFIG_SCHEMA, fileOf(text), "release-1").jobs.unit.image).toBe("golang:1.24");
    expect(complaints(parse(text))).toEqual([]);
    expect(complaints(null)).toEqual([]);
  });

  it("takes whatever Slipway takes, key by key, and on a branch", () => {
    const scalars = [null, true, false, "off", "write", "rbac", "push", "5m", "name", "/path", "A_B", 1, 1.5];
    const values = [...scalars, [], {}, ...scalars.flatMap((each) => [[each], { x: each }, { x: [each] }])];
    // All commands share one schema, and generators have the keys of jobs.
    const taken = keys
      .filter(({ name }) => !/^(commands\.(?!lgtm)|codegen\.)/.test(name))
      .flatMap(({ name }) => values.map((value) => at(name, value)))
      .filter(
        (file) =>
          CONFIG_SCHEMA.safeParse(file, { error: wording }).error?.issues.every(({ message }) =>
            /^is required/.test(message),
          ) ?? true,
      )
      .filter((file) => !file.branches);
    expect(taken.length).toBeGreaterThan(keys.length);
    const onBranch = taken
      .filter((file) => !("_extends" in file || "branches" in file))
      .map((file) => ({ branches: { main: file } }));
    expect([...taken, ...onBranch].filter((file) => !editor(file))).toEqual([]);
  });

  it("flags an unknown key in every section", () => {
    const sections = keys.filter(({ shape }) => shape.type === "section").map(({ name }) => `${name}.`);
    const files = [
      "",
      "jobs.x.",
      "jobs.x.secrets[].",
      "jira.branches.x.",
      "branches.x.",
      "branches.x.merge.",
      ...sections,
    ].map((path) => at(`${path}typo`, 1));
    expect(files.filter((file) => editor(file))).toEqual([]);
  });

  it.each([
    { commands: { rebase: "owner" } },
    { approval: { lgtm: -1 } },
    { merge: { queue: { batch: 33 } } },
    { merge: { auto: "yes" } },
    { jobs: { unit: { on: "nightly" } } },
    { jobs: { unit: { timeout: 30 } } },
    { jobs: { "a b": {} } },
    { jobs: { unit: "on" } },
    { jira: { targetVersion: 4.1 } },
    { branches: { main: { _extends: "base" } } },
  ])("refuses %j, as Slipway does", (file) => {
    expect(() => validatePartOfConfig(fileOf(stringify(file)))).toThrow();
    expect(editor(file)).toBe(false);
  });
});

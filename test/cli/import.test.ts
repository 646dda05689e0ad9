import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { beforeAll, describe, expect, test } from "vitest";
import { parse, stringify } from "yaml";
import { planImport } from "../../src/cli/import/plan/index.ts";
import { configFile, pluginsFile } from "../../src/cli/import/plan/prow-config.ts";
import { jobFile } from "../../src/cli/import/plan/prow-jobs.ts";
import { todoOf } from "../../src/cli/import/plan/report.ts";
import { validateConfig } from "../../src/config/validate.ts";
import { readYamlFile } from "../../src/config/yaml-file.ts";
import { CONFIG_SCHEMA } from "../../src/jobs/features.ts";
import { slipway, useFolders } from "../support/cli.ts";
import { compareWithProw } from "../support/prow-comparison.ts";

const PROW = fileURLToPath(new URL("../fixtures/prow", import.meta.url));
const folder = useFolders();
const importing = (from, out, ...more) =>
  slipway(from, [
    "import",
    "prow",
    "--config",
    join(from, "config.yaml"),
    "--jobs",
    join(from, "jobs"),
    "--out",
    out,
    ...more,
  ]);

describe("importing an installation", () => {
  let out;
  let account;
  const plugins = ["--plugins", join(PROW, "plugins.yaml")];
  const text = (path) => readFileSync(join(out, path), "utf8");
  const configOf = (repo, branch) =>
    validateConfig(CONFIG_SCHEMA, [readYamlFile(repo, readFileSync(join(out, repo, "slipway.yml")))], branch);
  const compared = () => compareWithProw(join(PROW, "config.yaml"), out, account, ["docs/a.md", "api/a.go", "go_mod"]);
  beforeAll(async () => {
    out = await folder();
    const { code, stdout, stderr } = await importing(PROW, out, ...plugins, "--json");
    expect({ code, stderr }).toEqual({ code: 0, stderr: "" });
    account = JSON.parse(stdout);
  });

  test("accounts for every job and plugin", () => {
    const verdicts = account.jobs.map(({ name, repo, imported, notes }) => [
      name.slice(0, 21),
      repo,
      imported,
      notes.join(" "),
    ]);
    expect(verdicts).toEqual([
      ["pull-crane-unit", "harbour/crane", true, ""],
      ["pull-crane-unit", "harbour/crane", true, ""],
      ["pull-crane-end-to-end", "harbour/crane", true, ""],
      ["pull-crane-docs", "harbour/crane", true, "It reported nothing, and is now an optional check."],
      ["pull-crane-lab", "harbour/crane", false, expect.stringContaining("stays another CI's check")],
      ["pull-crane-pair", "harbour/crane", false, "It has several containers, and a job has one."],
      ["post-crane-release", "harbour/crane", true, expect.stringMatching(/job queue.*Slack/)],
      ["crane-nightly", "harbour/crane", true, ""],
      ["sweep-the-lab", "harbour/ci", true, expect.stringContaining("belonged to no repository")],
    ]);
    const ofCrane = account.plugins.filter(({ repo }) => repo === "harbour/crane");
    expect(ofCrane).toHaveLength(8);
    expect(ofCrane.filter(({ imported }) => !imported).map(({ name }) => name)).toEqual(["pony"]);
    expect(text("report.md")).toContain(
      "- 1 job left out. It has several containers, and a job has one.\n  `pull-crane-pair`",
    );
  });

  test("gives each job Prow's pod and triggers, and a comparison that can tell", () => {
    expect(compared()).toMatchObject({ jobs: 7, differences: [] });

    const [file, grants] = [text("harbour/crane/slipway.yml"), text("grants.yml")];
    writeFileSync(
      join(out, "harbour/crane/slipway.yml"),
      file.replace("make release", "make it").replace("|go.mod", ""),
    );
    writeFileSync(join(out, "grants.yml"), grants.replace("privileged: true", "privileged: false"));
    expect(compared().differences.map(({ what }) => what)).toEqual(["rights", "trigger main,go_mod", "command"]);
    writeFileSync(join(out, "harbour/crane/slipway.yml"), file);
    writeFileSync(join(out, "grants.yml"), grants);
  });

  test("keeps schedules, tags, limits and timeouts", () => {
    const { jobs } = configOf("harbour/crane");
    expect(jobs["crane-nightly"]).toMatchObject({
      on: ["schedule"],
      cron: "30 3 * * *",
      branches: ["release-1.0"],
      timeout: 5400,
    });
    expect(jobs["post-crane-release"]).toMatchObject({
      on: ["push", "tag"],
      tags: ["regex:^v\\d+"],
      concurrency: { group: "lab", max: 2 },
    });
    expect(Object.values(jobs).find(({ check }) => check === "ci/e2e")).toMatchObject({
      timeout: 9000,
      concurrency: { max: 3 },
    });
    expect(configOf("harbour/ci").jobs["sweep-the-lab"]).toMatchObject({ every: 6 * 3600, workdir: "image" });
  });

  test("grants each repository what its jobs had, and pull requests only what presubmits had", () => {
    expect(parse(text("grants.yml")).repositories).toEqual({
      "harbour/ci": { afterMerge: { pods: ["sweeper"] } },
      "harbour/crane": {
        pods: ["plain", "privileged-large"],
        secrets: ["lab-key", "lab-login"],
        capabilities: ["NET_ADMIN"],
        afterMerge: { pods: ["uploader-vault"], secrets: ["vault/bucket", "vault/lab-login"] },
      },
    });
  });

  test("turns Tide's queries into the gate and the queue, and merges nothing that Tide wouldn't", () => {
    expect(configOf("harbour/crane", "main")).toMatchObject({
      labels: {
        block: ["do-not-merge", "do-not-merge/*", "needs-kind"],
        needs: [{ label: "needs-kind", unless: ["regex:^kind/"] }],
      },
      approval: { lgtm: 1, owners: "on", authorApproves: false },
      commits: { signOff: true },
      merge: {
        auto: true,
        method: "squash",
        queue: { batch: 4 },
        requiredChecks: ["pull-crane-lab"],
        ignoreChecks: ["tide"],
      },
    });
    expect(configOf("harbour/crane", "release-1.0").merge.method).toBe("merge");
    const unmerged = { commands: { merge: "off" }, merge: { auto: false } };
    expect(configOf("harbour/crane", "frozen")).toMatchObject(unmerged);
    expect(configOf("harbour/archive", "main")).toMatchObject(unmerged);
    expect(configOf("harbour/.github", "main")).toMatchObject({
      merge: { auto: true },
      approval: { authorApproves: true },
      jobs: {},
    });
    expect(text("report.md")).toMatch(/by `tidy-bot` is left out.*milestone `v2` is left out/s);
  });

  test("doesn't replace a file that was edited since, unless forced", async () => {
    writeFileSync(join(out, "grants.yml"), "repositories: {}\n");
    expect(await importing(PROW, out, ...plugins)).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("--force"),
    });
    expect(text("grants.yml")).toBe("repositories: {}\n");
  });
});

test.concurrent("names each fault's file and line, and writes nothing", async () => {
  const from = await folder({
    "config.yaml": "\ufefftide: {}\r\n",
    "jobs/a.yaml": "presubmits:\n  harbour/crane:\n  - name: unit\n    run_if_changed: (?<=a)b\n",
    "jobs/b.yml": "periodics:\n- name: one\n\tcron: x\n",
    "jobs/c.yaml": "periodics:\n- name: one\n  interval: daily\n",
    "jobs/d.yaml": "periodics:\n- cron: x\n",
  });
  const { code, stderr } = await importing(from, join(from, "out"));
  expect(code).toBe(2);
  expect(stderr).toMatch(
    /a.yaml` line 4: `run_if_changed` must be an RE2.*b.yml` is not valid YAML at line 3.*c.yaml` line 3: `interval`/s,
  );
  expect(stderr).toMatch(/line 3. The parser says: tab.*d.yaml` line 2: `name` is required/s);
  expect(existsSync(join(from, "out"))).toBe(false);
});

test.concurrent("fits 800 jobs in one short file, and writes none outside its folder", async () => {
  const env = Array.from({ length: 30 }, (_, index) => ({ name: `SETTING_${index}`, value: "shared by every job" }));
  const job = (index) => ({
    ...{ name: `lane-${index}`, decorate: true, always_run: true, labels: { "preset-lab": "true" } },
    spec: { containers: [{ image: `example.org/go:1.${index % 4}`, command: ["make", `lane-${index}`] }] },
  });
  const presubmits = { "harbour/crane": Array.from({ length: 800 }, (_, index) => job(index)), "../..": [job(0)] };
  const from = await folder({
    "config.yaml": stringify({ presets: [{ labels: { "preset-lab": "true" }, env }] }),
    "jobs/all.yaml": JSON.stringify({ presubmits }),
  });
  const { code, stdout } = await importing(from, join(from, "out/deep"));
  expect([code, stdout.split("\n")[0]]).toEqual([
    0,
    "Imported 800 of 801 pod jobs for 1 repository, 0 of them with a change.",
  ]);
  expect(readFileSync(join(from, "out/deep/harbour/crane/slipway.yml")).length).toBeLessThan(100_000);
  expect(existsSync(join(from, "slipway.yml"))).toBe(false);
});

describe("what could merge or run otherwise than in Prow", () => {
  const spec = { containers: [{ image: "go", command: ["make"] }] };
  function planned({ config, plugins = {}, ...jobs }) {
    const queries = [{ orgs: ["harbour"], labels: ["lgtm", "approved"] }];
    const read = configFile.parse({ decorate_all_jobs: true, ...config, tide: { queries, ...config?.tide } });
    const prow = {
      config: read,
      plugins: pluginsFile.parse(plugins),
      files: [{ name: "jobs.yaml", content: jobFile.parse(jobs) }],
    };
    const plan = planImport(prow);
    return { ...plan, todo: todoOf(prow, plan), crane: plan.repositories.find(({ repo }) => repo === "harbour/crane") };
  }
  const unit = { name: "unit", always_run: true, spec };
  const periodic = (more, ...refs) => ({
    periodics: [
      {
        name: "soak",
        cron: "0 3 * * *",
        spec,
        extra_refs: refs.map((ref) => ({ org: "harbour", repo: "crane", ...ref })),
        ...more,
      },
    ],
  });

  test("a check that one branch needs isn't ignored for another's sake", () => {
    const elsewhere = { name: "unit", agent: "jenkins", optional: true, branches: ["old"] };
    const tide = { context_options: { "optional-regex-contexts": ["^cover"] } };
    const { crane } = planned({ config: { tide }, presubmits: { "harbour/crane": [unit, elsewhere] } });
    expect(crane.config.merge.ignoreChecks).toEqual(["tide", "regex:^cover"]);
  });

  test.each([
    { plugins: { owners: { filenames: { harbour: { owners: "OUR_OWNERS" } } } } },
    { config: { owners_dir_denylist: { repos: { "harbour/crane": ["third_party"] } } } },
  ])("nothing merges where Prow reads other owners: %j", (given) => {
    const { crane } = planned({ ...given, presubmits: { "harbour/crane": [unit] } });
    expect([crane.config.merge.auto, crane.config.commands.merge]).toEqual([undefined, "off"]);
    expect(crane.notes[0]).toContain("Prow reads other owners");
  });

  test.each([
    [{ harbour: { other: "squash" } }, "merge"],
    [{ harbour: { crane: "squash" } }, "squash"],
    [{ harbour: { crane: { "release-.*": "squash" } }, "harbour/crane": "rebase" }, undefined],
  ])("the merge method of %j is %s", (methods, method) => {
    const { crane } = planned({ config: { tide: { merge_method: methods } }, presubmits: { "harbour/crane": [unit] } });
    expect([crane.config.merge.method, crane.notes.length]).toEqual([method, method ? 0 : 1]);
  });

  test("a periodic belongs where it starts, and waits for no branch that may be a tag", () => {
    const { jobs, crane } = planned(
      periodic({}, { repo: "docs", base_ref: "main" }, { base_ref: "stable", workdir: true }),
    );
    expect(jobs[0].repo).toBe("harbour/crane");
    expect(crane.config.jobs.soak).toMatchObject({ repos: ["harbour/docs@main", "harbour/crane@stable"] });
    expect(crane.config.jobs.soak.branches).toBeUndefined();
    expect(planned(periodic({}, { base_ref: "HEAD" })).crane.config.jobs.soak.branches).toBeUndefined();
  });

  test("what can't be followed is named", () => {
    expect(planned(periodic({ cron: "CRON_TZ=Asia/Tokyo 0 3 * * *" }, {})).jobs[0].notes[0]).toContain("time zone");
    expect(planned(periodic({}, { pulls: [{ number: 1 }] })).jobs[0].notes[0]).toContain("merges pull requests");
    const { todo } = planned({ config: { deck: {}, plank: { max_concurrency: 5 } }, plugins: { blockades: [] } });
    expect(todo).toContain("These settings are left out: `deck`, `plank.max_concurrency` and `blockades`.");
  });
});

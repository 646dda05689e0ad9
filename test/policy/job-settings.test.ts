import { describe, expect, test } from "vitest";
import { stringify } from "yaml";
import { parseGrants } from "../../src/config/grants.ts";
import { validateConfig } from "../../src/config/validate.ts";
import { readYamlFile } from "../../src/config/yaml-file.ts";
import { planCandidateWork } from "../../src/features/merge-queue/plan/candidate.ts";
import { CONFIG_SCHEMA } from "../../src/jobs/features.ts";
import { answersTo, appliesTo, asRehearsal, runDefinitions } from "../../src/policy/runs/definitions.ts";
import { confidentialFor, grantFor, refusalOf } from "../../src/policy/runs/grants.ts";
import { isPrivileged } from "../../src/policy/runs/pod-profiles.ts";
import { allot, claimOf } from "../../src/policy/runs/slots.ts";

const REPO = { owner: "harbour", repo: "crane", repoId: 1, installationId: 1 };
const read = (given) =>
  validateConfig(CONFIG_SCHEMA, [
    readYamlFile("slipway.yml", Buffer.from(typeof given === "string" ? given : stringify(given))),
  ]);
const job = (more) => ({ image: "go", run: "make", ...more });
const definitions = (jobs, branch = "main") =>
  runDefinitions(read({ jobs }), { ...REPO, sha: "a", pr: "1", namespace: "" }, branch);
const only = (keys) => definitions({ unit: job(keys) })[0];
function granting(grant, pods) {
  const file = parseGrants("grants.yml", Buffer.from(stringify({ repositories: { "harbour/*": grant }, pods })));
  return grantFor({ grants: file.repositories, podProfiles: file.pods }, REPO);
}

describe("fragments", () => {
  test("lie under a job's own keys, with variables and Secrets adding up", () => {
    const fragments = {
      go: { image: "go", paths: ["*.go"], env: { A: "1", B: "1" }, secrets: "one" },
      lab: { env: { B: "2" }, secrets: ["two", "one"], timeout: "1h" },
    };
    const { unit } = read({
      fragments,
      jobs: { unit: { use: ["go", "lab"], run: "make", paths: "*.md", env: { C: "3" } } },
    }).jobs;
    expect(unit).toMatchObject({ image: "go", paths: ["*.md"], env: { A: "1", B: "2", C: "3" }, timeout: 3600 });
    expect(unit.secrets.map(({ name }) => name)).toEqual(["one", "two"]);
  });

  test("have a fault named once, on their own line", () => {
    const file =
      "fragments:\n  go:\n    image: go\n    timeout: soon\njobs:\n  a: { use: go, run: x }\n  b: { use: go, run: x }\n";
    expect(() => read(file)).toThrow(/^`slipway.yml` line 4: `fragments.go.timeout` must be a duration[^\n]*$/);
    expect(() => read({ jobs: { a: job({ use: "og" }) } })).toThrow("which lack `og`");
  });

  test("can't make a small file huge", () => {
    const jobs = Object.fromEntries(Array.from({ length: 50 }, (_, index) => [`j${index}`, { use: "big" }]));
    expect(() => read({ fragments: { big: job({ run: "x".repeat(100_000) }) }, jobs })).toThrow("add more than 4 MB");
  });
});

describe("a job's check", () => {
  const jobs = {
    new: job({ name: "unit", check: "ci/{{name}}", branches: "regex:^(main|release-2)" }),
    old: job({ name: "unit", check: "ci/{{name}}", branches: "release-*" }),
    e2e: job({ needs: "old" }),
  };

  test("has the name that the job chooses, which jobs for other branches can share", () => {
    const [, old, e2e] = definitions(jobs, "release-1");
    expect([old.check, old.name, e2e.needs, answersTo(old, "unit")]).toEqual(["ci/unit", "unit", ["ci/unit"], true]);
    expect(asRehearsal(old).check).toBe("slipway/rehearsal/ci/unit");
  });

  test("is never that of another job on the same branch", () => {
    expect(definitions(jobs, "release-2").map(({ check }) => check)).toEqual([
      "ci/unit",
      "slipway/job/old",
      "slipway/job/e2e",
    ]);
    expect(() => read({ jobs: { a: job({ check: "ci", matrix: { go: [1, 2] } }) } })).toThrow("to a second job");
    expect(() => only({ check: "Slipway/gate" })).toThrow("doesn't start with `slipway/`");
  });
});

test("a job's check doesn't excuse another CI's of that name on a branch where the job doesn't run", () => {
  const all = definitions({ e2e: job({ check: "ci/e2e", branches: "main", paths: "api/" }) });
  const skipped = (branch) =>
    planCandidateWork({ branch, requiredChecks: ["ci/e2e"] }, all, { tree: "t", changedFiles: ["a"], proofs: [] })
      .skipped;
  expect([skipped("main"), skipped("release-1")]).toEqual([["ci/e2e"], []]);
});

test.each([
  [{ paths: "regex:go.mod" }, "main", "api/go_mod.txt", true],
  [{ paths: ["docs/", "regex:^a$"] }, "main", "docs/x", true],
  [{ paths: "!regex:\\.md$" }, "main", "a.md", false],
  [{ paths: "!regex:\\.md$" }, "main", "a.md.go", true],
  [{ branches: "regex:^release-\\d+$" }, "release-12", "a", true],
  [{ skipBranches: "regex:release" }, "old-release-1", "a", false],
  [{ branches: "main" }, "MAIN", "a", false],
])("%j on %s with %s changed applies: %s", (keys, branch, file, applies) => {
  expect(appliesTo(only(keys), branch, [file])).toBe(applies);
});

test.each([
  [{ paths: "regex:(?=a)" }, "must be an RE2 expression"],
  [{ command: ["make"] }, "can't go with `run`"],
  [{ run: null }, "`jobs.unit.run` is required"],
  [{ repos: [{ repo: "a/b", path: "../../etc" }] }, "must be a relative path"],
  [{ repos: "a/b@--upload-pack=x" }, "must be a branch"],
  [{ gopath: "example.org/a", repos: [{ repo: "a/b", path: "example.org/a/b" }] }, "in or around another"],
  [{ workdir: "a/b" }, "one of the job's `repos`"],
])("%j is refused", (keys, message) => expect(() => only(keys)).toThrow(message));

describe("pod profiles", () => {
  const pods = {
    arm: { nodeSelector: { arch: "arm" }, user: 1000, volumes: [{ mountPath: "/scratch", emptyDir: {} }] },
    docker: { privileged: true },
    host: { volumes: [{ mountPath: "/dev", hostPath: { path: "/dev" } }] },
    signer: { serviceAccountName: "signer", cluster: "vault" },
  };
  const on = (trigger, keys) => ({ ...only(keys), context: { trigger } });

  test("must be granted, and those for after the merge reach no pull request", () => {
    const grant = granting({ pods: "arm", secrets: "key", afterMerge: { pods: "signer" } }, pods);
    const refusal = (trigger, keys) => refusalOf(on(trigger, keys), grant, REPO)?.cause;
    expect([refusal("pull-request", { pod: "arm", secrets: "key" }), refusal("push", { pod: "signer" })]).toEqual([
      undefined,
      undefined,
    ]);
    for (const trigger of ["pull-request", "queue"])
      expect(refusal(trigger, { pod: "signer" })).toContain("pod profile `signer`");
    expect(refusal("push", { pod: "constructor" })).toContain("hasn't been granted");
    expect(refusal("push", { pod: "signer", secrets: "key" })).toContain("the Secret `vault/key`");
    expect(refusal("push", { pod: "signer", cluster: "empty" })).toContain("another cluster");
  });

  test("with privileges need consent, as the default too, and so does a private repository", () => {
    const grant = granting({ pods: Object.keys(pods), repos: "harbour/keys" }, pods);
    expect(Object.keys(pods).filter((pod) => isPrivileged(only({ pod }), grant))).toEqual(["docker", "host", "signer"]);
    expect([isPrivileged(only(), grant), isPrivileged(only(), granting({ defaultPod: "docker" }, pods))]).toEqual([
      false,
      true,
    ]);
    expect(["harbour/keys", "harbour/tools"].map((repos) => isPrivileged(only({ repos }), grant))).toEqual([
      true,
      false,
    ]);
    expect(confidentialFor({ rehearsal: true }, grant).repos).toEqual([]);
  });

  test("are checked at start-up", () => {
    expect(() => granting({ pods: "dokker" }, pods)).toThrow(/line 3: .*names `dokker`/);
    const projected = { sources: [{ secret: { name: "key" } }] };
    expect(() => granting({}, { a: { volumes: [{ mountPath: "/a", projected }] } })).toThrow("so that logs are masked");
  });
});

test("a job's limit holds over pull requests, counts a superseded run, and holds up no other job", () => {
  const limit = { group: "e2e", max: 1 };
  let shares = [];
  const ask = (number, ids, limits) => {
    ({ shares } = allot(shares, { pull: { ...REPO, number }, ids, limits }, 10));
    return [1, 2].map((each) => claimOf(shares, { ...REPO, number: each })?.held ?? []);
  };
  expect(ask(1, ["a"], { a: limit })).toEqual([["a"], []]);
  expect(ask(2, ["b", "unit"], { b: limit })).toEqual([["a"], ["unit"]]);
  expect(ask(1, ["a"], {})).toEqual([["a"], ["unit"]]);
  expect(ask(1, [], {})).toEqual([[], ["unit", "b"]]);
});

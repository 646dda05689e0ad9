import { expect, it } from "vitest";
import { parseGrants, readGrants } from "../../src/config/grants.ts";
import { amountOf } from "../../src/manifests/manifest.ts";
import { grantFor, privilegesOf, refusalOf } from "../../src/policy/runs/grants.ts";

const parse = (text) => parseGrants("grants.yml", Buffer.from(text)).repositories;
const GRANTS = parse(`
repositories:
  "harbour/*": { secrets: shared, maxPods: 6, resources: { cpu: 2, memory: 1Gi } }
  harbour/greeter: { secrets: [login], capabilities: [SYS_CHROOT], caches: { go: caches }, maxPods: 2 }
`);
const repo = { installationId: 1, repoId: 7, owner: "Harbour", repo: "greeter" };
const grant = grantFor({ grants: GRANTS }, repo);

it("adds up the entries that match, and grants a stranger nothing", () => {
  expect(grant).toMatchObject({ secrets: ["shared", "login"], maxPods: 2, resources: { cpu: "2" } });
  const stranger = grantFor({ grants: GRANTS }, { ...repo, owner: "harbour-fan" });
  expect(stranger).toEqual({ secrets: [], pods: [], repos: [], capabilities: [], caches: {}, resources: {} });
});

it.each([
  ["repositories:\n  a/b:\n    secret: [x]", /line 3: .*nearest known key is `secrets`/],
  ["repositories:\n  a/b/c: {}", /line 2: .*`owner\/repo`/],
  ["repositories:\n  a/b:\n    resources:\n      memory: 4GB", /line 4: .*a quantity/],
  ["repositories:\n  a/b:\n    capabilities: ALL", /line 3: .*one capability/],
  ["repositories:\n  a/b:\n    caches: { ../8: claim }", /line 3: /],
])("names the line of a mistake in %j", (text, complaint) => {
  expect(() => parse(text)).toThrow(complaint);
});

it("names the setting when the file is missing", () => {
  expect(readGrants("/no/such/grants.yml").problems[0].cause).toContain("SLIPWAY_GRANTS_FILE can't be read");
});

it("reads Kubernetes quantities", () => {
  expect(["1500m", ".5", "2k", "1Mi", "1e3", "1E", "-1", "1 Gi"].map(amountOf)).toEqual([
    1.5,
    0.5,
    2000,
    2 ** 20,
    1000,
    1e18,
    undefined,
    undefined,
  ]);
});

it("refuses all that is beyond the grant at once, with what the owner must add", () => {
  const run = {
    secrets: [{ name: "login" }, { name: "deploy-key" }],
    capabilities: ["SYS_ADMIN"],
    caches: [{ name: "constructor", path: "/c" }],
    resources: { requests: { cpu: "2000m", memory: "1025Mi" }, limits: { "nvidia.com/gpu": "1" } },
  };
  const { cause, remedy } = refusalOf(run, grant, repo);
  for (const name of ["deploy-key", "SYS_ADMIN", "constructor", "1025Mi", "nvidia.com/gpu"])
    for (const text of [cause, remedy]) expect(text).toContain(name);
  expect(cause).not.toMatch(/login|cpu/);
});

it("mounts a cache's claim only for a run that may write it, in its repository's folder", () => {
  const caches = (run) => privilegesOf({ caches: [{ name: "go", path: "/go" }], ...run }, grant, repo).caches;
  expect(caches({ context: { writesCache: true } })).toEqual([{ path: "/go", claim: "caches", subPath: "7/go" }]);
  expect(caches({ context: { writesCache: false } })).toEqual([{ path: "/go" }]);
  expect(caches({ context: { writesCache: true }, rehearsal: true })).toEqual([{ path: "/go" }]);
});

it("limits a job that names no limit to the ceiling, without reserving it", () => {
  expect(privilegesOf({ resources: { limits: { cpu: "1" } } }, grant, repo).resources).toEqual({
    requests: { cpu: "1" },
    limits: { cpu: "1", memory: "1Gi" },
  });
});

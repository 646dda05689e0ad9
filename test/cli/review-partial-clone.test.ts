import { renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { WorkingCopy } from "../../playground/client/working-copy.ts";
import { slipway, useFolders } from "../support/cli.ts";

const folder = useFolders();
const role = (verbs) => `apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: { name: manager }
rules: [{ apiGroups: [""], resources: [secrets], verbs: [${verbs}] }]
`;
const BINDING = `apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: { name: manager }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: manager }
subjects: [{ kind: ServiceAccount, name: operator, namespace: system }]
`;
const UNNEEDED = { "main.go": "package main", "config/notes.txt": "Notes", "vendor/a.yaml": "a: b" };

/** A clone without blobs, whose last commit has the chart bind a role that kustomize makes. */
async function partialClone(...flags) {
  const origin = new WorkingCopy(await folder(), "ada");
  await origin.git("init");
  await origin.git("config", "uploadpack.allowFilter", "true");
  await origin.git("config", "uploadpack.allowAnySHA1InWant", "true");
  await origin.commit("Start", {
    ...UNNEEDED,
    ".github/slipway.yml": "review: { ignore: [vendor/] }",
    "config/kustomization.yaml": "resources: [role.yaml]",
    "config/role.yaml": role("get"),
    "chart/Chart.yaml": "{ apiVersion: v2, name: app, version: 1.0.0 }",
  });
  await origin.commit("Bind the role", { "chart/templates/binding.yaml": BINDING });
  const clone = new WorkingCopy(await folder(), "wes");
  await clone.git("clone", "--filter=blob:none", ...flags, `file://${origin.dir}`, ".");
  return { origin, clone };
}

const review = ({ dir }) => slipway(dir, ["review", "--base", "HEAD~", "--json"]);
const unplug = ({ dir }) => renameSync(join(dir, ".git"), join(dir, "away"));
const GAINED = [{ change: "gained", resource: "secrets", verb: "get" }];

test("a partial clone fetches only what the review needs, and then needs no remote", async () => {
  const { origin, clone } = await partialClone("--no-checkout");
  const first = await review(clone);
  expect(first.stderr).not.toContain("git");
  expect(JSON.parse(first.stdout)).toMatchObject({ rbac: GAINED, unreadable: [] });

  const missing = (await clone.git("rev-list", "--objects", "--missing=print", "HEAD")).match(/(?<=^\?)\w+/gm);
  const unneeded = await origin.git("rev-parse", ...Object.keys(UNNEEDED).map((path) => `HEAD:${path}`));
  expect(missing.sort()).toEqual(unneeded.split("\n").sort());

  unplug(origin);
  expect(await review(clone)).toEqual(first);
});

test("a sparse checkout is reviewed beyond its own folders, and left as it was", async () => {
  const { clone } = await partialClone("--sparse");
  await clone.git("sparse-checkout", "set", "--sparse-index", "vendor");
  const before = await clone.git("ls-files", "-t");
  expect(JSON.parse((await review(clone)).stdout)).toMatchObject({ rbac: GAINED, unreadable: [] });
  expect(await clone.git("ls-files", "-t")).toBe(before);
});

test("a partial clone whose remote is away says so, with a remedy", async () => {
  const { origin, clone } = await partialClone("--no-checkout");
  unplug(origin);
  const { code, stderr } = await review(clone);
  expect(stderr).toMatch(/^This partial clone lacks 1 file .* `origin` failed .* without `--filter`\.\n$/);
  expect(code).toBe(2);
});

test("a lost object stops the review rather than hiding a role", async () => {
  const { origin } = await partialClone("--no-checkout");
  const blob = await origin.git("rev-parse", "HEAD:config/role.yaml");
  rmSync(join(origin.dir, ".git/objects", blob.slice(0, 2), blob.slice(2)));
  const { code, stderr } = await review(origin);
  expect(stderr).toMatch(/^This checkout lacks .*config\/role\.yaml.* clone the repository again\.\n$/);
  expect(code).toBe(2);
});

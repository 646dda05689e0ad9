import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { commitAll, git } from "../policy/owners/support.ts";
import { slipway, useFolders } from "../support/cli.ts";

const folder = useFolders();
const role = (resources) => `apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: { name: manager }
rules: [{ apiGroups: [""], resources: [${resources}], verbs: [get] }]
`;

/** The branch gains Secrets and switches blocking off, while main moves on. */
async function branch() {
  const dir = await folder({ "role.yaml": role("pods"), ".github/slipway.yml": "review: { block: [rbac] }" });
  commitAll(dir);
  git(dir, "branch", "topic");
  writeFileSync(join(dir, "role.yaml"), role("pods, services"));
  commitAll(dir);
  git(dir, "switch", "-q", "topic");
  writeFileSync(join(dir, "role.yaml"), role("pods, secrets"));
  writeFileSync(join(dir, ".github/slipway.yml"), "review: { ignore: [role.yaml] }");
  commitAll(dir);
  return dir;
}

test("a branch is compared with its merge base, by the base's settings", async () => {
  const { code, stdout } = await slipway(await branch(), ["review", "--json"]);
  expect(JSON.parse(stdout).rbac).toMatchObject([{ change: "gained", resource: "secrets", risk: "high" }]);
  expect(code).toBe(1);
});

test("--block takes the place of the setting", async () => {
  const args = ["review", "--repo", await branch(), "--markdown", "--block", "breaking"];
  expect(await slipway(await folder(), args)).toMatchObject({ code: 0, stdout: expect.stringContaining("secrets") });
});

test.each([
  [["--block", "all"], "doesn't know `all`"],
  [["--json", "--markdown"], "don't go together"],
  [[], "can't be read as a git checkout"],
])("it can't run outside a checkout with %j", async (args, said) => {
  const result = await slipway(await folder(), ["review", ...args]);
  expect(result).toMatchObject({ code: 2, stderr: expect.stringContaining(said) });
});

test.each([["review"], ["notes", "--from", "main~1", "--to", "main"]])(
  "a missing object gets a sentence from %s",
  async (...args) => {
    const dir = await branch();
    const blob = git(dir, "rev-parse", "main~1:role.yaml").toString().trim();
    rmSync(join(dir, ".git/objects", blob.slice(0, 2), blob.slice(2)));
    const { code, stderr } = await slipway(dir, args);
    expect([code, stderr.trim().split("\n")]).toEqual([
      2,
      [expect.stringContaining("`git fsck` names what is missing")],
    ]);
  },
);

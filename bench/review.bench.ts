// The built command line, in a process of its own, on a change to every one of many large CRDs.
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { dump } from "js-yaml";
import { buildReview, PLAIN_ENV as env } from "./built.ts";
import { type Figure, median } from "./measure.ts";

const CRD_BYTES = 100 * 1024;

/** The changed version tightens one limit, which is one breaking finding. */
function crd(index: number, groups: number, changed: boolean): string {
  const numbered = (name: string, count: number, make: (n: number) => unknown) =>
    Object.fromEntries(Array.from({ length: count }, (_, n) => [`${name}${n}`, make(n)]));
  const properties = numbered("group", groups, (group) => ({
    type: "object",
    properties: numbered("field", 10, (field) => ({
      description: `Setting ${field} of group ${group}, which the operator passes on.`,
      type: "string",
      maxLength: changed && group === groups - 1 && field === 9 ? 63 : 253,
    })),
  }));
  const schema = { openAPIV3Schema: { type: "object", properties: { spec: { type: "object", properties } } } };
  return dump({
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `widget${index}s.example.org` },
    spec: {
      group: "example.org",
      names: { kind: `Widget${index}`, plural: `widget${index}s` },
      scope: "Namespaced",
      versions: [{ name: "v1", served: true, storage: true, schema }],
    },
  });
}

function measure(
  timeReview: Awaited<ReturnType<typeof buildReview>>,
  count: number,
  rounds: number,
): { ms: number; megabytes: number } {
  let groups = 1;
  while (crd(0, groups, false).length < CRD_BYTES) groups++;
  const dir = mkdtempSync(join(tmpdir(), "slipway-bench-"));
  const git = (...args: string[]) =>
    execFileSync("git", ["-c", "user.name=Ada", "-c", "user.email=ada@example.org", ...args], { cwd: dir, env });
  try {
    git("init", "-q", "-b", "main");
    for (const changed of [false, true]) {
      for (let index = 0; index < count; index++)
        writeFileSync(join(dir, `${index}.yaml`), crd(index, groups, changed));
      git("add", "-A");
      git("commit", "-qm", "Change");
    }
    const runs = Array.from({ length: rounds }, () => {
      const { report, ...figures } = timeReview(dir, "--base", "HEAD~");
      if (report.crds.length !== count) throw new Error(`The review found ${report.crds.length} changes of ${count}.`);
      return figures;
    });
    return { ms: median(runs.map(({ ms }) => ms)), megabytes: Math.max(...runs.map(({ megabytes }) => megabytes)) };
  } finally {
    rmSync(dir, { recursive: true, force: true });
  }
}

export async function run(): Promise<Figure[]> {
  const timeReview = await buildReview();
  const small = measure(timeReview, 30, 5);
  const large = measure(timeReview, 300, 3);
  return [
    { name: "30 CRDs of 100 KB", unit: "ms", value: small.ms, target: 2000, baseline: 995 },
    { name: "peak memory for 30", unit: "MB", value: small.megabytes, target: 300, baseline: 125 },
    { name: "300 CRDs of 100 KB", unit: "ms", value: large.ms, baseline: 5759 },
    { name: "peak memory for 300", unit: "MB", value: large.megabytes, baseline: 451 },
    { name: "growth in time", unit: "times", value: large.ms / small.ms, target: 10, baseline: 5.8 },
  ];
}

// `slipway review` of a change to the large repository's chart, in a whole clone and in a fresh partial one.
import assert from "node:assert/strict";
import { cp, rm } from "node:fs/promises";
import { join } from "node:path";
import { buildReview } from "./built.ts";
import { CHART, chartValues, role } from "./large-contents.ts";
import { addCommit, git } from "./large-repository.ts";
import { type Figure, median } from "./measure.ts";

const ROUNDS = 3;

const CHANGES = [
  {
    branch: "values",
    files: { [`${CHART}/values.yaml`]: chartValues(true) },
    finds: "workloads",
    baselines: { whole: 1178, partial: 1168, blobs: 31 },
  },
  {
    branch: "role",
    files: { [`${CHART}/templates/role.yaml`]: role("{{ .Release.Name }}-manager", "pods, secrets") },
    finds: "rbac",
    baselines: { whole: 1863, partial: 2361, blobs: 2680 },
  },
] as const;

async function blobsIn(clone: string): Promise<number> {
  const types = await git(clone, ["cat-file", "--batch-all-objects", "--unordered", "--batch-check=%(objecttype)"]);
  return types.split("\n").filter((type) => type === "blob").length;
}

export async function measureReview(origin: string, dir: string): Promise<Figure[]> {
  const timeReview = await buildReview();
  for (const { branch, files } of CHANGES) await addCommit(origin, branch, files);
  await git(dir, ["clone", "--quiet", "--no-checkout", origin, "whole"]);
  await git(dir, ["clone", "--quiet", "--no-checkout", "--filter=blob:none", `file://${origin}`, "blobless"]);
  const partial = join(dir, "partial");

  const figures: Figure[] = [];
  for (const { branch, finds, baselines } of CHANGES) {
    const rounds: Record<"whole" | "partial", number[]> = { whole: [], partial: [] };
    for (let round = 0; round < ROUNDS; round++) {
      await rm(partial, { recursive: true, force: true });
      await cp(join(dir, "blobless"), partial, { recursive: true });
      const review = (clone: keyof typeof rounds) => {
        const { ms, report } = timeReview(join(dir, clone), "--head", `origin/${branch}`);
        rounds[clone].push(ms);
        return report;
      };
      const report = review("whole");
      assert.deepEqual([report[finds].length, report.unreadable], [1, []]);
      assert.deepEqual(review("partial"), report);
    }
    const name = `review of the chart's ${branch}`;
    figures.push(
      { name, unit: "ms", value: median(rounds.whole), target: 2000, baseline: baselines.whole },
      { name: "the same in a partial clone", unit: "ms", value: median(rounds.partial), baseline: baselines.partial },
      { name: "fetched for that", unit: "blobs", value: await blobsIn(partial), digits: 0, baseline: baselines.blobs },
    );
  }
  return figures;
}

// Jobs and the review in a repository of a real size. Needs Linux.
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { startPlayground } from "../playground/index.ts";
import { measureJobs } from "./large-jobs.ts";
import { generateRepository } from "./large-repository.ts";
import { measureReview } from "./large-review.ts";
import type { Figure } from "./measure.ts";

export async function run(): Promise<Figure[]> {
  const dir = await mkdtemp(join(tmpdir(), "slipway-bench-"));
  try {
    const origin = join(dir, "origin.git");
    await generateRepository(origin);
    const review = await measureReview(origin, dir);
    const playground = await startPlayground({ cluster: true });
    return [...(await measureJobs(playground, origin).finally(() => playground.stop())), ...review];
  } finally {
    await rm(dir, { recursive: true, force: true });
  }
}

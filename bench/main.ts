// Runs every benchmark, or those named. Exits 1 when a target is missed, or a benchmark fails.
import { execFileSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { availableParallelism, cpus } from "node:os";
import { installGuard } from "../playground/guard/index.ts";
import type { Benchmark } from "./measure.ts";

installGuard();

const known = readdirSync(new URL(".", import.meta.url)).flatMap((file) => file.match(/^(.+)\.bench\.ts$/)?.[1] ?? []);
const named = process.argv.slice(2);
const unknown = named.find((name) => !known.includes(name));
if (unknown !== undefined) {
  console.error(`There is no benchmark "${unknown}". Choose from: ${known.join(", ")}.`);
  process.exit(2);
}

console.log(`Node ${process.versions.node}, ${availableParallelism()} cores, ${cpus()[0]?.model}`);
for (const file of named.length > 0 ? named : known) {
  const benchmark: Benchmark = await import(`./${file}.bench.ts`);
  // What the last one left unwritten would slow each of Redis's syncs.
  execFileSync("sync");
  const figures = await benchmark.run().catch((error: unknown) => {
    console.error(`${file}: FAILED:`, error);
    process.exitCode = 1;
    return [];
  });
  for (const { name, unit, value, target, atMost, atLeast, digits = 1, baseline } of figures) {
    const met =
      (target === undefined || value < target) &&
      (atMost === undefined || value <= atMost) &&
      (atLeast === undefined || value >= atLeast);
    const bounds = [
      ...(atLeast === undefined ? [] : [`at least ${atLeast}`]),
      ...(atMost === undefined ? [] : [`at most ${atMost}`]),
      ...(target === undefined ? [] : [`under ${target}`]),
    ];
    const goal =
      bounds.length === 0 ? "no target" : `target ${bounds.join(" and ")} ${unit}: ${met ? "met" : "MISSED"}`;
    const before = baseline === undefined ? "no baseline" : `baseline ${baseline} ${unit}`;
    console.log(`${file}: ${name}: ${value.toFixed(digits)} ${unit} (${goal}; ${before})`);
    if (!met) process.exitCode = 1;
  }
}

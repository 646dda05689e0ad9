// Runs every benchmark, or those named. Exits 1 when a target is missed, or a benchmark fails.
import { execFileSync, spawnSync } from "node:child_process";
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

async function report(file: string): Promise<void> {
  const benchmark: Benchmark = await import(`./${file}.bench.ts`);
  for (const { name, unit, value, target, atMost, atLeast, digits = 1, baseline } of await benchmark.run()) {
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

const [only, ...more] = named;
if (only && more.length === 0) await report(only);
else {
  console.log(`Node ${process.versions.node}, ${availableParallelism()} cores, ${cpus()[0]?.model}`);
  for (const file of only ? named : known) {
    // What the last one left unwritten would slow each of Redis's syncs.
    execFileSync("sync");
    // A process each, since the playground runs in it, and an earlier benchmark's heap would count.
    const { status } = spawnSync(process.execPath, [...process.execArgv, import.meta.filename, file], {
      stdio: "inherit",
    });
    if (status !== 0) process.exitCode = 1;
  }
}

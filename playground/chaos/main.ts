import { mkdtemp, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { messageOf } from "../../src/lib/problem.ts";
import { type LinkedCluster, startLinkedCluster } from "../cluster/index.ts";
import { runCommand } from "../command.ts";
import { taps } from "../github/taps.ts";
import { type Playground, startPlayground } from "../index.ts";
import { startSmallDisk } from "../small-disk.ts";
import { type Fleet, planFleet } from "./fleet.ts";
import { HELP, type Options, type Phase, readOptions } from "./options.ts";
import { runChaos } from "./run.ts";
import { programWithout } from "./safeguards.ts";
import { runSafety } from "./safety/run.ts";

await runCommand(async (interrupted) => {
  const options = readOptions();
  if (options === "help") return console.log(HELP);
  console.log(`Seed ${options.seed}.`);
  const failures: string[] = [];
  for (const phase of options.phases) failures.push(...(await runPhase(phase, options, interrupted)));
  if (failures.length > 0) throw new Error([...failures, `Failed, with seed ${options.seed}.`].join("\n"));
  console.log("Passed: no violation.");
});

/** Each phase has a GitHub, a Redis and processes of its own. Gives its failures. */
async function runPhase(phase: Phase, options: Options, interrupted: AbortSignal): Promise<string[]> {
  const disk = phase === "faults" && options.disk > 0 ? await startSmallDisk(options.disk).catch(noDisk) : undefined;
  let linked: LinkedCluster | undefined;
  let playground: Playground | undefined;
  let fleet: Fleet | undefined;
  try {
    if (phase === "faults" && options.staged > 0) linked = await startLinkedCluster();
    // The playground turns pacing off, and the safety phase wants the default.
    const env = phase === "safety" ? { SLIPWAY_WRITES_PER_MINUTE: undefined, SLIPWAY_WRITES_PER_HOUR: "0" } : {};
    playground = await startPlayground({ cluster: linked?.cluster, bot: false, env });
    const main = options.program ?? (await programWithout(options.without, playground.dir));
    fleet = await planFleet(playground, options.workers, main, disk);
    const verdict = await (phase === "faults"
      ? runChaos(playground, { fleet, disk, restartApiServer: linked?.restartApiServer }, options, interrupted)
      : runSafety(playground, fleet, options, interrupted));
    console.log(verdict.summary.join("\n"));

    const failures = [...verdict.failures, ...playground.hub.violations.map((text) => `playground: ${text}`)];
    if (failures.length === 0) return [];
    return [
      ...failures,
      `The evidence and the logs of the ${phase} phase are in ${await keep(verdict.evidence, fleet)}.`,
    ];
  } catch (error) {
    throw interrupted.aborted ? interrupted.reason : error;
  } finally {
    taps.removeAllListeners();
    if (fleet) await Promise.all([...[fleet.web, ...fleet.workers].map((each) => each.kill()), fleet.redis.killAll()]);
    await Promise.all([playground?.stop(), linked?.cluster.stop(), disk?.stop()]);
  }
}

function noDisk(error: unknown): never {
  throw new Error(`${messageOf(error)}\nWith --disk 0 the run does without a full disk.`);
}

/** The logs are for whoever traces a failure. The judge never sees them. */
async function keep(evidence: object, { web, workers }: Fleet): Promise<string> {
  const dir = await mkdtemp(join(tmpdir(), "slipway-chaos-"));
  await writeFile(join(dir, "evidence.json"), JSON.stringify(evidence));
  for (const { name, bot } of [web, ...workers]) await writeFile(join(dir, `${name}.log`), bot.logs());
  return dir;
}

// Where the machine's CPU time goes: Slipway, Redis and the playground, each apart from the programs it starts. Needs Linux.
import { readdirSync, readFileSync } from "node:fs";

/** `/proc` counts in hundredths of a second. */
const MS_PER_TICK = 10;

interface Process {
  pid: number;
  parent: number;
  name: string;
  ownMs: number;
  /** Of the children that it has waited for. */
  childrenMs: number;
}

function readProcess(pid: string): Process[] {
  try {
    const [, name = "", rest = ""] = /\((.*)\) (.*)/s.exec(readFileSync(`/proc/${pid}/stat`, "utf8")) ?? [];
    const fields = rest.split(" ").map(Number);
    const ms = (from: number) => ((fields[from] ?? 0) + (fields[from + 1] ?? 0)) * MS_PER_TICK;
    return [{ pid: Number(pid), parent: fields[1] ?? 0, name, ownMs: ms(11), childrenMs: ms(13) }];
  } catch {
    // It ended after it was listed.
    return [];
  }
}

/** Milliseconds so far. The playground is this process, and Slipway runs a Redis of its own. */
export function cpuTime(slipwayPid: number): Map<string, number> {
  const all = readdirSync("/proc").flatMap((name) => (/^\d+$/.test(name) ? readProcess(name) : []));
  const own = (pid: number) => all.find((each) => each.pid === pid)?.ownMs ?? 0;
  const below = (pid: number): Process[] =>
    all.filter(({ parent }) => parent === pid).flatMap((child) => [child, ...below(child.pid)]);
  const whole = (pid: number) =>
    [...all.filter((each) => each.pid === pid), ...below(pid)].reduce((sum, it) => sum + it.ownMs + it.childrenMs, 0);
  const redis = own(below(slipwayPid).find(({ name }) => name === "redis-server")?.pid ?? 0);
  return new Map(
    Object.entries({
      Slipway: own(slipwayPid),
      "Slipway's git": whole(slipwayPid) - own(slipwayPid) - redis,
      Redis: redis,
      "the playground": own(process.pid),
      "the playground's git": whole(process.pid) - own(process.pid) - whole(slipwayPid),
    }),
  );
}

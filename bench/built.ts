// The built command line, in a process of its own. Needs Linux.
import { execFileSync, spawnSync } from "node:child_process";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { CONFINING_ENV } from "../playground/guard/index.ts";
import { ensureTools } from "../playground/tools/index.ts";
import type { ReviewReport } from "../src/manifests/findings.ts";

interface Timed {
  ms: number;
  megabytes: number;
  report: ReviewReport;
}

const ROOT = fileURLToPath(new URL("..", import.meta.url));
/** Not `maxRSS`, which a child inherits from its parent. */
const REPORT_STATUS = `data:text/javascript,import{readFileSync}from"node:fs";process.on("exit",()=>console.error(readFileSync("/proc/self/status","utf8")))`;

export const PLAIN_ENV = {
  ...CONFINING_ENV,
  PATH: process.env.PATH,
  GIT_CONFIG_GLOBAL: "/dev/null",
  GIT_CONFIG_NOSYSTEM: "1",
};

/** From a process's `/proc/PID/status`. */
const peakMegabytes = (status: string): number => Number(/VmHWM:\s*(\d+) kB/.exec(status)?.[1]) / 1024;

/** Builds Slipway, and gives a way to time its review. */
export async function buildReview() {
  execFileSync("npm", ["run", "--silent", "build"], { cwd: ROOT, stdio: "inherit" });
  const { path } = await ensureTools();
  return (cwd: string, ...flags: string[]) => timeReview({ ...PLAIN_ENV, PATH: path }, cwd, flags);
}

function timeReview(env: NodeJS.ProcessEnv, cwd: string, flags: string[]): Timed {
  const args = ["--import", REPORT_STATUS, join(ROOT, "dist/cli/main.js"), "review", "--json", ...flags];
  const start = performance.now();
  const { status, stdout, stderr } = spawnSync(process.execPath, args, { cwd, env, encoding: "utf8" });
  const ms = performance.now() - start;
  if (status !== 0) throw new Error(`The review failed: ${stderr}`);
  return { ms, megabytes: peakMegabytes(stderr), report: JSON.parse(stdout) };
}

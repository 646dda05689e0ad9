// Promise "pull request code never runs beside the App's key": git gets no hooks, no shell and none of this
// machine's configuration, and the token is in no argument.

import { ProblemError } from "../lib/problem.ts";
import { runProgram } from "../lib/system/programs.ts";
import { NoRoom, whileRoomLasts } from "../lib/system/room.ts";
import { removeLeftovers } from "./cache.ts";

export interface Credentials {
  /** The only host that is shown the token. */
  origin: string;
  token: string;
  /** The certificate authorities to trust in place of the machine's. */
  caFile?: string;
}

interface GitOptions {
  credentials?: Credentials;
  input?: string | Buffer;
  env?: Record<string, string>;
  /** Exit codes other than 0 that are answers rather than failures. */
  accept?: number[];
  /** A folder that git may write a lot to. Git is stopped before the disk is full. */
  fills?: string;
  /** Git writes to the mirror that it runs in, so leftovers are removed after a failure. */
  inMirror?: boolean;
}

interface GitResult {
  exitCode: number;
  stdout: Buffer;
  text: string;
  stderr: string;
}

export class GitError extends Error {}

const TIMEOUT_MS = 10 * 60_000;
const MAX_OUTPUT_BYTES = 64 * 1024 * 1024;
const DISK_FULL = /^(fatal|error): .*(No space left on device|Disk quota exceeded|Out of diskspace)$/m;
const INHERITED = /^(PATH|(https?|all|no)_proxy|SSL_CERT_(FILE|DIR)|GIT_SSL_CA(INFO|PATH))$/i;

const CONFIG = {
  "core.hooksPath": "/dev/null",
  "core.fsmonitor": "false",
  // Borrowing a mirror's objects is no reason to list its many refs, which git would do even for a prefix.
  "core.alternateRefsCommand": "true",
  "gc.autoDetach": "false",
  "maintenance.auto": "false",
  "submodule.recurse": "false",
  "http.followRedirects": "false",
  "http.lowSpeedLimit": "1000",
  "http.lowSpeedTime": "60",
};

function environment({ credentials, env }: GitOptions): Record<string, string> {
  const config = Object.entries(CONFIG);
  if (credentials) {
    const basic = Buffer.from(`x-access-token:${credentials.token}`).toString("base64");
    config.push([`http.${credentials.origin}/.extraHeader`, `Authorization: Basic ${basic}`]);
    if (credentials.caFile) config.push(["http.sslCAInfo", credentials.caFile]);
  }
  return {
    ...Object.fromEntries(
      Object.entries(process.env).flatMap(([name, value]) => (value && INHERITED.test(name) ? [[name, value]] : [])),
    ),
    LC_ALL: "C",
    GIT_CONFIG_GLOBAL: "/dev/null",
    GIT_CONFIG_NOSYSTEM: "1",
    GIT_TERMINAL_PROMPT: "0",
    GIT_ALLOW_PROTOCOL: "http:https",
    GIT_LITERAL_PATHSPECS: "1",
    GIT_NO_REPLACE_OBJECTS: "1",
    // Slipway reads a mirror's refs as files, whatever format a later git prefers.
    GIT_DEFAULT_REF_FORMAT: "files",
    // Git takes `:` to mean no editor, without starting a shell.
    GIT_EDITOR: ":",
    GIT_SEQUENCE_EDITOR: ":",
    GIT_CONFIG_COUNT: String(config.length),
    ...Object.fromEntries(
      config.flatMap(([key, value], index) => [
        [`GIT_CONFIG_KEY_${index}`, key],
        [`GIT_CONFIG_VALUE_${index}`, value],
      ]),
    ),
    ...env,
  };
}

export async function git(dir: string, args: string[], options: GitOptions = {}): Promise<GitResult> {
  // Modification times come from a coarser clock.
  const fromMs = Date.now() - 1000;
  try {
    const { fills } = options;
    return await (fills ? whileRoomLasts(fills, (stop) => run(dir, args, options, stop)) : run(dir, args, options));
  } catch (error) {
    if (options.inMirror) await removeLeftovers(dir, { fromMs });
    throw error;
  }
}

async function run(dir: string, args: string[], options: GitOptions, stop?: AbortSignal): Promise<GitResult> {
  const { exitCode, stdout, stderr, exceeded } = await runProgram("git", ["-C", dir, ...args], {
    env: environment(options),
    input: options.input,
    timeoutMs: TIMEOUT_MS,
    maxOutputBytes: MAX_OUTPUT_BYTES,
    stop,
  });
  // Checked before the accepted codes, or a full disk would look like a conflict.
  if (exitCode !== 0 && DISK_FULL.test(stderr)) throw new NoRoom();
  if (exitCode === null || exceeded || (exitCode !== 0 && !options.accept?.includes(exitCode))) {
    throw new GitError(`git ${args[0]} ${exceeded ? `passed its ${exceeded} limit` : `failed: ${stderr.trim()}`}`);
  }
  return { exitCode, stdout, text: stdout.toString().trim(), stderr };
}

/** The fields of `-z` output. */
export const fields = ({ stdout }: GitResult): string[] => stdout.toString().split("\0").filter(Boolean);

/** Commits reach git's arguments only through here, so none can be a flag. */
export function commitId(sha: string): string {
  if (!/^([0-9a-f]{40}|[0-9a-f]{64})$/.test(sha)) throw new GitError(`${JSON.stringify(sha)} is not a commit id`);
  return sha;
}

/** `git merge-tree --write-tree` came in 2.38. */
export async function assertGitIsRecent(): Promise<void> {
  const { text } = await git("/", ["version"]);
  const [major = 0, minor = 0] = text.match(/\d+/g)?.map(Number) ?? [];
  if (major > 2 || (major === 2 && minor >= 38)) return;
  throw new ProblemError({ cause: `Slipway found ${text}, which is too old.`, remedy: "Install git 2.38 or later." });
}

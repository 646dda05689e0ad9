import { mkdir, mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { CONFINING_ENV } from "../guard/index.ts";
import { runProgram } from "../spawner/index.ts";

const GENEROUS = { timeoutMs: 600_000, maxOutputBytes: 256 * 1024 * 1024 };

/** No housekeeping after each commit, no waiting for the disk, and a fetch in two requests rather than three. */
const FRUGAL_GIT = { GIT_CONFIG_PARAMETERS: "'maintenance.auto=false' 'core.fsync=none' 'protocol.version=0'" };

/** Contents by path. `null` deletes the file. */
export type Files = Record<string, string | Uint8Array | null>;

/** One person's checkout, driven by real git, whatever the machine's own git configuration says. */
export class WorkingCopy {
  readonly dir: string;
  readonly login: string;

  constructor(dir: string, login: string) {
    this.dir = dir;
    this.login = login;
  }

  static async clone(url: string, login: string, parentDir: string): Promise<WorkingCopy> {
    const copy = new WorkingCopy(await mkdtemp(join(parentDir, "checkout-")), login);
    await copy.git("clone", "--quiet", Object.assign(new URL(url), { username: login, password: login }).href, ".");
    return copy;
  }

  /** Runs any program here, and gives its output without the final newline. */
  async run(program: string, ...args: string[]): Promise<string> {
    const email = `${this.login}@example.org`;
    const env = {
      ...CONFINING_ENV,
      PATH: process.env.PATH ?? "",
      GIT_CONFIG_GLOBAL: "/dev/null",
      GIT_CONFIG_NOSYSTEM: "1",
      ...FRUGAL_GIT,
      GIT_TERMINAL_PROMPT: "0",
      GIT_EDITOR: "true",
      GIT_AUTHOR_NAME: this.login,
      GIT_AUTHOR_EMAIL: email,
      GIT_COMMITTER_NAME: this.login,
      GIT_COMMITTER_EMAIL: email,
    };
    const { exitCode, stdout, stderr } = await runProgram(program, args, { cwd: this.dir, env, ...GENEROUS });
    if (exitCode === 0) return stdout.toString().trimEnd();
    throw new Error(
      `${[program, ...args].join(" ")} failed: ${(stderr.trim() || stdout.toString().trim()).slice(-4000)}`,
    );
  }

  git(...args: string[]): Promise<string> {
    return this.run("git", ...args);
  }

  head(): Promise<string> {
    return this.git("rev-parse", "HEAD");
  }

  /** Starts a branch, or starts it over, and switches to it. */
  async branch(name: string, from?: string): Promise<void> {
    await this.git("checkout", "--no-track", "-B", name, ...(from ? [from] : []));
  }

  read(path: string): Promise<string> {
    return readFile(join(this.dir, path), "utf8");
  }

  async write(files: Files): Promise<void> {
    for (const [path, content] of Object.entries(files)) {
      const file = join(this.dir, path);
      if (content === null) {
        await rm(file, { recursive: true });
      } else {
        await mkdir(dirname(file), { recursive: true });
        await writeFile(file, content);
      }
    }
  }

  /** Writes `files`, commits every change, and gives the commit's SHA. */
  async commit(message: string, files: Files = {}): Promise<string> {
    await this.write(files);
    await this.git("add", "--all");
    await this.git("commit", "--allow-empty", "--message", message);
    return this.head();
  }

  /** Gives the last commit a signature, which the playground takes as verified, and gives its new SHA. */
  async sign(): Promise<string> {
    const signature = "gpgsig -----BEGIN PGP SIGNATURE-----\n playground\n -----END PGP SIGNATURE-----";
    const commit = await this.git("cat-file", "commit", "HEAD");
    await this.write({ ".git/signed": `${commit.replace("\n\n", `\n${signature}\n\n`)}\n` });
    const sha = await this.git("hash-object", "-t", "commit", "-w", ".git/signed");
    await this.git("reset", "--soft", sha);
    return sha;
  }

  async push(): Promise<void> {
    await this.git("push", "--set-upstream", "origin", "HEAD");
  }

  async forcePush(): Promise<void> {
    await this.git("push", "--force", "--set-upstream", "origin", "HEAD");
  }

  /** Drops local work for what the server has on this branch, as one does after `/rebase`. */
  async sync(): Promise<void> {
    await this.git("fetch", "origin");
    await this.git("reset", "--hard", "@{upstream}");
  }
}

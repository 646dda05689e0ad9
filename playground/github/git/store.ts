import { mkdir, symlink, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { LRUCache } from "lru-cache";
import { runProgram } from "../../spawner/index.ts";
import {
  type Commit,
  type FileChange,
  parseCommit,
  parseCommits,
  parseDiff,
  parseTree,
  type Signature,
  type TreeEntry,
} from "./parse.ts";

export type { Commit, FileChange, Signature, TreeEntry };

export const NO_COMMIT = "0".repeat(40);
export const EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904";

// Nothing is ever collected, so a commit stays fetchable after a force-push.
const CONFIG = `[core]
bare = true
repositoryformatversion = 0
fsync = none
[gc]
auto = 0
[receive]
autogc = false
denyDeleteCurrent = ignore
[uploadpack]
allowAnySHA1InWant = true
allowFilter = true
`;

/** What a repository shares with its forks, as on GitHub. */
interface Network {
  objects: string;
  cache: LRUCache<string, Promise<unknown>>;
  writes: Promise<unknown>;
}

interface RunOptions {
  input?: string | Buffer;
  env?: Record<string, string>;
  /** Exit codes that are answers rather than failures. */
  accept?: number[];
}

/** One bare repository. Whatever depends only on SHAs is computed once, and without git for a parent and its child. */
export class GitStore {
  readonly dir: string;
  readonly #network: Network;

  private constructor(dir: string, network: Network) {
    this.dir = dir;
    this.#network = network;
  }

  static async create(dir: string, branch: string, parent?: GitStore): Promise<GitStore> {
    const objects = join(dir, "objects");
    await mkdir(join(dir, "refs"), { recursive: true });
    await (parent ? symlink(parent.#network.objects, objects) : mkdir(join(objects, "pack"), { recursive: true }));
    await writeFile(join(dir, "config"), CONFIG);
    await writeFile(join(dir, "HEAD"), `ref: refs/heads/${branch}\n`);
    return new GitStore(
      dir,
      parent ? parent.#network : { objects, cache: new LRUCache({ max: 5000 }), writes: Promise.resolve() },
    );
  }

  sharesObjectsWith(other: GitStore): boolean {
    return this.#network === other.#network;
  }

  exclusively<T>(work: () => Promise<T>): Promise<T> {
    const result = this.#network.writes.then(work);
    this.#network.writes = result.catch(() => {});
    return result;
  }

  async run(args: string[], { input, env, accept = [0] }: RunOptions = {}) {
    const result = await runProgram("git", args, {
      env: { PATH: process.env.PATH ?? "", GIT_DIR: this.dir, GIT_CONFIG_NOSYSTEM: "1", LC_ALL: "C", ...env },
      input,
      timeoutMs: 120_000,
      maxOutputBytes: 1024 ** 3,
    });
    if (!accept.includes(result.exitCode ?? -1)) throw new Error(`git ${args.join(" ")}: ${result.stderr}`);
    return result;
  }

  async text(args: string[], options?: RunOptions): Promise<string> {
    return (await this.run(args, options)).stdout.toString().trimEnd();
  }

  /** Failures and absences aren't kept: the object may yet be pushed. */
  #cached<T>(key: string, compute: () => Promise<T>): Promise<T> {
    const { cache } = this.#network;
    const known = cache.get(key);
    if (known) return known as Promise<T>;
    const result = compute();
    cache.set(key, result);
    result.then(
      (value) => value === undefined && cache.delete(key),
      () => cache.delete(key),
    );
    return result;
  }

  async findCommit(sha: string): Promise<Commit | undefined> {
    if (!/^[\da-f]{4,40}$/i.test(sha)) return undefined;
    return this.#cached(`commit ${sha}`, async () => (await this.#read(`${sha}^{commit}`))[0]);
  }

  /** Raw objects, since `git log` tells of a signature only by asking gpg. */
  async #read(names: string): Promise<Commit[]> {
    return names ? parseCommits((await this.run(["cat-file", "--batch"], { input: `${names}\n` })).stdout) : [];
  }

  async commit(sha: string): Promise<Commit> {
    const commit = await this.findCommit(sha);
    if (!commit) throw new Error(`${this.dir} has no commit ${sha}`);
    return commit;
  }

  /** Oldest first. */
  async log(args: string[]): Promise<Commit[]> {
    const commits = await this.#read(
      await this.text(["--literal-pathspecs", "rev-list", "--reverse", "--topo-order", ...args]),
    );
    for (const commit of commits.slice(-100)) this.#network.cache.set(`commit ${commit.sha}`, Promise.resolve(commit));
    return commits;
  }

  range(base: string, head: string): Promise<Commit[]> {
    return this.#cached(`range ${base} ${head}`, async () => {
      const commit = await this.findCommit(head);
      const [first, merged, ...more] = commit?.parents ?? [];
      if (!commit || first !== base || more.length > 0) return this.log([head, `^${base}`, "--"]);
      return [...(merged ? await this.range(base, merged) : []), commit];
    });
  }

  mergeBase(a: string, b: string): Promise<string | null> {
    return this.#cached(`base ${a} ${b}`, async () => {
      if ((await this.findCommit(b))?.parents.includes(a)) return a;
      return (await this.text(["merge-base", a, b], { accept: [0, 1] })) || null;
    });
  }

  async isAncestor(ancestor: string, descendant: string): Promise<boolean> {
    return ancestor === descendant || (await this.mergeBase(ancestor, descendant)) === ancestor;
  }

  /** Of commits or trees. A merge often has the tree of a commit that was compared before. */
  async diff(from: string, to: string): Promise<FileChange[]> {
    const known = (await this.#network.cache.get(`commit ${to}`)) as Commit | undefined;
    return this.#cached(`diff ${from} ${known?.tree ?? to}`, async () =>
      parseDiff(await this.text(["diff-tree", "-r", "-M", "-z", "--raw", "--patch", from, to])),
    );
  }

  /** Every file and folder of a commit, by path. */
  tree(sha: string): Promise<Map<string, TreeEntry>> {
    return this.#cached(`tree ${sha}`, async () =>
      parseTree(await this.text(["ls-tree", "-r", "-t", "-l", "-z", sha])),
    );
  }

  blob(sha: string): Promise<Buffer> {
    return this.#cached(`blob ${sha}`, async () => (await this.run(["cat-file", "blob", sha])).stdout);
  }

  /** The merged tree, or null on a conflict. */
  mergeTree(ours: string, theirs: string): Promise<string | null> {
    return this.#cached(`merge ${ours} ${theirs}`, async () => {
      const commit = await this.findCommit(theirs);
      if (commit?.parents.includes(ours)) return commit.tree;
      const result = await this.run(["merge-tree", "--write-tree", "--allow-unrelated-histories", ours, theirs], {
        accept: [0, 1],
      });
      return result.exitCode === 0 ? result.stdout.toString().trim() : null;
    });
  }

  testMerge(base: string, head: string): Promise<string | null> {
    return this.#cached(`test ${base} ${head}`, async () => {
      const tree = await this.mergeTree(base, head);
      return tree && this.writeCommit(tree, [base, head], `Merge ${head} into ${base}`, GITHUB);
    });
  }

  writeCommit(
    tree: string,
    parents: string[],
    message: string,
    author: Identity,
    committer: Identity = GITHUB,
  ): Promise<string> {
    const env = (role: string, { name, email, date }: Identity) => ({
      [`GIT_${role}_NAME`]: name,
      [`GIT_${role}_EMAIL`]: email,
      ...(date && { [`GIT_${role}_DATE`]: date }),
    });
    return this.text(["commit-tree", tree, ...parents.flatMap((parent) => ["-p", parent])], {
      input: `${message.trimEnd()}\n`,
      env: { ...env("AUTHOR", author), ...env("COMMITTER", committer) },
    });
  }

  /** A commit that GitHub makes and signs itself. */
  async writeSigned(tree: string, parents: string[], message: string, author: Identity): Promise<string> {
    const now = `${Math.floor(Date.now() / 1000)} +0000`;
    const headers = [
      `tree ${tree}`,
      ...parents.map((parent) => `parent ${parent}`),
      `author ${author.name} <${author.email}> ${now}`,
      `committer ${GITHUB.name} <${GITHUB.email}> ${now}`,
      "gpgsig -----BEGIN PGP SIGNATURE-----\n playground\n -----END PGP SIGNATURE-----",
    ];
    const input = `${headers.join("\n")}\n\n${message.trimEnd()}\n`;
    const sha = await this.text(["hash-object", "-t", "commit", "-w", "--stdin"], { input });
    this.#network.cache.set(`commit ${sha}`, Promise.resolve(parseCommit(sha, input)));
    return sha;
  }

  /** The tree of `parent` with one file written, or removed when there is no content. */
  async editTree(parent: string | undefined, path: string, mode: string, content?: Buffer): Promise<string> {
    const env = { GIT_INDEX_FILE: join(this.dir, "edit-index") };
    await this.run(["read-tree", parent ?? "--empty"], { env });
    const entry = content
      ? `${mode} ${await this.text(["hash-object", "-w", "--stdin"], { input: content })}`
      : `0 ${NO_COMMIT}`;
    await this.run(["update-index", "-z", "--index-info"], { env, input: `${entry}\t${path}\0` });
    return this.text(["write-tree"], { env });
  }

  async writeRefs(refs: Iterable<[ref: string, sha: string | undefined]>): Promise<void> {
    const input = [...refs].map(([ref, sha]) => (sha ? `update ${ref} ${sha}\n` : `delete ${ref}\n`)).join("");
    await this.run(["update-ref", "--stdin"], { input });
  }

  async readRefs(): Promise<Map<string, string>> {
    const lines = await this.text(["for-each-ref", "--format=%(refname) %(objectname)"]);
    return new Map(
      lines
        .split("\n")
        .filter(Boolean)
        .map((line) => [line.slice(0, -41), line.slice(-40)]),
    );
  }

  async setHead(branch: string): Promise<void> {
    await this.run(["symbolic-ref", "HEAD", `refs/heads/${branch}`]);
  }
}

export type Identity = Omit<Signature, "date"> & { date?: string };
const GITHUB: Identity = { name: "GitHub", email: "noreply@github.com" };
export const identityOf = ({ id, login }: { id: number; login: string }): Identity => ({
  name: login,
  email: `${id}+${login}@users.noreply.github.com`,
});

export interface Signature {
  name: string;
  email: string;
  date: string;
}

export interface Commit {
  sha: string;
  tree: string;
  parents: string[];
  author: Signature;
  committer: Signature;
  message: string;
  /** Any signature counts as verified. */
  signed: boolean;
}

export interface FileChange {
  sha: string;
  filename: string;
  previous_filename?: string;
  status: string;
  additions: number;
  deletions: number;
  patch?: string;
}

export interface TreeEntry {
  path: string;
  mode: string;
  type: string;
  sha: string;
  size: number;
}

const records = (output: string): string[] => output.split("\0").filter(Boolean);

function signature(line = ""): Signature {
  const [, name = "", email = "", seconds = 0] = /^(.*?) ?<(.*)> (\d+)/.exec(line) ?? [];
  return { name, email, date: new Date(Number(seconds) * 1000).toISOString().replace(".000", "") };
}

export function parseCommit(sha: string, text: string): Commit {
  const [head = "", ...paragraphs] = text.split("\n\n");
  const header = (name: string) =>
    head.split("\n").flatMap((line) => (line.startsWith(`${name} `) ? line.slice(name.length + 1) : []));
  return {
    sha,
    tree: header("tree").join(),
    parents: header("parent"),
    author: signature(header("author")[0]),
    committer: signature(header("committer")[0]),
    message: paragraphs.join("\n\n").trimEnd(),
    signed: header("gpgsig").length > 0,
  };
}

/** Reads `cat-file --batch`, up to the first object that is missing. */
export function parseCommits(output: Buffer): Commit[] {
  const commits: Commit[] = [];
  for (let offset = 0; ; ) {
    const start = output.indexOf("\n", offset) + 1;
    const [sha = "", type, size] = output.toString("latin1", offset, start).split(" ");
    if (type !== "commit") return commits;
    offset = start + Number(size) + 1;
    commits.push(parseCommit(sha, output.toString("utf8", start, offset - 1)));
  }
}

export function parseTree(output: string): Map<string, TreeEntry> {
  return new Map(
    records(output).map((record) => {
      const [mode = "", type = "", sha = "", size] = record.split(/\s+/, 4);
      const path = record.slice(record.indexOf("\t") + 1);
      return [path, { path, mode, type, sha, size: Number(size) || 0 }];
    }),
  );
}

const STATUSES: Record<string, string> = { A: "added", D: "removed", M: "modified", R: "renamed", T: "changed" };

/** Reads `diff-tree -z --raw --patch`: the list of files, an empty field, then their patches in the same order. */
export function parseDiff(output: string): FileChange[] {
  const divide = output.indexOf("\0\0");
  if (divide < 0) return [];
  const fields = output.slice(0, divide).split("\0");
  const patches = output.slice(divide + 2).split(/\n(?=diff --git )/);
  const files: FileChange[] = [];
  while (fields.length > 0) {
    const [, , before = "", after = "", [letter = "M"] = ""] = (fields.shift() ?? "").split(" ");
    const previous_filename = letter === "R" ? fields.shift() : undefined;
    // A change of type is written as a removal and an addition.
    const lines = patches.splice(0, letter === "T" ? 2 : 1).flatMap((patch) => {
      const start = patch.indexOf("\n@@");
      return start < 0 ? [] : patch.slice(start + 1).split("\n");
    });
    files.push({
      sha: letter === "D" ? before : after,
      filename: fields.shift() ?? "",
      previous_filename,
      status: STATUSES[letter] ?? "modified",
      additions: lines.filter((line) => line.startsWith("+")).length,
      deletions: lines.filter((line) => line.startsWith("-")).length,
      patch: lines.join("\n") || undefined,
    });
  }
  return files;
}

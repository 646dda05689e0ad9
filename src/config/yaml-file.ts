import { isMap, isNode, isScalar, isSeq, LineCounter, type Node, type Pair, parseDocument, type YAMLMap } from "yaml";
import { messageOf, type Problem, ProblemError } from "../lib/problem.ts";
import { decodeHandwritten } from "../lib/text/decode.ts";
import { clip, quoted } from "../lib/text/words.ts";
import { indentFlows } from "./yaml-flow.ts";
import { expandTree, TOO_DEEP } from "./yaml-tree.ts";

/** The larger is the most that GitHub's API gives of a file. */
const MAX_BYTES = { strict: 1024 * 1024, prow: 256 * 1024 };

export interface YamlFile {
  name: string;
  value: unknown;
  /** Faults that the `prow` dialect tolerated. */
  warnings: Problem[];
  /** The line of the deepest key on the path that this file has, and how deep that is. */
  locate(path: readonly PropertyKey[]): { line: number; depth: number };
}

/** In `prow`, every value is text, and whatever sigs.k8s.io/yaml accepts is accepted. */
type Dialect = "strict" | "prow";

function parse(source: string, dialect: Dialect) {
  const lines = new LineCounter();
  const document = parseDocument(source, {
    lineCounter: lines,
    merge: true,
    prettyErrors: false,
    schema: dialect === "prow" ? "failsafe" : "core",
    uniqueKeys: false,
    logLevel: "error",
  });
  const errors = document.errors.filter(({ code }) => dialect === "strict" || code !== "MULTIPLE_DOCS");
  return { document, lines, errors };
}

/** Reads YAML that people type, or throws a ProblemError that names the line. */
export function readYamlFile(
  name: string,
  bytes: Buffer,
  dialect: Dialect = "strict",
  maxBytes = MAX_BYTES[dialect],
): YamlFile {
  const refuse = (cause: string, remedy: string) => new ProblemError({ cause: `${quoted(name)} ${cause}`, remedy });
  if (bytes.length > maxBytes) throw refuse(`is larger than ${maxBytes / 1024} KB.`, "Make it smaller.");
  const source = decodeHandwritten(bytes);
  if (/^\s*```/.test(source)) throw refuse("line 1: The file starts with a Markdown code fence.", "Remove the fence.");

  let { document, lines, errors } = parse(source, dialect);
  if (dialect === "prow" && errors.length > 0) {
    const indented = parse(indentFlows(source), dialect);
    if (indented.errors.length === 0) ({ document, lines, errors } = indented);
  }
  const problemAt = (offset: number, cause: string, remedy: string): Problem => ({
    cause: `${quoted(name)} line ${lines.linePos(offset).line}: ${cause}`,
    remedy,
  });
  const refuseAt = (...problem: Parameters<typeof problemAt>) => new ProblemError(problemAt(...problem));
  const overflow = errors.find(({ code }) => code === "RESOURCE_EXHAUSTION");
  if (overflow) throw refuseAt(overflow.pos[0], ...TOO_DEEP);
  const [error] = errors;
  if (error) {
    const reason = error.code === "MULTIPLE_DOCS" ? "The file must hold one document, not several" : error.message;
    throw refuseAt(error.pos[0], `${clip(reason, 300)}.`, "Correct the YAML there.");
  }
  const offsetOf = (node: Node) => node.range?.[0] ?? 0;
  const repeated = expandTree(document.contents, (node, cause, remedy) => refuseAt(offsetOf(node), cause, remedy));
  if (dialect === "strict" && repeated[0])
    throw refuseAt(offsetOf(repeated[0]), "Map keys must be unique.", "Correct the YAML there.");
  const warnings = [
    ...repeated.map((key) => {
      const cause = `${quoted(key.source ?? "")} is there twice, and only the last counts.`;
      return problemAt(offsetOf(key), cause, "Join the two.");
    }),
    // MULTIPLE_DOCS is the only error that `parse` tolerates.
    ...document.errors.map(({ pos }) => problemAt(pos[0], "Only the first document is read.", "Remove the `---`.")),
  ];
  try {
    const value: unknown = document.toJS();
    return { name, value, warnings, locate: (path) => locate(document.contents, lines, path) };
  } catch (failure) {
    throw refuse(`can't be read: ${messageOf(failure).split("\n")[0]}.`, "Check its anchors and aliases.");
  }
}

const indexes = new WeakMap<YAMLMap, Map<PropertyKey, Pair>>();

/** A mapping's entries by key: its own, or else those that `<<` merges in. */
function pairsOf(node: unknown): Map<PropertyKey, Pair> {
  if (!isMap(node)) return new Map();
  const known = indexes.get(node);
  if (known) return known;
  const named = node.items.flatMap((pair) => (isScalar(pair.key) ? { pair, key: pair.key } : []));
  const merged = named.find(({ key }) => key.source === "<<")?.pair.value;
  const pairs = new Map<PropertyKey, Pair>([
    ...(isSeq(merged) ? merged.items : [merged]).toReversed().flatMap((each) => [...pairsOf(each)]),
    ...named.map(({ pair, key }) => [String(key.value), pair] as const),
    ...named.map(({ pair, key }) => [key.source ?? "", pair] as const),
  ]);
  indexes.set(node, pairs);
  return pairs;
}

function locate(root: unknown, lines: LineCounter, path: readonly PropertyKey[]) {
  let node = root;
  let offset = 0;
  let depth = 0;
  for (const step of path) {
    const pair = pairsOf(node).get(step);
    const item = isSeq(node) && typeof step === "number" ? node.items[step] : undefined;
    const found = pair?.key ?? item;
    if (!isNode(found)) break;
    offset = found.range?.[0] ?? offset;
    node = pair ? pair.value : item;
    depth++;
  }
  return { line: lines.linePos(offset).line, depth };
}

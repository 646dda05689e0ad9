// A Prow container's variables, mounts and command, as a job's keys and a profile's.
import { quoted, shellWord, singleQuoted } from "../../../lib/text/words.ts";
import { LeftOut, type Preset } from "./prow-jobs.ts";

type Variable = Preset["env"][number];

/** Text, and the variables in it whose values only the pod has. */
type Part = string | { variable: string };

/** As the kubelet does it: `$(NAME)` of a variable that is set becomes its value, and `$$` becomes `$`. */
function expand(text: string, known: Map<string, Part[]>): Part[] {
  return text.split(/(\$\$|\$\([^)]*\))/).flatMap((piece, index) => {
    if (index % 2 === 0) return piece || [];
    return piece === "$$" ? "$" : (known.get(piece.slice(2, -1)) ?? piece);
  });
}

const literal = (parts: Part[]): string | undefined =>
  parts.every((part) => typeof part === "string") ? parts.join("") : undefined;

const inShell = (parts: Part[]): string =>
  parts.map((part) => (typeof part === "string" ? singleQuoted(part) : `"$${part.variable}"`)).join("") || "''";

/** `prows` are the variables that Prow sets after the job's own, and so in their place. */
export function variablesOf(given: Variable[], prows: string[], notes: string[]) {
  const known = new Map<string, Part[]>();
  for (const { name, value, valueFrom } of given)
    known.set(name, valueFrom ? [{ variable: name }] : expand(value, known));
  const last = [...new Map(given.map((each) => [each.name, each])).values()].filter(
    ({ name }) => !prows.includes(name),
  );
  const plain = last.filter(({ valueFrom }) => !valueFrom).map(({ name }) => ({ name, parts: known.get(name) ?? [] }));
  for (const name of prows) known.set(name, [{ variable: name }]);
  return {
    known,
    env: Object.fromEntries(
      plain.flatMap(({ name, parts }) => (literal(parts) === undefined ? [] : [[name, literal(parts)]])),
    ),
    /** Shell commands for the values that are made from a Secret's, or from the cluster's. */
    exports: plain.flatMap(({ name, parts }) =>
      literal(parts) === undefined ? `export ${shellWord(name)}=${inShell(parts)}` : [],
    ),
    secrets: last.flatMap(({ name, valueFrom }) => {
      const source = valueFrom?.secretKeyRef;
      if (source?.optional) notes.push(`The Secret ${quoted(source.name)} was optional, and must now exist.`);
      return source ? { name: source.name, env: { [name]: source.key } } : [];
    }),
    fromCluster: last.flatMap(({ name, valueFrom }) =>
      valueFrom && !valueFrom.secretKeyRef ? { name, valueFrom } : [],
    ),
  };
}

const LONGEST_RUN = 100;

/** A short, plain command reads best as a line of shell. Any other keeps its list of arguments. */
export function commandOf(words: string[], known: Map<string, Part[]>, before: string[]) {
  const expanded = words.map((word) => expand(word, known));
  const command = expanded.flatMap((parts) => literal(parts) ?? []);
  if (before.length > 0 || command.length < words.length) return { run: [...before, expanded.map(inShell).join(" ")] };
  const line = command.map(shellWord).join(" ");
  // To a shell, a first word with `=` sets a variable, and `time` may be a keyword.
  return line.length <= LONGEST_RUN && !line.includes("'") && !/^(\S*=|time )/.test(line) ? { run: line } : { command };
}

/** Secrets go to the job, so that its log is masked. Every other volume goes to its profile. */
export function mountsOf({ volumes, volumeMounts }: Pick<Preset, "volumes" | "volumeMounts">, notes: string[]) {
  const mounted = volumeMounts.map(({ name, ...mount }) => {
    const volume = volumes.find((each) => each.name === name);
    if (!volume) throw new LeftOut(`It mounts ${quoted(name)}, which is none of its volumes.`);
    const { name: _, secret, ...source } = volume;
    return { name, mount, secret, source };
  });
  const secrets = mounted.flatMap(({ mount: { mountPath, subPath }, secret }) => {
    if (!secret) return [];
    const { secretName: name, items, optional } = secret;
    const mode = items?.find((item) => item.mode !== undefined)?.mode ?? secret.defaultMode;
    if (optional) notes.push(`The Secret ${quoted(name)} was optional, and must now exist.`);
    if (items?.some((item) => (item.mode ?? secret.defaultMode) !== mode))
      notes.push(`The files of the Secret ${quoted(name)} all get one mode.`);
    return {
      ...{ name, mountPath, subPath, mode: mode?.toString(8).padStart(4, "0") },
      files: items && Object.fromEntries(items.map(({ path, key }) => [path, key])),
    };
  });
  const others = mounted.filter(({ secret }) => !secret);
  const folders = others.filter(({ source }) => "emptyDir" in source).map(({ name }) => name);
  if (new Set(folders).size < folders.length) notes.push("An empty folder that it mounts twice becomes two folders.");
  return {
    secrets,
    volumes: others
      // A volume without a source is an empty folder.
      .map(({ mount, source }) => ({ ...mount, ...(Object.keys(source).length > 0 ? source : { emptyDir: {} }) }))
      .sort((a, b) => a.mountPath.localeCompare(b.mountPath)),
  };
}

// Reads apiextensions v1 and v1beta1 CRDs into one shape.
import { isMapping, unique } from "../../lib/collections.ts";
import type { CrdFinding } from "../findings.ts";
import { type Fields, fieldsAt, type Manifest, type Path, stringsOf } from "../manifest.ts";

export interface Version {
  name: string;
  served: boolean;
  storage: boolean;
  schema: Fields | undefined;
  /** v1beta1 keeps unknown fields everywhere unless told otherwise. */
  prunes: boolean;
  subresources: Fields;
  selectableFields: unknown[];
  written: Fields;
  at: Path;
  schemaAt: Path;
}

export interface Crd {
  spec: Fields;
  versions: Map<string, Version>;
  storage: Version | undefined;
  /** Empty unless the manifest was read from a cluster. */
  storedVersions: string[];
  hasWebhook: boolean;
  /** The parts that have the wrong shape, and so could not be read. */
  malformed: unknown[];
}

export function readCrd(manifest: Manifest): Crd {
  const malformed: unknown[] = [];
  const mapping = (value: unknown): Fields | undefined => {
    if (isMapping(value)) return value;
    if (value != null) malformed.push(value);
    return undefined;
  };
  const spec = mapping(manifest.spec) ?? {};
  const prunes = !(spec.preserveUnknownFields ?? manifest.apiVersion.endsWith("/v1beta1"));
  const sharedSchema = mapping(mapping(spec.validation)?.openAPIV3Schema);
  const versions = new Map<string, Version>();

  const add = (written: unknown, at: Path) => {
    if (!isMapping(written) || typeof written.name !== "string" || versions.has(written.name)) {
      malformed.push(written);
      return;
    }
    const schema = mapping(mapping(written.schema)?.openAPIV3Schema);
    versions.set(written.name, {
      name: written.name,
      served: written.served === true,
      storage: written.storage === true,
      schema: schema ?? sharedSchema,
      prunes,
      subresources: mapping(written.subresources ?? spec.subresources) ?? {},
      selectableFields: listOf(written.selectableFields ?? spec.selectableFields),
      written,
      at,
      schemaAt: schema ? [...at, "schema", "openAPIV3Schema"] : ["spec", "validation", "openAPIV3Schema"],
    });
  };
  if (spec.versions != null && !Array.isArray(spec.versions)) malformed.push(spec.versions);
  for (const [index, written] of listOf(spec.versions).entries()) add(written, ["spec", "versions", index]);
  if (versions.size === 0 && spec.version != null) {
    add({ name: spec.version, served: true, storage: true }, ["spec", "version"]);
  }

  mapping(spec.names);
  return {
    spec,
    versions,
    storage: [...versions.values()].find((version) => version.storage),
    storedVersions: stringsOf(fieldsAt(manifest, "status").storedVersions),
    hasWebhook: mapping(spec.conversion)?.strategy === "Webhook",
    malformed,
  };
}

/** A rule's verdict, without its location. */
export type ChangeRating = Pick<CrdFinding, "rule" | "severity" | "message" | "breaks">;

/** A finding about one pair of CRDs, before files are known. `at` is its place in the newer manifest. */
export type CrdChange = ChangeRating & Pick<CrdFinding, "version" | "path"> & { at: Path };

const rated =
  (severity: "breaking" | "review") =>
  (rule: string, message: string, breaks: string): ChangeRating => ({ rule, severity, message, breaks });

export const breaking = rated("breaking");

export const review = rated("review");

export const unclassified = (what: string): ChangeRating =>
  review(
    "unclassified-change",
    `${code(what)} changed in a way that no rule understands.`,
    "Possibly anyone who uses this API; it takes a person to tell.",
  );

/** A location in a schema. It links to its parent, so that a path is only built for a finding. */
export interface Spot {
  parent?: Spot;
  /** What this step adds to a path such as `spec.ports[*].name`. */
  label: string;
  keys: Path;
  /** In the older schema, no update could change this or anything below it. */
  wasImmutable?: boolean;
}

export const fieldSpot = (parent: Spot, name: string): Spot => ({
  parent,
  label: parent.parent ? `.${name}` : name,
  keys: ["properties", name],
});

export const itemSpot = (parent: Spot): Spot => ({ parent, label: "[*]", keys: ["items"] });

export const mapValueSpot = (parent: Spot): Spot => ({
  parent,
  label: parent.parent ? ".*" : "*",
  keys: ["additionalProperties"],
});

export function locate(spot: Spot): Pick<CrdChange, "path" | "at"> {
  const steps: Spot[] = [];
  for (let step: Spot | undefined = spot; step; step = step.parent) steps.push(step);
  steps.reverse();
  return { path: steps.map((step) => step.label).join(""), at: steps.flatMap((step) => step.keys) };
}

/** Far beyond any real CRD, and well within the call stack. The recursion in this folder relies on the limit. */
export const MAX_NESTING = 1000;

/** Also true of a value that contains itself, which a YAML alias can build. */
export function nestsTooDeeply(value: unknown, room = MAX_NESTING): boolean {
  if (typeof value !== "object" || value === null) return false;
  return room === 0 || Object.values(value).some((child) => nestsTooDeeply(child, room - 1));
}

/** Equal for values that differ only in the order of their keys. */
export function canonical(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(canonical).join(",")}]`;
  if (!isMapping(value)) return typeof value === "string" ? JSON.stringify(value) : String(value ?? null);
  const keys = Object.keys(value).sort();
  return `{${keys.map((key) => `${JSON.stringify(key)}:${canonical(value[key])}`).join(",")}}`;
}

export const same = (a: unknown, b: unknown): boolean => a === b || canonical(a) === canonical(b);

export const listOf = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);

/** The members of `values` that `others` lacks, each once. */
export function missingFrom<T>(values: T[], others: T[], identify: (value: T) => string = canonical): T[] {
  const seen = new Set(others.map(identify));
  return values.filter((value) => seen.size < seen.add(identify(value)).size);
}

/** Ignores the prototype, since a field may be named `constructor`. */
export const own = (fields: Fields, key: string): unknown => (Object.hasOwn(fields, key) ? fields[key] : undefined);

export const changedKeys = (before: Fields, after: Fields, skip: ReadonlySet<string>): string[] =>
  unique([...Object.keys(before), ...Object.keys(after)]).filter(
    (key) => !skip.has(key) && !same(own(before, key), own(after, key)),
  );

/** A code span of one short line, which the value can't end early. */
export function code(value: unknown): string {
  const text = (typeof value === "string" && value ? value : canonical(value)).replace(/\s+/g, " ");
  return `\`${(text.length > 120 ? `${text.slice(0, 119)}…` : text).replaceAll("`", "'")}\``;
}

export function codes(values: unknown[]): string {
  const shown = values.slice(0, 5).map(code).join(", ");
  return values.length > 5 ? `${shown} and ${values.length - 5} more` : shown;
}

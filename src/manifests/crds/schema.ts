// Walks two schemas side by side. It stops at a cause, so that the cause's consequences aren't findings too.
import { isMapping } from "../../lib/collections.ts";
import { type Fields, fieldsAt, stringsOf } from "../manifest.ts";
import {
  breaking,
  type ChangeRating,
  type CrdChange,
  code,
  fieldSpot,
  itemSpot,
  locate,
  mapValueSpot,
  own,
  review,
  type Spot,
  same,
  unclassified,
  type Version,
} from "./crd.ts";
import {
  compareCel,
  EXTENSION_RULES,
  isImmutable,
  keepsUnlistedKeys,
  PRUNED,
  preservesUnknown,
} from "./extension-rules.ts";
import { rejected, VALUE_RULES } from "./value-rules.ts";

type Report = (spot: Spot, verdict: ChangeRating) => void;

const RULES = [...VALUE_RULES, ...EXTENSION_RULES];

/** Every object has these, whether or not its schema lists them. */
export const IMPLICIT_FIELDS: ReadonlySet<string> = new Set(["apiVersion", "kind", "metadata"]);

export function compareSchemas(before: Version, after: Version): CrdChange[] {
  const changes: CrdChange[] = [];
  const report: Report = (spot, verdict) => changes.push({ version: after.name, ...locate(spot), ...verdict });
  const root: Spot = { label: "", keys: after.schema ? after.schemaAt : after.at };

  if (!after.schema) {
    const breaks = "Anyone who relies on its defaults or validation; `apiextensions.k8s.io/v1` refuses such a CRD.";
    if (before.schema) report(root, review("schema-removed", "The version no longer has a schema.", breaks));
  } else if (!before.schema) {
    const breaks = "Anyone whose objects don't fit it: they are rejected or pruned.";
    report(root, review("schema-added", "The version had no schema, and now has one.", breaks));
  } else {
    if (!before.prunes && after.prunes && !preservesUnknown(before.schema) && !preservesUnknown(after.schema)) {
      const message = "`preserveUnknownFields` is now off, so keys that the schema doesn't list are pruned.";
      report(root, breaking("pruning-enabled", message, PRUNED));
    }
    // The root is an object even where v1beta1 let that go unsaid.
    compareNodes({ type: "object", ...before.schema }, { type: "object", ...after.schema }, root, report);
  }
  return changes;
}

function compareNodes(before: Fields, after: Fields, place: Spot, report: Report): void {
  const spot = { ...place, wasImmutable: place.parent?.wasImmutable || isImmutable(before) };
  const retyped = compareTypes(typeOf(before), typeOf(after));
  if (retyped) {
    report(spot, retyped);
    return;
  }
  for (const rule of RULES) {
    const verdict = rule(before, after);
    if (verdict) report(spot, verdict);
  }
  for (const verdict of compareCel(before, after, place.parent?.wasImmutable)) report(spot, verdict);
  for (const keyword of unexplainedKeywords(before, after)) report(spot, unclassified(keyword));
  compareFields(before, after, spot, report);

  if (isMapping(after.items)) compareNodes(fieldsAt(before, "items"), after.items, itemSpot(spot), report);
  else if (isMapping(before.items) && after.items == null) report(spot, unclassified("items"));
  if (isMapping(after.additionalProperties) && keepsUnlistedKeys(before)) {
    compareNodes(fieldsAt(before, "additionalProperties"), after.additionalProperties, mapValueSpot(spot), report);
  } else if (isMapping(before.additionalProperties) && keepsUnlistedKeys(after)) {
    const widened = compareTypes(typeOf(before.additionalProperties), "any");
    if (widened) report({ ...mapValueSpot(spot), keys: [] }, widened);
  }
}

function compareTypes(was: string, now: string): ChangeRating | undefined {
  if (was === now) return undefined;
  const message = `The type changes from ${code(was)} to ${code(now)}.`;
  if (now === "any" || (now === "int-or-string" && (was === "integer" || was === "string"))) {
    return review("type-widened", message, "Clients built for the old type, once somebody stores the new one.");
  }
  const breaks = "Anyone who writes or reads the old type: stored objects and compiled clients may no longer fit.";
  return breaking("type-changed", message, breaks);
}

function compareFields(before: Fields, after: Fields, spot: Spot, report: Report): void {
  const [was, now] = [fieldsAt(before, "properties"), fieldsAt(after, "properties")];
  const isResource = !spot.parent || after["x-kubernetes-embedded-resource"] === true;
  const isImplicit = (name: string) => isResource && IMPLICIT_FIELDS.has(name);
  // A field that the newer manifest lacks is shown at its parent.
  const spotOf = (name: string): Spot =>
    Object.hasOwn(now, name) ? fieldSpot(spot, name) : { ...fieldSpot(spot, name), keys: [] };

  const wasRequired = new Set(stringsOf(before.required));
  const newlyRequired = new Set(
    stringsOf(after.required).filter(
      // The server fills in a default before it validates.
      (name) => !wasRequired.has(name) && !isImplicit(name) && fieldsAt(now, name).default == null,
    ),
  );
  for (const name of newlyRequired) {
    const message = Object.hasOwn(was, name) ? "The field is now required." : "The field is new and required.";
    report(spotOf(name), breaking("required-added", message, rejected("an object without it")));
  }

  for (const [name, old] of Object.entries(was)) {
    const current = own(now, name);
    if (current === undefined) {
      if (!isImplicit(name)) report(spotOf(name), removal(after));
    } else if (isMapping(old) && isMapping(current)) compareNodes(old, current, spotOf(name), report);
    else if (!same(old, current)) report(spotOf(name), unclassified(name));
  }

  for (const [name, added] of Object.entries(now)) {
    if (Object.hasOwn(was, name) || newlyRequired.has(name)) continue;
    if (!isMapping(added)) report(spotOf(name), unclassified(name));
    else if (isImplicit(name)) {
      const implied = { type: name === "metadata" ? "object" : "string" };
      compareNodes(implied, { ...implied, ...added }, spotOf(name), report);
    } else if (isMapping(before.additionalProperties)) {
      compareNodes(before.additionalProperties, added, spotOf(name), report);
    } else if (preservesUnknown(before) && preservesUnknown(after) && typeOf(added) !== "any") {
      const message = "Any value was kept under this name, and now it has a schema.";
      report(spotOf(name), review("unknown-field-typed", message, rejected("something else under this name")));
    }
  }
}

function removal(parent: Fields): ChangeRating {
  if (keepsUnlistedKeys(parent)) {
    const message = "The field is removed from the schema, though its parent keeps unlisted keys.";
    return review("field-removed", message, "Generated clients, and anyone who relies on its default or validation.");
  }
  const breaks = "Anyone who sets or reads it: it is pruned, from stored objects too, or refused by `kubectl`.";
  return breaking("field-removed", "The field is removed.", breaks);
}

type Shape = (value: unknown) => boolean;

const anything: Shape = () => true;
const text: Shape = (value) => typeof value === "string";
const flag: Shape = (value) => typeof value === "boolean";
const list = (item: Shape) => (value: unknown) => Array.isArray(value) && value.every(item);
const all = (shape: Shape, keywords: string) => keywords.split(" ").map((keyword) => [keyword, shape] as const);

/** The expected shape of each keyword that a rule reads or that is only documentation. */
const UNDERSTOOD = new Map<string, Shape>([
  ...all(anything, "description title example externalDocs default"),
  ...all(text, "type format pattern x-kubernetes-list-type x-kubernetes-map-type"),
  ...all(Number.isFinite, "maximum minimum maxLength minLength maxItems minItems maxProperties minProperties"),
  ...all(Number.isFinite, "multipleOf"),
  ...all(flag, "exclusiveMaximum exclusiveMinimum nullable uniqueItems x-kubernetes-int-or-string"),
  ...all(flag, "x-kubernetes-preserve-unknown-fields x-kubernetes-embedded-resource"),
  ...all(list(text), "required x-kubernetes-list-map-keys"),
  ...all(list(isMapping), "allOf anyOf oneOf"),
  ...all(isMapping, "properties items not"),
  ["enum", list(anything)],
  ["additionalProperties", (value) => flag(value) || isMapping(value)],
  ["x-kubernetes-validations", list((item) => isMapping(item) && text(item.rule))],
]);

/** The keywords that differ, and are unknown or malformed on either side. */
export function unexplainedKeywords(before: Fields, after: Fields): string[] {
  const unexplained = new Set<string>();
  for (const schema of [before, after]) {
    for (const [keyword, value] of Object.entries(schema)) {
      if (value == null || UNDERSTOOD.get(keyword)?.(value)) continue;
      if (!same(own(before, keyword), own(after, keyword))) unexplained.add(keyword);
    }
  }
  return [...unexplained];
}

export function typeOf(schema: Fields): string {
  if (schema["x-kubernetes-int-or-string"] === true) return "int-or-string";
  return typeof schema.type === "string" && schema.type ? schema.type : "any";
}

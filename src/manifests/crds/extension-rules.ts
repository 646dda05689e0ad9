// Rules about what Kubernetes adds to OpenAPI: merging, pruning and CEL.
import { isMapping } from "../../lib/collections.ts";
import { type Fields, fieldsAt, itemsOf, stringsOf } from "../manifest.ts";
import { breaking, type ChangeRating, code, codes, missingFrom, review, same } from "./crd.ts";
import { type Rule, rejected } from "./value-rules.ts";

export const PRUNED = "Anyone who sets such keys: they are dropped, from stored objects too, or refused by `kubectl`.";
const APPLIERS = "who use server-side apply: ownership and merging change, so one can erase another's entries.";

export const preservesUnknown = (schema: Fields): boolean => schema["x-kubernetes-preserve-unknown-fields"] === true;

export const keepsUnlistedKeys = (schema: Fields): boolean =>
  preservesUnknown(schema) || schema.additionalProperties === true || isMapping(schema.additionalProperties);

const listType: Rule = (before, after) => {
  const [was, now] = [before["x-kubernetes-list-type"] ?? "atomic", after["x-kubernetes-list-type"] ?? "atomic"];
  if (!same(was, now)) {
    const breaks = now === "atomic" ? `Clients ${APPLIERS}` : `Anyone who writes duplicates, and clients ${APPLIERS}`;
    return breaking("list-type-changed", `The list type changes from ${code(was)} to ${code(now)}.`, breaks);
  }
  if (now !== "map") return undefined;
  const keysOf = (schema: Fields) => stringsOf(schema["x-kubernetes-list-map-keys"]).sort();
  if (same(keysOf(before), keysOf(after))) return undefined;
  return breaking(
    "list-map-keys-changed",
    `The list's keys change from ${codes(keysOf(before)) || "none"} to ${codes(keysOf(after)) || "none"}.`,
    `Anyone whose items collide under the new keys, and clients ${APPLIERS}`,
  );
};

const mapType: Rule = (before, after) => {
  const [was, now] = [before["x-kubernetes-map-type"] ?? "granular", after["x-kubernetes-map-type"] ?? "granular"];
  if (same(was, now)) return undefined;
  const message = `The map type changes from ${code(was)} to ${code(now)}.`;
  return breaking("map-type-changed", message, `Clients ${APPLIERS}`);
};

const pruning: Rule = (before, after) => {
  if (after.additionalProperties === false && before.additionalProperties !== false) {
    const message = "Keys that the schema doesn't list are now forbidden.";
    return breaking("additional-properties-forbidden", message, rejected("such a key"));
  }
  // `additionalProperties: true` keeps a key, but prunes whatever is nested under it.
  const lostNested = preservesUnknown(before) && !preservesUnknown(after) && after.additionalProperties === true;
  if (!lostNested && (!keepsUnlistedKeys(before) || keepsUnlistedKeys(after))) return undefined;
  return breaking("pruning-enabled", "Keys that the schema doesn't list were kept, and are now pruned.", PRUNED);
};

const embeddedResource: Rule = (before, after) => {
  const embeds = (schema: Fields) => schema["x-kubernetes-embedded-resource"] === true;
  if (embeds(before) === embeds(after)) return undefined;
  if (embeds(after)) {
    const breaks = rejected("it without `apiVersion` and `kind`");
    return breaking("embedded-resource-added", "It must now be a whole Kubernetes object.", breaks);
  }
  if (preservesUnknown(after) || preservesUnknown(before)) return undefined;
  const message = "Its `apiVersion`, `kind` and `metadata` are now pruned unless the schema lists them.";
  return review("embedded-resource-removed", message, PRUNED);
};

export const EXTENSION_RULES: Rule[] = [listType, mapType, pruning, embeddedResource];

const CEL_TOKEN = /"(?:[^"\\]|\\.)*"?|'(?:[^'\\]|\\.)*'?|\w+|\S/gs;
const tokensOf = ({ rule }: Fields): string[] => (typeof rule === "string" && rule.match(CEL_TOKEN)) || [];
/** Spacing and messages don't change what a CEL rule accepts. */
const meaningOf = (rule: Fields) => `${rule.optionalOldSelf === true} ${tokensOf(rule).join(" ")}`;

const forbidsChange = (rule: Fields): boolean => /^false (self = = oldSelf|oldSelf = = self)$/.test(meaningOf(rule));

export const isImmutable = (schema: Fields): boolean => itemsOf(schema["x-kubernetes-validations"]).some(forbidsChange);

/** `wasImmutable`: no update could change the value, since something that holds it couldn't be changed. */
export function compareCel(before: Fields, after: Fields, wasImmutable = false): ChangeRating[] {
  const [was, now] = [itemsOf(before["x-kubernetes-validations"]), itemsOf(after["x-kubernetes-validations"])];
  const replaced = missingFrom(was, now, meaningOf).map(({ rule }) => rule);
  const isNewField = (name: string) =>
    Object.hasOwn(fieldsAt(after, "properties"), name) && !Object.hasOwn(fieldsAt(before, "properties"), name);

  const news = missingFrom(now, was, meaningOf).filter((added) => !(wasImmutable && forbidsChange(added)));
  return news.map((added) => {
    const tokens = tokensOf(added);
    const what = tokens.includes("oldSelf") ? "updates an object" : "writes a value";
    const breaks = `Anyone who ${what} in a way that the rule forbids`;
    if (replaced.length > 0) {
      const message = `The CEL rule ${code(added.rule)} takes the place of ${codes(replaced)}.`;
      return review("cel-rule-changed", message, `${breaks}, if the old one allowed it.`);
    }
    const message = `The CEL rule ${code(added.rule)} is new.`;
    if (wasImmutable && tokens.includes("oldSelf"))
      return review("cel-rule-added", message, `${breaks}; nobody, if it allows a value to stay as it is.`);
    return tokens.some((token, index) => tokens[index - 1] === "." && isNewField(token))
      ? review("cel-rule-added", message, `${breaks}; nobody, if it only restricts the new field.`)
      : breaking("cel-rule-added", message, `${breaks}: the API server rejects it.`);
  });
}

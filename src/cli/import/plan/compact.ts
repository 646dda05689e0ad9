import { isDeepStrictEqual } from "node:util";
import { isMapping } from "../../../lib/collections.ts";

export type Keys = Record<string, unknown>;

/** These mean something even when empty. */
const KEPT = ["emptyDir", "milestones", "queue", "labelSelector", "namespaceSelector", "downwardAPI"];

const isEmpty = (value: unknown) =>
  value === undefined || ((Array.isArray(value) || isMapping(value)) && Object.keys(value).length === 0);

/** Leaves out the keys that say nothing, at every depth. */
export function compact(keys: object): Keys {
  const within = (value: unknown): unknown =>
    Array.isArray(value) ? value.map(within) : isMapping(value) ? compact(value) : value;
  return Object.fromEntries(
    Object.entries(keys)
      .map(([key, value]) => [key, within(value)] as const)
      .filter(([key, value]) => !isEmpty(value) || (value !== undefined && KEPT.includes(key))),
  );
}

/** What `specific` says that `general` doesn't say already. */
export function changes(general: unknown, specific: unknown): unknown {
  if (!isMapping(general) || !isMapping(specific)) return isDeepStrictEqual(general, specific) ? undefined : specific;
  return Object.fromEntries(Object.entries(specific).map(([key, value]) => [key, changes(general[key], value)]));
}

/** A list, or its only item, as `slipway.yml` allows. */
export const bare = <Item>(items: Item[]): Item | Item[] | undefined => (items.length === 1 ? items[0] : items);

/** Such as `1h30m`. */
export function asDuration(seconds: number): string {
  const whole = Math.ceil(seconds);
  const parts = { h: Math.floor(whole / 3600), m: Math.floor(whole / 60) % 60, s: whole % 60 };
  return Object.entries(parts)
    .map(([unit, count]) => (count > 0 ? count + unit : ""))
    .join("");
}

/** Letters, digits and dashes, for a name of Slipway's. */
export const slug = (text: string): string => text.replace(/[^A-Za-z0-9.]+/g, "-").replace(/^[-.]+|[-.]+$/g, "");

/** `name`, or else the first of `name-2`, `name-3` and so on that is free. */
export function freeName(name: string, isTaken: (name: string) => boolean): string {
  for (let count = 1; ; count++) {
    const candidate = count === 1 ? name : `${name}-${count}`;
    if (!isTaken(candidate)) return candidate;
  }
}

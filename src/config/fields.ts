// The building blocks of the configuration's schema, with their error messages.
import { z } from "zod";
import { isMapping } from "../lib/collections.ts";
import { isExpression, REGEX } from "../lib/text/patterns.ts";
import { listed, nearest, quoted } from "../lib/text/words.ts";
import { amountOf } from "../manifests/manifest.ts";
import { PLACEHOLDERS, unknownPlaceholders } from "./placeholders.ts";

/** The start of every message about a missing value. */
export const REQUIRED = "is required";

const otherForms = new WeakMap<z.core.$ZodType, z.ZodType>();

/** Records another form that a `z.preprocess` accepts. Only the JSON Schema reads this. */
export function alsoWritten<Schema extends z.ZodType>(form: z.ZodType, schema: Schema): Schema {
  const copy = schema.clone();
  otherForms.set(copy, form);
  return copy;
}

/** Refining or describing a schema copies it, so the parents are searched too. */
export const otherFormsOf = (schema: z.core.$ZodType | undefined): z.ZodType[] =>
  schema ? [...otherFormsOf(schema._zod.parent), otherForms.get(schema) ?? []].flat() : [];

/** A mapping with fixed keys. A key left without a value counts as absent. */
export function section<Shape extends z.ZodRawShape>(shape: Shape) {
  const known = Object.keys(shape);
  return z.preprocess((value, context) => {
    if (!isMapping(value)) return value;
    const entries = Object.entries(value).filter(([key, each]) => each !== null || !known.includes(key));
    const mapping = Object.fromEntries(entries);
    for (const key of Object.keys(mapping).filter((each) => !known.includes(each))) {
      const message = `is not a known key. The nearest known key is ${quoted(nearest(key, known) ?? "")}`;
      // Only this issue code lets zod go on to check the known keys.
      context.issues.push({ code: "unrecognized_keys", keys: [key], path: [key], message, input: { ...mapping } });
    }
    return mapping;
  }, z.object(shape));
}

export const text = z.string().min(1, "must not be empty");

/** What `matchesName`, `matchesRef` and `pathMatcher` take. */
export const pattern = text.refine((given) => {
  const included = given.replace(/^!/, "");
  return !included.startsWith(REGEX) || (included.length <= 4000 && isExpression(included.slice(REGEX.length)));
}, "must be an RE2 expression of up to 4,000 characters after `regex:`, without lookarounds or backreferences");

export const intFrom = (least: number) => z.int().min(least, `must be ${least} or more`);

/** A list, or its only item without the brackets. */
export const listOf = <Item extends z.ZodType>(item: Item) =>
  alsoWritten(
    item,
    z.preprocess((value) => (Array.isArray(value) || value === undefined ? value : [value]), z.array(item)),
  );

export const oneOf = <const Values extends readonly string[]>(values: Values) =>
  z.enum(values, `must be ${listed(values.map(quoted), "or")}`);

export const entryName = (longest: number) =>
  z
    .string()
    .regex(
      new RegExp(`^[A-Za-z0-9][\\w.-]{0,${longest - 1}}$`),
      `must be up to ${longest} letters, digits, \`-\`, \`_\` or \`.\``,
    );

/** Entries by name. `off` drops an entry inherited from an extended file or the rules for all branches. */
export const named = <Value extends z.ZodType>(value: Value, longest = 63) =>
  z.preprocess(
    (given) =>
      isMapping(given) ? Object.fromEntries(Object.entries(given).filter(([, each]) => each !== "off")) : given,
    z.record(entryName(longest), alsoWritten(z.literal("off"), value)),
  );

export const objectName = text.regex(
  /^[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?$/,
  "must be a Kubernetes name: lower-case letters, digits, `-` and `.`",
);

export const labelName = text.max(50, "is longer than the 50 characters that GitHub allows a label");

export const repositoryPath = text.refine(
  (path) => !path.startsWith("/") && !path.split("/").includes("..") && !path.includes("\0"),
  "must be a path inside the repository, without a leading `/` or `..`",
);

export const template = text.check((context) => {
  for (const name of unknownPlaceholders(context.value)) {
    const known = listed(PLACEHOLDERS.map((each) => quoted(`{{${each}}}`)));
    const message = `uses ${quoted(`{{${name}}}`)}, but the placeholders are ${known}`;
    context.issues.push({ code: "custom", message, input: context.value });
  }
});

export const imageName = template.regex(/^(\{\{\s*\w+\s*\}\}|\S)+$/, "must be an image name, without spaces");

/** Whole numbers and booleans stand for their text. YAML would read the version 1.20 as 1.2, so that needs quotes. */
export const scalarText = z
  .union([z.string(), z.int(), z.boolean()], "must be text; put quotes round a version such as 1.20")
  .transform(String);

export const variables = z.record(
  z.string().regex(/^[A-Za-z_]\w*$/, "is not a valid name for an environment variable"),
  scalarText,
);

const SECONDS: Record<string, number> = { s: 1, m: 60, h: 3600, d: 86_400 };

/** Such as `90s`, `30m` or `1h30m`; the result is in seconds. */
export const duration = z
  .string("must be a duration such as `30m`")
  .regex(/^(\d{1,6}[smhd])+$/, "must be a duration such as `90s`, `30m` or `1h30m`")
  .transform((value) =>
    [...value.matchAll(/(\d+)(\D)/g)].reduce(
      (sum, [, count, unit = ""]) => sum + Number(count) * (SECONDS[unit] ?? 0),
      0,
    ),
  )
  .refine((seconds) => seconds > 0, "must be longer than zero");

const QUANTITY = "must be a quantity such as `2`, `500m` or `4Gi`";
export const quantity = z
  .union([z.string(), z.number()], QUANTITY)
  .transform(String)
  .refine((text) => amountOf(text) !== undefined, QUANTITY);

export const quantities = z.record(z.string(), quantity);

/** What a job or a staging environment may choose of its throwaway cluster. */
export const clusterChoice = {
  clusterTemplate: text
    .optional()
    .describe("A granted [template](clusters.md) for its throwaway cluster. Unset, the first"),
  kubernetes: scalarText.optional().describe('One of the template\'s versions, such as `"1.34"`. Unset, the first'),
};

export const clusterName = z.string().regex(/^\S+$/, "must be `main`, or a context of SLIPWAY_STAGING_KUBECONFIG");

export const mountPath = text.regex(/^\/(?!slipway(\/|$))[^:]+$/, "must be an absolute path outside `/slipway`");

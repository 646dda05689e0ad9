import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { Ajv2020 } from "ajv/dist/2020.js";
import formats from "ajv-formats";

type Json = Record<string, unknown>;
const isObject = (value: unknown): value is Json => typeof value === "object" && value !== null;

/** OpenAPI 3.0's `nullable` is not JSON Schema. */
function expandNullable(value: unknown): unknown {
  if (!isObject(value) || typeof value.nullable !== "boolean") return value;
  const { nullable, ...schema } = value;
  if (!nullable) return schema;
  const plain = schema.type && !["enum", "oneOf", "anyOf", "allOf"].some((keyword) => keyword in schema);
  return plain ? { ...schema, type: [schema.type, "null"] } : { anyOf: [schema, { type: "null" }] };
}

/** Some lists of the events that an App may subscribe to predate `merge_group`. */
function allowMergeGroup(value: unknown): unknown {
  if (!isObject(value) || !isObject(value.items) || !Array.isArray(value.items.enum)) return value;
  return { ...value, items: { ...value.items, enum: [...new Set([...value.items.enum, "merge_group"])] } };
}

/** The description makes an installation's account both a user and an enterprise. GitHub sends one or the other. */
function correct(key: string, value: unknown): unknown {
  if (key === "events") return expandNullable(allowMergeGroup(value));
  if (key !== "account" || !isObject(value) || !Array.isArray(value.allOf)) return expandNullable(value);
  const { allOf, ...rest } = value;
  return expandNullable({ ...rest, anyOf: allOf });
}

/** Where GitHub sends null although its description says otherwise: a deleted fork, and a label with no description. */
const ALSO_NULL = [
  "pull-request/properties/head/properties/repo",
  "pull-request-simple/properties/head/properties/repo",
  "pull-request-simple/properties/labels/items/properties/description",
];

function allowNull(node: unknown, [key = "", ...deeper]: string[]): void {
  if (!isObject(node) || !(key in node)) return;
  if (deeper.length > 0) allowNull(node[key], deeper);
  else node[key] = { anyOf: [node[key], { type: "null" }] };
}

const PROSE = new Set(["title", "description", "example", "examples"]);
const HOLDS_SCHEMA = new Set(["items", "additionalProperties", "not"]);
const LISTS_SCHEMAS = new Set(["oneOf", "anyOf", "allOf"]);
const NAMES_SCHEMAS = new Set(["properties", "patternProperties"]);

/** One of GitHub's published descriptions. Its schemas are compiled when first used. */
class Description {
  readonly #root: Json;
  readonly #registered = new Set<string>();
  readonly #ajv = new Ajv2020({
    strict: false,
    logger: false,
    allErrors: true,
    validateSchema: false,
    inlineRefs: false,
    code: { optimize: false },
  });

  constructor(name: string) {
    // The package's index would load every variant, hundreds of megabytes.
    const folder = dirname(createRequire(import.meta.url).resolve(name));
    this.#root = JSON.parse(readFileSync(join(folder, "generated/api.github.com.json"), "utf8"));
    for (const path of ALSO_NULL) allowNull(this.#root, ["components", "schemas", ...path.split("/")]);
    formats.default(this.#ajv);
    // GitHub itself sends "" for a URL that wasn't given.
    const isUri = this.#ajv.formats.uri as (text: string) => boolean;
    this.#ajv.addFormat("uri", (text) => text === "" || isUri(text));
    // It also writes a bot's address with the brackets of its login.
    this.#ajv.addFormat("email", /^[^@\s]+@[^@\s]+$/);
  }

  /** Follows keys, and references along the way, to the real place of a part. */
  locate(keys: string[]): string[] | undefined {
    let node: unknown = this.#root;
    for (const [index, key] of keys.entries()) {
      if (!isObject(node)) return undefined;
      if (typeof node.$ref === "string") return this.locate([...node.$ref.split("/").slice(1), ...keys.slice(index)]);
      node = node[key];
    }
    return node === undefined ? undefined : keys;
  }

  #at(keys: string[]): unknown {
    return keys.reduce<unknown>((node, key) => (isObject(node) ? node[key] : undefined), this.#root);
  }

  /**
   * Corrects a schema, and makes each object in it a schema of its own, named for its content.
   * The descriptions spell out the same user or repository hundreds of times, and so it is compiled once.
   */
  #prepare(original: unknown, name = ""): unknown {
    if (!isObject(original)) return original;
    if (typeof original.$ref === "string") {
      const { $ref, ...beside } = original;
      const target = this.#reference($ref.split("/").slice(1));
      return correct(name, { ...this.#prepareParts(beside), ...target });
    }
    const schema = this.#prepareParts(original);
    const corrected = correct(name, schema);
    if (!schema.properties) return corrected;
    return this.#register(createHash("sha1").update(JSON.stringify(corrected)).digest("hex"), () => corrected);
  }

  #prepareParts(schema: Json): Json {
    const parts = Object.entries(schema).filter(([keyword]) => !PROSE.has(keyword));
    return Object.fromEntries(parts.map(([keyword, value]) => [keyword, this.#preparePart(keyword, value)]));
  }

  #preparePart(keyword: string, value: unknown): unknown {
    if (LISTS_SCHEMAS.has(keyword) && Array.isArray(value)) return value.map((each) => this.#prepare(each));
    if (NAMES_SCHEMAS.has(keyword) && isObject(value))
      return Object.fromEntries(Object.entries(value).map(([name, each]) => [name, this.#prepare(each, name)]));
    return HOLDS_SCHEMA.has(keyword) ? this.#prepare(value) : value;
  }

  #reference(keys: string[]): { $ref: string } {
    return this.#register(keys.map(encodeURIComponent).join(":"), () => this.#prepare(this.#at(keys)));
  }

  #register(name: string, make: () => unknown): { $ref: string } {
    const $ref = `github:${name}`;
    if (!this.#registered.has($ref)) {
      // Noted first, for a schema that contains itself.
      this.#registered.add($ref);
      this.#ajv.addSchema(make() as Json, $ref);
    }
    return { $ref };
  }

  check(label: string, keys: string[], value: unknown): string[] {
    const place = this.locate([...keys, "content", "application/json", "schema"]);
    const validate = place && this.#ajv.getSchema(this.#reference(place).$ref);
    if (!validate || validate(value)) return [];
    const errors = new Set(validate.errors?.map((error) => `${error.instancePath} ${error.message}`.trim()));
    return [`${label}: ${[...errors].slice(0, 12).join("; ")}`];
  }
}

let rest: Description | undefined;
let webhooks: Description | undefined;

/** `route` is as GitHub's description has it, such as `GET /repos/{owner}/{repo}`. Absent bodies aren't checked. */
export function checkExchange(route: string, request: unknown, status: number, response: unknown): string[] {
  rest ??= new Description("@octokit/openapi");
  const [method = "", path = ""] = route.split(" ");
  const operation = ["paths", path, method.toLowerCase()];
  if (!rest.locate(operation)) return [`${route}: GitHub has no such route`];
  const answer = [...operation, "responses", String(status)];
  // The description lists every success but only some of the errors.
  if (status < 300 && !rest.locate(answer)) return [`${route}: GitHub never answers ${status}`];
  return [
    ...(request === undefined ? [] : rest.check(`${route} request`, [...operation, "requestBody"], request)),
    ...(response === undefined ? [] : rest.check(`${route} ${status} response`, answer, response)),
  ];
}

export function checkWebhook(event: string, payload: { action?: string }): string[] {
  webhooks ??= new Description("@octokit/openapi-webhooks");
  const name = [event, payload.action ?? []].flat().join("-").replaceAll("_", "-");
  const body = ["webhooks", name, "post", "requestBody"];
  return webhooks.locate(body)
    ? webhooks.check(`webhook ${name}`, body, payload)
    : [`webhook ${name}: GitHub sends no such event`];
}

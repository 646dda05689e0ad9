import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { compareCrd, compareCrds } from "../../src/manifests/crds/index.ts";
import {
  cel,
  crd,
  integer,
  intOrString,
  keyedBy,
  list,
  number,
  object,
  string,
  TIGHTENINGS,
  version,
} from "./crds-fixtures.ts";

const withFields = (fields, more = {}) => crd([version("v1", fields)], more);
const changes = (before, after) => compareCrd(before, after).filter(({ severity }) => severity !== "advice");
const told = (before, after) =>
  changes(before, after).map((f) => `${f.severity} ${f.rule} ${f.version} ${f.path}`.trim());
const ofField = (before, after) => changes(withFields({ x: before }), withFields({ x: after }));
const advice = (before, after) =>
  compareCrd(before, after).flatMap((f) => (f.severity === "advice" ? [`${f.rule} ${f.path}`] : []));
const inFile = (manifest) => [{ manifest, file: "crd.yaml" }];

describe("a field's schema", () => {
  it.each(TIGHTENINGS)("%s is one finding that says whom it breaks", (rule, before, after) => {
    expect(ofField(before, after)).toMatchObject([{ rule, breaks: expect.stringMatching(/\w/) }]);
  });

  it.each([
    ["rewording", string({ description: "a" }), string({ description: "b" })],
    ["looser limits", string({ maxLength: 1, minLength: 1, pattern: "a" }), string({ maxLength: 2 })],
    ["a floor of zero", string(), string({ minLength: 0 })],
    ["the same bound in other words", integer({ maximum: 9 }), integer({ maximum: 10, exclusiveMaximum: true })],
    ["a longer enum", string({ enum: ["a", "b"] }), string({ enum: ["c", "b", "a"] })],
    ["a finer step", number({ multipleOf: 0.3 }), number({ multipleOf: 0.1 })],
    ["a wider integer", integer({ format: "int32" }), integer({ format: "int64" })],
    [
      "an optional object with a required field",
      object({}),
      object({ a: object({ b: string() }, { required: ["b"] }) }),
    ],
    ["a required field with a default", object({}), object({ a: string({ default: "" }) }, { required: ["a"] })],
    ["saying that a list is atomic", list(string()), list(string(), { "x-kubernetes-list-type": "atomic" })],
    ["respacing or dropping CEL", integer(cel("self>1", "self<9")), integer(cel("self >\n 1"))],
    [
      "keeping one field of an immutable object immutable",
      object({ a: object({ b: string() }), c: string() }, cel("self == oldSelf")),
      object({ a: object({ b: string(cel("self==oldSelf")) }), c: string() }),
    ],
    ["spelling out int-or-string", intOrString, { ...intOrString, anyOf: [integer(), string()] }],
  ])("%s gives nothing", (_, before, after) => expect(ofField(before, after)).toEqual([]));

  it.each([
    ["review pattern-changed", string({ pattern: "a" }), string({ pattern: "b" })],
    ["review cel-rule-changed", string(cel("self != 'a b'")), string(cel("self != 'a  b'"))],
    ["review cel-rule-added", object({}), object({ a: string() }, cel("!has(self.a) || self.a != ''"))],
    [
      "review cel-rule-added",
      object({ a: integer() }, cel("self == oldSelf")),
      object({ a: integer(cel("self >= oldSelf")) }),
    ],
    ["review type-widened", integer(), intOrString],
    ["review unclassified-change", string(), string({ "x-novel": 1 })],
    ["review unclassified-change", string({ maxLength: 5 }), string({ maxLength: "4" })],
    ["breaking map-type-changed", object({}), object({}, { "x-kubernetes-map-type": "atomic" })],
    ["breaking unique-items-added", list(string()), list(string(), { uniqueItems: true })],
    ["breaking field-removed", object({ constructor: object({ a: string(), b: string() }) }), object({})],
  ])("%s", (expected, before, after) => {
    expect(ofField(before, after).map((f) => `${f.severity} ${f.rule}`)).toEqual([expected]);
  });

  it("is named by its path, and found in the manifest", () => {
    const ports = (name) => inFile(withFields({ ports: list(object({ name })) }));
    const head = ports(integer());
    const [finding] = compareCrds(ports(string()), head);
    expect(finding).toMatchObject({ crd: "ports.example.org", path: "spec.ports[*].name", file: "crd.yaml" });
    expect(finding.source.path.reduce((parent, key) => parent[key], head[0].manifest)).toEqual(integer());
  });
});

describe("the definition", () => {
  const [v1, beta] = [version("v1"), version("v1beta1")];
  const scale = (specReplicasPath) => version("v1", {}, { subresources: { scale: { specReplicasPath } } });
  const webhook = { conversion: { strategy: "Webhook" } };

  it.each([
    ["breaking scope-changed", crd([v1]), crd([v1], { scope: "Namespaced" })],
    ["breaking names-changed", crd([v1]), crd([v1], { names: { kind: "Dock", singular: "dock", plural: "ports" } })],
    ["review alias-removed", crd([v1], { names: { kind: "Port", plural: "ports", shortNames: ["p"] } }), crd([v1])],
    ["breaking served-version-removed v1beta1", crd([beta, v1]), crd([{ ...beta, served: false }, v1])],
    ["breaking stored-version-removed v1", crd([beta, v1]), crd([{ ...beta, storage: true }])],
    ["review stored-version-removed v1beta1", crd([{ ...beta, served: false }, v1]), crd([v1])],
    ["review storage-version-changed v1", crd([{ ...beta, storage: true }]), crd([beta, v1])],
    ["breaking conversion-changed", crd([beta, v1], webhook), crd([beta, v1])],
    ["breaking scale-subresource-removed v1", crd([scale(".spec.a")]), crd([v1])],
    ["review scale-subresource-changed v1", crd([scale(".spec.a")]), crd([scale(".spec.b")])],
    ["breaking selectable-field-removed v1", crd([{ ...v1, selectableFields: [{ jsonPath: ".spec.a" }] }]), crd([v1])],
    ["review unclassified-change", crd([v1]), crd([v1], { novel: true })],
  ])("%s", (expected, before, after) => expect(told(before, after)).toEqual([expected]));

  it("reports a removed CRD once, in the base", () => {
    expect(compareCrds(inFile(crd([beta, v1])), [])).toMatchObject([{ rule: "crd-removed", source: { side: "base" } }]);
  });

  it("reads v1beta1, which prunes only when told to", () => {
    const legacy = (more) => ({
      ...crd(undefined, { version: "v1", validation: v1.schema, ...more }),
      apiVersion: "apiextensions.k8s.io/v1beta1",
    });
    expect(told(legacy({ preserveUnknownFields: false }), crd([v1]))).toEqual([]);
    expect(told(legacy({}), crd([v1]))).toEqual(["breaking pruning-enabled v1"]);
  });

  it("compares served versions where they newly differ and nothing converts", () => {
    const [old, next] = [version("v1", { a: string() }), version("v2", { a: integer() })];
    expect(told(crd([old]), crd([old, next]))).toEqual(["breaking served-versions-differ v2 spec.a"]);
    expect(told(crd([old], webhook), crd([old, next], webhook))).toEqual([]);
    expect(told(crd([old, next]), crd([old, next]))).toEqual([]);
    expect(told(crd([old, { ...old, name: "v2", storage: false }]), crd([old, next]))).toEqual([
      "breaking type-changed v2 spec.a",
    ]);
  });

  it("notices a field that the storage version can't hold", () => {
    const after = crd([v1, version("v2", { a: integer() })]);
    expect(told(crd([v1, version("v2")]), after)).toEqual(["review served-versions-differ v1 spec.a"]);
  });
});

describe("advice", () => {
  const named = object({ name: string({ maxLength: 9 }) });

  it("covers new fields only, and once for all versions", () => {
    const fields = {
      old: string(),
      text: string(),
      mode: string({ enum: ["a"] }),
      bare: list(integer()),
      atomic: list(named, { maxItems: 9, "x-kubernetes-list-type": "atomic" }),
      keyed: list(named, { maxItems: 9, ...keyedBy("name") }),
    };
    expect(advice(withFields({ old: string() }), crd([version("v1", fields), version("v2", fields)]))).toEqual([
      "unbounded-string spec.text",
      "list-type-missing spec.bare",
      "unbounded-list spec.bare",
      "list-could-be-map spec.atomic",
    ]);
  });

  it("looks at a new CRD's status, but not at its kind", () => {
    const openAPIV3Schema = object({
      kind: string(),
      status: object({ conditions: list(object({ type: string() })) }),
    });
    expect(advice(undefined, crd([version("v1", {}, { schema: { openAPIV3Schema } })]))).toEqual([
      "status-subresource-missing status",
      "conditions-shape status.conditions",
    ]);
  });

  it("counts what would be a flood", () => {
    const fields = Object.fromEntries(Array.from({ length: 40 }, (_, index) => [`f${index}`, string()]));
    const findings = compareCrd(undefined, withFields(fields));
    expect(findings).toHaveLength(5);
    expect(findings[4].message).toContain("35 more");
  });
});

describe("odd input", () => {
  const nest = (depth, leaf) => Array.from({ length: depth }).reduce((inner) => object({ a: inner }), leaf);

  it("follows a deep schema, and refuses a bottomless one", () => {
    expect(ofField(nest(450, string()), nest(450, integer()))).toMatchObject([{ rule: "type-changed" }]);
    expect(ofField(string(), nest(50_000, string()))).toMatchObject([{ rule: "nested-too-deeply" }]);
    const loop = object({});
    loop.properties.a = loop;
    expect(ofField(loop, loop)).toMatchObject([{ rule: "nested-too-deeply" }]);
  });

  it("survives junk anywhere, and finds no change in junk that stays", () => {
    const damage = fc.tuple(
      fc.nat(TIGHTENINGS.length - 1),
      fc.array(fc.nat(), { minLength: 1, maxLength: 14, size: "max" }),
      fc.jsonValue(),
    );
    const property = fc.property(damage, ([row, turns, junk]) => {
      const sound = withFields({ x: TIGHTENINGS[row][2] });
      const damaged = structuredClone(sound);
      let [parent, key] = [damaged, "spec"];
      for (const turn of turns) {
        const children = Object.entries(Object(parent[key]));
        const nested = children.filter(([, child]) => typeof child === "object");
        const choices = turn % 8 && nested.length ? nested : children;
        if (typeof parent[key] === "object" && choices.length)
          [parent, key] = [parent[key], choices.at(-1 - (turn % choices.length))[0]];
      }
      parent[key] = junk;
      for (const finding of [...changes(sound, damaged), ...changes(damaged, sound)])
        expect(finding.breaks).toBeTruthy();
      expect(compareCrd(damaged, structuredClone(damaged))).toEqual([]);
    });
    fc.assert(property, { seed: 5, numRuns: 500 });
  });
});

// Each reader gives a result or a Problem.
import assert from "node:assert/strict";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import fc from "fast-check";
import { parse } from "yaml";
import { loadConfig } from "../../src/config/load.ts";
import { COMMANDS, CONFIG_SCHEMA } from "../../src/jobs/features.ts";
import { type Problem, ProblemError } from "../../src/lib/problem.ts";
import { parseManifests } from "../../src/manifests/kubernetes-yaml.ts";
import { MAX_CALLS, messageFrom } from "../../src/policy/commands/message.ts";
import { parseCodeowners } from "../../src/policy/owners/codeowners.ts";
import { validateOwnersFile } from "../../src/policy/owners/index.ts";
import { TestReports } from "../../src/results/test-reports.ts";
import { damaged, joined, reshaped, saved, text, YAML_SYNTAX } from "./inputs.ts";
import { property } from "./property.ts";

export const CONFIG = `commands: {rebase: admin}
labels: {require: {kind: {kind/bug: A fault}}, block: [wip/*]}
merge: {method: squash, queue: {batch: 4}}
codegen:
  api: {image: golang, run: make generate}
jobs:
  unit: &a
    image: golang:{{matrix.go}}
    run: [make test]
    paths: ["**/*.go"]
    timeout: 10m
    env: {MODE: fast}
    matrix: {go: ["1.24", "1.25"]}
  e2e: *a
staging:
  helm: {chart: chart, values: {tag: "{{sha}}"}}
  links: {Console: "https://{{pr}}.example.org"}
branches:
  release-*: {merge: {method: merge}}
`;
const OWNERS = `options: {no_parent_owners: true}
filters:
  ".*": &a
    approvers: [ada, crew]
    labels: [area/api]
  "[.]go$": *a
`;
const ALIASES = "aliases:\n  crew: &a\n    - ada\n    - wes\n  others: *a\n";
const CODEOWNERS = "# Owners\n* @ada\n/docs/**/*.md @harbour/crew wes@example.org\nmy\\ file? @wes\napi/\n";
const GLOB_SYNTAX = ["*", "**/", "?", "\\", "[", "!", "#", "@", "/", " ", "\n", "(", "{9}", "\\Q", "😀", "\0"];
const JUNIT = `<?xml version="1.0" encoding="UTF-8"?>
<testsuites> <testsuite name="api" file="api_test.go"> <testcase name="passes" classname="Berth"/>
<testcase name="fails" line="7"> <failure message="no"> <![CDATA[ api_test.go:7: wrong ]]> </failure> </testcase>
<testcase name="waits"> <skipped/> </testcase> </testsuite> </testsuites>`;
const XML_SYNTAX = [
  ...[
    "<a>",
    "</a>",
    '<testcase name="x">',
    "</testcase>",
    "<error/>",
    "<![CDATA[",
    "<!--",
    "&x;",
    "&#0;",
    "&#x110000;",
  ],
  ...['<!DOCTYPE a [<!ENTITY x "&x;&x;">]>', '__proto__="1" ', 'hasOwnProperty="1" ', '"', "<", "../", "\x1b[1m"],
];
const MANIFESTS = `apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: ConfigMap
    metadata: &a {name: settings, labels: {tier: "1"}}
    data: {mode: 0755, on: yes}
  - {apiVersion: v1, kind: SecretList, items: [{metadata: *a}]}
`;

const yamlLike = (valid: string) =>
  saved(damaged(valid, YAML_SYNTAX), reshaped(JSON.parse(JSON.stringify(parse(valid)))));

function assertClear(problems: Problem[]): void {
  for (const { cause, remedy, detail = "" } of problems) {
    assert.ok(cause && remedy && cause.length < 2000, `Not a short cause with a remedy: ${cause}`);
    assert.doesNotMatch(cause + detail, /call stack|is not a function|Cannot (read|convert)|line undefined/);
  }
}

function orProblem<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (!(error instanceof ProblemError)) throw error;
    assertClear(error.problems);
  }
}

const comment = fc.array(
  fc.oneof(text, joined(["/hold ", "/LGTM", "/constructor", "/kind bug", "\n/cc a".repeat(40)])),
);

export const READERS = {
  commands: property(100, comment, (lines) => {
    const body = lines.join("\n");
    const { calls } = messageFrom(
      { kind: "comment", id: 1, at: 1, author: "wes", nodeId: "", byBot: false, body },
      COMMANDS,
    );
    assert.ok(calls.length <= 2 * (MAX_CALLS + 1));
    // A command starts a line, or follows a tag or a picture.
    const start = String.raw`(^|>|\]\([^()]*\))([\s\p{Cf}]|&nbsp;)*`;
    for (const { name } of calls) assert.match(body, new RegExp(`${start}/${name}`, "imu"));
  }),

  config: property(60, yamlLike(CONFIG), async (bytes) => {
    assertClear(
      (await loadConfig(CONFIG_SCHEMA, { owner: "harbour", repo: "tide" }, async () => bytes, "release-1")).problems,
    );
  }),

  owners: property(60, fc.tuple(yamlLike(OWNERS), yamlLike(ALIASES)), ([owners, aliases]) => {
    assertClear(validateOwnersFile("OWNERS", owners).problems);
    assertClear(validateOwnersFile("OWNERS_ALIASES", aliases).problems);
  }),

  codeowners: property(60, saved(damaged(CODEOWNERS, GLOB_SYNTAX)), (bytes) => {
    const { rules = [], warnings = [] } = orProblem(() => parseCodeowners("CODEOWNERS", bytes)) ?? {};
    assertClear(warnings);
    // A path made of the pattern's own text is one that has it compiled.
    for (const { pattern, matches } of rules) matches(pattern);
  }),

  junit: property(100, fc.tuple(saved(damaged(JUNIT, XML_SYNTAX)), fc.nat(400)), async ([bytes, cut]) => {
    const reports = new TestReports([]);
    const chunks = Readable.from([bytes.subarray(0, cut), bytes.subarray(cut)]);
    assert.deepEqual(await buffer(reports.reading("junit.xml", chunks)), bytes);
    await reports.locate(".", async () => ({ has: () => true, goModules: new Map([["example.org/op", "."]]) }));
    assertClear(reports.notes.map((cause) => ({ cause, remedy: "None." })));
    const { failedCount = 0, total = 0 } = reports.summary ?? {};
    assert.ok(failedCount <= total);
  }),

  manifests: property(150, yamlLike(MANIFESTS), (bytes) => {
    for (const { manifest } of orProblem(() => parseManifests(bytes.toString(), "all.yaml", 1e6)) ?? []) {
      for (const field of [manifest.apiVersion, manifest.kind, manifest.metadata.name]) assert.match(field, /./s);
      assert.equal(Object.getPrototypeOf(manifest), Object.prototype);
    }
  }),
};

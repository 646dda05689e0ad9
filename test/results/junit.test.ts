import { expect, test } from "vitest";
import { setUp } from "./support.ts";

const FILES = [
  ...["internal/port/port_test.go", "api/a_test.go", "test/e2e.go", "tests/test_a.py", "lib/x.py", "ui/sum.test.js"],
  ...["src/test/java/org/acme/SumTest.java", "tools/x/c.py", "operator/pkg/tide_test.go", "sdk/pkg/tide_test.go"],
];
const goModules = new Map([
  ["github.com/acme/op", "."],
  ["sigs.k8s.io/tide/v2", "operator"],
  ["sigs.k8s.io/tide/v2/client", "sdk"],
]);
const readTested = async () => ({ has: (path) => FILES.includes(path), goModules });
const report = (xml, options = {}) =>
  setUp().store({ files: { "./junit.xml": xml }, size: 37, readTested, ...options });
const suite = (cases) => `<?xml version="1.0"?>\n<testsuites><testsuite name="all">${cases}</testsuite></testsuites>`;

test.each([
  [
    "go-junit-report",
    `<testcase name="TestPort" classname="github.com/acme/op/internal/port"><failure message="Failed"><![CDATA[    port_test.go:12: dial db.example.org:5432]]></failure></testcase>`,
    {
      name: "github.com/acme/op/internal/port › TestPort",
      message: "port_test.go:12: dial db.example.org:5432",
      file: "internal/port/port_test.go",
      line: 12,
    },
  ],
  [
    "gotestsum with testify",
    `<testcase classname="example.org/op" name="TestA/b"><failure message="Failed" type="">=== RUN TestA/b&#xA;&#x9;Error Trace:&#x9;/slipway/checkout/api/a_test.go:31&#xA;</failure></testcase>`,
    { name: "example.org/op › TestA/b", file: "api/a_test.go", line: 31 },
  ],
  [
    "Ginkgo",
    `<testcase name="[It] scales" classname="E2E" status="panicked"><error message="nil map" type="panicked">[PANICKED] nil map&#xA;In [It] at: /usr/local/go/src/runtime/map.go:9&#xA;/slipway/checkout/test/e2e.go:88 +0x1d</error></testcase>`,
    { name: "E2E › [It] scales", file: "test/e2e.go", line: 88 },
  ],
  [
    "pytest",
    `<testcase classname="tests.test_a" name="test_b" file="tests/test_a.py" line="3"><failure message="assert ${"1".repeat(70_000)}">lib/x.py:2: in f\ntests/test_a.py:6: AssertionError</failure></testcase>`,
    { name: "tests.test_a › test_b", file: "tests/test_a.py", line: 6 },
  ],
  [
    "Jest",
    `<testcase classname="sum adds" name="sum adds"><failure>Error: no\n at f (/slipway/checkout/node_modules/x/i.js:1:2)\n at g (/slipway/checkout/ui/sum.test.js:4:21)</failure></testcase>`,
    { name: "sum adds", file: "ui/sum.test.js", line: 4 },
  ],
  [
    "surefire",
    `<testcase name="adds" classname="org.acme.SumTest"><failure message="no">at org.junit.Assert.fail(Assert.java:89)\nat org.acme.SumTest.adds(SumTest.java:17)</failure></testcase>`,
    { name: "org.acme.SumTest › adds", file: "src/test/java/org/acme/SumTest.java", line: 17 },
  ],
])("a failure from %s has its name and place", async (_, testcase, expected) => {
  const { stored } = await report(suite(testcase), { size: 1000 });
  expect(stored.tests).toMatchObject({ total: 1, failedCount: 1, failed: [expected] });
  expect(stored.notes).toEqual([]);
});

test.each([
  ["sigs.k8s.io/tide/v2/pkg", "tide_test.go:7: no", "operator/pkg/tide_test.go"],
  ["sigs.k8s.io/tide/v2/client/pkg", "tide_test.go:7: no", "sdk/pkg/tide_test.go"],
  ["E2E", "at: /home/prow/go/src/sigs.k8s.io/tide/v2/pkg/tide_test.go:7", "operator/pkg/tide_test.go"],
  ["E2E", "at: sigs.k8s.io/tide/v2/pkg/tide_test.go:7", "operator/pkg/tide_test.go"],
  ["sigs.k8s.io/tide/v2/pkg", "assertions.go:7: no", undefined],
  ["sigs.k8s.io/other/pkg", "tide_test.go:7: no", undefined],
])("a Go test of %s that says `%s` is placed by go.mod, at %s", async (classname, text, file) => {
  const { stored } = await report(
    suite(`<testcase name="T" classname="${classname}"><failure>${text}</failure></testcase>`),
  );
  expect(stored.tests.failed.map((each) => each.file)).toEqual([file]);
});

test("nested suites count, and neither a skipped test nor one that also failed has passed", async () => {
  const xml = suite(`<testsuite name="inner"><testcase name="a"/></testsuite><testcase name="b"><skipped/></testcase>
    <testcase name="c"><error>x/c.py:3</error></testcase><testcase name="c"/>`);
  const { stored, passedTests } = await report(Buffer.from(`\uFEFF${xml}`, "utf16le"), { dir: "tools" });
  expect(passedTests).toEqual(["inner › a"]);
  expect(stored.tests).toMatchObject({ total: 4, failedCount: 1, failed: [{ file: "tools/x/c.py" }] });
});

test.each([
  ["UTF-8", (xml) => Buffer.from(xml)],
  ["UTF-16", (xml) => Buffer.from(`\uFEFF${xml}`, "utf16le").swap16()],
  ["ISO-8859-1", (xml) => Buffer.from(xml, "latin1")],
])("a report in %s keeps its accents", async (encoding, encode) => {
  const xml = `<?xml version="1.0" encoding="${encoding}"?><testsuite><testcase name="café"/></testsuite>`;
  expect((await report(encode(xml), { size: 1 })).passedTests).toEqual(["café"]);
});

test("many long failures stay small, and name no file outside the checkout", async () => {
  const failure = `<testcase name="${"é".repeat(500)}" file="../../etc/passwd"><failure>${"ü".repeat(2000)}</failure></testcase>`;
  const { stored } = await report(suite(failure.repeat(80)), { size: 4096 });
  expect(stored.tests.failedCount).toBe(80);
  expect(stored.tests.failed.map(({ file }) => file)).toEqual(Array(50).fill(undefined));
  expect(Buffer.byteLength(JSON.stringify(stored))).toBeLessThan(50_000);
});

test("a secret is masked however the XML spells it", async () => {
  const xml = suite(
    `<testcase name="as &#104;unter2"><failure message="hunter2">hun<![CDATA[ter2]]>!</failure></testcase>`,
  );
  const { stored } = await report(xml, { secrets: ["hunter2", "testcase"] });
  expect(stored.tests.failed).toEqual([{ name: "all › as ***", message: "***!" }]);
});

test.each([
  [
    "declares entities",
    `<!DOCTYPE t [<!ENTITY a "aaaa">]><testsuite><testcase name="a"/><testcase name="&a;"/></testsuite>`,
  ],
  ["is cut short", `<testsuite><testcase name="a"/><testcase na`],
  ["nests without end", `<testsuite><testcase name="a"/>${"<a>".repeat(1000)}`],
])("a report that %s gives what came before, and a note", async (_, xml) => {
  const { stored, passedTests } = await report(xml);
  expect(passedTests).toEqual(["a"]);
  expect(stored.notes).toEqual([expect.stringContaining("junit.xml can't be read to its end as JUnit")]);
});

test("other XML is only an artifact", async () => {
  const { stored } = await report("<coverage><testcase/>&broken");
  expect([stored.tests, stored.notes, stored.artifactCount]).toEqual([undefined, [], 1]);
});

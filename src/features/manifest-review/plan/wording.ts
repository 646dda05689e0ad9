// One review, as a check's summary, a few lines of the status comment, annotations, and text for a terminal.

import { unique } from "../../../lib/collections.ts";
import {
  BODY_BYTES,
  bullets,
  code,
  details,
  fitting,
  fittingRows,
  paragraphs,
  plain,
  sentence,
  table,
} from "../../../lib/text/markdown.ts";
import { clip, listed, plural, quoted } from "../../../lib/text/words.ts";
import {
  type CrdFinding,
  type Place,
  type Remark,
  type ReviewReport,
  type Unreadable,
  unreadableFiles,
} from "../../../manifests/findings.ts";
import { type GrantRow, grantRows } from "../../../manifests/rbac/grant-table.ts";
import type { Annotation } from "../../../policy/checks/own-checks.ts";
import { isRisky } from "../../../policy/risky-grants.ts";

const NOTHING = "No change to permissions, APIs or the privileges of workloads.";

/** A finding as one plain sentence with `code spans`. */
interface Line extends Place {
  text: string;
  serious: boolean;
}

const grantLine = (row: GrantRow): Line => ({
  ...row,
  serious: isRisky(row),
  text:
    `${quoted(row.holder)} ${row.change === "gained" ? "gains" : "loses"} ${listed(row.verbs.map(quoted))} on ${listed(row.resources.map(quoted))}` +
    (isRisky(row) && row.reasons.length > 0 ? ` (${row.reasons.join("; ").replace(/\.$/, "")}).` : "."),
});

const crdLine = (finding: CrdFinding): Line => ({
  ...finding,
  serious: finding.severity === "breaking",
  text: `${quoted([finding.crd, finding.version, finding.path].filter(Boolean).join(" "))}: ${finding.message}${
    finding.breaks
      ? ` ${finding.severity === "breaking" ? "It breaks" : "It may break"} ${finding.breaks.replace(/^[A-Z](?![A-Z])/, (first) => first.toLowerCase()).replace(/\.$/, "")}.`
      : ""
  }`,
});

const SIDES = { base: " in the base", head: " in the head", both: "" };

const unreadableLine = (each: Unreadable): Line => ({
  ...each,
  serious: true,
  text: `${listed([each.file, ...(each.others ?? [])].map(quoted), "and", 4)} can't be read${SIDES[each.side]}: ${each.reason}`,
});

const objectLine = (each: Remark, serious: boolean): Line => ({
  ...each,
  serious,
  text: `${quoted(each.object)}: ${each.message}`,
});

/** Everything but the grants, most serious first. */
function sectionsOf(report: ReviewReport): { title: string; lines: Line[]; minor?: true }[] {
  const { crds, workloads, remarks, unreadable } = report;
  const ofSeverity = (severity: CrdFinding["severity"]) =>
    crds.filter((each) => each.severity === severity).map(crdLine);
  const sections = [
    { title: "Not reviewed", lines: unreadable.map(unreadableLine) },
    { title: "Breaking API changes", lines: ofSeverity("breaking") },
    { title: "API changes to look at", lines: ofSeverity("review") },
    { title: "Workloads", lines: workloads.map((each) => objectLine(each, each.risk === "high")) },
    { title: "Remarks", lines: remarks.map((each) => objectLine(each, false)) },
    { title: "Advice on new fields", lines: ofSeverity("advice"), minor: true as const },
  ];
  return sections.filter(({ lines }) => lines.length > 0);
}

const placeOf = ({ file, line }: Place) => (line ? `${file}:${line}` : file);

function grantTable(rows: GrantRow[], bytes: number): string {
  const cells = rows.map((row) => [
    isRisky(row) ? "⚠️ **gains**" : row.change === "gained" ? "gains" : "loses",
    code(clip(row.holder, 300)),
    listed(
      row.resources.map((each) => code(clip(each, 200))),
      "and",
      30,
    ),
    plain(clip(row.verbs.join(", "), 300)),
    isRisky(row) ? sentence(clip(row.reasons.join("; "), 300)) : "",
  ]);
  const shown = fittingRows(cells, bytes);
  return paragraphs(
    table(["", "Role", "On", "Verbs", "Risk"], shown),
    shown.length < rows.length && `… and ${plural(rows.length - shown.length, "more row")}.`,
  );
}

/** Such as "3 grants gained (2 high-risk), 1 breaking change". */
export function reviewHeadline({ rbac, crds, workloads, remarks, unreadable }: ReviewReport): string {
  const gained = rbac.filter(({ change }) => change === "gained");
  const risky = gained.filter(isRisky).length;
  const severities = (severity: CrdFinding["severity"]) => crds.filter((each) => each.severity === severity).length;
  const counted = (count: number, noun: string, rest = "") => (count > 0 ? [plural(count, noun) + rest] : []);
  return [
    ...counted(gained.length, "grant", ` gained${risky > 0 ? ` (${risky} high-risk)` : ""}`),
    ...counted(rbac.length - gained.length, "grant", " lost"),
    ...counted(severities("breaking"), "breaking change"),
    ...counted(severities("review"), "API change", " to look at"),
    ...counted(workloads.length, "workload finding"),
    ...counted(unique(unreadableFiles(unreadable)).length, "file", " not reviewed"),
    ...counted(remarks.length + severities("advice"), "suggestion"),
  ].join(", ");
}

export function reviewMarkdown(report: ReviewReport, bytes = BODY_BYTES): string {
  const rows = grantRows(report.rbac);
  const sections = sectionsOf(report);
  const share = (bytes - 1000) / (sections.length + (rows.length > 0 ? 1 : 0));
  return (
    paragraphs(
      rows.length > 0 && paragraphs("### Permissions", grantTable(rows, share)),
      ...sections.map(({ title, lines, minor }) => {
        const items = lines.map((line) => `${sentence(clip(line.text, 1500))} ${code(clip(placeOf(line), 200))}`);
        const list = bullets(fitting(items, share));
        return minor ? details(`${title} (${lines.length})`, list) : paragraphs(`### ${title}`, list);
      }),
    ) || NOTHING
  );
}

const CHECK_BYTES = 50_000;

export function checkSummary(report: ReviewReport): string {
  const fitted = reviewMarkdown(report, CHECK_BYTES);
  const isCut = fitted !== reviewMarkdown(report, Infinity);
  return paragraphs(
    isCut &&
      "**Not all of it fits here.** `slipway review` in a checkout lists the rest, which `/ack-review` covers too.",
    fitted,
  );
}

const allLines = (report: ReviewReport): Line[] =>
  [...grantRows(report.rbac).map(grantLine), ...sectionsOf(report).flatMap(({ lines }) => lines)].sort(
    (a, b) => Number(b.serious) - Number(a.serious),
  );

const MAX_STATUS_LINES = 5;

/** Empty when there is nothing to say. */
export function reviewStatus(report: ReviewReport): string {
  const headline = reviewHeadline(report);
  if (!headline) return "";
  const serious = allLines(report).filter((line) => line.serious);
  // One finding of each kind comes first, so that many grants don't hide the one breaking change.
  const firsts = [serious[0], ...sectionsOf(report).map(({ lines }) => lines.find((line) => line.serious))];
  const texts = [...new Set([...firsts, ...serious].flatMap((line) => line?.text ?? []))].slice(0, MAX_STATUS_LINES);
  return paragraphs(
    `**Review:** ${headline}. \`slipway/review\` has the details.`,
    bullets(texts.map((text) => `⚠️ ${sentence(clip(text, 400))}`)),
  );
}

const MAX_ANNOTATIONS = 50;
const withoutMarks = (text: string) => text.replaceAll("`", "");

export const reviewAnnotations = (report: ReviewReport): Annotation[] =>
  allLines(report)
    .flatMap(({ file, line, serious, text }): Annotation[] => {
      if (!line) return [];
      const level = serious ? "warning" : "notice";
      return [{ path: file, line, level, title: "Slipway review", message: clip(withoutMarks(text), 1000) }];
    })
    .slice(0, MAX_ANNOTATIONS);

export function reviewText(report: ReviewReport): string {
  const permissions = { title: "Permissions", lines: grantRows(report.rbac).map(grantLine) };
  // A manifest's text mustn't drive the terminal.
  const shown = (text: string) => withoutMarks(text).replace(/\p{Cc}+/gu, " ");
  const sections = [permissions, ...sectionsOf(report)]
    .filter(({ lines }) => lines.length > 0)
    .map(({ title, lines }) =>
      [
        title,
        ...lines.map((line) => `  ${line.serious ? "!" : "-"} ${shown(line.text)}\n    ${shown(placeOf(line))}`),
      ].join("\n"),
    );
  return sections.length > 0 ? [...sections, `${reviewHeadline(report)}.`].join("\n\n") : NOTHING;
}

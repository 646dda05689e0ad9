// A release's notes as Markdown.
import { groupBy, unique } from "../../../lib/collections.ts";
import { bullets, code, details, fitting, mention, paragraphs, plain, sentence } from "../../../lib/text/markdown.ts";
import { listed, quoted, shortSha } from "../../../lib/text/words.ts";
import { type CrdFinding, unreadableFiles } from "../../../manifests/findings.ts";
import { type GrantRow, grantRows } from "../../../manifests/rbac/grant-table.ts";
import type { Entry, Section } from "./sections.ts";
import type { Upgrade } from "./upgrade.ts";

export interface Revision {
  name: string;
  sha: string;
}

/** `slipway notes --json` prints this, so fields may be added but never changed or removed. */
export interface Notes {
  /** Absent for a first release, as is `upgrade`. */
  from?: Revision;
  to: Revision;
  sections: Section[];
  upgrade?: Upgrade;
}

function entryLine({ text, number, original, sha, author, hasLogin }: Entry): string {
  const where = original ? `#${original}, backported in #${number}` : number ? `#${number}` : shortSha(sha);
  const credit = `(${where}, ${hasLogin && !author.endsWith("[bot]") ? mention(author) : plain(author)})`;
  // A note of several paragraphs or items keeps them.
  const [first = "", ...rest] = text.split(/\n\s*\n|(?:^|\n)\s*[-*] +/).filter((part) => part.trim());
  return [`${sentence(first.trim())} ${credit}`, ...rest.map((part) => `- ${sentence(part.trim())}`)].join("\n");
}

/** One line for each change, with all the fields and all the resources to which it happened. */
function findingLines(findings: CrdFinding[]): string[] {
  const perResource = [
    ...groupBy(findings, ({ crd, version, message }) => `${crd} ${version} ${message}`).values(),
  ].map((alike) => ({ ...alike[0], fields: listed(alike.flatMap(({ path }) => (path ? code(path) : []))) }));
  const groupOf = (crd: string) => crd.replace(/^[^.]*\./, "");
  const same = groupBy(
    perResource,
    ({ crd, version, fields, message }) => `${groupOf(crd)} ${version} ${fields} ${message}`,
  );
  return [...same.values()].map((alike) => {
    const [{ crd, version, fields, message }] = alike;
    const resources = listed(
      alike.map((each) => code(each.crd.replace(/\..*/, ""))),
      "and",
      50,
    );
    const api = code([groupOf(crd), version].filter(Boolean).join("/"));
    return `${fields && `${fields} of `}${resources} in ${api}: ${sentence(message)}`;
  });
}

/** A kustomization's prefix gives one role two names, so roles that gain the same share a line. */
function permissionLines({ permissions, workloads }: Upgrade): string[] {
  const gainLine = ({ verbs, resources, risk, reasons }: GrantRow) =>
    `${plain(listed(verbs))} on ${listed(resources.map(code), "and", 30)}.${risk === "high" ? ` ⚠️ ${sentence(reasons.join("; "))}` : ""}`;
  const roles = [...groupBy(grantRows(permissions), ({ holder }) => holder)];
  return [
    ...[...groupBy(roles, ([, rows]) => bullets(rows.map(gainLine)))].map(
      ([gains, alike]) =>
        `${listed(alike.map(([holder]) => code(holder)))} ${alike.length > 1 ? "gain" : "gains"}:\n${gains}`,
    ),
    ...workloads.map(({ object, message }) => `${code(object)}: ⚠️ ${sentence(message)}`),
  ];
}

type Part = [title: string, lines: string[]];

function upgradeParts({ sections, upgrade }: Notes): Part[] {
  const actions: Part = [
    "Action required",
    sections.flatMap(({ entries }) => entries.filter(({ needsAction }) => needsAction).map(entryLine)),
  ];
  if (!upgrade) return [actions];
  const { breaking, migrations, unreadable } = upgrade;
  const migrate = ({ crd, version, message, breaks = "" }: CrdFinding) =>
    `${code(`${crd} ${version}`)}: ${sentence(`${message} ${breaks}`)}`;
  const files = unique(unreadableFiles(unreadable));
  const unread = `Slipway couldn't read ${listed(files.map(quoted), "and", 2)}, so changes there are missing here. \`slipway review\` says why, and \`review.ignore\` leaves them out.`;
  return [
    actions,
    ["API changes that break", findingLines(breaking.filter(({ isMentioned }) => isMentioned))],
    [
      "API changes that break, and that no note mentions",
      findingLines(breaking.filter(({ isMentioned }) => !isMentioned)),
    ],
    ["Stored objects to migrate", migrations.map(migrate)],
    ["New permissions", permissionLines(upgrade)],
    ["Not compared", files.length > 0 ? [sentence(unread)] : []],
  ];
}

/** Lists are cut to fit into `bytes`, each with a line that says so. */
export function notesMarkdown(notes: Notes, bytes = Infinity): string {
  const { from, to, sections, upgrade } = notes;
  const parts = upgradeParts(notes).filter(([, lines]) => lines.length > 0);
  const write = (share: number) => {
    const list = (lines: string[]) => bullets(fitting(lines, share));
    const changes = sections.map(({ title, entries, isMinor }) =>
      isMinor
        ? details(`${title} (${entries.length})`, list(entries.map(entryLine)))
        : paragraphs(`## ${plain(title)}`, list(entries.map(entryLine))),
    );
    return paragraphs(
      ...(changes.length > 0 ? changes : ["No change has a release note."]),
      (upgrade || parts.length > 0) && "## Before you upgrade",
      upgrade && parts.length === 0 && "The manifests have no breaking API change, and no new permission.",
      ...parts.map(([title, lines]) => paragraphs(`### ${title}`, list(lines))),
      `<sub>${from ? `From ${code(from.name)} (${shortSha(from.sha)}) to` : "All changes up to"} ${code(to.name)} (${shortSha(to.sha)}).</sub>`,
    );
  };
  // Only the longest lists are cut.
  let text = write(Infinity);
  for (let share = bytes; Buffer.byteLength(text) > bytes && share > 100; share *= 0.8) text = write(share);
  return text;
}

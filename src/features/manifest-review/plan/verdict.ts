// Which of a review's findings block the gate, and who can acknowledge them.
import type { Blockable } from "../../../config/review.ts";
import type { Problem } from "../../../lib/problem.ts";
import { hasName } from "../../../lib/text/patterns.ts";
import { listed, plural, quoted } from "../../../lib/text/words.ts";
import { type Place, type ReviewReport, unreadableFiles } from "../../../manifests/findings.ts";
import { standingAcks } from "../../../policy/acknowledgements.ts";
import type { LogEntry } from "../../../policy/command-log.ts";
import { hashOf } from "../../../policy/hash.ts";
import { grantId, isRisky } from "../../../policy/risky-grants.ts";
import type { PullSnapshot } from "../../../policy/snapshot.ts";
import type { SeriousFinding } from "../../../store/pull-record.ts";

const idOf = (content: unknown): string => hashOf(content, 20);

const findingId = <Finding extends Place>({ file: _file, line: _line, ...finding }: Finding): string =>
  idOf(
    Object.entries(finding)
      .filter(([, value]) => value !== undefined)
      .sort(),
  );

/** An unreadable file may differ in each `head`, so each head makes it a new finding. */
export const seriousFindings = ({ rbac, crds, unreadable }: ReviewReport, head = ""): SeriousFinding[] => [
  ...rbac.filter(isRisky).map((each) => ({ id: findingId(each), kind: "rbac" as const, grant: grantId(each) })),
  ...crds
    .filter(({ severity }) => severity === "breaking")
    .map((each) => ({ id: findingId(each), kind: "breaking" as const })),
  ...unreadableFiles(unreadable).map((file) => ({ id: idOf([head, file]), kind: "unreadable" as const })),
];

/** Promise "doubt blocks": an unreadable manifest could hide either kind of finding. */
const blocks =
  (block: readonly Blockable[]) =>
  ({ kind }: SeriousFinding) =>
    kind === "unreadable" ? block.length > 0 : block.includes(kind);

export const blockingFindings = (report: ReviewReport, block: readonly Blockable[]): SeriousFinding[] =>
  seriousFindings(report).filter(blocks(block));

const NOUNS = { rbac: "high-risk grant", breaking: "breaking change", unreadable: "unreadable manifest" };

export function judgeReview(
  snapshot: PullSnapshot,
  findings: SeriousFinding[],
  commandLog: readonly LogEntry[],
): { blockers: Problem[]; acknowledgedBy: string[] } {
  const { config, pull } = snapshot;
  const { block, breakingLabel } = config.review;
  const ids = new Set(findings.map(({ id }) => id));
  const acks = standingAcks(snapshot, commandLog).filter((ack) => ack.findings.some((id) => ids.has(id)));
  const acknowledged = new Set(acks.flatMap((ack) => ack.findings));
  const mayHideBreakage = ({ kind }: SeriousFinding) =>
    kind === "unreadable" && breakingLabel && !hasName(pull.labels, breakingLabel);
  const open = findings.filter((each) => (blocks(block)(each) || mayHideBreakage(each)) && !acknowledged.has(each.id));

  const blockers: Problem[] = [];
  if (open.length > 0) {
    const counts = Object.entries(NOUNS).flatMap(([kind, noun]) => {
      const count = open.filter((finding) => finding.kind === kind).length;
      return count > 0 ? [plural(count, noun)] : [];
    });
    const who =
      config.approval.lgtm === 0 ? "Someone with write access" : "Someone with write access, other than the author,";
    blockers.push({
      cause: `The review found ${listed(counts)} that nobody has acknowledged.`,
      remedy: `${who} can read \`slipway/review\` and comment \`/ack-review\`.`,
      liftedBy: { asked: "writers" },
    });
  }
  if (breakingLabel && findings.some(({ kind }) => kind === "breaking") && !hasName(pull.labels, breakingLabel)) {
    blockers.push({
      cause: "It breaks the API, and isn't labelled so.",
      remedy: `Add the label ${quoted(breakingLabel)}, or undo the breaking change.`,
      liftedBy: { author: true },
    });
  }
  return { blockers, acknowledgedBy: [...new Set(acks.map(({ author }) => author))] };
}

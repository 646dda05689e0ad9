// Two bots never act at the same moment, so a finding is a disagreement only once it has lasted.

import { isDeepStrictEqual } from "node:util";
import type { Pull } from "../../../policy/facts.ts";
import type { Disagreement, Finding, ShadowMemory } from "../../../policy/shadow.ts";

type Followed = NonNullable<ShadowMemory["findings"]>;
type Seen = Pick<Pull, "number" | "title" | "head" | "readAt">;

/** A finding that comes and goes on one head is one disagreement. */
export const toDisagreement = (finding: Finding, { number, title, head, readAt }: Seen, at = readAt): Disagreement => ({
  ...finding,
  ...{ id: `${number}.${finding.kind}.${head}`, number, title, head, at },
});

/** Gives the findings to remember, the disagreements that have begun, changed or ended, and when to look again. */
export function followFindings(before: Followed, found: Finding[], pull: Seen, graceSeconds: number) {
  const now = pull.readAt;
  const findings = found.map((finding): Followed[number] => {
    const fresh = toDisagreement(finding, pull);
    const { id, at } = before.find(({ summary }) => summary === finding.summary) ?? fresh;
    return { ...fresh, id, at, ...(now - at >= graceSeconds && { hasLasted: true }) };
  });
  const ended = before.filter(({ summary, hasLasted }) => hasLasted && !found.some((it) => it.summary === summary));
  const changed = findings.filter((each) => each.hasLasted && !before.some((old) => isDeepStrictEqual(old, each)));
  const waits = findings.flatMap(({ at, hasLasted }) => (hasLasted ? [] : (at + graceSeconds - now) * 1000));
  return {
    findings,
    changed: [...ended.map((each) => ({ ...each, endedAt: now })), ...changed],
    requeueInMs: waits.length > 0 ? Math.min(...waits) : undefined,
  };
}

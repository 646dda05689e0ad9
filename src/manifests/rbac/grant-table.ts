// Folds hundreds of single grants into the few rows that a reviewer reads.
import { groupBy, unique } from "../../lib/collections.ts";
import { clip } from "../../lib/text/words.ts";
import type { GrantFinding, Place, Risk } from "../findings.ts";

export interface GrantRow extends Place {
  change: GrantFinding["change"];
  risk: Risk;
  /** The role, and through which binding to whom. */
  holder: string;
  resources: string[];
  verbs: string[];
  reasons: string[];
}

const groupsOf = <Item>(items: Item[], keyOf: (item: Item) => unknown[]) => [
  ...groupBy(items, (item) => JSON.stringify(keyOf(item))).values(),
];

/** As kubectl writes it: `deployments.apps/scale`. */
function targetOf({ apiGroup, resource, resourceName, nonResourceURL }: GrantFinding): string {
  if (nonResourceURL) return nonResourceURL;
  const [name, ...subresource] = resource.split("/");
  return (
    [apiGroup ? `${name}.${apiGroup}` : name, ...subresource].join("/") + (resourceName ? ` named ${resourceName}` : "")
  );
}

/** Longer than any valid kind, namespace and name together. */
const MAX_SUBJECT_LENGTH = 400;

const holderOf = ({ role, binding, subjects = [], reach = [] }: GrantFinding): string =>
  [
    role,
    binding && `through ${binding}`,
    reach.join(", "),
    subjects.length > 0 && `for ${subjects.map((each) => clip(each, MAX_SUBJECT_LENGTH)).join(", ")}`,
  ]
    .filter(Boolean)
    .join(" ");

const rank = ({ change, risk }: GrantRow) => (change === "lost" ? 2 : risk === "high" ? 0 : 1);

/** Risky gains first, losses last. */
export function grantRows(grants: GrantFinding[]): GrantRow[] {
  const byTarget = groupsOf(grants, (grant) => [grant.change, grant.risk, holderOf(grant), targetOf(grant)]).map(
    (group): GrantRow => {
      const [{ change, risk, file, line }] = group;
      return {
        ...{ change, risk, file, line, holder: holderOf(group[0]), resources: [targetOf(group[0])] },
        verbs: unique(group.map(({ verb }) => verb)).sort(),
        reasons: unique(group.flatMap(({ reason }) => reason ?? [])).sort(),
      };
    },
  );
  return groupsOf(byTarget, ({ change, risk, holder, verbs, reasons }) => [change, risk, holder, verbs, reasons])
    .map((rows) => ({ ...rows[0], resources: rows.flatMap(({ resources }) => resources) }))
    .sort((a, b) => rank(a) - rank(b));
}

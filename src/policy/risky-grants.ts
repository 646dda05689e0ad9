// The high-risk permissions that staging a pull request would grant, and its base branch doesn't.
import { quoted } from "../lib/text/words.ts";
import type { GrantFinding, ReviewedObject } from "../manifests/findings.ts";
import { allows, compareRbac, type PolicyRule } from "../manifests/rbac/index.ts";
import { hashOf } from "./hash.ts";

export interface RiskyGrant {
  id: string;
  text: string;
}

const isClusterWide = ({ binding = "", reach = [] }: GrantFinding): boolean =>
  [binding, ...reach].some((each) => /^(through )?ClusterRoleBinding\//.test(each));

/** Leaves out the role's name, since the review and staging render a chart under different release names. */
export function grantId(finding: GrantFinding): string {
  const { role, apiGroup, resource, verb, resourceName, nonResourceURL } = finding;
  const roleKind = role.replace(/\/.*/s, "");
  const grant = [roleKind, isClusterWide(finding), apiGroup, resource, verb, resourceName, nonResourceURL];
  return `grant:${hashOf(grant, 20)}`;
}

export const isRisky = ({ change, risk }: Pick<GrantFinding, "change" | "risk">): boolean =>
  change === "gained" && risk === "high";

function describe(findings: GrantFinding[]): RiskyGrant[] {
  const grants = findings.map((finding) => {
    const { role, verb, resource, apiGroup, resourceName, nonResourceURL, reason } = finding;
    const target = nonResourceURL ?? [resource, apiGroup].filter(Boolean).join(".");
    const only = resourceName === undefined ? "" : ` named ${quoted(resourceName)}`;
    return {
      id: grantId(finding),
      text: `${quoted(role)}: ${quoted(verb)} on ${quoted(target)}${only}${isClusterWide(finding) ? ", bound cluster-wide" : ""} (${reason})`,
    };
  });
  return [...new Map(grants.map((grant) => [grant.id, grant])).values()];
}

/** `base` is rendered as `head` is. `rawMaterial` is what the base would generate the rest from, under other names. */
export function riskyGrants(
  base: ReviewedObject[],
  head: ReviewedObject[],
  rawMaterial: ReviewedObject[] = [],
): RiskyGrant[] {
  const isHeld = (finding: GrantFinding) =>
    rawMaterial.some(
      ({ manifest: { kind, rules } }) =>
        (kind === "ClusterRole" || (kind === "Role" && finding.role.startsWith("Role/"))) &&
        Array.isArray(rules) &&
        allows(rules.filter(isRule), finding),
    );
  return describe(compareRbac(base, head).grants.filter((finding) => isRisky(finding) && !isHeld(finding)));
}

const isRule = (rule: unknown): rule is PolicyRule =>
  typeof rule === "object" &&
  rule !== null &&
  Object.values(rule).every((list) => Array.isArray(list) && list.every((item) => typeof item === "string"));

export const isGrantId = (id: string): boolean => id.startsWith("grant:");

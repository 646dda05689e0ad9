// What a review reports. `slipway review --json` prints these, so fields may be added but never changed or removed.
import type { Path, SourcedManifest } from "./manifest.ts";

/** One object as one side of the comparison has it. */
export type ReviewedObject = SourcedManifest;

export interface Place {
  file: string;
  /** In the head's version of the file, where it could be found. */
  line?: number;
}

/** A finding, with what is needed to locate its line. */
export type Located<Finding> = Finding & {
  source?: { side: "base" | "head"; object: ReviewedObject; path: Path };
};

export type Risk = "high" | "normal";

export interface GrantFinding extends Place {
  change: "gained" | "lost";
  /** Such as `ClusterRole/manager`. */
  role: string;
  apiGroup: string;
  /** With its subresource, as in `pods/exec`. */
  resource: string;
  verb: string;
  resourceName?: string;
  nonResourceURL?: string;
  /** Set when the role didn't change, but a binding gives it to more or fewer subjects. */
  binding?: string;
  subjects?: string[];
  /** The namespaces that the manifests name for the grant, and any new bindings of its role. */
  reach?: string[];
  risk: Risk;
  /** Why the risk is high. */
  reason?: string;
}

export interface CrdFinding extends Place {
  crd: string;
  version: string;
  /** Such as `spec.hostID`; empty for the version or the CRD itself. */
  path: string;
  rule: string;
  severity: "breaking" | "review" | "advice";
  /** What changed. Like every sentence here, plain text with `code spans`. */
  message: string;
  /** Whom the change breaks. Absent for advice. */
  breaks?: string;
}

export interface WorkloadFinding extends Place {
  /** Such as `Deployment/manager`. */
  object: string;
  rule: string;
  risk: Risk;
  message: string;
}

/** Something worth saying that changes no permission, such as a verb that means nothing. */
export interface Remark extends Place {
  object: string;
  rule: string;
  message: string;
}

export interface Unreadable extends Place {
  side: "base" | "head" | "both";
  reason: string;
  /** Further files that can't be read for the same cause. */
  others?: string[];
}

export const unreadableFiles = (unreadable: readonly Unreadable[]): string[] =>
  unreadable.flatMap(({ file, others = [] }) => [file, ...others]);

export interface ReviewReport {
  rbac: GrantFinding[];
  crds: CrdFinding[];
  workloads: WorkloadFinding[];
  remarks: Remark[];
  unreadable: Unreadable[];
}

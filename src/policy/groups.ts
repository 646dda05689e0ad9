// What people belong to, beside their role. A group is read only where it has a meaning.

import type { Config } from "../config/schema.ts";
import { unique } from "../lib/collections.ts";
import { hasName } from "../lib/text/patterns.ts";

/** The logins in each group, of those people who matter to one thread. */
export interface Groups {
  /** Members of the trusted organisations. */
  members?: string[];
  /** Collaborators, where `approval.readersVote` is set. */
  voters?: string[];
  /** Members of `milestones.teams`. */
  planners?: string[];
  /** Members of the teams whose review is requested. */
  requested?: string[];
}

export const isInGroup = ({ groups }: { groups?: Groups }, group: keyof Groups, login: string): boolean =>
  hasName(groups?.[group] ?? [], login);

export const trustedOrgs = ({ trust }: Config, owner: string): string[] =>
  unique([...(trust.members ? [owner] : []), ...trust.orgs]);

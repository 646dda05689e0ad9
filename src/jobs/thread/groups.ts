// Reads the groups that the configuration names. Where it names none, nothing is read.

import { atLeast, type Roles, roleOf } from "../../config/roles.ts";
import type { Config } from "../../config/schema.ts";
import { unlessStatus } from "../../github/errors.ts";
import { isMemberOfAny } from "../../github/members.ts";
import type { RepoApi } from "../../github/repo.ts";
import { readCollaborators, readTeamMembers } from "../../github/repository.ts";
import { inBatches, unique } from "../../lib/collections.ts";
import { commandStateOf, type LogEntry } from "../../policy/command-log.ts";
import type { Message } from "../../policy/commands/message.ts";
import type { Pull } from "../../policy/facts.ts";
import { type Groups, trustedOrgs } from "../../policy/groups.ts";

export async function observeThreadGroups(api: RepoApi, config: Config, messages: Message[]): Promise<Groups> {
  const isAsked = messages.some(({ calls }) => calls.some(({ name }) => name === "milestone"));
  const teams = isAsked ? (config.milestones?.teams ?? []) : [];
  const members = await inBatches(teams, (team) => unlessStatus([403, 404], readTeamMembers(api, team)));
  return { planners: members.flatMap((logins) => logins ?? []) };
}

interface Known {
  pull: Pull;
  config: Config;
  commandLog: LogEntry[];
  roles: Roles;
  /** Set if they have been read already. */
  collaborators: Roles | undefined;
  isConfirming: boolean;
}

export async function observePullGroups(api: RepoApi, known: Known, messages: Message[]): Promise<Groups> {
  const { pull, config, commandLog, roles, collaborators, isConfirming } = known;
  const orgs = pull.state === "open" ? trustedOrgs(config, pull.baseRepo.owner) : [];
  const people = unique([pull, ...commandStateOf(commandLog).trusts, ...messages].map(({ author }) => author));
  const occasion = { head: pull.head, isFresh: isConfirming || messages.length > 0 };
  const [shared, members, voters] = await Promise.all([
    observeThreadGroups(api, config, messages),
    // Membership adds nothing to write access.
    inBatches(
      people.filter((login) => !atLeast(roleOf(roles, login), "write")),
      async (login) => ((await isMemberOfAny(api, orgs, login, occasion)) ? [login] : []),
    ),
    config.approval.readersVote ? (collaborators ?? unlessStatus([403, 404], readCollaborators(api))) : undefined,
  ]);
  return { ...shared, members: members.flat(), voters: [...(voters?.keys() ?? [])] };
}

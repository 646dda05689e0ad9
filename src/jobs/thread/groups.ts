// Reads the groups that the configuration or a review request names. Where none is named, nothing is read.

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

const membersOf = async (api: RepoApi, teams: string[]): Promise<string[]> =>
  (await inBatches(teams, (team) => unlessStatus([403, 404], readTeamMembers(api, team)))).flatMap(
    (each) => each ?? [],
  );

export async function observeThreadGroups(api: RepoApi, config: Config, messages: Message[]): Promise<Groups> {
  const isAsked = messages.some(({ calls }) => calls.some(({ name }) => name === "milestone"));
  const teams = isAsked ? (config.milestones?.teams ?? []) : [];
  return { planners: await membersOf(api, teams) };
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
  // Only the pages need these, and a merge shouldn't wait for them.
  const teams = pull.state === "open" && !isConfirming ? pull.requestedTeams : [];
  const [shared, members, voters, requested] = await Promise.all([
    observeThreadGroups(api, config, messages),
    // Membership adds nothing to write access.
    inBatches(
      people.filter((login) => !atLeast(roleOf(roles, login), "write")),
      async (login) => ((await isMemberOfAny(api, orgs, login, occasion)) ? [login] : []),
    ),
    config.approval.readersVote ? (collaborators ?? unlessStatus([403, 404], readCollaborators(api))) : undefined,
    membersOf(api, teams),
  ]);
  return { ...shared, requested, members: members.flat(), voters: [...(voters?.keys() ?? [])] };
}

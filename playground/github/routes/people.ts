import { z } from "zod";
import { ApiError, found, invalid } from "../errors.ts";
import { type Account, type Repo, type Role, sameName, type Team, timestamp } from "../model.ts";
import {
  type Call,
  created,
  input,
  noContent,
  ok,
  paged,
  person,
  type RepoCall,
  repoRoute,
  route,
  signedIn,
} from "../route.ts";
import { collaboratorsOf, demand, grantedRole, grants, need, roleOf } from "../rules/access.ts";
import { fullTeamView, profileView, teamView, userView } from "../views/accounts.ts";
import { permissionsView } from "../views/repos.ts";

const ADMINISTER = need("admin", "administration:write");
const SEE_COLLABORATORS = need("write", "metadata:read");
const ROLE_BY_PERMISSION = {
  pull: "read",
  read: "read",
  triage: "triage",
  push: "write",
  write: "write",
  maintain: "maintain",
  admin: "admin",
} as const;
const LEGACY_PERMISSION: Partial<Record<Role, Role>> = { triage: "read", maintain: "write" };

function roleGiven(call: Call, fallback: "pull" | "push"): Role {
  const permission = z.enum(["pull", "read", "triage", "push", "write", "maintain", "admin"]).default(fallback);
  return ROLE_BY_PERMISSION[input(call, z.object({ permission })).permission];
}

const named = ({ hub, param }: Call): Account => hub.account(param("username"));

function collaboratorView(repo: Repo, user: Account) {
  const role = roleOf(repo, user);
  return { ...userView(user), permissions: permissionsView(role), role_name: role === "none" ? "" : role };
}

function teamsOf(call: Call): Team[] {
  const { actor, hub, param } = call;
  signedIn(call);
  const member =
    actor.kind === "installation" &&
    grants(actor.token.permissions, "members:read") &&
    sameName(actor.token.installation.account.login, param("org"));
  if (!member) person(call);
  return hub.teams.filter((team) => sameName(team.org.login, param("org")));
}

const teamOf = (call: Call): Team => found(teamsOf(call).find((team) => sameName(team.slug, call.param("team_slug"))));

function maintainedTeam(call: Call): Team {
  const team = teamOf(call);
  if (team.members.get(person(call)) !== "maintainer")
    throw new ApiError(403, "You must be a maintainer of this team.");
  return team;
}

const membershipView = (team: Team, user: Account) => ({
  url: `${teamView(team).url}/memberships/${encodeURIComponent(user.login)}`,
  role: found(team.members.get(user)),
  state: "active",
});

const describeTeam = ({ hub }: Call, team: Team) =>
  fullTeamView(team, [...hub.repos.values()].filter((repo) => repo.teams.has(team)).length);

function teamRepo(call: Call): [Team, Repo] {
  const team = teamOf(call);
  const repo = found(call.hub.repo(call.param("owner"), call.param("repo")));
  demand(call.actor, repo, ADMINISTER);
  if (repo.owner !== team.org)
    throw invalid("TeamMember", "repository", "The repository belongs to another owner", "not_owned");
  return [team, repo];
}

function setCollaborator(call: RepoCall, to?: Role) {
  const { hub, repo } = call;
  const user = named(call);
  const from = repo.collaborators.get(user);
  if (to) repo.collaborators.set(user, to);
  else repo.collaborators.delete(user);
  const change =
    from && to ? { action: "edited", changes: { permission: { from, to } } } : { action: to ? "added" : "removed" };
  if (from !== to) hub.emit(repo, "member", signedIn(call), () => ({ ...change, member: userView(user) }));
  return noContent;
}

function announceMembership(call: Call, team: Team, action: "added" | "removed"): void {
  const fields = { action, scope: "team", member: userView(named(call)), team: teamView(team) };
  call.hub.emitFor(team.org, "membership", signedIn(call), fields);
}

function setTeamRole(call: Call, to?: Role) {
  const [team, repo] = teamRepo(call);
  const from = repo.teams.get(team);
  if (to) repo.teams.set(team, to);
  else repo.teams.delete(team);
  const change =
    from && to
      ? { action: "edited", changes: { repository: { permissions: { from: permissionsView(from) } } } }
      : { action: to ? "added_to_repository" : "removed_from_repository" };
  if (from !== to) call.hub.emit(repo, "team", signedIn(call), () => ({ ...change, team: teamView(team) }));
  return noContent;
}

function permissionOf(call: RepoCall) {
  const user = collaboratorView(call.repo, named(call));
  const role = roleOf(call.repo, named(call));
  return ok({ permission: LEGACY_PERMISSION[role] ?? role, role_name: user.role_name, user });
}

export const peopleRoutes = [
  route("GET /user", (call) => ok(profileView(person(call)))),
  route("GET /users/{username}", (call) => ok(profileView(named(call)))),

  repoRoute("GET /collaborators", SEE_COLLABORATORS, (call) =>
    paged(call, collaboratorsOf(call.repo), (user) => collaboratorView(call.repo, user)),
  ),
  repoRoute("GET /collaborators/{username}/permission", SEE_COLLABORATORS, permissionOf),
  repoRoute("GET /collaborators/{username}", SEE_COLLABORATORS, (call) => {
    if (grantedRole(call.repo, named(call)) === "none") throw new ApiError(404, "Not Found");
    return noContent;
  }),
  repoRoute("PUT /collaborators/{username}", ADMINISTER, (call) => {
    if (named(call) === call.repo.owner)
      throw invalid("Repository", "username", "Repository owner cannot be a collaborator");
    return setCollaborator(call, roleGiven(call, "push"));
  }),
  repoRoute("DELETE /collaborators/{username}", ADMINISTER, (call) => setCollaborator(call)),

  route("POST /orgs/{org}/teams", (call) => {
    const { hub } = call;
    const creator = person(call);
    const { name, maintainers } = input(
      call,
      z.object({ name: z.string().min(1), maintainers: z.array(z.string()).default([]) }),
    );
    const slug = name.toLowerCase().replace(/[^\w]+/g, "-");
    if (teamsOf(call).some((team) => team.slug === slug))
      throw invalid("Team", "name", "Name must be unique for this org");
    const members: Team["members"] = new Map(
      [creator, ...maintainers.map((login) => hub.account(login))].map((user) => [user, "maintainer"]),
    );
    const team = {
      id: hub.nextId(),
      org: hub.organization(call.param("org")),
      name,
      slug,
      members,
      createdAt: timestamp(),
    };
    hub.teams.push(team);
    hub.emitFor(team.org, "team", creator, { action: "created", team: teamView(team) });
    return created(describeTeam(call, team));
  }),
  route("GET /orgs/{org}/teams", (call) => paged(call, teamsOf(call), teamView)),
  route("GET /orgs/{org}/teams/{team_slug}", (call) => ok(describeTeam(call, teamOf(call)))),
  route("GET /orgs/{org}/teams/{team_slug}/members", (call) => paged(call, [...teamOf(call).members.keys()], userView)),
  route("GET /orgs/{org}/teams/{team_slug}/memberships/{username}", (call) =>
    ok(membershipView(teamOf(call), named(call))),
  ),
  route("PUT /orgs/{org}/teams/{team_slug}/memberships/{username}", (call) => {
    const team = maintainedTeam(call);
    const isNew = !team.members.has(named(call));
    team.members.set(
      named(call),
      input(call, z.object({ role: z.enum(["member", "maintainer"]).default("member") })).role,
    );
    if (isNew) announceMembership(call, team, "added");
    return ok(membershipView(team, named(call)));
  }),
  route("DELETE /orgs/{org}/teams/{team_slug}/memberships/{username}", (call) => {
    const team = maintainedTeam(call);
    if (team.members.delete(named(call))) announceMembership(call, team, "removed");
    return noContent;
  }),
  route("PUT /orgs/{org}/teams/{team_slug}/repos/{owner}/{repo}", (call) => setTeamRole(call, roleGiven(call, "pull"))),
  route("DELETE /orgs/{org}/teams/{team_slug}/repos/{owner}/{repo}", (call) => setTeamRole(call)),
];

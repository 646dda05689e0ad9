import { ApiError } from "../errors.ts";
import {
  type Account,
  type Actor,
  openPulls,
  type Permissions,
  type Pull,
  type Repo,
  ROLES,
  type Role,
  type Token,
} from "../model.ts";

/** What a route asks of a person, and of an installation token: any one of `app`, such as `issues:write`. */
export interface Need {
  role: Role;
  app: string[];
}

export const need = (role: Role, ...app: string[]): Need => ({ role, app });
export const atLeast = (role: Role, least: Role): boolean => ROLES.indexOf(role) >= ROLES.indexOf(least);

/** The role that someone was given, as opposed to what everyone has on a public repository. */
export function grantedRole(repo: Repo, user: Account): Role {
  if (repo.owner === user) return "admin";
  const viaTeams = [...repo.teams].filter(([team]) => team.members.has(user)).map(([, role]) => role);
  return viaTeams.reduce((a, b) => (atLeast(a, b) ? a : b), repo.collaborators.get(user) ?? "none");
}

export function roleOf(repo: Repo, user: Account | undefined): Role {
  const role = user ? grantedRole(repo, user) : "none";
  return role === "none" && !repo.settings.private ? "read" : role;
}

export function collaboratorsOf(repo: Repo): Account[] {
  const members = [...repo.teams.keys()].flatMap((team) => [...team.members.keys()]);
  const owners = repo.owner.type === "Organization" ? [] : [repo.owner];
  return [...new Set([...owners, ...repo.collaborators.keys(), ...members])];
}

export const covers = (token: Token, repo: Repo): boolean =>
  token.installation.repos.has(repo) && (token.repos?.has(repo) ?? true);

export function grants(permissions: Permissions, wanted: string): boolean {
  const [name = "", level] = wanted.split(":");
  return permissions[name] === "write" || (level === "read" && permissions[name] === "read");
}

export const canSee = (actor: Actor, repo: Repo): boolean =>
  !repo.deleted &&
  (actor.kind === "installation"
    ? !repo.settings.private || covers(actor.token, repo)
    : roleOf(repo, actor.user) !== "none");

export function allows(actor: Actor, repo: Repo, { role, app }: Need): boolean {
  // Another App is installed everywhere, and needs no role to report on a commit.
  const otherApp = actor.kind === "person" && actor.user.app;
  if (otherApp && app.some((wanted) => grants(otherApp.permissions, wanted))) return true;
  if (actor.kind !== "installation") return actor.kind !== "jwt" && atLeast(roleOf(repo, actor.user), role);
  return app.some((wanted) => {
    const publicRead = !repo.settings.private && role === "read" && wanted.endsWith(":read");
    return grants(actor.token.permissions, wanted) && (publicRead || covers(actor.token, repo));
  });
}

export function demand(actor: Actor, repo: Repo, needed: Need): void {
  if (!canSee(actor, repo)) throw new ApiError(404, "Not Found");
  if (allows(actor, repo, needed)) return;
  if (actor.kind === "anonymous") throw new ApiError(401, "Requires authentication");
  if (actor.kind !== "person") throw new ApiError(403, "Resource not accessible by integration");
  throw new ApiError(403, `Must have ${needed.role === "write" ? "push" : needed.role} access to repository`);
}

export const PUSH = need("write", "contents:write");

/** The pull requests through which the base's maintainers may push to branches of this fork. */
export const editablePulls = (actor: Actor, fork: Repo, repos: Iterable<Repo>): Pull[] =>
  [...repos]
    .filter((base) => base !== fork && allows(actor, base, PUSH))
    .flatMap(openPulls)
    .filter(({ pull }) => pull.headRepo === fork && pull.maintainerCanModify);

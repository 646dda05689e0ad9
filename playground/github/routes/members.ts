// An organisation's members. It has no owners here, so any person can add one, and no invitation waits.
import { ApiError } from "../errors.ts";
import type { Account } from "../model.ts";
import { type Call, noContent, ok, person, route } from "../route.ts";
import { grants } from "../rules/access.ts";
import { organizationView, userView } from "../views/accounts.ts";

function named({ hub, param }: Call) {
  const org = hub.account(param("org"));
  if (org.type !== "Organization") throw new ApiError(404, "Not Found");
  org.members ??= new Map();
  return { org, members: org.members, user: hub.account(param("username")) };
}

const isMember = ({ hub }: Call, org: Account, user: Account): boolean =>
  org.members?.has(user) || hub.teams.some((team) => team.org === org && team.members.has(user));

function seesPrivateMembers(call: Call, org: Account): boolean {
  const { actor } = call;
  return actor.kind === "installation"
    ? actor.token.installation.account === org && grants(actor.token.permissions, "members:read")
    : actor.user !== undefined && isMember(call, org, actor.user);
}

function membershipView(org: Account, user: Account) {
  const { url } = organizationView(org);
  const rest = { state: "active", role: "member", user: userView(user) };
  return { url: `${url}/memberships/${encodeURIComponent(user.login)}`, organization_url: url, ...rest };
}

function answer(isThere: boolean) {
  if (!isThere) throw new ApiError(404, "Not Found");
  return noContent;
}

export const memberRoutes = [
  route("GET /orgs/{org}/members/{username}", (call) => {
    const { org, user } = named(call);
    if (seesPrivateMembers(call, org)) return answer(isMember(call, org, user));
    const location = `${organizationView(org).url}/public_members/${encodeURIComponent(user.login)}`;
    return { status: 302, headers: { location } };
  }),
  route("GET /orgs/{org}/public_members/{username}", (call) => {
    const { members, user } = named(call);
    return answer(members.get(user) === "public");
  }),
  route("PUT /orgs/{org}/public_members/{username}", (call) => {
    const { org, members, user } = named(call);
    if (person(call) !== user || !isMember(call, org, user)) throw new ApiError(403, "Forbidden");
    members.set(user, "public");
    return noContent;
  }),
  route("PUT /orgs/{org}/memberships/{username}", (call) => {
    const sender = person(call);
    const { org, members, user } = named(call);
    const membership = membershipView(org, user);
    if (!members.has(user)) {
      members.set(user, "private");
      call.hub.emitFor(org, "organization", sender, { action: "member_added", membership });
    }
    return ok({ ...membership, organization: organizationView(org) });
  }),
];

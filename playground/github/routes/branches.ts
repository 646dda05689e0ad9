import { z } from "zod";
import { found, unsupported } from "../errors.ts";
import { branchesOf, branchTip, type Guard, type Repo } from "../model.ts";
import { input, noContent, ok, paged, type RepoCall, repoRoute, wanted } from "../route.ts";
import { need } from "../rules/access.ts";
import { guardsOn } from "../rules/protection.ts";
import { commitView, escapePath } from "../views/commits.ts";

const ADMINISTER = need("admin", "administration:write");
const READ = need("read", "contents:read");

const branchUrl = (repo: Repo, name: string): string => `${repo.url}/branches/${escapePath(name)}`;

const requiredChecksView = (guard?: Guard) => ({
  contexts: guard?.checks?.required.map(({ context }) => context) ?? [],
  checks: guard?.checks?.required ?? [],
});

export function branchView(repo: Repo, { name, sha }: { name: string; sha: string }) {
  const guard = repo.protections.get(name);
  const enforcement_level = guard?.checks ? (guard.adminsBypass ? "non_admins" : "everyone") : "off";
  return {
    name,
    commit: { sha, url: `${repo.url}/commits/${sha}` },
    protected: guardsOn(repo, name).length > 0,
    protection: {
      enabled: guard !== undefined,
      required_status_checks: { enforcement_level, ...requiredChecksView(guard) },
    },
    protection_url: `${branchUrl(repo, name)}/protection`,
  };
}

const protectionOf = (repo: Repo, name: string): Guard => found(repo.protections.get(name), "Branch not protected");

const signaturesView = (repo: Repo, name: string) => ({
  url: `${branchUrl(repo, name)}/protection/required_signatures`,
  enabled: protectionOf(repo, name).signatures,
});

function protectionView(repo: Repo, name: string) {
  const guard = protectionOf(repo, name);
  const url = `${branchUrl(repo, name)}/protection`;
  return {
    url,
    required_status_checks: guard.checks && {
      url: `${url}/required_status_checks`,
      contexts_url: `${url}/required_status_checks/contexts`,
      strict: guard.checks.strict,
      ...requiredChecksView(guard),
    },
    required_pull_request_reviews: guard.reviews && {
      url: `${url}/required_pull_request_reviews`,
      required_approving_review_count: guard.reviews.count,
      dismiss_stale_reviews: guard.reviews.dismissStale,
      require_code_owner_reviews: guard.reviews.codeOwners,
      require_last_push_approval: guard.reviews.lastPush,
    },
    enforce_admins: { url: `${url}/enforce_admins`, enabled: !guard.adminsBypass },
    allow_force_pushes: { enabled: guard.allowForce },
    allow_deletions: { enabled: guard.allowDeletion },
    required_signatures: signaturesView(repo, name),
    required_conversation_resolution: { enabled: guard.threads },
    required_linear_history: { enabled: guard.linear },
  };
}

const flag = z.boolean().nullish().transform(Boolean);
const protectionSchema = z.object({
  required_status_checks: z
    .object({
      strict: flag,
      contexts: z.array(z.string()).default([]),
      checks: z.array(z.object({ context: z.string(), app_id: z.int().nullish() })).default([]),
    })
    .nullish(),
  required_pull_request_reviews: z
    .object({
      required_approving_review_count: z.int().min(0).max(6).default(1),
      dismiss_stale_reviews: flag,
      require_code_owner_reviews: flag,
      require_last_push_approval: flag,
      bypass_pull_request_allowances: z.object({ apps: z.array(z.string()).optional() }).optional(),
    })
    .nullish(),
  restrictions: z.unknown().optional(),
  enforce_admins: flag,
  allow_force_pushes: flag,
  allow_deletions: flag,
  required_linear_history: flag,
  required_conversation_resolution: flag,
});

function classicGuard(asked: z.infer<typeof protectionSchema>, former?: Guard): Guard {
  if (asked.restrictions) throw unsupported("push restrictions");
  const { required_status_checks: checks, required_pull_request_reviews: reviews } = asked;
  const pins = new Map([
    ...(checks?.contexts ?? []).map((context) => [context, null] as const),
    ...(checks?.checks ?? []).map(({ context, app_id }) => [context, app_id && app_id > 0 ? app_id : null] as const),
  ]);
  return {
    checks: checks
      ? { strict: checks.strict, required: [...pins].map(([context, app_id]) => ({ context, app_id })) }
      : undefined,
    reviews: reviews
      ? {
          count: reviews.required_approving_review_count,
          dismissStale: reviews.dismiss_stale_reviews,
          codeOwners: reviews.require_code_owner_reviews,
          lastPush: reviews.require_last_push_approval,
          exemptApps: reviews.bypass_pull_request_allowances?.apps,
        }
      : undefined,
    allowForce: asked.allow_force_pushes,
    allowDeletion: asked.allow_deletions,
    linear: asked.required_linear_history,
    adminsBypass: !asked.enforce_admins,
    threads: asked.required_conversation_resolution,
    signatures: former?.signatures ?? false,
  };
}

const branchOf = ({ repo, param }: RepoCall) => ({
  name: param("branch"),
  sha: found(branchTip(repo, param("branch")), "Branch not found"),
});

export const branchRoutes = [
  repoRoute("GET /branches", READ, (call) => {
    const branches = branchesOf(call.repo).map((branch) => branchView(call.repo, branch));
    return paged(
      call,
      branches.filter((branch) => wanted(call, "protected", String(branch.protected))),
      (branch) => branch,
    );
  }),
  repoRoute("GET /branches/{branch+}/protection", need("admin", "administration:read"), (call) =>
    ok(protectionView(call.repo, branchOf(call).name)),
  ),
  repoRoute("PUT /branches/{branch+}/protection", ADMINISTER, (call) => {
    const { name } = branchOf(call);
    call.repo.protections.set(name, classicGuard(input(call, protectionSchema), call.repo.protections.get(name)));
    return ok(protectionView(call.repo, name));
  }),
  repoRoute("DELETE /branches/{branch+}/protection", ADMINISTER, (call) => {
    const { name } = branchOf(call);
    protectionOf(call.repo, name);
    call.repo.protections.delete(name);
    return noContent;
  }),
  repoRoute("GET /branches/{branch+}/protection/required_signatures", need("admin", "administration:read"), (call) =>
    ok(signaturesView(call.repo, branchOf(call).name)),
  ),
  repoRoute("POST /branches/{branch+}/protection/required_signatures", ADMINISTER, (call) => {
    protectionOf(call.repo, branchOf(call).name).signatures = true;
    return ok(signaturesView(call.repo, branchOf(call).name));
  }),
  repoRoute("DELETE /branches/{branch+}/protection/required_signatures", ADMINISTER, (call) => {
    protectionOf(call.repo, branchOf(call).name).signatures = false;
    return noContent;
  }),
  repoRoute("GET /branches/{branch+}", READ, async (call) => {
    const { hub, repo } = call;
    const branch = branchOf(call);
    return ok({
      ...branchView(repo, branch),
      commit: commitView(hub, repo, await repo.git.commit(branch.sha)),
      _links: { self: branchUrl(repo, branch.name), html: `${repo.htmlUrl}/tree/${escapePath(branch.name)}` },
    });
  }),
];

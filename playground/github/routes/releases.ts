import { z } from "zod";
import { invalid } from "../errors.ts";
import { nodeId, type Release, type Repo, timestamp } from "../model.ts";
import { byId, created, input, ok, paged, repoRoute, signedIn } from "../route.ts";
import { allows, need, PUSH } from "../rules/access.ts";
import { userView } from "../views/accounts.ts";

function releaseView(repo: Repo, { author, createdAt, ...release }: Release) {
  const url = `${repo.url}/releases/${release.id}`;
  const archive = (kind: string) => (release.draft ? null : `${repo.url}/${kind}/${release.tag_name}`);
  return {
    ...{ ...release, url, assets: [], assets_url: `${url}/assets`, upload_url: `${url}/assets{?name,label}` },
    node_id: nodeId("RE", release.id),
    html_url: `${repo.htmlUrl}/releases/tag/${release.draft ? `untagged-${release.id}` : release.tag_name}`,
    tarball_url: archive("tarball"),
    zipball_url: archive("zipball"),
    target_commitish: repo.settings.default_branch,
    author: userView(author),
    created_at: createdAt,
    published_at: release.draft ? null : createdAt,
  };
}

const fields = z.object({
  name: z.string(),
  body: z.string().max(125_000),
  draft: z.boolean(),
  prerelease: z.boolean(),
});

export const releaseRoutes = [
  repoRoute("GET /releases", need("read", "contents:read"), (call) => {
    const { actor, repo } = call;
    // Only those who can push see drafts.
    const visible = repo.releases.filter(({ draft }) => !draft || allows(actor, repo, PUSH));
    return paged(call, visible.toReversed(), (release) => releaseView(repo, release));
  }),
  repoRoute("POST /releases", PUSH, (call) => {
    const { hub, repo } = call;
    const asked = input(call, fields.partial().extend({ tag_name: z.string() }));
    // As on GitHub, a tag can have any number of drafts.
    if (!asked.draft && repo.releases.some(({ tag_name, draft }) => !draft && tag_name === asked.tag_name))
      throw invalid("Release", "tag_name", "tag_name already exists", "already_exists");
    const release = {
      ...{ name: null, body: null, draft: false, prerelease: false, ...asked },
      ...{ id: hub.nextId(), author: signedIn(call), createdAt: timestamp() },
    };
    repo.releases.push(release);
    return created(releaseView(repo, release));
  }),
  repoRoute("PATCH /releases/{release_id}", PUSH, (call) => {
    const release = byId(call.repo.releases, call.param("release_id"));
    return ok(releaseView(call.repo, Object.assign(release, input(call, fields.partial()))));
  }),
];

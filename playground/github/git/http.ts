import { gunzipSync } from "node:zlib";
import { authenticate } from "../auth.ts";
import { ApiError } from "../errors.ts";
import type { Hub } from "../hub.ts";
import type { Actor, Repo } from "../model.ts";
import { allows, canSee, editablePulls, need, PUSH } from "../rules/access.ts";
import { taps } from "../taps.ts";
import { type Declined, plainly, type RefUpdate, refMoved, updateRefusal } from "./refs.ts";
import { NO_COMMIT } from "./store.ts";

/** Git's smart HTTP protocol: decides who may do what, and leaves the rest to git. */
export async function serveGit(
  hub: Hub,
  request: Request,
  names: { owner: string; repo: string },
  service?: string,
): Promise<Response> {
  try {
    if (service !== "git-upload-pack" && service !== "git-receive-pack")
      throw new ApiError(403, "Please upgrade your git client.");
    const actor = authenticate(hub, request.headers.get("authorization") ?? undefined);
    const pushing = service === "git-receive-pack";
    const repo = admit(hub, actor, hub.repo(names.owner, names.repo.replace(/\.git$/, "")), pushing);
    const sent = Buffer.from(await request.arrayBuffer());
    const body = request.headers.get("content-encoding") === "gzip" ? gunzipSync(sent) : sent;
    const backend = () => runBackend(repo, request, service, body);
    if (!pushing && request.method === "POST") taps.emit("fetch", `${names.owner}/${names.repo}`);
    if (!pushing || request.method !== "POST") return await backend();
    if (actor.user === hub.bot)
      await hub.faults.stall({ method: request.method, path: new URL(request.url).pathname, body: "" });
    return await repo.git.exclusively(() => receive(hub, actor, repo, body, backend));
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    const headers = {
      "content-type": "text/plain",
      ...(error.status === 401 && { "www-authenticate": 'Basic realm="GitHub"' }),
    };
    return new Response(`${error.message}\n`, { status: error.status, headers });
  }
}

function admit(hub: Hub, actor: Actor, repo: Repo | undefined, pushing: boolean): Repo {
  const editable = repo !== undefined && editablePulls(actor, repo, hub.repos.values()).length > 0;
  const visible = repo !== undefined && (editable || canSee(actor, repo));
  if (actor.kind === "jwt" || (!actor.user && (pushing || !visible)))
    throw new ApiError(401, "Invalid username or token.");
  if (!repo || !visible) throw new ApiError(404, "Repository not found.");
  if (pushing && repo.settings.archived) throw new ApiError(403, "This repository was archived so it is read-only.");
  if (editable || allows(actor, repo, pushing ? PUSH : need("read", "contents:read"))) return repo;
  throw new ApiError(403, `Permission to ${repo.fullName}.git denied to ${actor.user?.login}.`);
}

const packet = (text: string) => (Buffer.byteLength(text) + 4).toString(16).padStart(4, "0") + text;

/** What `git http-backend` does, without a process for it. */
async function runBackend(repo: Repo, request: Request, service: string, body: Buffer): Promise<Response> {
  const advertising = request.method !== "POST";
  const args = [service.replace("git-", ""), "--stateless-rpc", ...(advertising ? ["--advertise-refs"] : [])];
  const { stdout } = await repo.git.run([...args, repo.git.dir], {
    input: body,
    // A refusal by git is already spelled out in its answer.
    accept: [0, 1, 128],
    env: { GIT_PROTOCOL: request.headers.get("git-protocol") ?? "" },
  });
  const needsHeading = advertising && !stdout.subarray(4, 13).equals(Buffer.from("version 2"));
  const heading = needsHeading ? `${packet(`# service=${service}\n`)}0000` : "";
  const headers = {
    "content-type": `application/x-${service}-${advertising ? "advertisement" : "result"}`,
    "cache-control": "no-cache",
  };
  return new Response(Buffer.concat([Buffer.from(heading), stdout]), { headers });
}

function parsePush(body: Buffer): { updates: RefUpdate[]; sideband: boolean; pack: Buffer } {
  const updates: RefUpdate[] = [];
  const commit = (sha?: string) => (sha === NO_COMMIT ? undefined : sha);
  let sideband = false;
  let offset = 0;
  for (;;) {
    const length = Number.parseInt(body.toString("latin1", offset, offset + 4), 16);
    if (length === 0) return { updates, sideband, pack: body.subarray(offset + 4) };
    const [command = "", capabilities = ""] = body.toString("utf8", offset + 4, offset + length).split("\0");
    const [, before, after, ref] = /^([\da-f]{40}) ([\da-f]{40}) (\S+)\n?$/.exec(command) ?? [];
    if (ref) updates.push({ ref, before: commit(before), after: commit(after) });
    else if (!command.startsWith("shallow ")) throw new ApiError(400, "Malformed push.");
    sideband ||= capabilities.includes("side-band");
    offset += length;
  }
}

async function receive(
  hub: Hub,
  actor: Actor,
  repo: Repo,
  body: Buffer,
  backend: () => Promise<Response>,
): Promise<Response> {
  const { updates, sideband, pack } = parsePush(body);
  // The rules look at the new commits, so those are stored first; no ref leads to them yet.
  if (pack.length > 0) await repo.git.run(["unpack-objects", "-q"], { input: pack });
  for (const update of updates) {
    const stale = repo.refs.get(update.ref) !== update.before && !update.ref.startsWith("refs/pull/");
    const refusal = stale
      ? plainly(`cannot lock ref '${update.ref}': it has moved`)
      : await updateRefusal(hub, actor, repo, update);
    if (refusal) return declined(updates, refusal, sideband);
  }
  const response = await backend();
  const refs = await repo.git.readRefs();
  // GitHub sends no webhook for tags when more than three are pushed at once.
  const tags = updates.filter(({ ref }) => ref.startsWith("refs/tags/"));
  for (const update of updates)
    if (actor.user && update.before !== update.after && refs.get(update.ref) === update.after)
      await refMoved(hub, repo, { ...update, isSilent: tags.length > 3 && tags.includes(update) }, actor.user);
  return response;
}

/** Refuses the whole push, as a pre-receive hook would. */
function declined(updates: RefUpdate[], { remote, summary }: Declined, sideband: boolean): Response {
  const report = [packet("unpack ok\n"), ...updates.map(({ ref }) => packet(`ng ${ref} ${summary}\n`)), "0000"];
  const packets = sideband
    ? [packet(`\x02error: ${remote}\n`), ...report.map((part) => packet(`\x01${part}`)), "0000"]
    : report;
  return new Response(packets.join(""), { headers: { "content-type": "application/x-git-receive-pack-result" } });
}

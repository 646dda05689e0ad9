// A GitHub that behaves otherwise: a proxy in front of the playground's, and one way to break each assumption.
import { once } from "node:events";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";

const HOP_BY_HOP = ["host", "connection", "content-length", "transfer-encoding", "keep-alive"];
const passedOn = (entries) => Object.fromEntries([...entries].filter(([name]) => !HOP_BY_HOP.includes(name)));

/**
 * `meddle(call, send)` gives the answer to each call. It may change the call before `send`, and the answer after.
 * Unlike the playground alone, this GitHub counts all calls together, and has another App that checks what Slipway checks.
 */
export async function startMeddler(github, repo, meddle = (_, send) => send()) {
  const calls = [];
  let used = 0;
  const server = createServer(async (request, response) => {
    const bytes = await buffer(request);
    const isJson = request.headers["content-type"]?.includes("json") && bytes.length > 0;
    const call = {
      line: `${request.method} ${decodeURIComponent(request.url)}`,
      path: request.url,
      headers: passedOn(Object.entries(request.headers)),
      body: isJson ? JSON.parse(bytes) : bytes,
      atMs: Date.now(),
    };
    calls.push(call);
    const send = async () => {
      const body = isJson ? JSON.stringify(call.body) : call.body.length > 0 ? call.body : undefined;
      const got = await fetch(github.gitUrl + call.path, { method: request.method, headers: call.headers, body });
      const content = Buffer.from(await got.arrayBuffer());
      if (got.status !== 304) used++;
      const headers = { ...passedOn(got.headers), "x-ratelimit-used": String(used) };
      if (/^POST .*check-runs$/.test(call.line))
        await repo.api.checks.create({ ...repo.ref, name: "lint", head_sha: call.body.head_sha });
      const hasJson = headers["content-type"]?.includes("json") && content.length > 0;
      return { status: got.status, headers, body: hasJson ? JSON.parse(content) : content };
    };
    const {
      status,
      headers = {},
      body = Buffer.alloc(0),
    } = await Promise.resolve(meddle(call, send, repo)).catch((error) => {
      github.violations.push(`The proxy crashed: ${error}`);
      return { status: 500 };
    });
    const isRaw = Buffer.isBuffer(body);
    response.sendDate = false;
    response.writeHead(status, isRaw ? headers : { "content-type": "application/json", ...headers });
    response.end(isRaw ? body : JSON.stringify(body));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return { calls, host: `127.0.0.1:${server.address().port}`, stop: () => server.close().closeAllConnections() };
}

export const when = (pattern, meddle) => (call, send, repo) =>
  pattern.test(call.line) ? meddle(call, send, repo) : send();

/** Changes the call before GitHub gets it. */
const before = (pattern, change) =>
  when(pattern, async (call, send, repo) => {
    await change(call, repo);
    return send();
  });

/** Changes the body of a successful answer, in place. */
const after = (pattern, change) =>
  when(pattern, async (call, send) => {
    const answer = await send();
    if (answer.status < 300) change(answer.body, call);
    return answer;
  });

const LONG_AGO = "2020-01-01T00:00:00Z";
const READ_PULL = /^GET .*\/pulls\/\d+$/;
const pullWhere = (isSo, fields) => after(READ_PULL, (pull) => isSo(pull) && Object.assign(pull, fields));
const isInBatch = (pull) => pull.base.ref.endsWith("/batch-base");

const withoutTimelineItem = (type) =>
  after(/graphql/, ({ data }) => {
    const items = data.node?.timelineItems;
    if (items) items.nodes = items.nodes.filter(({ __typename }) => __typename !== type);
  });

/** Advertises the branch's first commit to git, and then takes the push whatever the branch is at. */
function forgetfulLease() {
  let [first, latest] = [];
  const swap = (bytes, from, to) => Buffer.from(bytes.toString("latin1").replace(from, to), "latin1");
  return async (call, send) => {
    if (call.body.ref?.endsWith("/leased")) first = call.body.sha;
    if (latest && /^POST .*receive-pack/.test(call.line)) call.body = swap(call.body, first, latest);
    const answer = await send();
    const advertised = /info\/refs/.test(call.line) && /(\w{40}) \S+\/leased\n/.exec(answer.body.toString());
    if (!advertised) return answer;
    latest = advertised[1];
    return { ...answer, body: swap(answer.body, advertised[0], advertised[0].replace(latest, first)) };
  };
}

function sharedEtags() {
  let first;
  return before(/^GET .*\/git\/ref\//, ({ headers }) => {
    first ??= headers.authorization;
    headers.authorization = first;
  });
}

function costly304s() {
  let used = 0;
  return async (_, send) => {
    const answer = await send();
    return { ...answer, headers: { ...answer.headers, "x-ratelimit-used": String(++used) } };
  };
}

const DELIVERIES = /^GET .*hook\/deliveries/;

/** By the assumption that each breaks. */
export const BREAKAGES = {
  "one-clock": after(/^POST .*\/comments$/, (comment) => {
    comment.created_at = new Date(Date.parse(comment.created_at) + 600_000).toISOString();
  }),
  "comment-updates-pull": after(/^GET .*\/pulls\/\d+$|graphql/, (body) => {
    if (body.base?.ref.endsWith("/base")) body.updated_at = LONG_AGO;
    if (body.data?.repository?.pullRequest) body.data.repository.pullRequest.updatedAt = LONG_AGO;
  }),
  "fresh-reads": when(/^GET .*\/comments$/, ({ headers }, send) =>
    headers["if-none-match"] ? { status: 304 } : send(),
  ),
  "comment-ids": after(/\/issues\/\d+\/comments$/, (body) => {
    for (const comment of [body].flat()) if (comment.body.includes("second")) comment.id = 1;
  }),
  "one-query": after(/graphql/, ({ data }) => data.repository?.pullRequest?.comments.nodes.pop()),
  "edits-show": after(/graphql/, ({ data }) => data.nodes && Object.assign(data.nodes[0], { lastEditedAt: null })),
  "push-activity": after(/\/activity/, ([push]) => Object.assign(push, { timestamp: LONG_AGO })),
  "pushed-at": after(READ_PULL, ({ head }) => Object.assign(head.repo, { pushed_at: head.repo.created_at })),
  "timeline-force-push": withoutTimelineItem("HeadRefForcePushedEvent"),
  "timeline-retarget": withoutTimelineItem("BaseRefChangedEvent"),
  "retarget-updates-pull": after(READ_PULL, (pull) => {
    if (pull.base.ref.endsWith("/other-base")) pull.updated_at = pull.created_at;
  }),
  "base-deletion": pullWhere(({ base }) => base.ref.endsWith("/other-base"), { state: "open" }),
  "stale-head": before(/^PUT .*\/merge$/, ({ body }) => delete body.sha),
  "merged-tree": before(/^PUT .*\/merge$/, async ({ line }, { api, ref }) => {
    const { data: pull } = await api.pulls.get({ ...ref, pull_number: Number(/(\d+)\/merge/.exec(line)[1]) });
    await api.git.updateRef({ ...ref, ref: `heads/${pull.base.ref}`, sha: pull.base.sha, force: true });
  }),
  "merge-commit": pullWhere((pull) => pull.merged && !isInBatch(pull), { merge_commit_sha: "f".repeat(40) }),
  "fast-forward-only": before(/^PATCH .*\/git\/refs\//, ({ body }) => Object.assign(body, { force: true })),
  "batch-merged": pullWhere(isInBatch, { merged: false }),
  "batch-merge-commit": pullWhere(isInBatch, { merge_commit_sha: null }),
  "push-lease": forgetfulLease(),
  "own-refs": after(/matching-refs\/slipway-doctor/, (refs) => refs.splice(0)),
  "newest-check": after(/filter=latest/, ({ check_runs: [run] }) => run.id--),
  "check-retraction": before(/^PATCH .*\/check-runs\//, ({ body }) => Object.assign(body, { conclusion: "success" })),
  "foreign-suite": when(/rerequest$/, () => ({ status: 201, body: {} })),
  "not-modified": when(/^GET .*\/git\/ref\//, async (_, send) => {
    const answer = await send();
    if (answer.status === 304) delete answer.headers.date;
    return answer;
  }),
  "free-304": costly304s(),
  "etag-per-token": sharedEtags(),
  "delivery-ids": async (call, send) => {
    call.path = call.path.replace(/\d+(?=\/attempts$)/, (id) => 1e9 - id);
    const answer = await send();
    if (DELIVERIES.test(call.line)) for (const each of answer.body) each.id = 1e9 - each.id;
    return answer;
  },
  redelivery: after(DELIVERIES, (all) => {
    for (const each of all) if (each.redelivery) each.guid = `another-${each.id}`;
  }),
};

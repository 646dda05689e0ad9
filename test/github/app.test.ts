import { generateKeyPairSync } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { pino } from "pino";
import { expect, onTestFinished, test, vi } from "vitest";
import { isAllowed } from "../../src/features/shared/services.ts";
import { GitHubApp } from "../../src/github/app.ts";
import { createProbot } from "../../src/github/clients.ts";
import { relocate } from "../../src/jobs/relocate.ts";

const privateKey = generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({
  type: "pkcs1",
  format: "pem",
});
const at = { owner: "harbour", repo: "crane" };
const CUT_OFF = "cut off";

/** An enterprise's App. `statuses` are those of the next answers, by the path's last part. */
async function enterpriseApp(statuses = {}) {
  const requests = [];
  const server = createServer(({ url, headers }, response) => {
    const route = url.replace(/\?.*/, "").split("/").at(-1);
    requests.push({ route, version: headers["x-github-api-version"] });
    const repositories = [{ id: 5, name: at.repo, owner: { login: at.owner } }];
    const body = { id: 1, slug: "slipway", owner: { slug: "fleet" }, token: "t", repositories };
    const status = statuses[route]?.shift() ?? 200;
    response.writeHead(status === CUT_OFF ? 200 : status, { "content-type": "application/json", etag: '"1"' });
    if (status === CUT_OFF) return response.write("[{", () => response.socket.end());
    response.end(JSON.stringify(route === "installations" ? [] : body));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const settings = {
    appId: 1,
    privateKey,
    webhookSecret: "s",
    shadow: ["quay"],
    apiUrl: `http://127.0.0.1:${server.address().port}`,
  };
  const github = new GitHubApp(createProbot(settings, pino({ level: "silent" })), settings);
  const count = (route) => requests.filter((each) => each.route === route).length;
  return { github, requests, count, read: () => github.client(1).rest.repos.get(at) };
}

test("every call pins the API's version, and an enterprise's App serves all its installations", async () => {
  const { github, requests, read } = await enterpriseApp();
  expect(await isAllowed({ github, settings: {} }, at)).toBe(true);
  expect(await isAllowed({ github, settings: { allowedRepos: ["other"] } }, at)).toBe(false);
  await read();
  expect(requests).toEqual(["app", "access_tokens", "crane"].map((route) => ({ route, version: "2022-11-28" })));
});

test("a 401 costs a token its place only once it is no longer new", async () => {
  const { read, count } = await enterpriseApp({ crane: [401, 401] });
  await expect(read()).rejects.toThrow();
  const later = vi.spyOn(Date, "now").mockReturnValue(Date.now() + 11_000);
  onTestFinished(() => later.mockRestore());
  await expect(read()).rejects.toThrow();
  expect(count("access_tokens")).toBe(1);
  await read();
  expect(count("access_tokens")).toBe(2);
});

test("a list that is cut off is an error, not an empty list", async () => {
  const client = (await enterpriseApp({ reviews: [CUT_OFF] })).github.client(1);
  await expect(client.paginate(client.rest.pulls.listReviews, { ...at, pull_number: 1 })).rejects.toThrow("cut off");
});

test("a 404 is doubted only for what was there, and only until it has lasted", async () => {
  const { read, count } = await enterpriseApp({ crane: [404, 200, 404, 404, 404, 200, ...Array(6).fill(404)] });
  const seen = [];
  for (let turn = 0; turn < 5; turn++) seen.push([(await read().catch((error) => error)).status, count("crane")]);
  expect(seen.join(" ")).toBe("404,1 200,2 200,6 404,11 404,12");
});

test("three 404s don't make a repository gone", async () => {
  const { github } = await enterpriseApp({ access_tokens: [404, 404, 404] });
  const repo = { ...at, repoId: 5, installationId: 1 };
  const noteRepository = vi.fn(() => Promise.reject(new Error("It is kept")));
  const overviews = { repository: async () => repo, noteRepository };
  await expect(relocate({ github, settings: { github: {} }, overviews }, repo)).rejects.toThrow("It is kept");
});

test("no write reaches a repository in shadow mode, whichever client is asked", async () => {
  const { github, requests } = await enterpriseApp();
  const shadowed = { owner: "quay", repo: "tug" };
  const clientOf = async (repo) => (await github.repo({ installationId: 1, ...repo }, { assertHeld() {} })).octokit;
  const [own, renamed, other] = await Promise.all([shadowed, { ...at, shadowedAs: "quay/tug" }, at].map(clientOf));
  const comment = { issue_number: 1, body: "Ahoy" };
  const writes = [
    own.rest.issues.createComment({ ...shadowed, ...comment }),
    own.graphql("mutation { addReaction }"),
    renamed.rest.issues.createComment({ ...at, ...comment }),
    other.rest.issues.createComment({ ...shadowed, ...comment }),
  ];
  await Promise.all(writes.map((write) => expect(write).rejects.toThrow("quay/tug is in shadow mode")));
  expect(new Set(requests.map(({ route }) => route))).toEqual(new Set(["app"]));

  await own.graphql("query { viewer }").catch(() => {});
  await other.rest.issues.createComment({ ...at, ...comment });
  expect(requests.slice(-2).map(({ route }) => route)).toEqual(["graphql", "comments"]);
});

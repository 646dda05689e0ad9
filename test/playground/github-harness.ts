import { execFile } from "node:child_process";
import { once } from "node:events";
import { mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { Octokit } from "@octokit/rest";
import { createNodeMiddleware, Probot, ProbotOctokit } from "probot";
import { afterAll, afterEach, beforeAll, expect } from "vitest";
import { startGitHub } from "../../playground/github/index.ts";

export let dir, github, receiver, app;
let events = [];
let count = 0;
const log = { debug() {}, info() {}, warn() {}, error() {} };

async function start() {
  dir = await mkdtemp(join(tmpdir(), "slipway-github-"));
  receiver = createServer();
  await once(receiver.listen(0, "127.0.0.1"), "listening");
  github = await startGitHub({
    dir: join(dir, "repos"),
    webhookUrl: `http://127.0.0.1:${receiver.address().port}/hook`,
    validate: true,
  });
  const probot = new Probot({
    appId: github.env.APP_ID,
    privateKey: github.env.PRIVATE_KEY,
    secret: github.env.WEBHOOK_SECRET,
    baseUrl: github.apiUrl,
    logLevel: "fatal",
    Octokit: ProbotOctokit.defaults((options) => ({
      ...options,
      retry: { enabled: false },
      throttle: { enabled: false },
    })),
  });
  const record = (bot) =>
    bot.onAny(
      ({ id, name, payload }) =>
        void events.push({ id, name: [name, payload.action].filter(Boolean).join("."), payload }),
    );
  receiver.on("request", await createNodeMiddleware(record, { probot, webhooksPath: "/hook" }));
  app = await probot.auth();
}

/** Gives the calling file a GitHub of its own. */
export function useGitHub() {
  beforeAll(start);

  afterEach(async () => {
    await control("DELETE", "faults");
    await heard();
    expect(github.violations.splice(0)).toEqual([]);
  });

  afterAll(async () => {
    await github.stop();
    receiver.close();
    await rm(dir, { recursive: true });
  });
}

export const as = (auth) => new Octokit({ baseUrl: github.apiUrl, auth, log });
export const control = (method, path, body?) =>
  fetch(`${github.gitUrl}/_playground/${path}`, { method, body: JSON.stringify(body) });
export const refusal = (call) =>
  call.then(
    () => "accepted",
    (error) => `${error.status} ${error.message}`,
  );

/** The events of one kind since the last look. */
export async function heard(prefix = "") {
  await github.webhooksSettled();
  const all = events;
  events = [];
  return all.filter(({ name }) => name.startsWith(prefix));
}
export const names = async (prefix?) => (await heard(prefix)).map(({ name }) => name);

/** A repository of Ada's in a new organisation, with a clone, and short ways to call its routes. */
export async function project() {
  const owner = `org-${++count}`;
  const { data: repo } = await as("ada").repos.createInOrg({ org: owner, name: "operator", auto_init: true });
  const installation_id = (await app.rest.apps.getRepoInstallation({ owner, repo: "operator" })).data.id;
  const mint = async (narrowing?) =>
    (await app.rest.apps.createInstallationAccessToken({ installation_id, ...narrowing })).data.token;
  const token = await mint();
  const caller = (auth) => async (route, data?) =>
    (await as(auth).request(route.replace(/ |$/, ` /repos/${owner}/operator`), data)).data;
  const cwd = await mkdtemp(join(dir, "clone-"));
  const git = async (...args) => {
    const env = { PATH: process.env.PATH, GIT_TERMINAL_PROMPT: "0" };
    return (
      await promisify(execFile)("git", ["-c", "user.name=Bo", "-c", "user.email=bo@example.org", ...args], { cwd, env })
    ).stdout.trim();
  };
  const remote = (secret, name = repo.full_name) =>
    `${github.gitUrl.replace("//", `//x-access-token:${secret}@`)}/${name}.git`;
  await git("clone", remote("ada"), ".");
  const commit = async (path, text) => {
    await mkdir(dirname(join(cwd, path)), { recursive: true });
    await writeFile(join(cwd, path), text);
    await git("add", ".");
    await git("commit", "-m", `Write ${path}`);
    return git("rev-parse", "HEAD");
  };
  const ada = caller("ada");
  const open = async (branch, path = `${branch}.txt`) => {
    await git("checkout", "-b", branch, "main");
    await commit(path, `${branch}\n`);
    await git("push", "origin", branch);
    return ada("POST /pulls", { title: branch, head: branch, base: "main" });
  };
  return {
    owner,
    repo,
    installation_id,
    mint,
    token,
    caller,
    ada,
    bot: caller(token),
    bo: caller("bo"),
    git,
    remote,
    commit,
    open,
  };
}

import { spawn } from "node:child_process";
import { once } from "node:events";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { slipwayArguments } from "../../playground/built.ts";
import { Client, Repository, until } from "../../playground/client/index.ts";
import { startGitHub } from "../../playground/github/index.ts";
import { freePort } from "../../playground/listen.ts";
import { TOPICS } from "../../src/cli/doctor/live/assumptions/index.ts";
import { OUT_OF_REACH } from "../../src/cli/doctor/live/assumptions/out-of-reach.ts";
import { describeReport, exitCodeOf } from "../../src/cli/doctor/live/report.ts";
import { settleAll } from "../../src/cli/doctor/live/settle.ts";
import { usableInstallation } from "../../src/cli/doctor/live/target.ts";
import { readSettings } from "../../src/config/settings.ts";
import { isOnPath } from "../../src/lib/system/programs.ts";
import { shellWord } from "../../src/lib/text/words.ts";
import { slipway, useFolders } from "../support/cli.ts";
import { BREAKAGES, startMeddler, when } from "./doctor-live-support.ts";

const folder = useFolders();
const TRIED = TOPICS.flat();
const only = (...ids) => TRIED.filter(({ id }) => ids.includes(id));
const idsWith = (status, { assumptions }) => assumptions.filter((each) => each.status === status).map(({ id }) => id);
const isWrite = ({ line }) => !/^GET |graphql|upload-pack/.test(line);
let github, client, cwd;
let count = 0;

beforeAll(async () => {
  cwd = await folder();
  github = await startGitHub({
    dir: await folder(),
    webhookUrl: `http://127.0.0.1:${await freePort()}`,
    validate: true,
  });
  client = new Client({ github: github.apiUrl, git: github.gitUrl, dir: await folder() });
});
afterAll(async () => {
  await github.stop();
  expect(github.violations).toEqual([]);
});

/** A private repository, and a GitHub in front of it that `meddle` may change. */
async function scratch({ onTestFinished }, meddle?, { auto_init = true } = {}) {
  const ref = { owner: `hush-${++count}`, repo: "unreleased" };
  await client.as("ada").repos.createInOrg({ org: ref.owner, name: ref.repo, private: true, auto_init });
  const repo = new Repository(client, ref, "ada");
  const { host, calls, stop } = await startMeddler(github, repo, meddle);
  onTestFinished(stop);
  const env = { ...github.env, GHE_HOST: host, SLIPWAY_WRITES_PER_MINUTE: "0" };
  const name = `${ref.owner}/${ref.repo}`;
  /** The refs, and the open pull requests. */
  const contents = async () => [
    ...(await repo.api.git.listMatchingRefs({ ...ref, ref: "" })).data
      .filter((each) => !each.ref.startsWith("refs/pull/"))
      .map((each) => `${each.ref} ${each.object.sha}`),
    ...(await repo.api.pulls.list(ref)).data.map(({ number }) => `#${number}`),
  ];
  const said = [];
  const settle = async ({ variables = {}, ...options } = {}) => {
    const settings = readSettings({ ...env, ...variables });
    const given = {
      signal: new AbortController().signal,
      say: (line) => said.push(line),
      patienceMs: 2000,
      ...options,
    };
    return { version: "1", ...(await settleAll(settings, await usableInstallation(settings, ref), given)) };
  };
  const doctor = (...args) => slipway(cwd, ["doctor", "--live", name, ...args], env);
  const before = auto_init && (await contents());
  const added = async () =>
    (await contents()).filter((each) => !before.includes(each)).map((each) => each.split(" ")[0]);
  return { repo, name, env, calls, said, contents, before, added, settle, doctor };
}

describe.concurrent("slipway doctor --live", () => {
  test("finds that all holds in the playground, touches nothing else, and reports no private name", async (context) => {
    const { repo, name, env, contents } = await scratch(context);
    const copy = await repo.clone();
    await copy.branch("slipway-doctor-old/change");
    await copy.commit("Work", { "work.txt": "mine\n" });
    await copy.push();
    await repo.openPull("ada", { head: "slipway-doctor-old/change" });
    const before = await contents();

    const direct = { ...env, GHE_HOST: github.env.GHE_HOST };
    const { code, stdout, stderr } = await slipway(cwd, ["doctor", "--live", name, "--confirm", name], direct);

    expect(code, stderr).toBe(0);
    // The playground alone has no second App.
    const tally = `0 not held, ${TRIED.length - 1} held and ${OUT_OF_REACH.length + 1} not settled`;
    expect(stdout).toContain(`against GitHub Enterprise Server: ${tally}.`);
    expect(stdout).toMatch(
      /\*\*stale-head\*\*: .*\n {2}- Observed: GitHub answered 409\.\n {2}- Why it matters: It is all/,
    );
    expect(stdout).toContain("pull requests 2, 3, 4 and 5, closed or merged");
    expect(stdout).not.toMatch(/hush|unreleased|127\.0\.0\.1|ghs_|\[bot\]/);
    expect(await contents()).toEqual(before);
  });

  test("exits 1 for an assumption that doesn't hold, and says which in JSON", async (context) => {
    const { name, doctor, contents, before } = await scratch(context, BREAKAGES["stale-head"]);
    const { code, stdout } = await doctor("--confirm", name.toUpperCase(), "--json");
    const report = JSON.parse(stdout);
    expect([code, report.ok, report.complete, idsWith("not-held", report)]).toEqual([1, false, true, ["stale-head"]]);
    expect(idsWith("not-settled", report)).toEqual(OUT_OF_REACH.map(({ id }) => id));
    expect(await contents()).toEqual(before);
  });

  test("leaves a second between writes, and stays away for as long as a rate limit asks", async (context) => {
    let limited;
    const limitOnce = when(/^POST .*\/git\/refs$/, (call, send) => {
      if (limited) return send();
      limited = call;
      return { status: 403, headers: { "retry-after": "2" }, body: { message: "A secondary rate limit" } };
    });
    const { settle, calls } = await scratch(context, limitOnce);
    const report = await settle({ assumptions: only("own-refs"), variables: { SLIPWAY_WRITES_PER_MINUTE: "600" } });
    expect(exitCodeOf(report)).toBe(0);
    expect(calls[calls.indexOf(limited) + 1].atMs - limited.atMs).toBeGreaterThan(1990);
    const times = calls.filter((call) => isWrite(call) && call.line.includes("/unreleased")).map(({ atMs }) => atMs);
    expect(times).toHaveLength(5);
    expect(Math.min(...times.slice(1).map((time, index) => time - times[index]))).toBeGreaterThan(990);
  });

  test.for(TRIED.map(({ id }) => id))("blames %s alone of its topic, when that is broken", async (id, context) => {
    const { settle, contents, before, said } = await scratch(context, BREAKAGES[id]);
    const assumptions = TOPICS.find((topic) => topic.some((each) => each.id === id));
    // The playground lags only in delivering webhooks.
    const report = await settle({ assumptions, patienceMs: id.includes("deliver") ? 2000 : 100 });
    expect(idsWith("not-held", report), said.join("\n")).toEqual([id]);
    expect(idsWith("not-settled", report)).toEqual(id === "batch-merged" ? ["batch-merge-commit"] : []);
    expect(await contents()).toEqual(before);
  });

  test("refuses a repository in shadow mode", async (context) => {
    const { name, env, calls } = await scratch(context);
    const refused = await slipway(".", ["doctor", "--live", name, "--confirm", name], { ...env, SLIPWAY_SHADOW: name });
    expect([refused.code, refused.stderr, calls]).toEqual([2, expect.stringContaining("is in shadow mode"), []]);
  });

  test("writes nothing without the repository's name as confirmation", async (context) => {
    const { name, doctor, calls } = await scratch(context);
    const [silent, wrong] = await Promise.all([doctor(), doctor("--confirm", "harbour/another")]);
    expect(silent).toMatchObject({ code: 2, stdout: "", stderr: expect.stringContaining(`\`--confirm ${name}\``) });
    expect(wrong).toMatchObject({ code: 2, stdout: "", stderr: expect.stringContaining("nothing was written") });
    expect(calls).toEqual([]);
  });

  test.skipIf(process.platform !== "linux" || !isOnPath("script"))(
    "asks for the name on a terminal, and cleans up after Ctrl-C",
    async (context) => {
      const { name, env, calls, contents, before } = await scratch(context);
      const command = [process.execPath, ...slipwayArguments(), "doctor", "--live", name].map(shellWord).join(" ");
      async function answer(text) {
        const options = { cwd, env: { ...env, PATH: process.env.PATH } };
        const child = spawn("script", ["-qec", `exec ${command}`, "/dev/null"], options);
        const terminal = { shown: "", type: (keys) => child.stdin.write(keys), closed: once(child, "close") };
        child.stdout.on("data", (chunk) => {
          terminal.shown += chunk;
        });
        await until("it asks", () => terminal.shown.includes(`Type ${name} to go on`));
        terminal.type(text);
        return terminal;
      }

      for (const declined of await Promise.all(["yes\n", "\x03"].map(answer))) {
        expect((await declined.closed)[0]).toBe(2);
        expect(declined.shown).toContain("nothing was written");
      }
      expect(calls.filter(isWrite)).toEqual([]);

      const terminal = await answer(`${name}\n`);
      await until("a pull request is open", async () => (await contents()).includes("#1"));
      terminal.type("\x03");
      expect((await terminal.closed)[0]).toBe(2);
      expect(terminal.shown).toMatch(/The run was incomplete.*The run was interrupted.*branches are gone/s);
      expect(await contents()).toEqual(before);
    },
  );

  test("refuses a repository that is empty, archived, missing or renamed", async (context) => {
    const empty = await scratch(context, undefined, { auto_init: false });
    await expect(empty.settle()).rejects.toThrow("would become its default");

    const renamed = await scratch(
      context,
      when(/^GET .*\/unreleased$/, async (_, send) => {
        const answer = await send();
        return { ...answer, body: { ...answer.body, full_name: "harbour/operator" } };
      }),
    );
    await expect(renamed.settle()).rejects.toThrow("is now harbour/operator");

    const moved = await scratch(context);
    await moved.repo.api.repos.update({ ...moved.repo.ref, name: "released" });
    await expect(moved.settle()).rejects.toThrow("If it was renamed");

    const { repo, settle, calls } = await scratch(context);
    await repo.api.repos.update({ ...repo.ref, archived: true });
    await expect(settle()).rejects.toThrow("is archived");
    await repo.api.repos.delete(repo.ref);
    await expect(settle()).rejects.toThrow("isn't installed");
    const writes = [...empty.calls, ...renamed.calls, ...moved.calls, ...calls].filter(isWrite);
    expect(writes.filter(({ line }) => !line.endsWith("/access_tokens"))).toEqual([]);
  });

  test("names the branches that a rule keeps, and stops at a rule that allows none", async (context) => {
    const { repo, settle, added } = await scratch(context);
    const forbid = (type) =>
      repo.api.repos.createRepoRuleset({
        ...{ ...repo.ref, name: type, enforcement: "active", rules: [{ type }] },
        conditions: { ref_name: { include: ["~ALL"], exclude: [] } },
      });
    await forbid("deletion");
    const report = await settle({ assumptions: only("fast-forward-only") });
    const kept = await added();
    expect([kept.length, report.left.refs, exitCodeOf(report)]).toEqual([2, kept, 2]);
    for (const ref of kept) expect(describeReport(report)).toContain(`- \`${ref}\``);

    await forbid("creation");
    await expect(settle()).rejects.toThrow(/refused the first push.*Name a repository whose rules/);
  });

  test("closes a pull request whose answer was lost, and keeps GitHub's words out of the report", async (context) => {
    const lost = when(/^POST .*\/pulls$/, async (_, send) => {
      await send();
      return { status: 502, body: { message: "No route to hush" } };
    });
    const { settle, contents, before, said, calls } = await scratch(context, lost);
    const report = await settle({ assumptions: only("one-clock", "own-refs") });
    expect([idsWith("not-settled", report), idsWith("held", report)]).toEqual([["one-clock"], ["own-refs"]]);
    expect([exitCodeOf(report), report.left.closedPulls]).toEqual([2, [1]]);
    expect(calls.filter(({ line }) => /^POST .*\/pulls$/.test(line))).toHaveLength(1);
    expect(said.join()).toContain("No route to hush");
    expect(JSON.stringify(report)).not.toContain("hush");
    expect(await contents()).toEqual(before);
  });

  test("sends nothing during a long rate limit, and names what that leaves", async (context) => {
    const limit = { status: 403, headers: { "retry-after": "3000" }, body: { message: "A secondary rate limit" } };
    const limitComments = when(/^POST .*\/comments$/, () => limit);
    const { settle, calls, added } = await scratch(context, limitComments);
    const report = await settle({ assumptions: only("one-clock", "own-refs"), patienceMs: 100 });
    expect(calls.at(-1).line).toMatch(/^POST .*\/comments$/);
    expect(report.assumptions.map(({ observed }) => observed)).toEqual(Array(2).fill("The App was rate limited."));
    const kept = await added();
    expect([...report.left.refs.sort(), "#1"]).toEqual(kept);
    expect(describeReport(report)).toContain("Close pull request 1, which may still be open.");
  });

  test("names what is left when the cleaning up is interrupted too", async (context) => {
    const stop = new AbortController();
    const stopAtRef = when(/^POST .*\/git\/refs$/, (_, send) => send().finally(() => stop.abort()));
    const { settle, added } = await scratch(context, stopAtRef);
    const report = await settle({ assumptions: only("one-clock"), signal: stop.signal, giveUp: stop.signal });
    const kept = await added();
    expect([kept.length, report.left.refs.sort(), exitCodeOf(report)]).toEqual([2, kept, 2]);
  });

  test("waits for a GitHub that lags", async (context) => {
    const refusals = [
      [/^GET .*\/unreleased$/, 401, "Bad credentials"],
      [/^GET .*\/pulls\/1$/, 404, "Not Found"],
      [/^GET .*\/pulls\/1$/, 502, "Server Error"],
      [/^PUT .*\/merge$/, 405, "Base branch was modified. Review and try the merge again."],
      [/^PATCH .*\/git\/refs\//, 422, "Reference cannot be updated"],
    ];
    const { settle } = await scratch(context, (call, send) => {
      const index = refusals.findIndex(([pattern]) => pattern.test(call.line));
      if (index < 0) return send();
      const [[, status, message]] = refusals.splice(index, 1);
      return { status, body: { message } };
    });
    const report = await settle({ assumptions: only("stale-head", "fast-forward-only"), patienceMs: 60_000 });
    expect([idsWith("held", report), refusals]).toEqual([["stale-head", "fast-forward-only"], []]);
  });
});

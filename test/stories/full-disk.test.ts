// Slipway and its embedded Redis on a file system of 64 MB, of which the margins are 4 and 8.

import { randomBytes } from "node:crypto";
import { existsSync } from "node:fs";
import { appendFile, mkdir, readdir, readFile, rename, rm, utimes, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { afterAll, afterEach, beforeAll, expect, it, onTestFinished } from "vitest";
import { taps } from "../../playground/github/taps.ts";
import { startSmallDisk } from "../../playground/small-disk.ts";
import { until as eventually } from "../../playground/until.ts";
import { describeOnCluster, testCluster } from "../support/cluster.ts";
import { describeOnSmallDisk } from "../support/small-disk.ts";
import { useStage } from "../support/stage.ts";

const MB = 1024 * 1024;
const NO_ROOM = "has no room for these commits";
const until = (description, condition) => eventually(description, condition, { timeoutMs: 40_000 });

function useSmallDisk(settings, cluster) {
  const env = { SLIPWAY_SWEEP_SECONDS: "2", SLIPWAY_LEASE_SECONDS: "4", ...settings };
  const here = { data: (...path) => here.disk.outside(join(env.SLIPWAY_DATA_DIR, ...path)) };
  beforeAll(async () => {
    here.disk = await startSmallDisk(64);
    Object.assign(env, here.disk.env);
  });
  afterEach(() => here.disk.free());
  afterAll(() => here.disk.stop());
  return Object.assign(here, { stage: useStage({ env, cluster }) });
}

describeOnSmallDisk("a disk that runs out", () => {
  const here = useSmallDisk();
  const { stage, data } = here;
  const gateSays = (pr, words) =>
    until(`the gate says "${words}"`, async () => (await pr.check("slipway/gate")).output.summary.includes(words));
  const redisPid = async () => /process_id:(\d+)/.exec(await stage.redis.info("server"))[1];
  const leftovers = async () =>
    (await readdir(data(), { recursive: true })).filter((path) =>
      /tmp_|\.lock$|^scratch\/|incoming\/|temp-/.test(path),
    );
  const put = async (path, content) => {
    await mkdir(dirname(data(path)), { recursive: true });
    await writeFile(data(path), content);
  };
  const land = async (pr) => {
    await stage.client.nextSecond();
    await pr.comment("mira", "/lgtm\n/merge");
    await until("it is merged", async () => (await pr.get()).merged);
  };
  const mirrorOf = async (pr) => `git/${(await pr.get()).base.repo.id}.git`;
  const age = (path, hours) => utimes(data(path), new Date(), new Date(Date.now() - hours * 3_600_000));
  const restart = async (meanwhile, overrides) => {
    await stage.playground.bot.stop();
    await meanwhile();
    await stage.playground.bot.start(overrides);
  };

  it("blocks the pull request whose commits don't fit, lets the others go on, and takes it in once there is room", async () => {
    const [repo, other] = await Promise.all([stage.repository(), stage.repository()]);
    const pid = await redisPid();
    await here.disk.fill(12 * MB);
    const { pr } = await stage.open(repo, { files: { "dump.bin": randomBytes(14 * MB) }, settle: false });
    await gateSays(pr, NO_ROOM);
    expect(await stage.text(pr, "status")).toMatch(/large files.*goes on by itself/);
    expect((await pr.check("slipway/gate")).conclusion).not.toBe("success");

    const fetched = [];
    const note = (name) => fetched.push(name);
    taps.on("fetch", note);
    onTestFinished(() => void taps.off("fetch", note));
    expect(await stage.say(pr, "mira", "/hold")).toEqual(["+1"]);
    await land((await stage.open(other)).pr);
    expect(new Set(fetched)).toEqual(new Set([`${other.ref.owner}/${other.ref.repo}.git`]));
    await land((await stage.open(repo, { branch: "small" })).pr);
    await until("nothing is left of the fetch", async () => (await leftovers()).length === 0);
    expect(await here.disk.freeBytes()).toBeGreaterThan(10 * MB);
    expect(await redisPid()).toBe(pid);

    await here.disk.free();
    await until("it is reviewed", async () => (await pr.check("slipway/review")).conclusion === "success");
    expect(await stage.gate(pr)).not.toContain(NO_ROOM);
    await pr.close("wes");
    await stage.settled(pr);
    await rm(data(await mirrorOf(pr)), { recursive: true });
  });

  it("takes in a pull request whose large file was pushed away, though it can't compare the two heads", async () => {
    const repo = await stage.repository();
    await here.disk.fill(9 * MB);
    const { pr, copy } = await stage.open(repo, { files: { "dump.bin": randomBytes(6 * MB) }, settle: false });
    await gateSays(pr, NO_ROOM);
    await copy.git("reset", "--hard", "origin/main");
    await copy.commit("Do without it", { "change.txt": "small\n" });
    await copy.forcePush();
    await stage.settled(pr);
    await land(pr);
  });

  it.each([
    { files: {}, answer: "confused" },
    { files: { "api/OWNERS": "approvers: [mira]\n" }, answer: "+1" },
  ])(
    "answers /approve with $answer by what the base has, though git can't read the head",
    async ({ files, answer }) => {
      const repo = await stage.repository({ files });
      await here.disk.fill(9 * MB);
      const { pr } = await stage.open(repo, { files: { "dump.bin": randomBytes(6 * MB) }, settle: false });
      await gateSays(pr, NO_ROOM);
      expect(await stage.say(pr, "mira", "/approve")).toEqual([answer]);
      await pr.close("wes");
      await stage.settled(pr);
    },
  );

  it("keeps /merge through a rebase that it has no room to prove, and merges once it has", async () => {
    const repo = await stage.repository();
    const { pr, copy } = await stage.open(repo);
    await stage.say(pr, "mira", "/lgtm\n/hold\n/merge");
    await here.disk.fill(9 * MB);
    await stage.land(repo, { "dump.bin": randomBytes(6 * MB) });
    await copy.git("pull", "--rebase", "origin", "main");
    await copy.forcePush();
    await stage.say(pr, "mira", "/hold cancel");
    await gateSays(pr, NO_ROOM);
    expect(await stage.text(pr, "replies")).toBe("");

    await here.disk.free();
    await until("it is merged", async () => (await pr.get()).merged);
    await stage.settled(pr);
    await rm(data(await mirrorOf(pr)), { recursive: true });
  });

  it("decides nothing about /merge while the earlier head doesn't fit, and ends it once it sees the change", async () => {
    const repo = await stage.repository({ config: { approval: { owners: "off", lgtm: 0 } } });
    const { pr, copy } = await stage.open(repo, { files: { "dump.bin": randomBytes(6 * MB) } });
    await stage.say(pr, "mira", "/hold\n/merge");
    // As on a worker that has yet to fetch it.
    await rm(data(await mirrorOf(pr)), { recursive: true });
    await here.disk.fill(9 * MB);
    await copy.git("reset", "--hard", "origin/main");
    await copy.commit("Do without it", { "change.txt": "small\n" });
    await copy.forcePush();
    await stage.say(pr, "mira", "/hold cancel");
    expect(await stage.text(pr, "replies")).toBe("");
    await gateSays(pr, "can't tell yet whether the last push was a pure rebase");
    expect(await stage.gate(pr)).toContain(NO_ROOM);

    await here.disk.free();
    await until("it is told", async () => (await stage.text(pr, "replies")).includes("a push changed"));
    expect((await pr.get()).merged).toBe(false);
    await pr.close("wes");
    await stage.settled(pr);
    await rm(data(await mirrorOf(pr)), { recursive: true });
  });

  it("refuses a checkout that wouldn't fit, for the review and for /rebase, and reviews it later", async () => {
    const manifest = (value) => `apiVersion: v1\nkind: ConfigMap\nmetadata: { name: a }\ndata: { a: "${value}" }\n`;
    const chart = { "chart/Chart.yaml": "apiVersion: v2\nname: a\nversion: 1.0.0\n", "chart/.helmignore": "zeros\n" };
    const repo = await stage.repository({ files: { ...chart, "chart/templates/map.yaml": manifest(1) } });
    await here.disk.fill(12 * MB);
    const files = { "chart/templates/map.yaml": manifest(2), "chart/zeros": Buffer.alloc(14 * MB) };
    const { pr } = await stage.open(repo, { files });
    await gateSays(pr, NO_ROOM);
    expect(await pr.check("slipway/review")).toMatchObject({ status: "in_progress" });

    await stage.land(repo, { "other.txt": "moved\n" });
    await stage.say(pr, "mira", "/rebase");
    expect((await pr.botComments()).map(({ body }) => body)).toContainEqual(
      expect.stringMatching(new RegExp(`/rebase.*${NO_ROOM}`, "s")),
    );
    await here.disk.free();
    await until("it is reviewed", async () => (await pr.check("slipway/review")).conclusion === "success");
    await pr.close("wes");
  });

  it("takes a head that doesn't fit out of the merge queue, and lands the next", async () => {
    const repo = await stage.repository({ config: { approval: { owners: "off" }, merge: { queue: { batch: 2 } } } });
    const { pr } = await stage.open(repo, { files: { "dump.bin": randomBytes(6 * MB) } });
    // As on a worker that has yet to fetch it.
    await rm(data(await mirrorOf(pr)), { recursive: true });
    await here.disk.fill(9 * MB);
    await stage.client.nextSecond();
    await pr.comment("mira", "/lgtm\n/merge");
    await until("it is told", async () =>
      (await pr.botComments()).some(({ body }) => /left the merge queue.*no room/.test(body)),
    );
    await land((await stage.open(repo, { branch: "small" })).pr);
    await pr.close("wes");
  });

  it("evicts idle repositories, then the oldest results, and only as many as a fetch needs", async () => {
    const repo = await stage.repository();
    await put("git/901.git/objects/pack/pack-1.idx", randomBytes(2 * MB));
    await age("git/901.git", 0.5);
    await put("git/902.git/objects/pack/pack-1.idx", randomBytes(MB));
    for (const [key, days] of Object.entries({ "9-oldest": 9, "9-old": 5, "9-new": 0 })) {
      const storedAt = Date.now() - days * 86_400_000;
      await put(`results/runs/${key}/log`, randomBytes(key === "9-oldest" ? 8 * MB : MB));
      await put(`results/runs/${key}/manifest.json`, JSON.stringify({ v: 1, storedAt, isPublic: true, artifacts: [] }));
      await put(`results/days/${new Date(storedAt).toISOString().slice(0, 10)}/${key}`, "");
    }
    await here.disk.fill(7 * MB);
    const { pr } = await stage.open(repo, { files: { "dump.bin": randomBytes(4 * MB) } });
    expect(await stage.gate(pr)).not.toContain(NO_ROOM);
    const paths = [
      "git/901.git",
      "git/902.git",
      ...["oldest", "old", "new"].map((name) => `results/runs/9-${name}/log`),
    ];
    expect(paths.filter((path) => !existsSync(data(path)))).toEqual(["git/901.git", "results/runs/9-oldest/log"]);
    await pr.close("wes");
  });

  it("takes commands while something else has filled the disk, also after a restart", async () => {
    const { pr } = await stage.open(await stage.repository());
    const pid = await redisPid();
    await here.disk.fill();
    expect(await stage.say(pr, "mira", "/hold")).toEqual(["+1"]);
    expect(await redisPid()).toBe(pid);

    await restart(() => here.disk.fill());
    await here.disk.fill();
    await stage.say(pr, "mira", "/kind bug");
    expect(await stage.say(pr, "mira", "/hold cancel")).toEqual(["+1"]);
    await here.disk.free();
    await land(pr);
  });

  it("starts on a data folder that killed commands left full, with Redis's last write torn", async () => {
    const repo = await stage.repository();
    const { pr } = await stage.open(repo);
    await stage.say(pr, "mira", "/hold");
    const mirror = await mirrorOf(pr);
    await restart(async () => {
      await rm(data("redis/reserve"), { force: true });
      const journal = (await readdir(data("redis/appendonlydir"))).find((name) => name.endsWith(".incr.aof"));
      const file = data("redis/appendonlydir", journal);
      const written = await readFile(file);
      await rm(file);
      await writeFile(file, written);
      await appendFile(file, Buffer.concat([Buffer.from("*3\r\n$3\r\nSET\r\n"), Buffer.alloc(5000)]));
      const left = ["objects/ab/tmp_obj_x", "packed-refs.lock", "objects/pack/tmp_idx_x"].map(
        (path) => `${mirror}/${path}`,
      );
      for (const path of [...left, "scratch/work-AbC123/files/a", "results/incoming/work-AbC123/log"])
        await put(path, "x");
      await put("redis/temp-rewriteaof-1.aof", "");
      await here.disk.fill();
      await rename(here.disk.outside(join(here.disk.dir, "filler")), data(mirror, "objects/pack/tmp_pack_x"));
    });
    await until("it is all gone", async () => (await leftovers()).length === 0);
    expect(await stage.gate(pr)).toContain("hold");
    await land((await stage.open(repo, { branch: "next" })).pr);
  });

  it("keeps to a limit that the file system doesn't show", async () => {
    await restart(async () => {}, { SLIPWAY_DATA_MB: "36" });
    const repo = await stage.repository();
    const { pr } = await stage.open(repo, { files: { "dump.bin": randomBytes(10 * MB) }, settle: false });
    await gateSays(pr, NO_ROOM);
    expect(await here.disk.freeBytes()).toBeGreaterThan(24 * MB);
    await land((await stage.open(repo, { branch: "small" })).pr);
  });
});

describeOnSmallDisk("jobs beside a disk that runs out", () =>
  describeOnCluster("on real pods", () => {
    const here = useSmallDisk({ SLIPWAY_JOBS_NAMESPACE: "full-disk" }, testCluster);
    const { stage } = here;

    it("wait while their checkout can't be packed, and say so", async () => {
      const config = { jobs: { unit: { image: testCluster.toolboxImage, run: "test -s dump.bin", on: "manual" } } };
      const { pr } = await stage.open(await stage.repository({ config }), {
        files: { "dump.bin": randomBytes(6 * MB) },
      });
      await here.disk.fill(9 * MB);
      await stage.client.nextSecond();
      await pr.comment("mira", "/test unit");
      await until("its check says why", async () =>
        (await pr.check("slipway/job/unit")).output.summary.includes("out of disk space"),
      );
      await here.disk.free();
      expect((await stage.finished(pr, "slipway/job/unit")).conclusion).toBe("success");
    });

    it("keep their verdicts when their artifacts can't be stored, and say what is missing", async () => {
      const image = testCluster.toolboxImage;
      const run = ["head -c 15000000 /dev/zero > $ARTIFACTS/big", "echo small > $ARTIFACTS/small", "echo The end"];
      const repo = await stage.repository({
        config: { jobs: { good: { image, run }, bad: { image, run: [...run, "exit 3"] } } },
      });
      await here.disk.fill(12 * MB);
      const { pr } = await stage.open(repo);
      const [good, bad] = await Promise.all(["good", "bad"].map((name) => stage.finished(pr, `slipway/job/${name}`)));
      expect([good.conclusion, bad.conclusion]).toEqual(["success", "failure"]);
      expect(bad.output.title).toContain("exit code 3");
      for (const { output } of [good, bad])
        expect(output.summary).toMatch(/couldn't store 1 artifact, because its disk has no room.*The end/s);
    });
  }),
);

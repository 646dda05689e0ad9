// These literals are what running installations hold. A release that can't read them needs a migration, not an edit here.
import { Queue } from "bullmq";
import { afterAll, beforeAll, expect, it, onTestFinished } from "vitest";
import { runEvents } from "../../src/jobs/events.ts";
import { createLog } from "../../src/lib/log.ts";
import { Surges } from "../../src/lib/surge.ts";
import { commandStateOf } from "../../src/policy/command-log.ts";
import { readMarker } from "../../src/policy/comment.ts";
import { runId } from "../../src/policy/runs/planner.ts";
import { OverviewStore } from "../../src/store/overviews.ts";
import { newRecord } from "../../src/store/pull-record.ts";
import { PullStore } from "../../src/store/pulls.ts";
import { QUEUE_PREFIX, WorkQueues } from "../../src/store/queues.ts";
import { RepoStore } from "../../src/store/repos.ts";
import { decode } from "../../src/store/store.ts";
import { startRedis } from "../support/redis.ts";

const pull = { installationId: 1, repoId: 7, owner: "harbour", repo: "greeter", number: 3 };
const SHA = "a".repeat(40);

const RECORD = `{"v":1,"since":100,"active":true,
  "heads":{"sightings":[{"sha":"${SHA}","at":101}],"openedWith":"${SHA}"},
  "seen":["comment-11","comment-12"],
  "ledger":[{"kind":"comment","id":11,"at":102,"author":"mira","type":"lgtm","sha":"${SHA}"},
            {"kind":"comment","id":12,"at":103,"author":"wes","type":"hold","reason":"not yet"}],
  "tasks":[],"reactions":[],"replies":{"latest":[],"earlier":[],"posted":true},
  "labels":{"offered":[],"placed":[]},
  "runs":[{"check":"slipway/codegen/api","name":"api","sha":"${SHA}","image":"golang","dir":".","commands":["make"],
           "env":{},"timeoutSeconds":1800,"collectChanges":true,"kind":"codegen","secrets":[],"capabilities":[],"caches":[],
           "group":"api","triggers":["pull-request"],"branches":["*"],"skipBranches":[],"optional":false,"needs":[],
           "context":{"trigger":"pull-request","baseBranch":"main","baseSha":"${SHA}","isPublic":true,"writesCache":true},
           "fingerprint":"0123456789abcdef","attempt":2}],
  "openChecks":[],"staging":{"want":"removed","id":"comment-9"},"deployments":[]}`;

const WEBHOOK_JOB = `{"v":1,"delivery":"d-1","receivedAt":104,
  "happening":{"type":"pull","repo":{"installationId":1,"repoId":7,"owner":"harbour","repo":"greeter"},"number":3,
               "notes":[{"type":"closed","at":104}],"sender":"wes","echoable":false}}`;

let server;
beforeAll(async () => {
  server = await startRedis();
});
afterAll(() => server.remove());

it("reads a record of format 1, which has all that a new one has", async () => {
  await server.client.set("slipway:record:7-3", RECORD);
  const record = await new PullStore(server.client).record(pull);
  expect(Object.keys(record)).toEqual(expect.arrayContaining(Object.keys(newRecord(0, true))));
  expect(commandStateOf(record.ledger)).toMatchObject({
    lgtms: [{ author: "mira", sha: SHA }],
    holds: [{ author: "wes" }],
  });
  expect(record.runs.map(runId)).toEqual(["0123456789abcdef-2"]);
});

it("carries out a queued webhook of format 1", async () => {
  const redis = server.client;
  const [pulls, repos, workQueues] = [new PullStore(redis), new RepoStore(redis), new WorkQueues(redis)];
  const queue = new Queue("pull", { connection: redis, prefix: QUEUE_PREFIX });
  onTestFinished(() => Promise.all([workQueues.close(), queue.close()]));
  const stores = { pulls, repos, workQueues, surges: new Surges(), overviews: new OverviewStore(redis) };
  const services = { ...stores, redis, settings: { allowedRepos: ["harbour"], github: {} }, log: createLog("silent") };
  await runEvents(services, { data: JSON.parse(WEBHOOK_JOB) });
  expect((await pulls.inbox(pull)).events).toMatchObject([{ type: "closed", at: 104 }]);
  expect((await queue.getWaiting()).map(({ data }) => data)).toEqual([{ v: 1, pull, delivery: "d-1" }]);
});

it("finds comments by a marker of format 1", () => {
  expect(readMarker("<!-- slipway:v1 topic=status -->\nHello")).toEqual({ topic: "status" });
  expect(readMarker("<!-- slipway:v1 topic=staging notice=comment-9 -->\n")).toEqual({
    topic: "staging",
    notice: "comment-9",
  });
});

it("refuses a later format, and says to upgrade", () => {
  expect(() => decode('{"v":2}')).toThrow("Upgrade Slipway");
});

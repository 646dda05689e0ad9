// The resident memory of `slipway serve` with 1,000 open pull requests, over 50,000 events. Needs Linux.
import assert from "node:assert/strict";
import { accessTo } from "../playground/cluster/access.ts";
import { type Playground, startPlayground } from "../playground/index.ts";
import { megabytes, openCrowd, quiet } from "./crowd.ts";
import { type Figure, median } from "./measure.ts";
import { recordWebhooks, sendWebhooks, signed, type Webhook } from "./webhook-load.ts";

const PULLS = Number(process.env.BENCH_PULLS ?? 1000);
const EVENTS = 50 * PULLS;
/** Each is about another part of the pull requests, so that all of them are looked at again. */
const BURSTS = 50;

async function measure(playground: Playground, webhooks: Webhook[]): Promise<Figure[]> {
  const samples: number[] = [];
  const share = webhooks.length / BURSTS;
  for (let burst = 0; burst < BURSTS; burst++) {
    await sendWebhooks(
      Number(playground.env.PORT),
      webhooks.slice(burst * share, (burst + 1) * share),
      EVENTS / BURSTS,
    );
    await quiet(playground);
    samples.push(megabytes(playground, "VmRSS"));
  }
  const fifth = (index: number) => median(samples.slice((index * BURSTS) / 5, ((index + 1) * BURSTS) / 5));
  return [
    { name: "at its highest", unit: "MB", value: megabytes(playground, "VmHWM"), target: 250, baseline: 236 },
    { name: "over the last 10,000 events", unit: "MB", value: fifth(4), baseline: 215 },
    {
      name: "growth since the second 10,000",
      unit: "MB",
      value: fifth(4) - fifth(1),
      target: 10,
      baseline: 0,
    },
  ];
}

export async function run(): Promise<Figure[]> {
  const { SLIPWAY_TEST_KUBECONFIG: kubeconfig, SLIPWAY_TEST_REGISTRY: registry } = process.env;
  const cluster = kubeconfig && registry ? accessTo(kubeconfig, registry) : true;
  const playground = await startPlayground({ cluster, bot: false });
  try {
    const { bot, missing } = playground;
    if (!playground.kubeconfig) throw new Error(`This benchmark needs a cluster. ${missing.join(" ")}`);
    const { repo, pr, payloadOf } = await recordWebhooks(playground);
    await bot.start();
    const atStart = megabytes(playground, "VmRSS");

    const [labelled, status] = ["pull_request", "status"].map((event) => JSON.parse(payloadOf(event)));
    const webhooks: Webhook[] = [];
    for (const each of [pr, ...(await openCrowd(playground, repo, PULLS - 1))]) {
      const pull = await each.get();
      webhooks.push(
        signed(playground, "pull_request", JSON.stringify({ ...labelled, number: pull.number, pull_request: pull })),
        signed(playground, "status", JSON.stringify({ ...status, sha: pull.head.sha })),
      );
    }

    const figures = await measure(playground, webhooks);
    assert.doesNotMatch(bot.logs(), /"msg":"(An? \w+ failed|Ignored)/, "Some of the work wasn't done");
    return [{ name: "just started", unit: "MB", value: atStart, baseline: 148 }, ...figures];
  } finally {
    await playground.stop();
  }
}

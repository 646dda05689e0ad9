// Stores a 200 MB log under the given folder, in a process of its own so that its memory can be measured.
import { z } from "zod";
import { resultsEnvironment } from "../../src/config/environment.ts";
import { resultsSettings } from "../../src/config/settings.ts";
import { openStorage, storeResults } from "../../src/results/index.ts";

const MB = 1024 * 1024;

// Not `maxRSS`, which on Linux starts at the size of the process that spawned this one.
let highest = 0;

async function* log() {
  for (let bytes = 0; bytes < 200 * MB; bytes += 65_536) {
    highest = Math.max(highest, process.memoryUsage.rss());
    yield Buffer.alloc(65_536, "INFO reconciled the port default/uplink in 12 ms with token-number-7\n");
  }
}

const storage = openStorage({
  dataDir: process.argv[2],
  results: resultsSettings(z.object(resultsEnvironment).parse({})),
});
const secrets = Array.from({ length: 10 }, (_, index) => `token-number-${index}`);
const [before, started] = [process.memoryUsage.rss(), performance.now()];
const { stored } = await storeResults(storage, "1-long", { log: log(), secrets }, { isPublic: true });
const addedMb = Math.round((Math.max(highest, process.memoryUsage.rss()) - before) / MB);
console.log(JSON.stringify({ logMb: stored.logBytes / MB, addedMb, ms: Math.round(performance.now() - started) }));

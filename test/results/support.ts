import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { Hono } from "hono";
import { pack } from "tar-stream";
import { onTestFinished } from "vitest";
import { z } from "zod";
import { resultsEnvironment } from "../../src/config/environment.ts";
import { resultsSettings } from "../../src/config/settings.ts";
import { openStorage, resultsKey, storeResults } from "../../src/results/index.ts";
import { downloads } from "../../src/web/limits/downloads.ts";
import { resultsRoutes } from "../../src/web/results.ts";
import { artifactList } from "../../src/web/run/artifacts.ts";

export const KEY = resultsKey(7, "unit-1");

export async function* chunks(content, size = 65_536) {
  const bytes = Buffer.from(content);
  for (let at = 0; at < bytes.length; at += size) yield bytes.subarray(at, at + size);
}

/** Takes contents by name, or whole headers. */
export function tarOf(files, headers = []) {
  const tar = pack();
  for (const header of headers) tar.entry(header, "");
  for (const [name, content] of Object.entries(files)) tar.entry({ name }, content);
  tar.finalize();
  return buffer(tar);
}

export function setUp(env = {}, parent = tmpdir()) {
  const dataDir = mkdtempSync(join(parent, "slipway-results-"));
  onTestFinished(() => rmSync(dataDir, { recursive: true, force: true }));
  const settings = { dataDir, results: resultsSettings(z.object(resultsEnvironment).parse(env)) };
  const storage = openStorage(settings);
  const mayRead = async (_context, repoId) => repoId === 7;
  const door = {
    mayRead,
    mayStillRead: mayRead,
    notFound: (context) => context.notFound(),
    download: downloads({}),
    listing: (context, key, artifacts) => context.html(artifactList(key, artifacts)),
  };
  const routes = new Hono()
    .use((context, next) => {
      context.set("visitor", []);
      return next();
    })
    .route("/", resultsRoutes(storage, door));
  const get = (path, key = KEY) => routes.request(`/results/${key}/${path}`);
  const read = async (path) => (await get(path)).text();
  const store = async ({ log = "", files, tar, patch, secrets = [], size, key = KEY, ...options }) => {
    const archive = tar ?? (files && (await tarOf(files)));
    const sources = {
      log: chunks(log, size),
      artifacts: archive && chunks(archive, size),
      patch: patch && chunks(patch),
    };
    return storeResults(storage, key, { ...sources, secrets }, { isPublic: true, ...options });
  };
  return { settings, storage, get, read, store };
}

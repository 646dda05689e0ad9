import { type Context, Hono } from "hono";
import { RESULTS_PATH } from "../policy/runs/result-urls.ts";
import { isKey, type ResultStorage, readManifest, runFolder, wasEvicted } from "../results/storage.ts";
import type { Artifact } from "../results/types.ts";
import type { Download } from "./limits/downloads.ts";
import type { SiteEnv } from "./site.ts";

/** A pull request wrote these bytes, so a browser must never run them as this site. */
const INERT = {
  "content-security-policy": "sandbox allow-downloads; default-src 'none'; frame-ancestors 'none'",
  "x-content-type-options": "nosniff",
  "referrer-policy": "no-referrer",
  "x-robots-tag": "noindex",
  "cache-control": "no-store",
};
const AS_TEXT = { ...INERT, "content-type": "text/plain; charset=utf-8" };
const AS_DOWNLOAD = { ...INERT, "content-type": "application/octet-stream", "content-disposition": "attachment" };
const TEXT_FILE = /\.(txt|log|out|xml|json|jsonl|ya?ml|md|csv|diff|patch)$/i;

const EVICTED =
  "This run's log and artifacts were removed to make room for newer ones. Its result stands. Run it again for new ones.\n";

interface Door {
  mayRead(context: Context<SiteEnv>, repoId: number): Promise<boolean>;
  /** Also asks whether the session has ended since the request came. */
  mayStillRead(context: Context<SiteEnv>, repoId: number): Promise<boolean>;
  notFound(context: Context<SiteEnv>): Response | Promise<Response>;
  listing(context: Context<SiteEnv>, key: string, artifacts: Artifact[]): Promise<Response>;
  download(context: Context<SiteEnv>, download: Download): Promise<Response | undefined>;
}

/** A run that the visitor may not read gets the same answer as one that never was. */
export function resultsRoutes(storage: ResultStorage, door: Door): Hono<SiteEnv> {
  const { mayRead, mayStillRead, notFound, listing, download } = door;
  async function send(context: Context<SiteEnv>, key: string, name: string, headers: Record<string, string>) {
    const open = () => storage.blobs.get(`${runFolder(key)}/${name}`);
    const mayGoOn = () => mayStillRead(context, Number.parseInt(key, 10));
    return (await download(context, { open, headers, mayGoOn })) ?? notFound(context);
  }

  return new Hono<SiteEnv>().get(`${RESULTS_PATH}/*`, async (context) => {
    const [key = "", ...rest] = new URL(context.req.url).pathname.slice(RESULTS_PATH.length + 1).split("/");
    if (!isKey(key) || !(await mayRead(context, Number.parseInt(key, 10)))) return notFound(context);
    const manifest = await readManifest(storage, key);
    if (!manifest && (await wasEvicted(storage, key))) return context.text(EVICTED, 410, AS_TEXT);
    if (manifest?.v !== 1) return notFound(context);

    const wanted = decoded(rest.join("/"));
    if (wanted === "log") return send(context, key, "log", AS_TEXT);
    if (wanted === "artifacts") return context.redirect("artifacts/");
    if (wanted === "artifacts/") return listing(context, key, manifest.artifacts);
    // Only a name from the manifest reaches the storage.
    const artifact = manifest.artifacts.find(({ path }) => `artifacts/${path}` === wanted);
    if (!artifact) return notFound(context);
    const headers = TEXT_FILE.test(artifact.path) ? AS_TEXT : AS_DOWNLOAD;
    return send(context, key, `artifacts/${artifact.path}`, headers);
  });
}

function decoded(path: string): string | undefined {
  try {
    return decodeURIComponent(path);
  } catch {
    return undefined;
  }
}

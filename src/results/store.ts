import { inBatches } from "../lib/collections.ts";
import { maskForms, secretForms } from "../lib/masking.ts";
import { isDiskFull } from "../lib/system/disk.ts";
import { NoRoom } from "../lib/system/room.ts";
import { listed, plural } from "../lib/text/words.ts";
import type { Part, ResultSources, StoredResults } from "../policy/runs/types.ts";
import { saveArtifacts } from "./artifacts.ts";
import { saveLog } from "./log.ts";
import { expiryMarker } from "./retention.ts";
import { Spool } from "./spool.ts";
import { MANIFEST, type ResultStorage, runFolder } from "./storage.ts";
import { TestReports } from "./test-reports.ts";
import { megabytes } from "./text.ts";
import type { ResultsManifest, StoreOptions } from "./types.ts";

/**
 * Safe to repeat: what the key held is replaced, and only once every source has been read.
 * What the disk won't take is left out with a note, since the run's verdict doesn't depend on it.
 */
export async function storeResults(
  storage: ResultStorage,
  key: string,
  sources: ResultSources,
  { isPublic, dir = ".", readTested, waitsOut = () => true, onLoss }: StoreOptions,
): Promise<{ stored: StoredResults; passedTests: string[] }> {
  const { blobs, caps } = storage;
  const folder = runFolder(key);
  const forms = secretForms(sources.secrets);
  const reports = new TestReports(forms);
  const spool = await Spool.open(storage.scratch);
  try {
    const log = await saveLog(sources.log, spool, forms, caps.logBytes);
    const artifacts = await saveArtifacts(sources, { spool, forms, caps, reports });
    if (readTested) await reports.locate(dir, readTested);
    const patch = sources.patch && (await takePatch(sources.patch, forms, caps.patchBytes));
    const savedPatch = patch?.content && (await spool.keep([patch.content]));
    const { saved, lost } = artifacts;
    let losses = { log: Number(!log.saved), artifacts: lost, patch: Number(Boolean(patch?.content && !savedPatch)) };

    const files = [
      ...(log.saved ? [{ ...log.saved, name: "log" }] : []),
      ...saved.map((each) => ({ ...each, name: `artifacts/${each.path}` })),
      ...(savedPatch ? [{ ...savedPatch, name: "patch" }] : []),
    ];
    const manifest: ResultsManifest = {
      ...{ v: 1, storedAt: Date.now(), isPublic },
      artifacts: saved.map(({ path, bytes }) => ({ path, bytes })),
      bytes: files.reduce((sum, { bytes }) => sum + bytes, 0),
      ...missingOf(losses),
    };
    try {
      // The marker goes first, so that a run stored only in part expires too.
      await blobs.put(expiryMarker(key, manifest.storedAt), await spool.write(""));
      await blobs.removeFolder(folder);
      storage.measured.delete(key);
      await inBatches(files, ({ name, file }) => blobs.put(`${folder}/${name}`, file));
      await blobs.put(`${folder}/${MANIFEST}`, await spool.write(JSON.stringify(manifest)));
    } catch (error) {
      if (!storage.folder && error !== spool.failure && waitsOut(error)) throw error;
      spool.failure = error;
      losses = { log: 1, artifacts: saved.length + lost, patch: Number(Boolean(patch?.content)) };
      if (storage.folder) await blobs.removeFolder(folder).catch(() => {});
    }

    if (spool.failure) onLoss?.(spool.failure);
    const stored: StoredResults = {
      key,
      logTail: log.tail,
      logBytes: log.bytes,
      artifactCount: saved.length + lost - losses.artifacts,
      hasPatch: Boolean(patch?.content) && !losses.patch,
      notes: [
        ...(sources.notes ?? []).map((note) => maskForms(note, forms)),
        ...(spool.failure ? [lossNote(losses, spool.failure)] : []),
        ...[...log.notes, ...artifacts.notes, ...reports.notes, ...(patch?.note ? [patch.note] : [])],
      ],
      isPublic,
      ...(reports.summary && { tests: reports.summary }),
      ...missingOf(losses),
    };
    return { stored, passedTests: reports.passedTests };
  } finally {
    await spool.close();
  }
}

/** How many files of each part weren't stored. */
type Losses = Record<Part, number>;

function missingOf(losses: Losses): { missing?: Part[] } {
  const missing = (["log", "artifacts", "patch"] as const).filter((part) => losses[part] > 0);
  return missing.length > 0 ? { missing } : {};
}

/** Omits the error's message, which may describe the server. */
function lossNote({ log, artifacts, patch }: Losses, error: unknown): string {
  const parts = [log && "the log", artifacts && plural(artifacts, "artifact"), patch && "the patch"];
  const [cause, remedy] =
    error instanceof NoRoom || isDiskFull(error)
      ? ["its disk has no room", "has made room"]
      : ["its storage failed", "has mended it; the server's log has the reason"];
  const what = listed(parts.flatMap((part) => part || []));
  return `Slipway couldn't store ${what}, because ${cause}. The result stands. For what is missing, run it again once the server's owner ${remedy}.`;
}

/** A patch is kept whole or not at all, since one that was cut or masked would commit something else. */
async function takePatch(
  source: AsyncIterable<Buffer>,
  forms: Buffer[],
  cap: number,
): Promise<{ content?: Buffer; note?: string }> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of source) {
    bytes += chunk.length;
    if (bytes > cap) return { note: `The patch is over the cap of ${megabytes(cap)}, so it wasn't kept.` };
    chunks.push(chunk);
  }
  const content = Buffer.concat(chunks);
  if (forms.some((form) => content.includes(form))) return { note: "The patch holds a Secret, so it wasn't kept." };
  return bytes > 0 ? { content } : {};
}

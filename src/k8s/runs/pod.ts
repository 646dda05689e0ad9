import { createReadStream } from "node:fs";
import { stat } from "node:fs/promises";
import { Readable, type Writable } from "node:stream";
import type { CoreV1Event, V1Job, V1Pod } from "@kubernetes/client-node";
import type { ChangedFile, Changes, Checkout } from "../../policy/runs/types.ts";
import type { Cluster } from "../cluster.ts";
import { selectorOf } from "../ownership.ts";
import { type ExecRequest, execInPod, streamFromPod } from "./exec.ts";
import { HELPER_CONTAINER, RUN_LABEL } from "./job.ts";
import {
  checkoutHeader,
  FOLLOW_LOG,
  MAX_DIFF_BYTES,
  RECEIVE_KUBECONFIG,
  RECEIVE_PACK,
  RELEASE_HELPER,
  SEND_LOG_END,
  SURVEY,
} from "./scripts.ts";

export interface Survey {
  /** Empty when the checkout was never made. */
  tree: string;
  hasArtifacts: boolean;
  /** The whole log, unless it must be streamed. */
  shortLog?: Buffer;
  changes?: Changes;
  /** Why the requested changes couldn't be read. */
  failure?: string;
}

const UPLOAD_TIMEOUT_MS = 300_000;
const SURVEY_TIMEOUT_MS = 120_000;
const STREAM_TIMEOUT_MS = 600_000;
const BRIEF_TIMEOUT_MS = 10_000;
const MAX_REPORT_BYTES = 1024 * 1024;
/** The helper indexes a smaller pack in less time than another exec takes. */
const MIN_INDEXED_BYTES = 1024 * 1024;
const SURVEY_LINES = /^([0-9a-f]*)\n(artifacts)?\n(-|[\w+/=]*)\n/;

export async function podOf(cluster: Cluster, { metadata }: V1Job): Promise<V1Pod | undefined> {
  const labelSelector = selectorOf({ [RUN_LABEL]: metadata?.name ?? "" });
  const pods = await cluster.core.listNamespacedPod({ namespace: metadata?.namespace ?? "", labelSelector });
  // A removed Job of the same name may have left a pod that is still ending.
  return pods.items.find((pod) => pod.metadata?.ownerReferences?.some((owner) => owner.uid === metadata?.uid));
}

/** Oldest first. */
export async function eventsOf(cluster: Cluster, { metadata }: V1Job | V1Pod): Promise<CoreV1Event[]> {
  const query = { namespace: metadata?.namespace ?? "", fieldSelector: `involvedObject.uid=${metadata?.uid}` };
  const { items } = await cluster.core.listNamespacedEvent(query);
  return items.toSorted((a, b) => Number(a.lastTimestamp ?? 0) - Number(b.lastTimestamp ?? 0));
}

const inHelper = (pod: V1Pod, timeoutMs: number, script: string, ...args: unknown[]): ExecRequest => ({
  namespace: pod.metadata?.namespace ?? "",
  pod: pod.metadata?.name ?? "",
  container: HELPER_CONTAINER,
  command: ["/bin/sh", "-c", script, "sh", ...args.map(String)],
  timeoutMs,
  maxOutputBytes: MAX_REPORT_BYTES,
});

async function upload(cluster: Cluster, pod: V1Pod, name: string, file: string, header = ""): Promise<void> {
  const { size } = await stat(file);
  const result = await execInPod(cluster, {
    ...inHelper(pod, UPLOAD_TIMEOUT_MS, RECEIVE_PACK, Buffer.byteLength(header) + size, name),
    async *input() {
      if (header) yield Buffer.from(header);
      yield* createReadStream(file);
    },
  });
  if ("exceeded" in result) throw new Error(`Sending the checkout passed its ${result.exceeded} limit.`);
  if (result.exitCode !== 0) throw new Error(`Sending the checkout failed with ${result.exitCode}: ${result.stderr}`);
}

/**
 * `git pack-objects` names a pack by its checksum, and leaves its index beside it. With that index the helper needn't
 * unpack and hash every object. It is an upload of its own, which the helper of an earlier release ignores.
 */
async function sendIndex(cluster: Cluster, pod: V1Pod, packFile: string): Promise<void> {
  const checksum = /-([0-9a-f]{40})\.pack$/.exec(packFile)?.[1];
  if (!checksum || (await stat(packFile)).size < MIN_INDEXED_BYTES) return;
  await upload(cluster, pod, `index-${checksum}`, packFile.replace(/pack$/, "idx"));
}

/** The helper starts on the job's own checkout, so each further one, which has a `place`, goes before that. */
export async function sendCheckout(
  cluster: Cluster,
  pod: V1Pod,
  checkout: Checkout,
  place?: { index: number; folder: string },
): Promise<void> {
  const header = (place ? `${place.folder}\n` : "") + checkoutHeader(checkout);
  await sendIndex(cluster, pod, checkout.packFile);
  await upload(cluster, pod, place ? `repo-${place.index}` : "checkout", checkout.packFile, header);
}

export async function sendKubeconfig(cluster: Cluster, pod: V1Pod, kubeconfig: string): Promise<void> {
  const bytes = Buffer.from(kubeconfig);
  const request = inHelper(pod, BRIEF_TIMEOUT_MS, RECEIVE_KUBECONFIG, bytes.length);
  const result = await execInPod(cluster, { ...request, input: () => Readable.from([bytes]) });
  if ("exceeded" in result || result.exitCode !== 0) throw new Error("Sending the kubeconfig was cut short.");
}

/** Finds what the commands left. Gives a `failure` when the checkout is to blame, and rejects when a retry may help. */
export async function surveyPod(
  cluster: Cluster,
  pod: V1Pod,
  asked: { running: boolean; changes: boolean },
): Promise<Survey> {
  const result = await execInPod(cluster, inHelper(pod, SURVEY_TIMEOUT_MS, SURVEY, asked.running, asked.changes));
  if ("exceeded" in result) {
    if (!asked.changes) throw new Error(`Surveying the pod passed its ${result.exceeded} limit.`);
    const rest = await surveyPod(cluster, pod, { ...asked, changes: false });
    return { ...rest, failure: `The comparison passed its ${result.exceeded} limit.` };
  }
  const text = result.stdout.toString();
  const [lines, tree = "", artifacts, log = ""] = SURVEY_LINES.exec(text) ?? [];
  if (!lines || result.exitCode > 128) throw new Error(`The helper's survey was cut short (${result.exitCode}).`);

  const found = { tree, hasArtifacts: !!artifacts, ...(log === "-" ? {} : { shortLog: Buffer.from(log, "base64") }) };
  if (!asked.changes) return found;
  if (result.exitCode !== 0) return { ...found, failure: result.stderr };
  const changes = parseChanges(text.slice(lines.length));
  return changes ? { ...found, changes } : { ...found, failure: "The helper's report was incomplete." };
}

/** The reader enforces the size caps. */
export const streamFromHelper = (cluster: Cluster, pod: V1Pod, script: string): AsyncIterable<Buffer> =>
  streamFromPod(cluster, { ...inHelper(pod, STREAM_TIMEOUT_MS, script), maxOutputBytes: Infinity });

/** Ends when `output` is closed, the pod ends, or the time for a stream is up. */
export async function followHelperLog(cluster: Cluster, pod: V1Pod, output: Writable): Promise<void> {
  const unbounded = { output, input: () => Readable.from([]), maxOutputBytes: Infinity };
  await execInPod(cluster, { ...inHelper(pod, STREAM_TIMEOUT_MS, FOLLOW_LOG), ...unbounded });
}

export async function readLogEnd(cluster: Cluster, pod: V1Pod): Promise<Buffer> {
  const result = await execInPod(cluster, inHelper(pod, BRIEF_TIMEOUT_MS, SEND_LOG_END));
  if ("exceeded" in result || result.exitCode !== 0) throw new Error("Reading the log's end was cut short.");
  return result.stdout;
}

export async function releaseHelper(cluster: Cluster, pod: V1Pod): Promise<void> {
  await execInPod(cluster, inHelper(pod, BRIEF_TIMEOUT_MS, RELEASE_HELPER));
}

const MAX_FILES = 500;

const REPORT = /^ *(\d{1,9})\n([\w+/=]*)\n([\w+/=]*)\n([\w+/=]*)\nend\n$/;

const STATUSES = new Map<string | undefined, ChangedFile["status"]>([
  ["A", "added"],
  ["D", "deleted"],
  ["M", "modified"],
  ["T", "modified"],
]);

/** What follows the last NUL is empty, or a field that the size cap cut in two. */
const wholeFields = (base64: string): string[] => Buffer.from(base64, "base64").toString().split("\0").slice(0, -1);

/** Reads the output of `REPORT_CHANGES`. A report that is incomplete or contradicts itself gives nothing. */
export function parseChanges(report: string): Changes | undefined {
  const [, count, names = "", lineCounts = "", patch = ""] = REPORT.exec(report) ?? [];
  if (count === undefined) return undefined;

  const fields = wholeFields(names);
  const files: ChangedFile[] = [];
  for (const [index, lineCount] of wholeFields(lineCounts).slice(0, MAX_FILES).entries()) {
    const path = fields[2 * index + 1];
    if (path === undefined) break;
    const status = STATUSES.get(fields[2 * index]);
    if (!status) return undefined;
    files.push({ path, status, binary: lineCount.startsWith("-\t-\t") });
  }

  const fileCount = Number(count);
  const diff = Buffer.from(patch, "base64");
  const consistent =
    fileCount === 0 ? fields.length + diff.length === 0 : files.length > 0 && files.length <= fileCount;
  if (!consistent) return undefined;
  return {
    files,
    fileCount,
    // Streaming leaves out a character that the cap cut in two.
    diff: new TextDecoder().decode(diff.subarray(0, MAX_DIFF_BYTES), { stream: true }),
    truncated: files.length < fileCount || diff.length > MAX_DIFF_BYTES,
  };
}

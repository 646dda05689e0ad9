import type { Readable } from "node:stream";
import type { Part } from "../policy/runs/types.ts";
import type { TestedFiles } from "./test-places.ts";

export interface StoreOptions {
  /** For placing failed tests in their files. */
  readTested?(): Promise<TestedFiles | undefined>;
  isPublic: boolean;
  /** The job's folder in the checkout, where a report's relative paths start. */
  dir?: string;
  /** Whether a bucket's failure is thrown, so that the caller can try again. By default every one is. */
  waitsOut?(error: unknown): boolean;
  /** Told why something wasn't stored. */
  onLoss?(error: unknown): void;
}

export interface Artifact {
  path: string;
  bytes: number;
}

/** Written last, so a run with a manifest is completely stored. */
export interface ResultsManifest {
  v: 1;
  storedAt: number;
  isPublic: boolean;
  artifacts: Artifact[];
  /** The total size of the run's files. */
  bytes?: number;
  missing?: Part[];
}

/** Files by name: a folder or a bucket. Names are the caller's to check. */
export interface Blobs {
  /** May move the file rather than copy it. */
  put(name: string, file: string): Promise<void>;
  get(name: string): Promise<Readable | undefined>;
  /** The names of what is directly in a folder, in no order. */
  list(folder: string): Promise<string[]>;
  removeFolder(folder: string): Promise<void>;
}

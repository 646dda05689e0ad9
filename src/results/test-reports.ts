import { finished } from "node:stream/promises";
import { Masker } from "../lib/masking.ts";
import { messageOf } from "../lib/problem.ts";
import { xmlDecoder } from "../lib/text/decode.ts";
import type { FailedTest, TestSummary } from "../policy/runs/types.ts";
import { JUnitParser, type TestCase } from "./junit.ts";
import { type Clues, locate, type TestedFiles } from "./test-places.ts";
import { clipBytes, megabytes, presentable } from "./text.ts";

const MAX_XML_BYTES = 32 * 1024 * 1024;
const MAX_LISTED = 50;
const MAX_NAMES = 20_000;
const MAX_NOTES = 5;
const NAME_BYTES = 300;
const MESSAGE_BYTES = 600;

/** Adds up the JUnit files of one run. They are read before masking, which could break their markup. */
export class TestReports {
  readonly notes: string[] = [];
  summary: TestSummary | undefined;
  readonly #passed = new Set<string>();
  readonly #failed = new Set<string>();
  readonly #forms: Buffer[];
  readonly #clues = new Map<FailedTest, Clues>();
  #bytes = 0;

  constructor(forms: Buffer[]) {
    this.#forms = forms;
  }

  /** Gives each listed failure its file and line. The commit is read only where a test has failed. */
  async locate(dir: string, readTested: () => Promise<TestedFiles | undefined>): Promise<void> {
    const tested = this.#clues.size > 0 && (await readTested());
    if (tested) for (const [test, clues] of this.#clues) Object.assign(test, locate(clues, dir, tested));
  }

  /** Excludes tests that also failed in this run. */
  get passedTests(): string[] {
    return [...this.#passed].filter((name) => !this.#failed.has(name));
  }

  /** Passes a file's content on unchanged, and reads it on the way. */
  async *reading(path: string, content: AsyncIterable<Buffer>): AsyncIterable<Buffer> {
    const parser = new JUnitParser((found) => this.#add(found));
    let hasFailed = false;
    const isReading = () => !hasFailed && parser.isJUnit !== false;
    const parse = (step: () => void) => {
      try {
        if (isReading()) step();
      } catch (error) {
        hasFailed = true;
        if (parser.isJUnit === false || this.notes.length >= MAX_NOTES) return;
        const reason = clipBytes(presentable(messageOf(error), this.#forms), 100);
        this.notes.push(`${clipBytes(path, 200)} can't be read to its end as JUnit. ${reason}.`);
      }
    };
    const decoder = xmlDecoder().on("data", (text: string) => parse(() => parser.write(text)));
    for await (const chunk of content) {
      parse(() => {
        this.#bytes += chunk.length;
        if (this.#bytes > MAX_XML_BYTES) throw new Error(`A run's reports may total ${megabytes(MAX_XML_BYTES)}`);
      });
      if (isReading()) await new Promise((written) => decoder.write(chunk, written));
      yield chunk;
    }
    await finished(decoder.end());
    parse(() => parser.end());
  }

  #add(found: TestCase): void {
    this.summary ??= { total: 0, failedCount: 0, failed: [] };
    this.summary.total++;
    if (found.outcome === "skipped") return;
    const names = found.outcome === "passed" ? this.#passed : this.#failed;
    if (found.outcome === "failed") this.summary.failedCount++;
    if (names.size >= MAX_NAMES) return;
    const name = clipBytes(this.#show(fullName(found)).replace(/\s+/g, " ") || "(unnamed)", NAME_BYTES);
    names.add(name);
    if (found.outcome === "failed" && this.summary.failed.length < MAX_LISTED) {
      this.summary.failed.push(this.#describe(name, found));
    }
  }

  #describe(name: string, found: TestCase): FailedTest {
    const uncut = found.isDetailCut ? new Masker(this.#forms).push(Buffer.from(found.detail)).toString() : found.detail;
    const detail = this.#show(uncut);
    const summary = this.#show(found.summary);
    // Go's tools only say "Failed", and most others repeat the summary in the detail.
    const addsNothing = detail && (summary === "Failed" || detail.slice(0, MESSAGE_BYTES / 2).includes(summary));
    const message = addsNothing ? detail : `${summary}\n${detail}`.trim();
    const file = found.file && this.#show(found.file);
    const clues = { file, line: found.line, classname: this.#show(found.classname), text: `${detail}\n${summary}` };
    const test = { name, message: clipBytes(message, MESSAGE_BYTES) };
    this.#clues.set(test, clues);
    return test;
  }

  #show(text: string): string {
    return presentable(text, this.#forms).trim();
  }
}

function fullName({ name, classname, suite }: TestCase): string {
  const group = (classname || suite).trim();
  const isRepeated = name.trim() === group || name.trim().startsWith(`${group} `);
  return group && !isRepeated ? `${group} › ${name}` : name;
}

// The log as the server draws it, which is all that a reader without JavaScript gets.
import { html } from "hono/html";
import type { RunRecord } from "../../policy/runs/records.ts";
import { RESULTS_PATH } from "../../policy/runs/result-urls.ts";
import type { Html } from "../pages/parts.ts";
import type { Span } from "./ansi.ts";
import type { Cursor } from "./lines.ts";
import type { LogPiece } from "./sources.ts";

const rawLogPath = (run: RunRecord | undefined): string | undefined =>
  run?.ending?.results && `${RESULTS_PATH}/${run.ending.results.key}/log`;

/** What stands in place of a log that has no lines. */
export function silenceOf(run: RunRecord | undefined, piece: LogPiece | undefined): string {
  if (!run || run.state === "waiting") return "The log appears here once the run starts.";
  if (run.state === "running") return "Waiting for output…";
  if (run.state === "cancelled") return "A cancelled run keeps no log.";
  if (!run.ending?.results) return "The run left no log.";
  if (run.ending.results.missing?.includes("log")) return "The log couldn't be stored.";
  return piece
    ? "The commands printed nothing."
    : "The log has expired, or was removed to make room for newer results.";
}

const row = (spans: Span[], number: number): Html =>
  html`<div class="line" id="L${number}"><a href="#L${number}" data-number="${number}" aria-label="Line ${number}"></a><span>${spans.map(
    ([text, style]) => (style ? html`<span class="${style}">${text}</span>` : text),
  )}</span></div>`;

function pager(path: string, from: Cursor, piece: LogPiece | undefined): Html | undefined {
  if (!piece || !(piece.hasMore || from.at > 0)) return undefined;
  const { at, line, style } = piece.next;
  const later = new URLSearchParams({ at: String(at), line: String(line), style });
  return html`<nav class="log-note" id="log-pager" aria-label="Parts of the log">
    ${from.at > 0 && html`<a href="${path}#log-title">First lines</a>`}
    ${piece.hasMore && html`<a href="${path}?${later.toString()}#log-title" rel="next">Later lines</a>`}
  </nav>`;
}

export function logSection(path: string, run: RunRecord | undefined, from: Cursor, piece: LogPiece | undefined): Html {
  const lines = [...(piece?.lines ?? []), ...(piece?.unfinished ? [piece.unfinished] : [])];
  const raw = piece && rawLogPath(run);
  return html`<section class="card log-card" aria-labelledby="log-title">
    <div class="log-bar">
      <h2 id="log-title">Log</h2>
      <span id="log-raw">${raw && html`<a href="${raw}">Raw log</a>`}</span>
      <form id="log-search" role="search" hidden>
        <input type="search" aria-label="Search the log" placeholder="Search the log (/)" autocomplete="off">
        <output aria-live="polite"></output>
        <button class="button" type="button" name="previous" aria-label="Previous match" title="Previous match">↑</button>
        <button class="button" name="next" aria-label="Next match" title="Next match">↓</button>
      </form>
    </div>
    <p class="log-silence" id="log-silence"${lines.length > 0 && " hidden"}>${silenceOf(run, piece)}</p>
    <div class="log" id="log" role="log" aria-live="off" aria-labelledby="log-title" tabindex="0" data-path="${path}">${lines.map(
      (spans, index) => row(spans, from.line + index),
    )}</div>
    <button class="button" id="log-end" type="button" hidden>Go to the end</button>
    ${pager(path, from, piece)}
    <p class="log-note" id="log-cut"${!piece?.isCut && " hidden"}>The log goes on. The rest is in the raw log once the run has ended.</p>
    <p class="log-note" id="log-trouble" role="status" hidden></p>
  </section>`;
}

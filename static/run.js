// The script of a run's page: reads the log piece by piece, and polls until the run has ended.
import { find } from "./dom.js";
import { chosen, lines, log, reveal, setLines } from "./log-view.js";
import { linkFailedTests } from "./test-links.js";

/** @import { Line } from "./log-search.js" */
/**
 * `LogPiece` in ../run/sources.ts.
 * @typedef {{ lines: Line[], unfinished?: Line, next: { at: number, line: number }, hasMore: boolean, isCut: boolean }} Piece
 */

const POLL_MS = 1000;
const SLOW_POLL_MS = 5000;
/** @param {number} ms */
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
let summaryAt = Date.now();
let source = "";
let cursor = {};
let shownEnd = "";
/** @type {Line[] | undefined} A log that replaces another is gathered first, so that the reader keeps their place. */
let gathered;
let isLinkPending = Boolean(chosen);

class Denied extends Error {}
class Limited extends Error {
  seconds = 0;
}

/** @param {string} path */
async function get(path) {
  const response = await fetch(log.dataset.path + path, { signal: AbortSignal.timeout(30000) });
  if (response.redirected || [401, 403, 404].includes(response.status)) throw new Denied();
  if (response.status === 429)
    throw Object.assign(new Limited(), { seconds: Number(response.headers.get("retry-after")) || 5 });
  if (!response.ok) throw new Error(response.statusText);
  return response;
}

async function renewSummary() {
  const fresh = new DOMParser().parseFromString(await (await get("")).text(), "text/html");
  for (const id of ["#run", "#log-raw"]) find(id).replaceWith(find(id, fresh));
  document.title = fresh.title;
  find("#run-news").textContent = find("#run .badge").textContent;
  summaryAt = Date.now();
}

/** @type {(piece: Piece, isNewLog: boolean) => void} */
function take(piece, isNewLog) {
  const from = piece.next.line - 1 - piece.lines.length;
  const added = piece.unfinished ? [...piece.lines, piece.unfinished] : piece.lines;
  const end = JSON.stringify([source, piece.next.at, piece.unfinished]);
  if (isNewLog) gathered = lines.length > 0 ? [] : undefined;
  cursor = piece.next;
  if (gathered) {
    for (const line of added) gathered.push(line);
    if (piece.hasMore) return;
    setLines(0, gathered);
    gathered = undefined;
  } else if (end !== shownEnd) setLines(from, added);
  shownEnd = end;
  document.getElementById("log-pager")?.remove();
  find("#log-cut").hidden = !piece.isCut;
  find("#log-search").hidden = lines.length === 0;
  if (isLinkPending && chosen && chosen.first <= lines.length) {
    isLinkPending = false;
    reveal(chosen.first - 1);
  }
}

/** Says how long to wait before the next, or nothing when all is there. */
async function poll() {
  /** @type {{ piece?: Piece, source: string, silence: string, version: string, hasEnded: boolean }} */
  const answer = await (await get(`/log?${new URLSearchParams({ source, ...cursor })}`)).json();
  if (answer.piece) {
    const isNewLog = answer.source !== source;
    source = answer.source;
    take(answer.piece, isNewLog);
  }
  Object.assign(find("#log-silence"), { textContent: answer.silence, hidden: log.hasChildNodes() });
  const isKnown = answer.version !== "unknown";
  if (isKnown && answer.version !== find("#run").dataset.version) await renewSummary();
  if (answer.piece?.hasMore) return 0;
  if (answer.hasEnded) return void linkFailedTests(lines);
  return isKnown || performance.now() < 60000 ? POLL_MS : SLOW_POLL_MS;
}

function tick() {
  const clock = document.getElementById("run-clock");
  if (!clock) return;
  const seconds = Number(clock.dataset.seconds) + Math.round((Date.now() - summaryAt) / 1000);
  const minutes = Math.floor(seconds / 60);
  clock.textContent =
    minutes >= 60
      ? `${Math.floor(minutes / 60)} h ${minutes % 60} min`
      : `${minutes > 0 ? `${minutes} min ` : ""}${seconds % 60} s`;
}

/** @param {string} textContent */
const trouble = (textContent) => Object.assign(find("#log-trouble"), { textContent, hidden: !textContent });

const ticking = setInterval(tick, 1000);
/** @type {number | undefined} */
let wait = 0;
while (wait !== undefined) {
  if (wait > 0) await pause(wait);
  // Nobody is watching a hidden tab.
  while (wait > 0 && document.hidden) await pause(POLL_MS);
  try {
    wait = await poll();
    trouble("");
  } catch (error) {
    if (error instanceof Limited) {
      trouble(`You have asked for more than one visitor's share. The log goes on in ${error.seconds} s.`);
      wait = error.seconds * 1000;
      continue;
    }
    const isDenied = error instanceof Denied;
    trouble(
      isDenied
        ? "You no longer have access to this run. Reload the page to sign in."
        : "Slipway isn't answering. Trying again…",
    );
    wait = isDenied ? undefined : SLOW_POLL_MS;
  }
}
clearInterval(ticking);

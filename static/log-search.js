// Finds plain text, in any case, in all lines of the log, drawn or not.
import { element, find } from "./dom.js";

/** @typedef {[text: string, className: string][]} Line */

const search = find("#log-search");
const field = /** @type {HTMLInputElement} */ (find("input", search));
const MAX_MATCHES = 10000;
let query = "";
/** @type {RegExp | undefined} */
let pattern;
/** @type {{ index: number, start: number }[]} */
let matches = [];
let current = -1;

/** @param {Line} line */
const foundIn = (line) =>
  pattern
    ? [
        ...line
          .map(([text]) => text)
          .join("")
          .matchAll(pattern),
      ]
    : [];

/** @type {(line: Line, index: number) => { start: number, end: number, className: string }[]} */
export const marksIn = (line, index) =>
  foundIn(line).map((found) => ({
    start: found.index,
    end: found.index + found[0].length,
    className: matches[current]?.index === index && matches[current]?.start === found.index ? "current" : "",
  }));

/**
 * The nodes for the part of a line that begins at `offset`.
 * @type {(text: string, offset: number, marks: ReturnType<typeof marksIn>) => (Node | string)[]}
 */
export function marked(text, offset, marks) {
  const parts = [];
  let done = 0;
  for (const { start, end, className } of marks) {
    const [from, to] = [Math.max(0, start - offset), Math.min(text.length, end - offset)];
    if (from >= to) continue;
    parts.push(text.slice(done, from), element("mark", { className }, text.slice(from, to)));
    done = to;
  }
  return [...parts, text.slice(done)];
}

function showCount() {
  const total = matches.length + (matches.length >= MAX_MATCHES ? "+" : "");
  const count = !pattern ? "" : matches.length === 0 ? "No matches" : `${current + 1} of ${total}`;
  const output = find("output", search);
  if (output.textContent !== count) output.textContent = count;
}

/** @type {(lines: Line[], from: number) => void} */
export function searchFrom(lines, from) {
  matches = matches.filter(({ index }) => index < from);
  for (let index = from; pattern && index < lines.length && matches.length < MAX_MATCHES; index++) {
    for (const found of foundIn(lines[index] ?? [])) matches.push({ index, start: found.index });
  }
  matches.splice(MAX_MATCHES);
  current = Math.min(Math.max(current, 0), matches.length - 1);
  showCount();
}

/**
 * Calls `show` after each step of a search, with the line of the current match.
 * @type {(lines: Line[], show: (index: number | undefined, takesFocus?: boolean) => void) => void}
 */
export function watchSearch(lines, show) {
  let typing = 0;
  /** @param {number} by */
  function step(by) {
    clearTimeout(typing);
    if (field.value !== query) {
      query = field.value;
      pattern = query ? new RegExp(query.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "gi") : undefined;
      current = -1;
      searchFrom(lines, 0);
    } else if (matches.length > 0) current = (current + by + matches.length) % matches.length;
    showCount();
    show(matches[current]?.index);
  }

  field.addEventListener("input", () => {
    clearTimeout(typing);
    typing = setTimeout(step, 200, 0);
  });
  field.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && event.shiftKey) {
      event.preventDefault();
      step(-1);
    }
    if (event.key !== "Tab" || event.shiftKey) return;
    step(0);
    if (current < 0) return;
    event.preventDefault();
    show(matches[current]?.index, true);
  });
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target === field || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    field.select();
    field.focus();
  });
  search.addEventListener("submit", (event) => {
    event.preventDefault();
    step(1);
  });
  find("[name=previous]", search).addEventListener("click", () => step(-1));
}

// Holds every line of the log, and draws only the blocks of lines that are near the screen.
// A log's text only ever becomes text nodes.
import { element, find } from "./dom.js";
import { marked, marksIn, searchFrom, watchSearch } from "./log-search.js";

/** @import { Line } from "./log-search.js" */
/** @typedef {HTMLElement & { first: number }} Block */

export const log = find("#log");
const toEnd = find("#log-end");
const BLOCK_LINES = 100;
const LINE_PX = 20;
/** @type {Line[]} */
export const lines = [];
/** @type {Set<Block>} */
const drawn = new Set();
export let chosen = chosenLines();
let isFollowing = !chosen;
let lastTop = 0;

function chosenLines() {
  const [, one, other = one] = /^#L([1-9]\d*)(?:-L?([1-9]\d*))?$/.exec(location.hash) ?? [];
  const ends = [Number(one), Number(other)];
  return one ? { first: Math.min(...ends), last: Math.max(...ends) } : undefined;
}

const blocks = () => /** @type {Block[]} */ ([...log.children]);

/** @param {number} number */
const isChosen = (number) => chosen !== undefined && number >= chosen.first && number <= chosen.last;

/** @param {number} index */
function rowOf(index) {
  const number = index + 1;
  // Tab would stop at every line. The arrow keys move between them instead.
  const link = element("a", { href: `#L${number}`, ariaLabel: `Line ${number}`, tabIndex: -1 });
  link.dataset.number = String(number);
  const line = lines[index] ?? [];
  const marks = marksIn(line, index);
  const content = element("span", {});
  let at = 0;
  for (const [text, className] of line) {
    const parts = marked(text, at, marks);
    content.append(...(className ? [element("span", { className }, ...parts)] : parts));
    at += text.length;
  }
  return element("div", { id: `L${number}`, className: isChosen(number) ? "line chosen" : "line" }, link, content);
}

/** @param {Block} block */
const countOf = (block) => Math.min(BLOCK_LINES, lines.length - block.first);

/** @param {Block} block Its rows before the line `from` stay, so that a selection in them does. */
function draw(block, from = 0) {
  const kept = drawn.has(block) ? Math.max(0, from - block.first) : 0;
  while (block.children.length > kept) block.lastChild?.remove();
  for (let row = block.children.length; row < countOf(block); row++) block.append(rowOf(block.first + row));
  block.style.height = "";
  drawn.add(block);
}

const nearness = new IntersectionObserver(
  (entries) => {
    for (const { target, isIntersecting, boundingClientRect } of entries) {
      const block = /** @type {Block} */ (target);
      if (isIntersecting && block.isConnected) draw(block, Infinity);
      else if (
        drawn.has(block) &&
        !block.contains(document.activeElement) &&
        !getSelection()?.containsNode(block, true)
      ) {
        block.style.height = `${boundingClientRect.height}px`;
        block.replaceChildren();
        drawn.delete(block);
      }
    }
    keepUp();
  },
  { root: log, rootMargin: "1500px" },
);

const isAtEnd = () => log.scrollHeight - log.scrollTop - log.clientHeight < LINE_PX / 2;

function keepUp() {
  const last = /** @type {Block | null} */ (log.lastChild);
  if (isFollowing && last) {
    draw(last, Infinity);
    log.scrollTop = log.scrollHeight;
    lastTop = log.scrollTop;
  }
  toEnd.hidden = isFollowing || isAtEnd();
}

/**
 * Replaces the lines from the index `from` on.
 * @type {(from: number, added: Line[]) => void}
 */
export function setLines(from, added) {
  if (!log.classList.contains("scripted")) log.replaceChildren();
  log.classList.add("scripted");
  lines.length = from;
  for (const line of added) lines.push(line);
  searchFrom(lines, from);
  const count = Math.ceil(lines.length / BLOCK_LINES);
  const present = blocks();
  for (const block of present.splice(count)) {
    nearness.unobserve(block);
    drawn.delete(block);
    block.remove();
  }
  for (let index = Math.floor(from / BLOCK_LINES); index < count; index++) {
    const block = present[index] ?? log.appendChild(Object.assign(element("div", {}), { first: index * BLOCK_LINES }));
    if (drawn.has(block)) draw(block, from);
    else block.style.height = `${countOf(block) * LINE_PX}px`;
    nearness.observe(block);
  }
  keepUp();
}

/** @param {number} index */
export function reveal(index, selector = "") {
  isFollowing = false;
  const at = Math.floor(index / BLOCK_LINES);
  // Its neighbours too, or their true heights would move it.
  for (const block of blocks().slice(Math.max(0, at - 1), at + 2)) draw(block, Infinity);
  const row = find(`#L${index + 1}`);
  log.scrollTop =
    /** @type {HTMLElement} */ ((selector && row.querySelector(selector)) || row).offsetTop - log.clientHeight / 3;
  lastTop = log.scrollTop;
  log.parentElement?.scrollIntoView({ block: "nearest" });
  keepUp();
}

function choose() {
  chosen = chosenLines();
  for (const row of log.querySelectorAll(".line")) row.classList.toggle("chosen", isChosen(Number(row.id.slice(1))));
}

log.addEventListener("click", (event) => {
  const number = event.target instanceof HTMLElement && Number(event.target.dataset.number);
  if (!number || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  const other = event.shiftKey && chosen ? chosen.first : number;
  const range = other === number ? number : `${Math.min(other, number)}-L${Math.max(other, number)}`;
  history.replaceState(null, "", `#L${range}`);
  isFollowing = false;
  choose();
});

/** @param {number} index */
function focusLine(index, selector = "") {
  reveal(index, selector);
  find(`#L${index + 1} > a`).focus({ preventScroll: true });
}

watchSearch(lines, (index, takesFocus) => {
  for (const block of drawn) draw(block);
  if (index !== undefined) (takesFocus ? focusLine : reveal)(index, ".current");
});

function goToChosen() {
  choose();
  if (chosen && chosen.first <= lines.length) focusLine(chosen.first - 1);
}

addEventListener("hashchange", goToChosen);
// A second click on a failed test's link changes no address.
addEventListener("click", ({ target }) => {
  if (target instanceof HTMLAnchorElement && target.dataset.clues && target.hash === location.hash) goToChosen();
});

log.addEventListener("keydown", (event) => {
  const number = event.target instanceof HTMLElement && Number(event.target.dataset.number);
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const isEntering = event.key === "Enter" && event.target === log;
  const index = number && step ? number - 1 + step : isEntering ? topLine() : -1;
  if (!lines[index]) return;
  event.preventDefault();
  focusLine(index);
});

function topLine() {
  const { top } = log.getBoundingClientRect();
  const row = [...log.querySelectorAll(".line")].find((each) => each.getBoundingClientRect().top >= top);
  return Number(row?.id.slice(1)) - 1;
}

log.addEventListener("scroll", () => {
  if (log.scrollTop < lastTop && !isAtEnd()) isFollowing = false;
  if (log.scrollTop > lastTop && isAtEnd()) isFollowing = true;
  lastTop = log.scrollTop;
  toEnd.hidden = isFollowing || isAtEnd();
});

toEnd.addEventListener("click", () => {
  isFollowing = true;
  log.focus({ preventScroll: true });
  keepUp();
});

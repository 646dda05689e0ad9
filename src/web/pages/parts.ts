// What pages are made of. `html` escapes every value, so anybody's text stays text.

import type { Context } from "hono";
import { html, raw } from "hono/html";
import MarkdownIt from "markdown-it";
import type { Problem } from "../../lib/problem.ts";
import { moment, plural, shortSha } from "../../lib/text/words.ts";

export type Html = ReturnType<typeof html>;
export type Content = Html | string | number | false | undefined | Content[];

/** Each tone has a shape of its own, so that colour is never the only sign. */
const SHAPES = {
  good: "M3.5 8.5l3 3 6-7",
  bad: "M4.5 4.5l7 7m0-7l-7 7",
  warn: "M8 2.5l6 11H2zM8 7v2.2m0 2.2v.01",
  busy: "M8 2.25a5.75 5.75 0 100 11.5 5.75 5.75 0 000-11.5zM8 5v3.2l2 1.2",
  info: "M3 8h10M9 4l4 4-4 4",
  idle: "M4 8h8",
};
export type Tone = keyof typeof SHAPES;

export const icon = (tone: Tone): Html =>
  html`<svg class="icon" viewBox="0 0 16 16" aria-hidden="true"><path d="${SHAPES[tone]}"/></svg>`;

export const badge = (tone: Tone, text: string): Html => html`<span class="badge ${tone}">${icon(tone)}${text}</span>`;

export const notice = (tone: Tone, content: Content): Html =>
  html`<div class="notice ${tone}">${icon(tone)}<div class="grow">${content}</div></div>`;

/** Plain text in which `code spans` are kept. */
export const sentence = (text: string): Html =>
  html`${text.split(/`([^`\n]+)`/).map((piece, index) => (index % 2 ? html`<code>${piece}</code>` : piece))}`;

const markdown = new MarkdownIt().disable("image");

/** Markdown that Slipway wrote for a comment. Any HTML in it stays text, and its emoji give way to the page's icons. */
export const prose = (text: string): Html =>
  raw(markdown.render(text.replace(/^\p{Extended_Pictographic}\ufe0f? /gmu, "")));

export const commit = (sha: string): Html => html`<code>${shortSha(sha)}</code>`;

/** Undefined unless the URL is http(s). */
export function webAddress(url: string | undefined): string | undefined {
  const address = url && URL.canParse(url) ? new URL(url) : undefined;
  return address && ["http:", "https:"].includes(address.protocol) ? address.href : undefined;
}

/** A link to an address that somebody else chose, or only its label. */
export function outsideLink(label: Content, url: string | undefined): Html {
  const href = webAddress(url);
  return href ? html`<a href="${href}" rel="noreferrer nofollow">${label}</a>` : html`<span>${label}</span>`;
}

export const problemList = (problems: Problem[]): Html =>
  html`<ul class="problems">${problems.map((problem) => html`<li>${problemText(problem)}</li>`)}</ul>`;

export const problemText = ({ cause, remedy, link }: Problem): Html =>
  html`<p>${sentence(cause)}</p><p class="muted">${sentence(remedy)} ${link && outsideLink(link.label, link.url)}</p>`;

/** Such as "3 hours ago" or "in 2 days", with the exact time as its title. */
export function when(seconds: number): Html {
  const ahead = seconds - Date.now() / 1000;
  const minutes = Math.round(Math.abs(ahead) / 60);
  const hours = Math.round(minutes / 60);
  const length =
    minutes < 60
      ? plural(minutes, "minute")
      : hours < 48
        ? plural(hours, "hour")
        : plural(Math.round(hours / 24), "day");
  const text = minutes === 0 ? "just now" : ahead > 0 ? `in ${length}` : `${length} ago`;
  return html`<time datetime="${new Date(seconds * 1000).toISOString()}" title="${moment(seconds)}">${text}</time>`;
}

export const heading = (title: Content, lead?: Content, beside?: Content): Html =>
  html`<div class="heading"><div><h1>${title}</h1>${lead && html`<p class="muted">${lead}</p>`}</div>${beside}</div>`;

export const section = (title: Content, content: Content, count?: number): Html =>
  html`<section class="section"><h2>${title}${count ? html` <span class="muted">${count}</span>` : ""}</h2>${content}</section>`;

/** One entry of a `<dl>`, or nothing without a value. */
export const fact = (name: string, value: Content): Content =>
  value && html`<div><dt>${name}</dt><dd>${value}</dd></div>`;

export const rows = (items: Content[]): Html =>
  html`<ul class="card rows">${items.map((item) => html`<li>${item}</li>`)}</ul>`;

/** A table that the keyboard can scroll where it is wider than the screen. */
export const table = (label: string, kind: string, columns: Content[], body: Content): Html =>
  html`<div class="card scroll" role="region" aria-label="${label}" tabindex="0"><table class="${kind}">
    <thead><tr>${columns.map((column) => html`<th scope="col">${column}</th>`)}</tr></thead><tbody>${body}</tbody>
  </table></div>`;

export const BOAT = html`<svg viewBox="0 0 64 44" aria-hidden="true"><path d="M12 24h40l-6 9H18zM31 24V4l14 15H31M27 10l-8 9h8zM4 39q4.7-3 9.3 0t9.4 0 9.3 0 9.3 0 9.4 0 9.3 0"/></svg>`;

/** For a page with nothing to show: says what would appear, and how. */
export const empty = (title: string, text: string, action?: Content): Html =>
  html`<div class="card empty">${BOAT}<h2>${title}</h2><p>${sentence(text)}</p>${action}</div>`;

/** Like `empty`, for one section of a page. */
export const nothing = (text: string): Html => html`<p class="card padded muted">${sentence(text)}</p>`;

/** Plays down the prefix that all of Slipway's checks share. */
export function checkName(name: string): Html {
  const [, prefix, rest = name] = /^(slipway\/(?:job\/|codegen\/)?)(.+)$/s.exec(name) ?? [];
  return html`${prefix && html`<span class="prefix">${prefix}</span><wbr>`}${rest}`;
}

const PAGE_SIZE = 50;

/** This page's address with some of its query changed. An empty value is left out. */
export function withQuery(context: Context, changes: Record<string, string>): string {
  const { pathname, searchParams } = new URL(context.req.url);
  for (const [name, value] of Object.entries(changes)) {
    if (value) searchParams.set(name, value);
    else searchParams.delete(name);
  }
  return searchParams.size > 0 ? `${pathname}?${searchParams}` : pathname;
}

/** The items that the query's `parameter` asks for, and links to the pages beside them. */
export function paged<Item>(context: Context, items: Item[], parameter = "page"): { shown: Item[]; pager: Content } {
  const last = Math.max(1, Math.ceil(items.length / PAGE_SIZE));
  const number = Math.min(last, Math.max(1, Number.parseInt(context.req.query(parameter) ?? "", 10) || 1));
  const start = (number - 1) * PAGE_SIZE;
  const shown = items.slice(start, start + PAGE_SIZE);
  const link = (to: number, rel: string, label: string) =>
    html`<a class="button" rel="${rel}" href="${withQuery(context, { [parameter]: String(to) })}">${label}</a>`;
  const pager =
    last > 1 &&
    html`<nav class="pager" aria-label="Pages"><span class="muted">${start + 1}–${start + shown.length} of ${items.length}</span>
      ${number > 1 && link(number - 1, "prev", "Previous")}${number < last && link(number + 1, "next", "Next")}</nav>`;
  return { shown, pager };
}

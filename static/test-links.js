// Links each failed test to the line of the log that tells of it.
/** @import { Line } from "./log-search.js" */

/** @param {Line[]} lines The whole log. */
export function linkFailedTests(lines) {
  const links = [...document.querySelectorAll("a")].filter((link) => link.dataset.clues && link.hidden);
  if (links.length === 0) return;
  const texts = lines.map((line) => line.map(([text]) => text).join(""));
  for (const link of links) {
    for (const clue of JSON.parse(link.dataset.clues ?? "[]")) {
      const index = texts.findIndex((text) => text.includes(clue));
      if (index < 0) continue;
      Object.assign(link, { href: `#L${index + 1}`, hidden: false });
      break;
    }
  }
}

export const shortSha = (sha: string): string => sha.slice(0, 7);

export const clip = (text: string, length: number): string =>
  text.length > length ? `${text.slice(0, length - 1).replace(/[\ud800-\udbff]$/, "")}…` : text;

/** Marks text as a code span inside a Problem's sentence. */
export const quoted = (text: string): string =>
  `\`${clip(text, 200).replaceAll("`", "'").replace(/\s+/g, " ") || " "}\``;

export const plural = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? "" : "s"}`;

/** "a, b and c", or "a, b and 5 more" past `most`. */
export function listed(items: readonly string[], joiner: "and" | "or" = "and", most = 10): string {
  const shown = items.length > most ? [...items.slice(0, most), `${items.length - most} more`] : items;
  return shown.length < 2 ? shown.join("") : `${shown.slice(0, -1).join(", ")} ${joiner} ${shown.at(-1)}`;
}

const UNITS = [
  ["day", 86_400],
  ["hour", 3600],
  ["minute", 60],
  ["second", 1],
] as const;

/** Uses the largest unit that divides the time evenly. */
export function lengthOfTime(seconds: number): string {
  const [unit, length] = UNITS.find(([, each]) => seconds % each === 0) ?? UNITS[3];
  return plural(seconds / length, unit);
}

/** Such as `2026-03-01 14:05 UTC`. */
export const moment = (seconds: number): string =>
  `${new Date(seconds * 1000).toISOString().slice(0, 16).replace("T", " ")} UTC`;

/** One shell word, for commands that people are told to paste. */
export const shellWord = (text: string): string => (/^[\w@%+=:,./-]+$/.test(text) ? text : singleQuoted(text));

export const singleQuoted = (text: string): string => `'${text.replaceAll("'", "'\\''")}'`;

/** A file's name may hold a line break or a terminal's escape codes. */
export const printable = (text: string): string =>
  text.replace(/\p{Cc}/gu, (character) => `\\x${character.charCodeAt(0).toString(16).padStart(2, "0")}`);

export const minutesAndSeconds = (seconds: number): string =>
  seconds < 60 ? `${seconds}s` : `${Math.floor(seconds / 60)}m ${seconds % 60}s`;

/** Edits that turn one word into the other; swapping two neighbours counts as one. */
function editDistance(from: string, to: string): number {
  let twoBack: number[] = [];
  let oneBack = Array.from({ length: to.length + 1 }, (_, column) => column);
  const cell = (row: number[], column: number) => row[column] ?? Infinity;
  for (let i = 1; i <= from.length; i++) {
    const row = [i];
    for (let j = 1; j <= to.length; j++) {
      const replaced = cell(oneBack, j - 1) + (from[i - 1] === to[j - 1] ? 0 : 1);
      const swapped = from[i - 1] === to[j - 2] && from[i - 2] === to[j - 1] ? cell(twoBack, j - 2) + 1 : replaced;
      row.push(Math.min(replaced, swapped, cell(oneBack, j) + 1, cell(row, j - 1) + 1));
    }
    [twoBack, oneBack] = [oneBack, row];
  }
  return cell(oneBack, to.length);
}

const MAX_WORD_LENGTH = 100;

export function nearest(word: string, known: readonly string[], within = Infinity): string | undefined {
  const typed = word.slice(0, MAX_WORD_LENGTH).toLowerCase();
  return known
    .map((candidate) => ({ candidate, distance: editDistance(typed, candidate.toLowerCase()) }))
    .filter(({ distance }) => distance <= within)
    .sort((a, b) => a.distance - b.distance)[0]?.candidate;
}

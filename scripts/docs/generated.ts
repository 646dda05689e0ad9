// What `npm run docs` makes: the JSON Schema, and the tables between the manual's markers.
import { readFileSync } from "node:fs";
import { jsonSchemaText } from "../../src/config/json-schema.ts";
import { CONFIG_SCHEMA } from "../../src/jobs/features.ts";
import { commandTable } from "./command-table.ts";
import { keyReference } from "./key-reference.ts";
import { settingReference } from "./setting-reference.ts";

const START = "<!-- Made by `npm run docs`. Edit the source, not this. -->";
const END = "<!-- End of what `npm run docs` makes. -->";

export const inRepository = (path: string): URL => new URL(`../../${path}`, import.meta.url);

function pageWith(path: string, part: string): [string, string] {
  const page = readFileSync(inRepository(path), "utf8");
  const [start, end] = [page.indexOf(START), page.indexOf(END)];
  if (start < 0 || end < start) throw new Error(`${path} has lost a marker. It needs ${START} and then ${END}`);
  return [path, [page.slice(0, start) + START, part, page.slice(end)].join("\n\n")];
}

/** Each file's path, with what it should hold. */
export const generatedFiles = (): [string, string][] => [
  ["slipway.schema.json", jsonSchemaText(CONFIG_SCHEMA)],
  pageWith("docs/using/commands.md", commandTable()),
  pageWith("docs/using/configuration.md", keyReference()),
  pageWith("docs/operating/server.md", settingReference()),
];

import { z } from "zod";
import { alsoWritten, listOf, pattern, section } from "./fields.ts";

export const releaseNotesSchema = section({
  require: z
    .boolean()
    .default(false)
    .describe("The gate waits for a `release-note` block in the description. Turns on `/release-note-none`"),
  draft: alsoWritten(
    z.boolean(),
    z.preprocess((value) => (value === true ? ["*"] : value === false ? [] : value), listOf(pattern)),
  )
    .default([])
    .describe("Patterns for the tags that get a draft release with their notes, or `true` for every tag"),
});

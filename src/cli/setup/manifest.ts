import { readFileSync } from "node:fs";
import { parse } from "yaml";
import { z } from "zod";

const appFile = z.object({
  name: z.string(),
  description: z.string(),
  public: z.boolean(),
  default_permissions: z.record(z.string(), z.string()),
  default_events: z.array(z.string()),
});

export type AppFile = z.infer<typeof appFile>;

/** What Slipway asks of GitHub, from the `app.yml` that ships with it. */
export const readAppFile = (): AppFile =>
  appFile.parse(parse(readFileSync(new URL("../../../app.yml", import.meta.url), "utf8")));

/** Only writes need these. GitHub has no read level for `workflows`. */
const UNREAD = ["workflows", "deployments"];

/** All that shadow mode needs. It takes the same events, so leaving the mode changes only permissions. */
export function readOnly(app: AppFile): AppFile {
  const names = Object.keys(app.default_permissions).filter((name) => !UNREAD.includes(name));
  return { ...app, default_permissions: Object.fromEntries(names.map((name) => [name, "read"])) };
}

// The review of two commits in a person's own checkout, for `review` and `notes`.
import { tmpdir } from "node:os";
import { CONFIG_PATH } from "../config/location.ts";
import { type Config, configSchemaFor } from "../config/schema.ts";
import { reviewCommits } from "../features/manifest-review/compare.ts";
import { type Blobs, readLocalBlob } from "../git/contents.ts";
import { findCaps, missingCaps } from "../k8s/render/caps.ts";
import { fieldsAt } from "../manifests/manifest.ts";

/** Reads only this key, so that a mistake elsewhere in the file doesn't stand in the way. */
export async function readReviewSettings(blobs: Blobs, base: string) {
  const bytes = await readLocalBlob(blobs, base, CONFIG_PATH);
  if (!bytes) return { values: {}, ignore: [], block: [] };
  const { readYamlFile } = await import("../config/yaml-file.ts");
  const { validateConfig } = await import("../config/validate.ts");
  const file = readYamlFile(CONFIG_PATH, bytes);
  const { review, _extends } = fieldsAt(file.value);
  if (_extends) console.error(`Warning: \`_extends\` needs GitHub, so only ${CONFIG_PATH} itself is read.`);
  return validateConfig(configSchemaFor([]), [{ ...file, value: { review } }]).review;
}

export async function reviewLocally(
  { dir: gitDir, supply }: Blobs,
  { values, ignore }: Pick<Config["review"], "values" | "ignore">,
  base: string,
  head: string,
) {
  let missing = "";
  // No consent check: the user chose to render these commits.
  const beforeRendering = async () => {
    missing ||= missingCaps(await findCaps());
    return undefined;
  };
  const request = { gitDir, supply, scratch: tmpdir(), base, head, values, ignore, beforeRendering };
  const report = await reviewCommits({ ...request, sidesAtOnce: true });
  if (missing) console.error(`Warning: This machine can't cap the ${missing} that Helm and kustomize used.`);
  return report;
}

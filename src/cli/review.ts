import { tmpdir } from "node:os";
import { CONFIG_PATH } from "../config/location.ts";
import type { Blockable } from "../config/review.ts";
import { configSchemaFor } from "../config/schema.ts";
import { reviewCommits } from "../features/manifest-review/compare.ts";
import { changesSince, gitDirOf, openCheckout, resolveCommit, usualBase } from "../git/checkout.ts";
import { type Blobs, readLocalBlob } from "../git/contents.ts";
import { blobsOf } from "../git/partial-clone.ts";
import { GitError } from "../git/run.ts";
import { findCaps, missingCaps } from "../k8s/render/caps.ts";
import { ProblemError } from "../lib/problem.ts";
import { quoted } from "../lib/text/words.ts";
import { fieldsAt } from "../manifests/manifest.ts";
import { EXIT, type Options, type review } from "./command-line.ts";

function readBlock(typed: string): Blockable[] {
  return typed
    .split(/[,\s]+/)
    .filter(Boolean)
    .map((word) => {
      if (word === "rbac" || word === "breaking") return word;
      throw new ProblemError({
        cause: `\`--block\` doesn't know ${quoted(word)}.`,
        remedy: "Give `rbac`, `breaking` or `rbac,breaking`.",
      });
    });
}

/** Reads only this key, so that a mistake elsewhere in the file doesn't stand in the way. */
async function readSettings(blobs: Blobs, base: string) {
  const bytes = await readLocalBlob(blobs, base, CONFIG_PATH);
  if (!bytes) return { values: {}, ignore: [], block: [] };
  const { readYamlFile } = await import("../config/yaml-file.ts");
  const { validateConfig } = await import("../config/validate.ts");
  const file = readYamlFile(CONFIG_PATH, bytes);
  const { review, _extends } = fieldsAt(file.value);
  if (_extends) console.error(`Warning: \`_extends\` needs GitHub, so only ${CONFIG_PATH} itself is read.`);
  return validateConfig(configSchemaFor([]), [{ ...file, value: { review } }]).review;
}

async function reviewCheckout(given: Options<typeof review>): Promise<number> {
  if (given.json && given.markdown) {
    throw new ProblemError({ cause: "`--json` and `--markdown` don't go together.", remedy: "Choose one." });
  }
  const block = given.block === undefined ? undefined : readBlock(given.block);
  const checkout = await openCheckout(given.repo);
  const baseName = given.base ?? (await usualBase(checkout));
  if (!baseName) throw new ProblemError({ cause: "The base branch can't be told.", remedy: "Name it with `--base`." });
  const base = await resolveCommit(checkout, baseName);
  const head = await resolveCommit(checkout, given.head);
  const [gitDir, { mergeBase }] = await Promise.all([gitDirOf(checkout), changesSince(checkout, base, head)]);
  if (mergeBase === head) {
    console.error(
      `Warning: The head has no commit that ${quoted(baseName)} lacks. Commit, or name another \`--base\`.`,
    );
  }

  const blobs = await blobsOf(gitDir);
  const settings = await readSettings(blobs, base);
  const { values, ignore } = settings;
  let missing = "";
  // No consent check: the user chose to render these commits.
  const beforeRendering = async () => {
    missing ||= missingCaps(await findCaps());
    return undefined;
  };
  const report = await reviewCommits({
    gitDir,
    supply: blobs.supply,
    scratch: tmpdir(),
    base: mergeBase,
    head,
    values,
    ignore,
    beforeRendering,
    sidesAtOnce: true,
  });
  if (missing) console.error(`Warning: This machine can't cap the ${missing} that Helm and kustomize used.`);
  if (given.json) console.log(JSON.stringify(report));
  else {
    const { reviewMarkdown, reviewText } = await import("../features/manifest-review/plan/wording.ts");
    console.log(given.markdown ? reviewMarkdown(report) : reviewText(report));
  }
  const blocked = block ?? settings.block;
  if (blocked.length === 0) return EXIT.ok;
  const { blockingFindings } = await import("../features/manifest-review/plan/verdict.ts");
  return blockingFindings(report, blocked).length > 0 ? EXIT.findings : EXIT.ok;
}

export const run = (given: Options<typeof review>): Promise<number> =>
  reviewCheckout(given).catch((error: unknown) => {
    if (!(error instanceof GitError)) throw error;
    throw new ProblemError({
      cause: `This checkout lacks something that the review needs, or is damaged (${error.message.split("\n")[0]}).`,
      remedy: "`git fsck` names what is missing. Fetch it with `git fetch --refetch`, or clone the repository again.",
    });
  });

// Which repositories a job's pod gets, and where.
import { z } from "zod";
import { REPOSITORY } from "../lib/text/patterns.ts";
import { quoted } from "../lib/text/words.ts";
import { alsoWritten, listOf, section, text } from "./fields.ts";

const MAX_REPOS = 20;

const repository = z.string().regex(REPOSITORY, "must be `owner/repo`");

const importPath = z
  .string()
  .regex(/^(?!.*(^|\/)\.\.?(\/|$))[\w.~+-]+(\/[\w.~+-]+)*$/, "must be a relative path such as `example.org/tools`");

function splitAtRef(value: unknown): unknown {
  if (typeof value !== "string") return value;
  const [repo, ...ref] = value.split("@");
  return ref.length > 0 ? { repo, ref: ref.join("@") } : { repo };
}

const checkout = alsoWritten(
  text,
  z.preprocess(
    splitAtRef,
    section({
      repo: repository.describe("`owner/repo`, on the same GitHub"),
      ref: z
        .string()
        .regex(/^(?!-)[^\s~^:?*[\\]+$/, "must be a branch, a tag or a whole commit id")
        .optional()
        .describe("A branch, a tag or a commit. Unset, its default branch"),
      path: importPath
        .optional()
        .describe("Its folder under `$GOPATH/src`, or else under `/slipway/repos`. Unset, as in its address"),
    }),
  ),
);

export const checkoutKeys = {
  repos: listOf(checkout)
    .refine((all) => all.length <= MAX_REPOS, `must have ${MAX_REPOS} entries or fewer`)
    .optional()
    .describe("[Further checkouts](job-pods.md#further-checkouts), each as `owner/repo@ref` or with these keys"),
  gopath: z
    .union([z.boolean(), importPath], "must be `true`, or an import path such as `example.org/operator`")
    .optional()
    .describe("Lays the pod out [as Prow does](job-pods.md#prows-layout): `true`, or the repository's import path"),
  workdir: z
    .union([z.literal("image"), repository], "must be `image`, or one of `repos` as `owner/repo`")
    .optional()
    .describe("Where `dir` starts: one of `repos`, or `image` for the image's own folder. Unset, the checkout"),
};

export type Checkouts = z.infer<z.ZodObject<typeof checkoutKeys>>;

export function checkoutFaults({ repos = [], gopath, workdir }: Checkouts): { key: string; message: string }[] {
  const folders = repos.map(({ repo, path }) => path ?? (gopath ? `github.com/${repo}` : repo));
  const isInside = (inner: string, outer: string) => inner.startsWith(`${outer}/`);
  const all = typeof gopath === "string" ? [...folders, gopath] : folders;
  const clash = folders.find(
    (folder, index) =>
      folders.indexOf(folder) !== index || all.some((other) => isInside(folder, other) || isInside(other, folder)),
  );
  const isKnown = !workdir || workdir === "image" || repos.some(({ repo }) => repo === workdir);
  return [
    ...(clash ? [{ key: "repos", message: `has ${quoted(clash)} in or around another checkout's folder` }] : []),
    ...(isKnown ? [] : [{ key: "workdir", message: "must be `image`, or one of the job's `repos`" }]),
  ];
}

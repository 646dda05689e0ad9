// A run's artifacts, on its page and on a page of their own.
import type { Context } from "hono";
import { html } from "hono/html";
import { encodePath, RESULTS_PATH } from "../../policy/runs/result-urls.ts";
import { megabytes } from "../../results/text.ts";
import type { Artifact } from "../../results/types.ts";
import { page } from "../pages/layout.ts";
import { type Html, heading, nothing } from "../pages/parts.ts";
import type { Site } from "../site.ts";

const size = (bytes: number): string =>
  bytes < 1024 ? `${bytes} B` : bytes < 1024 * 1024 ? `${Number((bytes / 1024).toFixed(1))} KB` : megabytes(bytes);

export const artifactList = (key: string, artifacts: Artifact[]): Html =>
  html`<ul class="card run-list artifacts">${artifacts.map(
    ({ path, bytes }) =>
      html`<li><a href="${RESULTS_PATH}/${key}/artifacts/${encodePath(path)}">${path}</a><span class="muted">${size(bytes)}</span></li>`,
  )}</ul>`;

export async function artifactsPage(context: Context, site: Site, key: string, artifacts: Artifact[]) {
  const body = [
    heading("Artifacts", "What the run left in $ARTIFACTS.", html`<a class="button" href="../log">Raw log</a>`),
    artifacts.length > 0 ? artifactList(key, artifacts) : nothing("This run left no artifacts."),
  ];
  const repo = await site.overviews.repository(Number.parseInt(key, 10));
  return page(context, site, { title: "Artifacts", repo, body, assets: ["run.css"] });
}

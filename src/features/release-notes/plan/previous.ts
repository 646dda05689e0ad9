import type { Tag } from "../../../git/mirror.ts";

export const nameOf = ({ ref }: Tag): string => ref.replace("refs/tags/", "");

/** `v` for `v1.2.0`, and `chart-` for `chart-1.2.0`. Undefined for a tag that names no version. */
const seriesOf = (name: string): string | undefined => /^(.*?)\d+\.\d/.exec(name)?.[1];

export const isPrerelease = (name: string): boolean =>
  /\d\.\d+[-.]?(alpha|beta|rc|pre|dev)|\d\.\d+\.\d+-[a-z]/i.test(name);

/**
 * The release before `ancestry[0]`, which `tag` names if it is one. It is of the same series, and a full release
 * follows the last full one, since its readers skipped the candidates.
 */
export function previousRelease(tags: Tag[], ancestry: string[], tag: string | undefined): Tag | undefined {
  const series = tag && seriesOf(tag);
  const earlier = tags.filter((each) => {
    const name = nameOf(each);
    const isOfSeries = series === undefined ? /^v?$/.test(seriesOf(name) ?? "-") : seriesOf(name) === series;
    return isOfSeries && (!isPrerelease(name) || isPrerelease(tag ?? ""));
  });
  const byCommit = new Map(earlier.map((each) => [each.commit, each]));
  return byCommit.get(ancestry.slice(1).find((sha) => byCommit.has(sha)) ?? "");
}

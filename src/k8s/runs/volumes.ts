import { posix } from "node:path";
import type { V1Volume, V1VolumeMount } from "@kubernetes/client-node";
import { CHECKOUT, GOPATH, type Layout, REPOS, type RunSpec } from "../../policy/runs/types.ts";
import { ARTIFACTS, CACHES, HOME, SIGNALS } from "./scripts.ts";

export const SHARED_MOUNTS = [
  { name: "checkout", mountPath: CHECKOUT },
  { name: "home", mountPath: HOME },
  { name: "artifacts", mountPath: ARTIFACTS },
  { name: "signals", mountPath: SIGNALS },
];

export const PROW_ARTIFACTS = "/logs/artifacts";

const layoutMounts = ({ isGopath, ownAt }: Layout): V1VolumeMount[] => [
  { name: "repos", mountPath: isGopath ? GOPATH : REPOS },
  ...(isGopath ? [{ name: "artifacts", mountPath: PROW_ARTIFACTS }] : []),
  ...(ownAt ? [{ name: "checkout", mountPath: ownAt }] : []),
];

/** `~` is the job's home, and a relative path starts where the commands do. */
const absolute = (path: string, dir: string): string => posix.resolve(CHECKOUT, dir, path.replace(/^~(?=\/|$)/, HOME));

/**
 * The runtime would make the folders that lead to a mount point, such as `~/.cache`, writable by root alone. The
 * kubelet runs first and makes a `subPath` as open as its volume, so each folder is also mounted at an unused path.
 */
function foldersLeadingTo(mounts: V1VolumeMount[], roots: V1VolumeMount[]): V1VolumeMount[] {
  const folders = roots.flatMap(({ name, mountPath: root }) => {
    const subPaths = mounts
      .filter(({ mountPath }) => mountPath.startsWith(`${root}/`))
      .map(({ mountPath }) => posix.relative(root, mountPath).split("/"))
      .flatMap((parts) => parts.map((_, depth) => parts.slice(0, depth + 1).join("/")));
    return [...new Set(subPaths)].map((subPath) => ({ name, subPath }));
  });
  return folders.map((folder, index) => ({ ...folder, mountPath: `/slipway/folders/${index}`, readOnly: true }));
}

/** The Secrets, caches and further checkouts of a run. The helper sees only the caches that last, to hand them to the job's user. */
export function grantedVolumes({ secrets = [], caches = [], dir, layout }: RunSpec) {
  const volumes = new Map<string, V1Volume>();
  const mounts: V1VolumeMount[] = [];
  const helperMounts: V1VolumeMount[] = [];
  if (layout) {
    volumes.set("repos", { name: "repos", emptyDir: {} });
    mounts.push(...layoutMounts(layout));
    helperMounts.push({ name: "repos", mountPath: REPOS });
  }
  const roots = [...SHARED_MOUNTS, ...mounts];
  for (const [index, { name: secretName, mountPath, files, subPath, mode }] of secrets.entries()) {
    if (!mountPath) continue;
    const name = `secret-${index}`;
    const items = files && Object.entries(files).map(([path, key]) => ({ key, path }));
    volumes.set(name, {
      name,
      secret: { secretName, items, defaultMode: mode ? Number.parseInt(mode, 8) : undefined },
    });
    mounts.push({ name, mountPath: absolute(mountPath, dir), readOnly: true, subPath });
  }
  for (const [index, { path, claim, subPath }] of caches.entries()) {
    // A pod that lists one claim as two volumes may never start.
    const name = `cache-${claim ? caches.findIndex((cache) => cache.claim === claim) : index}`;
    volumes.set(name, claim ? { name, persistentVolumeClaim: { claimName: claim } } : { name, emptyDir: {} });
    mounts.push({ name, mountPath: absolute(path, dir), ...(claim && subPath ? { subPath } : {}) });
    if (claim && subPath) helperMounts.push({ name, mountPath: `${CACHES}/${index}`, subPath });
  }
  return { volumes: [...volumes.values()], mounts: [...mounts, ...foldersLeadingTo(mounts, roots)], helperMounts };
}

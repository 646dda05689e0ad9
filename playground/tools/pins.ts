/** Versions by package name. */
export type Pins = Record<string, string>;

/** Programs that are fetched from conda-forge only when PATH lacks them. */
export const EVERYDAY_PROGRAMS: Record<string, Pins> = {
  "redis-server": { "redis-server": "8.8.0" },
  helm: { "kubernetes-helm": "4.2.0" },
  kustomize: { kustomize: "5.8.1" },
  kubectl: { "kubernetes-client": "1.34.3" },
};

export const CLUSTER_FROM_CONDA: Pins = {
  "kubernetes-server": "1.34.3",
  "kubernetes-client": "1.34.3",
  etcd: "3.4.16",
  openssl: "3.5",
};

// Debian drops a package's old revisions at each point release, so these pin the upstream version alone.
export const CLUSTER_FROM_DEBIAN: Pins = {
  containerd: "1.6.20",
  runc: "1.1.5",
  "containernetworking-plugins": "1.1.1",
  "docker-registry": "2.8.2",
  iptables: "1.8.9",
  iproute2: "6.1.0",
};

const busybox = "1.35.0";
const make = "4.3";
export const TOOLBOX_FROM_DEBIAN: Pins = { busybox, git: "2.39.5", make };
export const BUILDER_FROM_DEBIAN: Pins = { busybox, buildah: "1.28.2", make };
export const LUA_FROM_DEBIAN: Pins = {
  busybox,
  "lua5.4": "5.4.4",
  "lua-socket": "3.1.0",
  "lua-sec": "1.2.0",
  "lua-cjson": "2.1.0",
};

export const PROXY_FROM_DEBIAN: Pins = { busybox, nginx: "1.22.1" };

/** `rclone serve s3` is the bucket that results are tested on. */
export const S3_SERVER_FROM_CONDA: Pins = { rclone: "1.73.3" };

/** For `npm run test:deploy`: what makes a base image and builds on it, what goes into it, and Compose. */
export const IMAGE_BUILDERS_FROM_DEBIAN: Pins = { buildah: "1.28.2", mmdebstrap: "1.3.5" };
export const NODE_FROM_CONDA: Pins = { nodejs: "24.16.0" };
export const DEPLOY_FROM_CONDA: Pins = { micromamba: "2.9.0", "docker-compose": "5.5.1" };

/** For a machine with no conda client. */
export const REDIS_FROM_DEBIAN: Pins = { "redis-tools": "7.0.15" };

export const describePins = (pins: Pins): string =>
  Object.entries(pins)
    .map(([name, version]) => `${name} ${version}`)
    .join(", ");

// Named settings for a job's pod. The server's owner writes them, and a repository only picks one that it is granted.
import { z } from "zod";
import { clusterName, intFrom, listOf, mountPath, objectName, oneOf, section, text } from "./fields.ts";

/** As Kubernetes has it. The API server judges the rest. */
const verbatim = z.record(z.string(), z.unknown());

/** Slipway masks a job's `secrets` in its log, and couldn't mask a Secret that came another way. */
const holdsNoSecret = (value: unknown) => !/"secret(KeyRef)?":/.test(JSON.stringify(value));
const NO_SECRET = "can't hold a Secret: grant it in `secrets`, so that logs are masked";

const volume = z
  .looseObject({
    mountPath,
    readOnly: z.boolean().optional(),
    subPath: text.optional(),
    mountPropagation: text.optional(),
  })
  .refine(holdsNoSecret, NO_SECRET)
  .refine(
    ({ mountPath, readOnly, subPath, mountPropagation, ...source }) => Object.keys(source).length === 1,
    "must have one source beside `mountPath`, such as `hostPath` or `emptyDir`",
  );

/** Keys of Kubernetes' PodSpec, which go into the pod as they are. */
export const podSpecKeys = {
  nodeSelector: z.record(z.string(), z.string()).optional(),
  tolerations: z.array(verbatim).optional(),
  affinity: verbatim.optional(),
  topologySpreadConstraints: z.array(verbatim).optional(),
  priorityClassName: objectName.optional(),
  schedulerName: objectName.optional(),
  runtimeClassName: objectName.optional(),
  serviceAccountName: objectName.optional(),
  automountServiceAccountToken: z.boolean().optional(),
  dnsPolicy: oneOf(["ClusterFirst", "ClusterFirstWithHostNet", "Default", "None"]).optional(),
  dnsConfig: verbatim.optional(),
  hostAliases: z.array(verbatim).optional(),
  hostNetwork: z.boolean().optional(),
  hostPID: z.boolean().optional(),
  hostIPC: z.boolean().optional(),
  hostUsers: z.boolean().optional(),
};

export const podProfile = section({
  cluster: clusterName.optional(),
  /** Of the pod. Those by which Slipway knows its pods can't be changed. */
  labels: z.record(z.string(), z.string()).optional(),
  annotations: z.record(z.string(), z.string()).optional(),
  privileged: z.boolean().optional(),
  user: intFrom(0).optional(),
  /** Of the job's container, and of the pod. Both are laid over Slipway's. */
  securityContext: verbatim.optional(),
  podSecurityContext: verbatim.optional(),
  volumes: z.array(volume).optional(),
  /** For values that only the cluster knows. */
  env: z.array(z.looseObject({ name: text }).refine(holdsNoSecret, NO_SECRET)).optional(),
  imagePullSecrets: listOf(objectName).optional(),
  imagePullPolicy: oneOf(["Always", "IfNotPresent", "Never"]).optional(),
  /** A NetworkPolicy's rules, beside those of every job. */
  egress: z.array(verbatim).optional(),
  ...podSpecKeys,
});

export type PodProfile = z.infer<typeof podProfile>;

// Lays a pod profile over the pod that a job would otherwise get.
import type { V1Container, V1PodSpec } from "@kubernetes/client-node";
import type { PodProfile } from "../../config/pod-profiles.ts";

/** Only the job's container gets the profile's privileges, volumes and variables. */
export function withProfile(pod: V1PodSpec, jobContainer: string, profile: PodProfile = {}): V1PodSpec {
  const { cluster, egress, labels, annotations, privileged, user, securityContext, podSecurityContext, ...rest } =
    profile;
  const { volumes = [], env = [], imagePullSecrets, imagePullPolicy, ...podKeys } = rest;
  const split = volumes.map(({ mountPath, readOnly, subPath, mountPropagation, ...source }, index) => {
    const name = `profile-${index}`;
    return { volume: { name, ...source }, mount: { name, mountPath, readOnly, subPath, mountPropagation } };
  });
  const fit = (container: V1Container): V1Container => ({
    ...container,
    ...(imagePullPolicy && { imagePullPolicy }),
    env: [...env.filter(({ name }) => !container.env?.some((own) => own.name === name)), ...(container.env ?? [])],
    volumeMounts: [...(container.volumeMounts ?? []), ...split.map(({ mount }) => mount)],
    securityContext: {
      // Kubernetes refuses a privileged container that may not escalate.
      ...(privileged || securityContext?.privileged ? { privileged: true } : container.securityContext),
      ...(user !== undefined && { runAsUser: user }),
      ...securityContext,
    },
  });
  return {
    ...pod,
    // Unset, the account itself says whether its token is mounted.
    ...(profile.serviceAccountName && { automountServiceAccountToken: undefined }),
    ...(podKeys as Partial<V1PodSpec>),
    ...(imagePullSecrets && { imagePullSecrets: imagePullSecrets.map((name) => ({ name })) }),
    securityContext: { ...pod.securityContext, ...podSecurityContext },
    containers: pod.containers.map((container) => (container.name === jobContainer ? fit(container) : container)),
    volumes: [...(pod.volumes ?? []), ...split.map(({ volume }) => volume)],
  };
}

// The kubeconfig that someone with write access can download for a pull request's throwaway cluster.
import { isShadowed } from "../../../policy/shadow.ts";
import { answerKubeconfig, type KubeconfigAnswer, type KubeconfigRequest } from "../../../store/kubeconfigs.ts";
import type { Services } from "../../shared/services.ts";
import { endpointOf, kubeconfigOf, tokenFor } from "./access.ts";
import { findThrowaway, hostOf, stagingClaim } from "./claim.ts";
import { guestOf } from "./guest.ts";

const HOUR_SECONDS = 3600;
const LOCAL_PORT = 8443;

const PORT_FORWARD = [
  { apiGroups: [""], resources: ["services", "pods"], verbs: ["get", "list"] },
  { apiGroups: [""], resources: ["pods/portforward"], verbs: ["get", "create"] },
];

const IN_SHADOW = {
  cause: "This repository is in shadow mode, and issuing a login would write to its cluster.",
  remedy: "The server's owner can take it out of `SLIPWAY_SHADOW`.",
};

async function kubeconfigFor(services: Services, { pull }: KubeconfigRequest): Promise<KubeconfigAnswer> {
  const { settings, pulls } = services;
  if (isShadowed(settings, pull)) return { problem: IN_SHADOW };
  const [throwaway, status] = await Promise.all([
    findThrowaway(services, stagingClaim(pull)),
    pulls.stagingStatus(pull),
  ]);
  const guest = throwaway?.phase === "ready" && (await guestOf(hostOf(services), throwaway));
  if (!guest || !status || !("namespace" in status))
    return {
      problem: {
        cause: "This pull request has no throwaway cluster that is up.",
        remedy: "`/deploy-staging` makes one.",
      },
    };
  const [endpoint, token] = await Promise.all([endpointOf(guest), tokenFor(guest, [], HOUR_SECONDS)]);
  const namespace = ("runsIn" in status && status.runsIn?.[0]) || status.namespace;
  const staging = { name: "staging", endpoint, token, namespace };
  const { service } = throwaway.origin;
  if (!service) return { kubeconfig: kubeconfigOf([staging]) };

  const host = hostOf(services);
  const own = await endpointOf(host);
  const { hostUrl } = settings.throwaway;
  const forwarded = {
    ...endpoint,
    server: `https://127.0.0.1:${LOCAL_PORT}`,
    "tls-server-name": new URL(endpoint.server).hostname,
  };
  const way = {
    name: "host",
    endpoint: hostUrl ? { ...own, server: hostUrl, "tls-server-name": undefined } : own,
    token: await tokenFor(host, [throwaway.name], HOUR_SECONDS, PORT_FORWARD),
    namespace: throwaway.name,
  };
  const first = `# First run, with this file as KUBECONFIG:\n#   kubectl --context host port-forward service/${service.name} ${LOCAL_PORT}:${service.port}\n`;
  return { kubeconfig: first + kubeconfigOf([{ ...staging, endpoint: forwarded }, way]) };
}

/** The web process has checked who asks. */
export async function issueKubeconfig(services: Services, request: KubeconfigRequest): Promise<void> {
  const { redis, settings, log } = services;
  const about = { login: request.login, pull: `${request.pull.owner}/${request.pull.repo}#${request.pull.number}` };
  const answer = await kubeconfigFor(services, request).catch((error: unknown) => {
    log.warn({ err: error, ...about }, "Can't issue a kubeconfig");
    return {
      problem: { cause: "Its cluster didn't issue a token.", remedy: "Try again; the server's log has the reason." },
    };
  });
  if ("kubeconfig" in answer) log.info(about, "Issued a kubeconfig");
  await answerKubeconfig(redis, settings.github.privateKey, request.id, answer);
}

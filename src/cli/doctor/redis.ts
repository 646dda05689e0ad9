import { isIPv6 } from "node:net";
import { Redis, ReplyError } from "ioredis";
import { parseRedisUrl, type RedisAddress, SENTINEL_FORM } from "../../config/redis-url.ts";
import { messageOf, type Problem } from "../../lib/problem.ts";
import { redisOptions } from "../../store/connection.ts";
import { refusalIn } from "../../store/refusals.ts";
import { isOlder, OLDEST_REDIS } from "./machine.ts";
import { type Check, checked, failed, failure, warning } from "./report.ts";

const TIMEOUT_MS = 5000;

export const ONE_TRY = {
  lazyConnect: true,
  enableReadyCheck: false,
  failoverDetector: false,
  retryStrategy: () => null,
  sentinelRetryStrategy: () => null,
  connectTimeout: TIMEOUT_MS,
  commandTimeout: TIMEOUT_MS,
};

/** The fields of INFO, `appendfsync`, and the `writeError` that a write got. A managed Redis may withhold any. */
type RedisFacts = Record<string, string | undefined>;

export function judgeRedis(facts: RedisFacts, viaSentinel = false): Check {
  const { redis_version: version, maxmemory_policy: policy, aof_enabled: aof, appendfsync, writeError } = facts;
  if ((facts.server_mode ?? facts.redis_mode) === "sentinel")
    return failed("redis", {
      cause: "REDIS_URL names a Sentinel as if it were Redis.",
      remedy: `Write ${SENTINEL_FORM}.`,
    });

  // Valkey's `redis_version` is the Redis version that it forked from.
  const server = facts.valkey_version ? `Valkey ${facts.valkey_version}` : `Redis ${version}`;
  const isNoPrimary = facts.role === "slave" || facts.cluster_enabled === "1";
  const unknown = (what: string, wanted: string) =>
    warning(`Redis won't tell ${what}.`, `Check with its provider that it has \`${wanted}\`.`);
  const summary = `${server}${viaSentinel ? ", found through Sentinel," : ""} takes writes, syncs each and evicts nothing.`;
  return checked("redis", summary, [
    version !== undefined &&
      isOlder(version, OLDEST_REDIS) &&
      failure(`Redis ${version} is too old.`, `Use Redis ${OLDEST_REDIS} or later.`),
    isNoPrimary &&
      failure(
        "REDIS_URL leads to a replica or a Redis Cluster.",
        `Set it to a single primary, or to ${SENTINEL_FORM}.`,
      ),
    !isNoPrimary &&
      writeError !== undefined &&
      failure(
        `Redis refuses writes: ${writeError.split(/\.(?: |$)/)[0]}.`,
        refusalIn(writeError)?.remedy ?? "Let REDIS_URL's user write the keys `slipway:*`.",
      ),
    policy === undefined
      ? unknown("its eviction policy", "maxmemory-policy noeviction")
      : policy !== "noeviction" &&
        failure(`Redis may evict Slipway's state, by \`${policy}\`.`, "Set `maxmemory-policy noeviction`."),
    aof === undefined && unknown("whether it keeps its data", "appendonly yes"),
    aof === "0" &&
      failure(
        "Redis has no append-only file, so a restart loses acknowledged webhooks and consent.",
        "Set `appendonly yes` and `appendfsync always`.",
      ),
    facts.aof_last_write_status === "err" &&
      failure("Redis can't write to its disk.", "See its log, and free some space."),
    aof === "1" &&
      (appendfsync === undefined
        ? unknown("how often it syncs", "appendfsync always")
        : appendfsync !== "always" &&
          warning(
            `With \`appendfsync ${appendfsync}\`, a crash loses the latest webhooks.`,
            "Set `appendfsync always`.",
          )),
  ]);
}

function unusable({ hosts, sentinel }: RedisAddress, error: unknown, atSentinel: boolean): Problem {
  const said = messageOf(error).replace(/^failed to connect to sentinel \S+ because /, "");
  const why = said.split(", with args")[0]?.replace(/\.$/, "") || "no answer";
  const where = hosts.map(({ host, port }) => `${isIPv6(host) ? `[${host}]` : host}:${port}`).join(", ");
  const remedy = (otherwise: string) =>
    /certificate/i.test(why)
      ? "Give it a certificate for the name or address that it is reached by, and a private CA in NODE_EXTRA_CA_CERTS."
      : otherwise;
  if (!atSentinel) {
    const which = sentinel ? "The primary that the Sentinels name" : `Redis at ${where}`;
    return {
      cause: `${which} can't be used: ${why}.`,
      remedy: remedy("Start it, or correct REDIS_URL and the password in it."),
    };
  }
  if (/No such master|invalid reply: null/.test(why)) {
    return {
      cause: `The Sentinels at ${where} know no primary called \`${sentinel?.name}\`.`,
      remedy: "After the hosts in REDIS_URL, put the name from their `sentinel monitor`.",
    };
  }
  return {
    cause: `No Sentinel at ${where} can be used: ${why}.`,
    remedy: remedy("Start them, or correct the hosts and `sentinel_password` in REDIS_URL."),
  };
}

export async function checkRedis(url: string): Promise<Check> {
  const address = parseRedisUrl(url);
  const redis = new Redis({
    ...redisOptions(url),
    ...ONE_TRY,
  });
  // `connect()` rejects only with "connection closed", so keep the first error event.
  let reason: unknown;
  redis.on("error", (error) => {
    reason ??= error;
  });
  const ofSentinels: Error[] = [];
  redis.on("sentinelError", (error: Error) => ofSentinels.push(error));
  try {
    await redis.connect();
    // Tests write access without writing: XX skips a key that doesn't exist.
    const writeError = await redis.set("slipway:never-set", "", "XX").then(
      () => undefined,
      (error: Error) =>
        error instanceof ReplyError && !/^NOAUTH/.test(error.message) ? error.message : Promise.reject(error),
    );
    if (reason) throw reason;
    const info = await redis.info().catch(() => "");
    const config = await redis.config("GET", "appendfsync").catch(() => []);
    const fields = Object.fromEntries(info.split("\r\n").map((line) => line.split(":")));
    // The reply is a list or a map, depending on the protocol version.
    const appendfsync = Object.values(config ?? [])
      .map(String)
      .at(-1);
    return judgeRedis({ ...fields, appendfsync, writeError }, Boolean(address.sentinel));
  } catch (error) {
    const atSentinel = /^All sentinels/.test(messageOf(error));
    // The error of a Sentinel that answered says more than that of a Sentinel that is down.
    const telling =
      ofSentinels.find(({ message }) => !/Connection is closed/.test(message)) ?? "no connection could be made";
    return failed("redis", unusable(address, atSentinel ? telling : (reason ?? error), atSentinel));
  } finally {
    redis.disconnect();
  }
}

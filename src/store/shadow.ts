// When each repository was in shadow mode, and what Slipway noted there for its page.
import type { RepoRef } from "../lib/pull-ref.ts";
import type { Deed, Disagreement, ShadowPeriod } from "../policy/shadow.ts";
import { encode, Store } from "./store.ts";

/** Of each list, for each repository. */
export const MAX_ENTRIES = 500;
const KEEP_SECONDS = 90 * 86_400;

const key = (part: string, { repoId }: RepoRef) => `slipway:shadow-${part}:${repoId}`;

// A hash of the entries, and a sorted set that says which is the oldest.
const NOTE = `
for index = 4, #ARGV, 2 do
  if redis.call(ARGV[1], KEYS[1], ARGV[index], ARGV[index + 1]) == 1 or ARGV[1] == "HSET" then
    local newest = redis.call("ZRANGE", KEYS[2], -1, -1, "WITHSCORES")[2]
    redis.call("ZADD", KEYS[2], (newest or 0) + 1, ARGV[index])
  end
end
for _, id in ipairs(redis.call("ZRANGE", KEYS[2], 0, -ARGV[2] - 1)) do
  redis.call("HDEL", KEYS[1], id)
  redis.call("ZREM", KEYS[2], id)
end
for _, name in ipairs(KEYS) do redis.call("EXPIRE", name, ARGV[3]) end`;

export class ShadowStore extends Store {
  period(repo: RepoRef): Promise<ShadowPeriod | undefined> {
    return this.read(key("period", repo));
  }

  async savePeriod(repo: RepoRef, period: ShadowPeriod): Promise<void> {
    await this.redis.set(key("period", repo), encode(period));
  }

  /** A deed that is known keeps its time. */
  noteDeeds(repo: RepoRef, deeds: Deed[]): Promise<void> {
    return this.#note("deeds", "HSETNX", repo, deeds);
  }

  /** A disagreement that is known is brought up to date. */
  noteDisagreements(repo: RepoRef, disagreements: Disagreement[]): Promise<void> {
    return this.#note("disagreements", "HSET", repo, disagreements);
  }

  deeds(repo: RepoRef): Promise<Deed[]> {
    return this.#newestFirst("deeds", repo);
  }

  disagreements(repo: RepoRef): Promise<Disagreement[]> {
    return this.#newestFirst("disagreements", repo);
  }

  async #note(list: string, command: "HSET" | "HSETNX", repo: RepoRef, entries: { id: string }[]): Promise<void> {
    if (entries.length === 0) return;
    const keys = [key(list, repo), key(`${list}-order`, repo)];
    const fields = entries.slice(-MAX_ENTRIES).flatMap((entry) => [entry.id, encode(entry)]);
    await this.redis.eval(NOTE, 2, ...keys, command, MAX_ENTRIES, KEEP_SECONDS, ...fields);
  }

  async #newestFirst<Entry extends { id: string }>(list: string, repo: RepoRef): Promise<Entry[]> {
    const [entries, order] = await Promise.all([
      this.readFields<Entry>(key(list, repo)),
      this.redis.zrevrange(key(`${list}-order`, repo), 0, -1),
    ]);
    const byId = new Map(entries.map((entry) => [entry.id, entry]));
    return order.flatMap((id) => byId.get(id) ?? []);
  }
}

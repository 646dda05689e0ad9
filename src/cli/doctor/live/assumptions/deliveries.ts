// What the sweep needs of GitHub's list of webhook deliveries.
import { listDeliveries, redeliver } from "../../../../github/deliveries.ts";
import { plural } from "../../../../lib/text/words.ts";
import { type Assumption, held, heldIf, notHeld, notSettled, shared } from "../assumption.ts";
import type { Lab } from "../lab.ts";

const NONE = "GitHub listed no new delivery for the repository. The App's webhook may be off.";

const list = async ({ installation }: Lab) => (await listDeliveries(installation.github, undefined)).deliveries;

/** A delivery can take this long, so those that are closer together may be listed in either order. */
const SLOWEST_SECONDS = 30;

type Listed = { id: string; at: number };

/** Those of `page` whose id is below that of a clearly older one, or that are `later` than `top` and yet below it. */
export function outOfOrder(page: Listed[], later: Listed[], top: Listed): Listed[] {
  const isBelow = (one: Listed, other: Listed) => BigInt(one.id) < BigInt(other.id);
  return page.filter(
    (each) =>
      (later.includes(each) && isBelow(each, top)) ||
      page.some((other) => other.at < each.at - SLOWEST_SECONDS && isBelow(each, other)),
  );
}

/** The delivery that was at the top of the list, and those that came after a new branch. `own` is this repository's. */
const delivered = shared(async (lab) => {
  const earlier = await lab.until(async () => {
    const [top, ...rest] = await list(lab);
    return top && { top, ids: new Set([top, ...rest].map(({ id }) => id)) };
  });
  if (!earlier) return undefined;
  await lab.addBranch("webhook", "root");
  return lab.until(async () => {
    const page = await list(lab);
    const later = page.filter(({ id }) => !earlier.ids.has(id));
    const own = later.find(({ repoId, isRedelivery }) => repoId === lab.repository.id && !isRedelivery);
    return own && { top: earlier.top, page, later, own };
  });
});

export const DELIVERIES: Assumption[] = [
  {
    id: "delivery-ids",
    claim: "A webhook delivery that is listed later has a higher id.",
    matters: "The sweep looks for failed deliveries only above the newest id that it has seen.",
    async settle(lab) {
      const seen = await delivered(lab);
      if (!seen) return notSettled(NONE);
      const { page, later, top } = seen;
      const lower = outOfOrder(page, later, top).length;
      return heldIf(
        lower === 0,
        `Of the latest ${plural(page.length, "id")}, ${lower || "none"} fell below an earlier one.`,
      );
    },
  },
  {
    id: "redelivery",
    claim: "A webhook can be delivered again, and keeps its GUID.",
    matters: "The sweep asks for failed webhooks again, and tells by the GUID that one has arrived.",
    async settle(lab) {
      const { own } = (await delivered(lab)) ?? {};
      if (!own) return notSettled(NONE);
      await lab.manners.pace.write(() => redeliver(lab.installation.github, own.id), lab.manners.signal);
      return (await lab.until(async () =>
        (await list(lab)).some((each) => each.isRedelivery && each.guid === own.guid),
      ))
        ? held("It was listed as a redelivery, under the same GUID.")
        : notHeld(`After ${lab.patience}, no redelivery was listed under its GUID.`);
    },
  },
];

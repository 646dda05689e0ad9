// What the sweep needs of GitHub's list of webhook deliveries.
import { listDeliveries, redeliver } from "../../../../github/deliveries.ts";
import { plural } from "../../../../lib/text/words.ts";
import { type Assumption, held, heldIf, notHeld, notSettled, shared } from "../assumption.ts";
import type { Lab } from "../lab.ts";

const NONE = "GitHub listed no new delivery for the repository. The App's webhook may be off.";

const list = async ({ installation }: Lab) => (await listDeliveries(installation.github, undefined)).deliveries;

/** The delivery that was at the top of the list, and those that came after a new branch. `own` is this repository's. */
const delivered = shared(async (lab) => {
  const earlier = await lab.until(async () => {
    const [top, ...rest] = await list(lab);
    return top && { top, ids: new Set([top, ...rest].map(({ id }) => id)) };
  });
  if (!earlier) return undefined;
  await lab.addBranch("webhook", "root");
  return lab.until(async () => {
    const later = (await list(lab)).filter(({ id }) => !earlier.ids.has(id));
    const own = later.find(({ repoId, isRedelivery }) => repoId === lab.repository.id && !isRedelivery);
    return own && { top: earlier.top, later, own };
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
      const lower = seen.later.filter(({ id }) => BigInt(id) <= BigInt(seen.top.id)).length;
      return heldIf(
        lower === 0,
        `Of ${plural(seen.later.length, "new id")}, ${lower || "none"} fell below the newest before.`,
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

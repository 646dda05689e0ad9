import { z } from "zod";
import { QUOTA_SPENT, secondaryLimit } from "./allowances.ts";
import { ApiError } from "./errors.ts";
import type { Lag } from "./model.ts";
import { taps } from "./taps.ts";

const times = z.int().positive().optional();
const calls = { method: z.string().optional(), path: z.string().optional(), body: z.string().optional() };
const laggard = z.enum(["pulls", "tokens", "checks"]);
const faultSchema = z.discriminatedUnion("kind", [
  z.strictObject({
    kind: z.literal("error"),
    status: z.int().min(400).max(599),
    ...calls,
    afterWrite: z.boolean().optional(),
    message: z.string().optional(),
    times,
  }),
  z.strictObject({ kind: z.literal("stall"), ...calls, times }),
  z.strictObject({ kind: z.literal("limits"), quota: z.int().positive().optional(), times: z.undefined().optional() }),
  z.strictObject({ kind: z.literal("lag"), of: laggard, ms: z.number().nonnegative(), times }),
  z.strictObject({
    kind: z.literal("rate-limit"),
    type: z.enum(["primary", "secondary"]),
    seconds: z.number().positive().max(86_400),
    times,
  }),
  z.strictObject({
    kind: z.literal("webhook"),
    effect: z.enum(["drop", "double", "reorder", "hold"]),
    event: z.string().optional(),
    times,
  }),
]);

type Fault = z.infer<typeof faultSchema> & { endsAt?: number };

export interface Injected {
  error: ApiError;
  headers: Record<string, string>;
  /** The call takes effect, and only its answer is lost. */
  afterWrite: boolean;
}

interface Asked {
  method: string;
  path: string;
  body: string;
}

const hits = (fault: Partial<Asked>, { method, path, body }: Asked): boolean =>
  (fault.method ?? method).toUpperCase() === method &&
  path.includes(fault.path ?? "") &&
  body.includes(fault.body ?? "");

function nameOf(fault: Fault): string {
  if (fault.kind === "error") return `${fault.status}${fault.afterWrite ? " after the write" : ""}`;
  if (fault.kind === "rate-limit") return `${fault.type} rate limit`;
  if (fault.kind === "lag") return `lag of ${fault.of}`;
  return fault.kind === "webhook" ? `webhook ${fault.effect}` : fault.kind;
}

/** Faults in the order given. One without `times` lasts until it is cleared, or its `seconds` pass. */
export class Faults {
  active: Fault[] = [];
  /** Lets each stalled call go on. */
  readonly stalled: (() => void)[] = [];
  readonly #lags: Lag[] = [];

  add(input: unknown): void {
    const parsed = Array.isArray(input) ? z.array(faultSchema).safeParse(input) : faultSchema.safeParse(input);
    if (!parsed.success) throw new ApiError(400, `Not a fault:\n${z.prettifyError(parsed.error)}`);
    this.active.push(...[parsed.data].flat());
  }

  clear(): void {
    this.active = [];
    for (const lag of this.#lags.splice(0)) lag.until = 0;
    for (const release of this.stalled.splice(0)) release();
  }

  /** Resolves when the call may go on. */
  async stall(asked: Asked): Promise<void> {
    if (this.#take((it) => it.kind === "stall" && hits(it, asked)))
      await new Promise<void>((resolve) => this.stalled.push(resolve));
  }

  /** Set while GitHub's own limits are enforced. */
  limits(): { quota?: number } | undefined {
    return this.active.find((fault) => fault.kind === "limits");
  }

  forCall(asked: Asked): Injected | undefined {
    const fault = this.#take((it) => (it.kind === "error" ? hits(it, asked) : it.kind === "rate-limit"));
    if (fault?.kind === "error")
      return {
        error: new ApiError(fault.status, fault.message ?? "Injected fault"),
        headers: {},
        afterWrite: fault.afterWrite ?? false,
      };
    if (fault?.kind !== "rate-limit") return undefined;
    fault.endsAt ??= Date.now() + fault.seconds * 1000;
    return fault.type === "primary"
      ? {
          error: new ApiError(403, QUOTA_SPENT),
          headers: {
            "x-ratelimit-remaining": "0",
            "x-ratelimit-used": "5000",
            "x-ratelimit-reset": String(Math.ceil(fault.endsAt / 1000)),
          },
          afterWrite: false,
        }
      : secondaryLimit(fault.endsAt - Date.now());
  }

  /** The lag of something that is new now. */
  lag(of: z.infer<typeof laggard>): Lag | undefined {
    const fault = this.#take((it) => it.kind === "lag" && it.of === of);
    if (fault?.kind !== "lag") return undefined;
    const lag = { until: Date.now() + fault.ms };
    this.#lags.push(lag);
    return lag;
  }

  forWebhook(event: string, action: string | null) {
    const fault = this.#take(
      (it) => it.kind === "webhook" && [undefined, event, `${event}.${action}`].includes(it.event),
    );
    return fault?.kind === "webhook" ? fault.effect : undefined;
  }

  #take(applies: (fault: Fault) => boolean): Fault | undefined {
    this.active = this.active.filter((fault) => fault.times !== 0 && (fault.endsAt ?? Infinity) > Date.now());
    const fault = this.active.find(applies);
    if (fault?.times) fault.times--;
    if (fault) taps.emit("fault", nameOf(fault));
    return fault;
  }
}

import { onTestFinished } from "vitest";

function shiftDate(byMs) {
  const real = Date;
  const now = () => real.now() + byMs;
  globalThis.Date = new Proxy(real, {
    construct: (target, args, made) => Reflect.construct(target, args.length > 0 ? args : [now()], made),
    get: (target, name) => (name === "now" ? now : target[name]),
  });
}

/** Has this process's clock run on from that time until the test ends. Gives the environment that does so for a child. */
export function runClockFrom(atMs) {
  const [real, byMs] = [Date, atMs - Date.now()];
  shiftDate(byMs);
  onTestFinished(() => {
    globalThis.Date = real;
  });
  return { NODE_OPTIONS: `--import=data:text/javascript,${encodeURIComponent(`(${shiftDate})(${byMs})`)}` };
}

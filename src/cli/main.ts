#!/usr/bin/env node
import { readFileSync } from "node:fs";
import { CommanderError } from "@commander-js/extra-typings";
import { ProblemError } from "../lib/problem.ts";
import {
  configCheck,
  doctor,
  EXIT,
  explain,
  importProw,
  init,
  notes,
  review,
  serve,
  setup,
  slipway,
} from "./command-line.ts";
import { startSmall } from "./heap.ts";

/** Loads on demand, so that a quick command doesn't wait for the server's libraries. */
const lazily =
  <Args extends unknown[]>(load: () => Promise<{ run: (...args: Args) => Promise<number> }>) =>
  async (...args: Args) => {
    process.exitCode = await (await load()).run(...args);
  };

const inCheckout =
  <Args extends unknown[]>(action: (...args: Args) => Promise<void>) =>
  (...args: Args) =>
    action(...args).catch(async (error: unknown) => {
      throw (await import("../git/checkout.ts")).asDamage(error);
    });

serve.hook("preAction", startSmall).action(lazily(() => import("./serve.ts")));
setup.action(lazily(() => import("./setup/index.ts")));
init.action(inCheckout(lazily(() => import("./init/index.ts"))));
doctor.action(lazily(() => import("./doctor/index.ts")));
configCheck.action(lazily(() => import("./config-check.ts")));
review.action(inCheckout(lazily(() => import("./review.ts"))));
notes.action(inCheckout(lazily(() => import("./notes.ts"))));
explain.action(inCheckout(lazily(() => import("./explain.ts"))));
importProw.action(lazily(() => import("./import/index.ts")));

slipway.version(JSON.parse(readFileSync(new URL("../../package.json", import.meta.url), "utf8")).version, "--version");

await slipway.parseAsync().catch((error: unknown) => {
  // Commander throws once it has printed its own error, the help or the version.
  const isPrinted = error instanceof CommanderError;
  if (!isPrinted) console.error(error instanceof ProblemError ? error.message : error);
  process.exitCode = isPrinted && error.exitCode === 0 ? EXIT.ok : EXIT.cannotRun;
});
// Pipe writes are asynchronous. Exit once they drain, so that no library's timer keeps the process alive.
process.stdout.write("", () => process.stderr.write("", () => process.exit()));

import { randomBytes } from "node:crypto";
import { hostname } from "node:os";
import { ProblemError } from "../../lib/problem.ts";
import { EXIT, type Options, type setup } from "../command-line.ts";
import { credentialsPath, prepareToStore, storeCredentials } from "./credentials.ts";
import { runFlow } from "./flow.ts";
import { readAppFile } from "./manifest.ts";
import { planSetup } from "./plan.ts";

export async function run(choices: Options<typeof setup>): Promise<number> {
  const [port, force] = [choices.port ?? "0", Boolean(choices.force)];
  if (!/^\d+$/.test(port) || Number(port) > 65_535) {
    throw new ProblemError({ cause: "--port is not valid.", remedy: "Set it to a port number." });
  }
  const plan = planSetup(readAppFile(), choices, process.env, randomBytes(16).toString("hex"));
  const file = credentialsPath(process.env);
  await prepareToStore(file, force);

  const app = await runFlow({
    plan,
    port: Number(port),
    store: ({ credentials }) => storeCredentials(file, { ...credentials, ...plan.settings }, force),
    onSetback: (message) => console.error(message),
    onListening: ({ href, port }) =>
      console.log(`Open this address in a browser that is signed in to ${new URL(plan.formUrl).host}:

  ${href}

If the browser is on another machine, first run this there:

  ssh -N -L ${port}:127.0.0.1:${port} ${hostname()}
`),
  });

  console.log(`Created ${app.name}. Its credentials are in ${file}, which only you can read.

Next, from this folder:
  1. Run: slipway serve
  2. Install the App: ${app.installUrl}
  3. Run: slipway doctor`);
  if (choices.shadow) {
    console.log(
      "\nThe App can only read, so that file sets SLIPWAY_SHADOW=*: Slipway watches, and each repository's Shadow page\nshows what it would do. `slipway doctor` says how to leave shadow mode.",
    );
  }
  if (plan.settings.WEBHOOK_PROXY_URL) {
    console.log(
      "\nAnyone with the smee channel's address can read its events. Those sent while Slipway is off are lost.",
    );
  }
  if (!app.credentials.WEBHOOK_SECRET) {
    console.error("\nGitHub made no webhook secret. Set one on the App's settings page, and as WEBHOOK_SECRET.");
  }
  const overriding = Object.entries({ ...app.credentials, ...plan.settings, PRIVATE_KEY_PATH: undefined })
    .filter(([name, value]) => process.env[name] && process.env[name] !== value)
    .map(([name]) => name);
  if (overriding.length > 0) console.error(`\nThe environment wins over that file, so: unset ${overriding.join(" ")}`);
  return EXIT.ok;
}

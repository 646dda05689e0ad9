// The subcommands, with their options and help. `main.ts` gives each its action.
import { Command } from "@commander-js/extra-typings";
import { CONFIG_PATH } from "../config/location.ts";
import { type Problem, ProblemError } from "../lib/problem.ts";

export const EXIT = { ok: 0, findings: 1, cannotRun: 2 } as const;

const ROLES = ["all", "web", "worker"] as const;
export type ServerRole = (typeof ROLES)[number];

function readRole(text: string): ServerRole {
  const role = ROLES.find((each) => each === text);
  if (!role) throw new ProblemError({ cause: `--role can't be "${text}".`, remedy: "Use all, web or worker." });
  return role;
}

export const needsSharedRedis = (role: ServerRole): Problem => ({
  cause: `REDIS_URL is not set, and --role ${role} needs it.`,
  remedy: "Set it to a Redis that both roles share.",
});

/** Lists a command with its only subcommand, as in `config check`. */
const subcommandTerm = (command: Command) => [command, ...command.commands].map((each) => each.name()).join(" ");

export const slipway = new Command("slipway")
  .configureHelp({ subcommandTerm })
  .enablePositionalOptions()
  .helpCommand(false)
  .showHelpAfterError()
  .exitOverride()
  // Commander would take the `--force` of `--name --force` for the name.
  .hook("preAction", (_, command) => {
    for (const option of command.options) {
      if (option.required && String(command.getOptionValue(option.attributeName())).startsWith("--"))
        command.error(`error: option '${option.flags}' argument missing`);
    }
  });

function subcommand(words: string, summary: string, about: string) {
  let command = slipway;
  for (const word of words.split(" ")) command = command.command(word).summary(summary).helpCommand(false);
  return command.addHelpText("after", `\n${about}`).showHelpAfterError(`See \`slipway ${words} --help\`.`);
}

export const serve = subcommand(
  "serve",
  "Run the bot",
  `Runs Slipway until SIGTERM or SIGINT. The web role takes webhooks, the worker role
does the work, and the default is both. Separate roles need a shared REDIS_URL.

Settings come from the environment, and then from the file that \`slipway setup\`
left in the data folder. These are required:
  APP_ID, WEBHOOK_SECRET, and PRIVATE_KEY or PRIVATE_KEY_PATH
The others are in docs/operating/server.md.`,
).option("--role <ROLE>", "all, web or worker", readRole, "all");

export const setup = subcommand(
  "setup",
  "Create the GitHub App",
  `Creates a private GitHub App in your browser, and stores its credentials in the
data folder, where \`slipway serve\` and \`slipway doctor\` find them.

Exits 0 once the credentials are stored, and 2 when it can't run.`,
)
  .usage("(--url URL | --smee) [options]")
  .option("--url <URL>", "Slipway's public address. Default: SLIPWAY_PUBLIC_URL")
  .option("--smee", "Take webhooks through a new smee.io channel, for a laptop")
  .option("--smee-url <URL>", "Or through this channel. Default: WEBHOOK_PROXY_URL")
  .option("--org <NAME>", "The organisation that owns the App. Default: your account")
  .option("--name <NAME>", "The App's name, which must be free on that GitHub")
  .option("--shadow", "An App that can only read, to watch beside another bot")
  .option("--ghe-host <HOST>", "A GitHub Enterprise Server, or NAME.ghe.com. Default: GHE_HOST")
  .option("--ghe-protocol <NAME>", "https or http. Default: GHE_PROTOCOL, or https")
  .option("--port <PORT>", "Where setup's own page is served. Default: a free port")
  .option("--force", "Replace stored credentials, keeping a copy of them");

export const init = subcommand(
  "init",
  "Write a first configuration for a checkout",
  `Looks at the checkout in DIR, by default this folder, and writes ${CONFIG_PATH},
with its JSON Schema beside it for editors. Then it says what is left to fill in,
and what the server's owner must grant. It runs none of the repository's code,
and fetches only the dependencies that a chart has locked.

Exits 0, or 2 when it can't run or the file is already there.`,
)
  .argument("[DIR]")
  .option("--print", "Write nothing: print the file, and the rest on standard error")
  .option("--force", "Replace the files if they are there")
  .option("--json", "Print file, written, config, todo and grants as JSON")
  .option("--schema", "Only print the JSON Schema");

export const doctor = subcommand(
  "doctor",
  "Check that a server has all that it needs",
  `Checks what \`slipway serve\` would find here: its settings, the App on GitHub and
its recent webhooks, Redis, the programs, the data folder and its rights on each
cluster. It runs one Job, and two pods that show whether network policies are
enforced, and removes them again. Every problem comes with its fix. It prints no
secret, and is safe beside a running server.

Exits 0 when no check fails, 1 when one does, and 2 when it can't run.

With --live, it instead tries what Slipway assumes of GitHub, on branches and pull
requests of its own in a scratch repository, and prints a report to paste into an
issue. It asks you to type the repository's name first, and cleans up afterwards.
It exits 0 when all that it tried held, 1 when something didn't, and 2 when it
couldn't run, finish or clean up.`,
)
  .option("--role <ROLE>", "all, web or worker", readRole, "all")
  .option("--live <OWNER/REPO>", "Try GitHub's behaviour on this scratch repository")
  .option("--confirm <OWNER/REPO>", "The same name again, in place of typing it")
  .option("--json", "Print JSON");

export const configCheck = subcommand(
  "config check",
  "Validate a repository's configuration",
  `Validates FILE, by default ${CONFIG_PATH}. It needs no server and no network, so
a file that uses _extends is checked alone, unless --extended gives copies of the
files that it extends, nearest first.

Exits 0 when the file is valid, 1 when it isn't, and 2 when it can't be read.`,
)
  .argument("[FILE]")
  .option("--extended <FILE>", "May be repeated", (file, earlier: string[] = []) => [...earlier, file])
  .option("--json", "Print JSON");

export const review = subcommand(
  "review",
  "Say what a change does to permissions and the API",
  `Says what the commits from --base to --head do to permissions, CRDs and workloads.
It compares the head with the merge base, so changes must be committed. Settings
come from \`review\` in the base's ${CONFIG_PATH}.

Exits 0, or 1 when a finding would block, or 2 when it can't run.`,
)
  .option("--repo <DIR>", "The checkout", ".")
  .option("--base <REV>", "By default the remote's default branch, or else main or master")
  .option("--head <REV>", "The last commit", "HEAD")
  .option("--json", "Print JSON")
  .option("--markdown", "Or print Markdown")
  .option(
    "--block <KINDS>",
    "In place of review.block: rbac for high-risk grants, breaking for breaking API changes, or rbac,breaking. With either, what can't be read blocks too",
  );

export const notes = subcommand(
  "notes",
  "Write a release's notes",
  `Prints Markdown for what was merged after --from, up to --to, and for what that does
to the API and to permissions. With GITHUB_TOKEN or GH_TOKEN it reads the pull
requests' labels and release-note blocks, from github.com or GHE_HOST. Without, it
works from git alone, and says on standard error what that leaves out.

Exits 0, or 2 when it can't run.`,
)
  .option("--repo <DIR>", "The checkout", ".")
  .option("--from <REV>", "The last release. By default the nearest earlier version tag")
  .option("--to <REV>", "The new release", "HEAD")
  .option("--github <OWNER/REPO>", "By default that of the remote upstream, or else origin")
  .option("--json", "Print JSON");

export const explain = subcommand(
  "explain",
  "Say who must approve a change, and why",
  `Says who must approve the given files, or else the commits from --base to --head,
and because of which line. Owners are read from --base, as for a pull request.
It needs no network, so it can't tell who is a collaborator or who is in a team.

Exits 0, or 1 when an unreadable file blocks a path, or 2 when it can't run.`,
)
  .argument("[PATH...]")
  .option("--repo <DIR>", "The checkout. Paths start from it", ".")
  .option("--base <REV>", "By default the remote's default branch, or else main or master")
  .option("--head <REV>", "The last commit", "HEAD")
  .option("--json", "Print JSON");

export const importProw = subcommand(
  "import prow",
  "Turn Prow's configuration into Slipway's",
  `Writes OUT/OWNER/REPO/slipway.yml for each repository, OUT/grants.yml for the
server, and OUT/report.md, which says of each job and plugin whether it was
imported, changed or left out, and why. It needs no server and no network.

Exits 0, or 1 when a file that it wrote needs mending, or 2 when it can't run.`,
)
  .requiredOption("--config <FILE>", "Prow's config.yaml")
  .option("--plugins <FILE>", "Its plugins.yaml")
  .requiredOption("--jobs <DIR>", "Its job files")
  .requiredOption("--out <DIR>", "Where to write")
  .option("--home <OWNER/REPO>", "For periodics of no repository. Default: the one with Prow's configuration")
  .option("--force", "Replace files that differ")
  .option("--json", "Print the account as JSON");

export type Options<Subcommand extends { opts(): unknown }> = ReturnType<Subcommand["opts"]>;

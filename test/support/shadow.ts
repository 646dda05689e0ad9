// For stories of shadow mode: a Slipway whose App can only read, and a scripted bot that works as Prow does.
import { beforeAll } from "vitest";
import { readAppFile, readOnly } from "../../src/cli/setup/manifest.ts";
import { useStage } from "./stage.ts";

/** Like `useStage`, with the App that `slipway setup --shadow` creates. Every repository is shadowed. */
export function useShadowStage({ env, ...options } = {}) {
  const stage = useStage({ ...options, bot: false, env: { SLIPWAY_SHADOW: "*", ...env } });
  beforeAll(async () => {
    stage.playground.hub.setPermissions(readOnly(readAppFile()).default_permissions);
    await stage.playground.bot.start();
    await stage.pastFirstSecond();
  });
  return stage;
}

/** Starts Slipway again on the same data with other settings. `meanwhile` runs while it is down. */
export async function restart(stage, env, meanwhile = async () => {}) {
  const { bot, hub } = stage.playground;
  await bot.stop();
  await meanwhile();
  await hub.webhooksSettled();
  await bot.start(env);
  // A command from the second in which Slipway started is an old one.
  await stage.client.nextSecond();
}

/** Grants the App all of app.yml, and restarts Slipway without `SLIPWAY_SHADOW`. */
export function leaveShadow(stage, meanwhile?, env = {}) {
  stage.playground.hub.setPermissions(readAppFile().default_permissions);
  return restart(stage, { ...env, SLIPWAY_SHADOW: undefined }, meanwhile);
}

/** The App's calls about the repository that aren't reads, the refused ones included. */
export const writesTo = async (stage, repo) => (await stage.requests(repo)).filter(({ method }) => method !== "GET");

/** The text of one of a repository's pages, as a visitor who isn't signed in gets it. */
export async function pageText(stage, { ref }, path = "shadow") {
  const markup = await (await fetch(`${stage.playground.slipway}/repos/${ref.owner}/${ref.repo}/${path}`)).text();
  const text = markup.replace(/<\/?(code|bdi|b)>/g, "").replace(/<[^>]+>/g, " ");
  return text.replaceAll("&#39;", "'").replace(/\s+/g, " ");
}

const LABELS = { lgtm: "lgtm", approve: "approved", hold: "do-not-merge/hold" };

/** Does what it is told to, at once, and checks nobody's rights. */
export class OtherBot {
  static LOGIN = "deckhand-robot";

  static async join(repo) {
    await repo.addCollaborator(OtherBot.LOGIN, "admin");
    return new OtherBot();
  }

  /** Greets a new head, and reports `results`, which are states by name. */
  async test(pr, results = {}) {
    await pr.comment(OtherBot.LOGIN, "Approvers can approve by writing `/approve` in a comment.");
    await this.report(pr, { tide: "pending", ...results });
  }

  async report(pr, results) {
    const { client, ref } = pr.repository;
    const sha = await pr.head();
    for (const [context, state] of Object.entries(results))
      await client.as(OtherBot.LOGIN).repos.createCommitStatus({ ...ref, sha, context, state });
  }

  /** A person comments, and the bot follows `/lgtm`, `/approve`, `/hold` and `/unhold` with its labels. */
  async hear(pr, login, body) {
    const comment = await pr.comment(login, body);
    for (const [, name, cancel] of body.replace("/unhold", "/hold cancel").matchAll(/^\/(\w+)( cancel)?/gm)) {
      if (LABELS[name])
        await (cancel ? pr.unlabel(OtherBot.LOGIN, LABELS[name]) : pr.label(OtherBot.LOGIN, LABELS[name]));
    }
    return comment;
  }

  async merge(pr) {
    await this.report(pr, { tide: "success" });
    await pr.repository.client.as(OtherBot.LOGIN).pulls.merge(pr.ref);
  }
}

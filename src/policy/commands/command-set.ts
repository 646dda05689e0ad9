import type { Config } from "../../config/schema.ts";
import { nearest } from "../../lib/text/words.ts";
import type { AnyCommand, RepoRules, Task, TaskRules } from "./command.ts";
import type { Call } from "./parse.ts";
import { leastRole } from "./permissions.ts";

interface Resolved {
  command: AnyCommand;
  args: string;
  undo: boolean;
}

const spellingsOf = (commands: AnyCommand[]) =>
  new Map<string, Resolved>(
    commands.flatMap((command) => [
      ...Object.entries({ [command.name]: "", ...command.aliases }).map(
        ([name, args]) => [name, { command, args, undo: false }] as const,
      ),
      ...(command.undo ? [[command.undo, { command, args: "", undo: true }] as const] : []),
    ]),
  );

/** Other bots' commands that are one typo away from ours. */
const NOT_OURS = new Set(
  "release reset remove-help helm hole clone closed improve text best ship tests that than".split(" "),
);

/** The features' commands, by every name that they answer to. */
export class CommandSet {
  /** In the order in which help lists them. */
  readonly all: AnyCommand[];
  readonly #forPrefix: (prefix: string) => AnyCommand;
  readonly #spellings: Map<string, Resolved>;

  /** `forPrefix` makes the command for one of a repository's `labels.prefixes`. */
  constructor(all: AnyCommand[], forPrefix: (prefix: string) => AnyCommand) {
    this.all = all;
    this.#forPrefix = forPrefix;
    this.#spellings = spellingsOf(all.filter(({ turnedOnBy }) => !turnedOnBy));
  }

  /** Finds the command that a call means. An alias may be two words long, as `/hold cancel` is. */
  resolve({ name, args }: Call, config?: Config): Resolved | undefined {
    // What follows the second word is a remark.
    const [, second = ""] = /^([a-z]+)[.,:;!]?(?:\s|$)/i.exec(args) ?? [];
    const twoWords = this.#spellings.get(`${name} ${second.toLowerCase()}`);
    if (twoWords) return twoWords;
    const spelling = this.#spellings.get(name) ?? spellingsOf(this.#configured(config)).get(name);
    return spelling && { ...spelling, args: `${spelling.args} ${args}`.trim() };
  }

  /** The command that a mistyped one was probably meant to be. */
  nearMiss(name: string, config?: Config): (Resolved & { name: string }) | undefined {
    if (NOT_OURS.has(name) || name.length < 4) return undefined;
    const within = name.length < 8 ? 1 : 2;
    const spellings = new Map([...this.#spellings, ...spellingsOf(this.#turnedOn(config))]);
    const names = [...spellings.keys()].filter(
      (each) => Math.abs(each.length - name.length) <= within && !/ |^remove-/.test(each),
    );
    const meant = nearest(name, names, within) ?? "";
    const spelling = spellings.get(meant);
    return spelling && { ...spelling, name: meant };
  }

  /** The commands that work in a thread with these rules. */
  enabled(rules: RepoRules): AnyCommand[] {
    return [...this.all.filter(({ turnedOnBy }) => !turnedOnBy), ...this.#configured(rules.config)].filter(
      (command) =>
        (rules.isIssue ? command.onIssues : !command.issuesOnly) &&
        leastRole(command, rules.config) !== "off" &&
        !command.unavailable?.(rules),
    );
  }

  rulesOf({ type }: Task): TaskRules | undefined {
    return this.all.find(({ tasks }) => tasks?.[type])?.tasks?.[type];
  }

  #turnedOn(config: Config | undefined): AnyCommand[] {
    return this.all.filter(({ turnedOnBy }) => config && turnedOnBy?.isSet(config));
  }

  /** The commands that exist only by a repository's configuration. */
  #configured(config: Config | undefined): AnyCommand[] {
    const turnedOn = this.#turnedOn(config);
    const isFree = (prefix: string) => !this.#spellings.has(prefix) && !turnedOn.some(({ name }) => name === prefix);
    return [...turnedOn, ...(config?.labels.prefixes ?? []).filter(isFree).map(this.#forPrefix)];
  }
}

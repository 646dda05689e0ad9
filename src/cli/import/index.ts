import { mkdir, readFile, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { parseGrants } from "../../config/grants.ts";
import { validateConfig } from "../../config/validate.ts";
import { readYamlFile } from "../../config/yaml-file.ts";
import { CONFIG_SCHEMA } from "../../jobs/features.ts";
import { messageOf, type Problem, ProblemError, problemsOf } from "../../lib/problem.ts";
import { listed, quoted } from "../../lib/text/words.ts";
import { EXIT, type importProw, type Options } from "../command-line.ts";
import { planImport } from "./plan/index.ts";
import { reportOf, summaryOf, todoOf } from "./plan/report.ts";
import { readInstallation } from "./read.ts";
import { asYaml } from "./yaml.ts";

interface File {
  path: string;
  text: string;
}

/** A file that somebody has edited since an earlier import is not lost to the next. */
async function write(files: File[], force: boolean | undefined): Promise<void> {
  const differing: string[] = [];
  for (const { path, text } of force ? [] : files)
    if ((await readFile(path, "utf8").catch(() => text)) !== text) differing.push(quoted(path));
  if (differing.length > 0)
    throw new ProblemError({
      cause: `This would replace ${listed(differing, "and", 3)}.`,
      remedy: "Name another folder with --out, or add --force.",
    });
  try {
    for (const { path, text } of files) {
      await mkdir(dirname(path), { recursive: true });
      await writeFile(path, text);
    }
  } catch (error) {
    throw new ProblemError({ cause: `Can't write the files: ${messageOf(error)}.`, remedy: "Correct --out." });
  }
}

function faultsOf({ path, text }: File, check: (path: string, bytes: Buffer) => unknown): Problem[] {
  try {
    check(path, Buffer.from(text));
    return [];
  } catch (error) {
    return problemsOf(error);
  }
}

export async function run(options: Options<typeof importProw>): Promise<number> {
  const { out, home, json, force } = options;
  if (home !== undefined && !/^[\w-]+\/[\w.-]+$/.test(home))
    throw new ProblemError({ cause: `--home can't be ${quoted(home)}.`, remedy: "Write it as `owner/repo`." });
  const prow = await readInstallation(options);
  const plan = planImport(prow);
  const todo = todoOf(prow, plan);

  const pathOf = (repo: string) => join(out, repo, "slipway.yml");
  const configs = plan.repositories.map(({ repo, config }) => ({
    path: pathOf(repo),
    text: asYaml(config, `Imported from Prow for ${repo}. Commit it as .github/slipway.yml.`),
  }));
  const grants = {
    path: join(out, "grants.yml"),
    text: asYaml(plan.grants, "Imported from Prow, for SLIPWAY_GRANTS_FILE."),
  };
  const report = { path: join(out, "report.md"), text: reportOf(plan, todo) };
  await write([...configs, grants, report], force);

  const problems = [
    ...configs.flatMap((file) =>
      faultsOf(file, (path, bytes) => validateConfig(CONFIG_SCHEMA, [readYamlFile(path, bytes)])),
    ),
    ...faultsOf(grants, parseGrants),
  ];
  if (json) {
    const repositories = plan.repositories.map(({ repo, notes }) => ({ repo, file: pathOf(repo), notes }));
    const files = prow.files.map(({ name }) => name);
    const plugins = plan.repositories.flatMap((each) => each.plugins);
    console.log(JSON.stringify({ jobs: plan.jobs, plugins, repositories, files, todo, problems }));
  } else {
    const faults = problems.map(({ cause, remedy }) => `${cause} ${remedy}`);
    const account = `${report.path} accounts for each job and plugin.`;
    console.log(
      [summaryOf(plan), account, "", "To do:", ...[...faults, ...todo].map((line) => `- ${line}`)].join("\n"),
    );
  }
  return problems.length > 0 ? EXIT.findings : EXIT.ok;
}

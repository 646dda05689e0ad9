import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { stringify } from "yaml";
import { slipway, useFolders } from "../support/cli.ts";
import { describeOnCluster, story, testCluster } from "../support/cluster.ts";
import { schedulesOf } from "../support/schedules.ts";
import { leaveShadow, OtherBot, pageText, useShadowStage, writesTo } from "../support/shadow.ts";
import { until } from "../support/stage.ts";

const pod = (script, more?) => ({
  labels: { "preset-scratch": "true" },
  spec: { containers: [{ image: testCluster?.toolboxImage, command: ["sh", "-c", script] }] },
  ...more,
});

const PROW = {
  "config.yaml": {
    decorate_all_jobs: true,
    presets: [
      {
        labels: { "preset-scratch": "true" },
        env: [{ name: "SCRATCH", value: "/scratch" }],
        volumes: [{ name: "scratch", emptyDir: {} }],
        volumeMounts: [{ name: "scratch", mountPath: "/scratch" }],
      },
    ],
    tide: {
      queries: [{ repos: ["harbour/crane"], labels: ["lgtm", "approved"], missingLabels: ["do-not-merge/hold"] }],
    },
  },
  "plugins.yaml": {
    plugins: { "harbour/crane": { plugins: ["approve", "lgtm", "hold", "trigger", "require-matching-label"] } },
    require_matching_label: [
      { org: "harbour", repo: "crane", issues: true, regexp: "^kind/", missing_label: "needs-kind" },
    ],
  },
  "jobs/crane.yaml": {
    presubmits: {
      "harbour/crane": [
        pod("touch $SCRATCH/a && pwd", { name: "pull-crane-unit", always_run: true, path_alias: "example.org/crane" }),
      ],
    },
    postsubmits: {
      "harbour/crane": [
        pod("echo $JOB_TYPE $(git describe --tags)", { name: "post-crane-release", branches: ["^v\\d+"] }),
      ],
    },
    periodics: [
      pod("echo $JOB_NAME is $JOB_TYPE; exit 1", {
        ...{ name: "crane-nightly", cron: "0 0 1 1 *" },
        extra_refs: [{ org: "harbour", repo: "crane", base_ref: "main" }],
      }),
    ],
  },
};

describeOnCluster("moving from Prow", () => {
  const folder = useFolders();
  const stage = useShadowStage({ cluster: testCluster, env: { SLIPWAY_JOBS_NAMESPACE: "prow-story" } });

  story("from the import, through shadow mode, to a merge, a tag's job and a scheduled one", async () => {
    const dir = await folder(Object.fromEntries(Object.entries(PROW).map(([path, value]) => [path, stringify(value)])));
    const importing = "import prow --config config.yaml --plugins plugins.yaml --jobs jobs --out out".split(" ");
    expect((await slipway(dir, importing)).stdout).toContain("Imported 3 of 3 pod jobs");
    const config = readFileSync(join(dir, "out/harbour/crane/slipway.yml"), "utf8");
    const repo = await stage.repository({
      name: "crane",
      config,
      files: { OWNERS: "approvers: [mira]\nreviewers: [wanda]\n" },
    });
    const prow = await OtherBot.join(repo);
    const tag = async (name) => {
      const { data: main } = await repo.api.git.getRef({ ...repo.ref, ref: "heads/main" });
      await repo.api.git.createRef({ ...repo.ref, ref: `refs/tags/${name}`, sha: main.object.sha });
      return main.object.sha;
    };

    await repo.api.issues.create({ ...repo.ref, title: "The hook squeaks" });
    const { pr } = await stage.open(repo);
    await prow.test(pr, { "pull-crane-unit": "success" });
    await prow.hear(pr, "wanda", "/lgtm\n/hold");
    await prow.hear(pr, "mira", "/approve");
    const watched = await tag("v0.9");
    await stage.settled(pr);
    await until("the page has the tag's job", async () =>
      (await pageText(stage, repo)).includes("run slipway/job/post-crane-release"),
    );
    expect(await writesTo(stage, repo)).toEqual([]);

    await leaveShadow(stage, undefined, { SLIPWAY_GRANTS_FILE: join(dir, "out/grants.yml") });
    await pr.comment("wanda", "/unhold");
    expect((await stage.finished(pr, "pull-crane-unit")).output.summary).toContain(
      "/home/prow/go/src/example.org/crane",
    );
    await stage.merged(pr);

    const released = await tag("v1.0");
    const { tick, issues } = await schedulesOf(stage, repo);
    await tick("crane-nightly");
    const releases = async (ref) =>
      (await repo.api.checks.listForRef({ ...repo.ref, ref, check_name: "slipway/job/post-crane-release" })).data
        .check_runs;
    const { output } = await until("the tag's job has ended", async () =>
      (await releases(released)).find(({ conclusion }) => conclusion),
    );
    expect(output.summary).toContain("postsubmit v1.0");
    expect(await releases(watched)).toEqual([]);
    await until("the schedule's failure has an issue", async () =>
      (await issues()).some(({ body }) => body?.includes("crane-nightly is periodic")),
    );
  });
});

import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, relative } from "node:path";
import { expect, it, onTestFinished } from "vitest";
import { parse, stringify } from "yaml";
import { openClusters } from "../../src/k8s/clusters.ts";
import { send } from "../../src/k8s/objects-api.ts";
import { describeOnCluster, testCluster } from "../support/cluster.ts";

describeOnCluster("a kubeconfig with a tokenFile", () => {
  function setUp() {
    const folder = mkdtempSync(join(tmpdir(), "slipway-token-"));
    onTestFinished(() => rmSync(folder, { recursive: true }));
    const config = parse(readFileSync(testCluster.kubeconfig, "utf8"));
    const { token } = config.users[0].user;
    config.users[0].user = { tokenFile: "secrets/token" };
    mkdirSync(join(folder, "secrets"));
    writeFileSync(join(folder, "config"), stringify(config));
    const kubeconfig = relative(".", join(folder, "config"));
    const settings = { instance: "token", grants: {}, podProfiles: {} };
    return {
      token,
      file: join(folder, "secrets/token"),
      KUBECONFIG: () => openClusters({ ...settings, hasCluster: true, kubeconfig, staging: {} }),
      SLIPWAY_STAGING_KUBECONFIG: () => openClusters({ ...settings, staging: { kubeconfig } }),
    };
  }
  const SETTINGS = ["KUBECONFIG", "SLIPWAY_STAGING_KUBECONFIG"];

  it.each(SETTINGS)("in %s signs in with the token that the file has now", async (setting) => {
    const { token, file, [setting]: open } = setUp();
    writeFileSync(file, "expired\n");
    const [cluster] = open().values();
    const ask = () => cluster.core.readNamespace({ name: "default" });
    await expect(ask()).rejects.toMatchObject({ code: 401 });

    writeFileSync(file, `${token}\n`);
    expect((await ask()).metadata.name).toBe("default");
    // As watches and execs get it.
    const options = {};
    await cluster.config.applyToHTTPSOptions(options);
    expect(options.headers.Authorization).toBe(`Bearer ${token}`);

    rmSync(file);
    expect((await send(cluster, "GET", "/api/v1/namespaces/default")).body.kind).toBe("Namespace");
  });

  it.each(SETTINGS)("in %s is refused at the start when the file is missing", (setting) => {
    expect(setUp()[setting]).toThrow(new RegExp(`^${setting} can't be used: .*secrets/token`));
  });
});

import { readFile } from "node:fs/promises";
import { createServer } from "node:https";
import { join } from "node:path";
import { rootCertificates } from "node:tls";
import { expect, onTestFinished, test, vi } from "vitest";
import { Mirrors } from "../../src/git/mirror.ts";
import { localRepository } from "./repository.ts";

test("git trusts the authority in NODE_EXTRA_CA_CERTS, beside Node's own", async () => {
  const { copy, start } = await localRepository({ "a.txt": "a\n" });
  await copy.run(
    "openssl",
    ..."req -x509 -config /dev/null -newkey rsa:2048 -nodes -days 1 -subj /CN=harbour".split(" "),
    ..."-keyout tls.key -out tls.crt -addext subjectAltName=IP:127.0.0.1".split(" "),
  );
  const server = createServer(
    { key: await copy.read("tls.key"), cert: await copy.read("tls.crt") },
    (request, response) =>
      response.end(request.url.includes("info/refs") ? `${start}\trefs/tags/v1.0.0\n` : `${start}\n`),
  );
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  vi.stubEnv("GIT_SSL_CAINFO", "");
  onTestFinished(() => {
    vi.unstubAllEnvs();
    server.close();
  });
  const mirrorWith = (extraCaFile) =>
    new Mirrors(copy.dir, `https://127.0.0.1:${server.address().port}`, async () => "token", extraCaFile).of({
      owner: "harbour",
      repo: "tug",
      repoId: 7,
      number: 1,
    });
  await copy.git("init", "--bare", "git/7.git");

  await expect(mirrorWith(undefined).tags()).rejects.toThrow(/certificate/i);
  await expect(mirrorWith(join(copy.dir, "absent.crt")).tags()).rejects.toThrow(/certificate/i);
  const mirror = mirrorWith(join(copy.dir, "tls.crt"));
  expect(await mirror.tags()).toHaveLength(1);
  expect(await readFile((await mirror.credentials()).caFile, "utf8")).toContain(rootCertificates[0]);
});

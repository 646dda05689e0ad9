import { execFile } from "node:child_process";
import { promisify } from "node:util";
import type { Playground } from "../playground/index.ts";

/** Runs `kubectl` on the playground's cluster, with the words of a line as its arguments. */
export const kubectlFor =
  ({ env, dir, kubeconfig }: Playground) =>
  async (line: string, input?: string): Promise<string> => {
    const options = { env: { PATH: env.PATH, HOME: dir, KUBECONFIG: kubeconfig } };
    const running = promisify(execFile)("kubectl", line.split(" "), options);
    running.child.stdin?.end(input);
    return (await running).stdout;
  };

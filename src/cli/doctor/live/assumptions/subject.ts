import { shared } from "../assumption.ts";

/** The pull request that is commented on, pushed to and retargeted, and that finally loses its base. */
export const subject = shared(async (lab) => {
  await lab.addBranch("base", "root");
  return lab.openPull("change", "first", "base");
});

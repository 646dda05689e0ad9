import { atLeast, type Role } from "../../config/roles.ts";
import type { Config } from "../../config/schema.ts";
import type { AnyCommand } from "./command.ts";

type Permission = Pick<AnyCommand, "name" | "role" | "governedBy" | "who">;

// The gate rechecks the roles of people who used these commands. Each command's definition spreads its entry.
export const LGTM = { name: "lgtm", role: "triage" } as const;
export const MERGE = { name: "merge", role: "write" } as const;
export const HOLD = { name: "hold", role: "anyone" } as const;
export const UNHOLD = {
  name: "unhold",
  role: "write",
  who: (role: string) => `whoever placed it, or ${role}`,
} as const;
export const OK_TO_TEST = { name: "ok-to-test", role: "write" } as const;
export const ACK_REVIEW = { name: "ack-review", role: "write" } as const;

export function leastRole({ name, governedBy = name, role }: Permission, { commands }: Config): Role | "off" {
  const configured = (key: string) => (Object.hasOwn(commands, key) ? commands[key] : undefined);
  return configured(name) ?? configured(governedBy) ?? role;
}

export function roleAllows(command: Permission, config: Config, role: Role): boolean {
  const least = leastRole(command, config);
  return least !== "off" && atLeast(role, least);
}

export function whoMayUse(command: Permission, config: Config): string {
  const least = leastRole(command, config);
  const role = least === "anyone" || least === "admin" ? least : `${least} and up`;
  return command.who?.(role, config) ?? role;
}

export const howToUnhold = (config: Config): string =>
  leastRole(UNHOLD, config) === "off"
    ? "This repository has turned `/unhold` off; its maintainers must turn it on to lift the hold."
    : `Lift it with \`/unhold\` (${whoMayUse(UNHOLD, config)}).`;

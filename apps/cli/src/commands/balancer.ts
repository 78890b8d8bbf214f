import type { Command } from "commander";

export function addBalancerCommands(_program: Command): void {}

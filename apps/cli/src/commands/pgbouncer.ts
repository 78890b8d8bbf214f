import type { Command } from "commander";

export function addPgbouncerCommands(_program: Command): void {}

import type { Command } from "commander";

export function addWebhookCommands(_program: Command): void {}

import { spawn } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { CLI } from "@reshard/testkit";
import { expect } from "vitest";

const environment = (fleet, env) => ({
  PATH: process.env.PATH,
  NODE_COMPILE_CACHE: process.env.NODE_COMPILE_CACHE,
  ...fleet.env,
  RESHARD_URL: fleet.url,
  ...env,
});

/** Runs `reshard <line>` with pipes, as a script would. */
export async function run(fleet, line, { env = {}, input = "" } = {}) {
  const child = spawn(process.execPath, [CLI, ...line.split(" ")], {
    env: environment(fleet, env),
    timeout: 180_000,
  });
  child.stdin.on("error", () => {}).end(input);
  const [stdout, stderr, [code]] = await Promise.all([
    text(child.stdout),
    text(child.stderr),
    once(child, "exit"),
  ]);
  return { code, stdout, stderr };
}

/** Runs it on a terminal, which util-linux's `script` makes. */
export function onTerminal(fleet, line) {
  const command = `stty cols 80 rows 24; exec '${process.execPath}' '${CLI}' ${line}`;
  const child = spawn("script", ["--quiet", "--return", "--command", command, "/dev/null"], {
    env: environment(fleet, { TERM: "xterm", SHELL: "/bin/sh" }),
    timeout: 180_000,
  });
  let output = "";
  child.stdout.setEncoding("utf8").on("data", (chunk) => (output += chunk));
  return {
    output: () => output,
    type: (keys) => child.stdin.write(keys),
    status: once(child, "close").then(([code]) => code),
  };
}

export const ok = (pattern) => ({ code: 0, stdout: expect.stringMatching(pattern), stderr: "" });
export const failure = (code, pattern) => ({ code, stdout: "", stderr: expect.stringMatching(pattern) });

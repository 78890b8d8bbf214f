#!/usr/bin/env node
const NEEDED = 24;

if (Number.parseInt(process.versions.node, 10) >= NEEDED) {
  import("../dist/apps/cli/src/main.js");
} else {
  console.error(`reshard needs Node ${NEEDED} or later, and this is Node ${process.versions.node}.
Install a newer one, or let npx fetch one for this command:

  npx -y node@${NEEDED} '${process.argv[1].replace(/'/g, "'\\''")}' <command>`);
  process.exitCode = 1;
}

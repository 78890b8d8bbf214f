export const FILE = ["-f, --file <file>", "the keyspace as JSON or YAML; - for standard input"] as const;

/** Only a command that is given a file pays for loading its parser. */
export const readFile = async (file: string) =>
  (await import("../../files/keyspace.ts")).readKeyspaceFile(file);

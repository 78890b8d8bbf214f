import { keyspaceRequest, nameSchema, nodeFields, nodeUrlSchema, withoutPasswords } from "@reshard/contract";
import { ReshardError } from "@reshard/shardmap/error";
import { z } from "zod";
import { readDocument } from "../files/document.ts";

export const SEE_DOCS = "docs/cli.md describes the cluster file.";

const variable = z.string().regex(/^[A-Za-z_]\w*$/, "expected the name of a variable, without a $");

const publicUrl = nodeUrlSchema.pipe(
  z
    .string()
    .refine(
      (url) => withoutPasswords(url) === new URL(url).href,
      "a password does not belong in the file: name a variable with passwordEnv or urlEnv",
    ),
);

const nodeSchema = nodeFields
  .extend({
    name: nameSchema,
    url: publicUrl.optional(),
    clientUrl: publicUrl.nullish(),
    urlEnv: variable.optional(),
    passwordEnv: variable.optional(),
  })
  .refine(({ url, urlEnv }) => !url !== !urlEnv, "give either url or urlEnv");

const { dryRun: _, ...keyspaceFields } = keyspaceRequest.shape;

/** A rule gets its defaults only if the keyspace is new: what the file leaves out stays as it is. */
const keyspaceSchema = z.strictObject({ ...keyspaceFields, routing: z.looseObject({}).optional() });

const listOf = <T extends z.ZodType<{ name: string }>>(item: T) =>
  z
    .array(item)
    .max(1000)
    .superRefine((items, context) => {
      for (const [name, same] of Map.groupBy(items, ({ name }) => name))
        if (same.length > 1) context.addIssue(`lists ${name} twice`);
    })
    .nullish();

const clusterSchema = z
  .strictObject({ nodes: listOf(nodeSchema), keyspaces: listOf(keyspaceSchema) })
  .refine(({ nodes, keyspaces }) => nodes || keyspaces, "expected nodes or keyspaces");

export type Cluster = z.infer<typeof clusterSchema>;
export type DeclaredNode = z.infer<typeof nodeSchema>;
export type DeclaredKeyspace = z.infer<typeof keyspaceSchema>;

export const readClusterFile = (file: string): Promise<Cluster> =>
  readDocument(file, clusterSchema, SEE_DOCS);

/** No message names the variable: a password written in its place by mistake would look like a name. */
function fromEnvironment(node: DeclaredNode, field: "urlEnv" | "passwordEnv"): string {
  const value = process.env[node[field] ?? ""];
  if (value && (field === "passwordEnv" || nodeUrlSchema.safeParse(value).success)) return value;
  throw new ReshardError(
    "invalid-setting",
    `The variable that ${field} names for node ${node.name} ${value ? "holds no postgres:// URL" : "is not set"}`,
    "Export it. Special characters in a URL are percent-encoded; those in passwordEnv's variable are not.",
  );
}

const givenUrl = (node: DeclaredNode) => node.url ?? fromEnvironment(node, "urlEnv");

/** As the API shows it. */
export const shownUrl = (node: DeclaredNode): string => withoutPasswords(givenUrl(node));

export function secretUrl(node: DeclaredNode): string {
  const url = new URL(givenUrl(node));
  if (node.passwordEnv) url.password = encodeURIComponent(fromEnvironment(node, "passwordEnv"));
  return url.href;
}

import type { NodeView } from "@reshard/contract";
import { addressOf } from "@reshard/contract";
import { differences, type Step } from "./change.ts";
import { type DeclaredNode, secretUrl, shownUrl } from "./cluster-file.ts";

/** What makes a node as declared. The API never shows a password, so only `passwords` sends a new one alone. */
export function nodeSteps(node: DeclaredNode, current: NodeView | undefined, passwords: boolean): Step[] {
  const { name, clientUrl, region, weight, capacity } = node;
  const fields = differences(current ?? {}, {
    url: shownUrl(node),
    clientUrl: clientUrl && addressOf(clientUrl),
    region,
    weight,
    capacity,
  });
  const resend = current && passwords && (node.passwordEnv || node.urlEnv);
  if (fields.length === 0 && !resend) return [];
  const sendsUrl = resend || fields.some(({ field }) => field === "url");
  const password = resend ? [{ field: "password", from: null, to: "(sent again)" }] : [];
  return [
    {
      change: { action: current ? "change" : "add", kind: "node", name, fields: [...fields, ...password] },
      body: () => ({
        ...(!current && { name }),
        ...Object.fromEntries(fields.map(({ field, to }) => [field, to])),
        ...(sendsUrl && { url: secretUrl(node) }),
      }),
    },
  ];
}

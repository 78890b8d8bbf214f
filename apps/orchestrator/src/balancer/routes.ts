import type { BalancerView } from "@reshard/contract";
import { balancerRequest, balancerSchema, named, optionsOf, settingsIn } from "@reshard/contract";
import type { Balancer, Control } from "@reshard/control";
import { ReshardError } from "@reshard/shardmap";
import { withdraw } from "@reshard/worker";
import { z } from "zod";
import type { Api } from "../http/api.ts";
import { pageOf, pageSchema } from "../http/paging.ts";

export function balancerRoutes(api: Api, control: Control): void {
  const { balancers } = control;
  const route = "/keyspaces/:name/balancer";

  /** What it proposed under other settings is no longer its advice. */
  async function dropProposal(balancer: Balancer): Promise<Balancer> {
    const plan = balancer.plan ? await control.plans.find(balancer.plan) : undefined;
    if (plan?.state !== "proposed") return balancer;
    await balancers.record(balancer, { plan: null }, 0);
    await withdraw(control, plan.id);
    return { ...balancer, plan: null };
  }

  api.get(
    "/balancers",
    {
      schema: {
        description: "List the balancers",
        querystring: pageSchema(1000),
        response: { 200: z.array(balancerSchema) },
      },
    },
    async ({ query }) => pageOf(await balancers.list(), query).map(showBalancer),
  );

  api.get(
    route,
    {
      schema: {
        description: "A balancer's settings, and what its last look found",
        params: named,
        response: { 200: balancerSchema },
      },
    },
    async ({ params: { name } }) =>
      showBalancer(await balancers.get((await control.keyspaces.get(name)).name)),
  );

  api.put(
    route,
    {
      schema: {
        description: "Turn a balancer on, or replace its settings",
        params: named,
        body: balancerRequest,
        response: { 200: balancerSchema },
      },
    },
    async ({ params: { name }, body }) => {
      const { layout, routing } = await control.keyspaces.get(name);
      for (const node of [...(body.nodes ?? []), ...Object.keys(body.capacity)])
        await control.nodes.get(node);
      if (body.splitAbove !== null && (layout.kind !== "rows" || routing.kind !== "range")) {
        const message = `splitAbove needs the rows layout and a range rule, and ${name} has ${layout.kind} and ${routing.kind}`;
        throw new ReshardError("invalid-change", message, 'Leave "splitAbove" out.');
      }
      return showBalancer(await dropProposal(await balancers.set(name, body)));
    },
  );

  api.delete(
    route,
    {
      schema: {
        description: "Turn a balancer off. A plan that has started goes on",
        params: named,
        response: { 200: balancerSchema },
      },
    },
    async ({ params: { name } }) => showBalancer(await dropProposal(await balancers.remove(name))),
  );
}

export function showBalancer(balancer: Balancer): BalancerView {
  const settings = settingsIn(balancer);
  const { nodes = null, interval: intervalMs, cooldown: cooldownMs } = settings;
  const lookedAt = balancer.lookedAt?.toISOString() ?? null;
  return balancerSchema.parse({
    ...balancer,
    ...settings,
    nodes,
    intervalMs,
    cooldownMs,
    options: optionsOf(settings),
    lookedAt,
  });
}

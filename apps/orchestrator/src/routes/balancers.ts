import { type BalancerView, type balancerRoutes, balancerSchema, optionsOf } from "@reshard/contract";
import { type Balancer, type Control, withdrawPlan } from "@reshard/control";
import { ReshardError, traitsOf } from "@reshard/shardmap";
import { type Handlers, pageOf } from "../http/handlers.ts";

export function balancerHandlers(control: Control): Handlers<typeof balancerRoutes> {
  const { balancers } = control;

  /** A plan that the balancer proposed under its earlier settings is no longer its advice. */
  async function dropProposal(balancer: Balancer): Promise<Balancer> {
    const plan = balancer.plan ? await control.plans.find(balancer.plan) : undefined;
    if (plan?.state !== "proposed") return balancer;
    await balancers.record(balancer, { plan: null }, 0);
    await withdrawPlan(control, plan.id);
    return { ...balancer, plan: null };
  }

  return {
    "GET /balancers": async ({ query }) => pageOf(await balancers.list(), query).map(showBalancer),

    async "GET /keyspaces/:name/balancer"({ params: { name } }) {
      await control.keyspaces.get(name);
      return showBalancer(await balancers.get(name));
    },

    async "PUT /keyspaces/:name/balancer"({ params: { name }, body }) {
      const { layout, routing } = await control.keyspaces.get(name);
      for (const node of [...(body.nodes ?? []), ...Object.keys(body.capacity)])
        await control.nodes.get(node);
      if (body.splitAbove !== null && (!traitsOf(layout).nodesApplyRule || routing.kind !== "range")) {
        const message = `splitAbove needs the rows layout and a range rule, and ${name} has ${layout.kind} and ${routing.kind}`;
        throw new ReshardError("invalid-change", message, 'Leave "splitAbove" out.');
      }
      return showBalancer(await dropProposal(await balancers.set(name, body)));
    },

    "DELETE /keyspaces/:name/balancer": async ({ params }) =>
      showBalancer(await dropProposal(await balancers.remove(params.name))),
  };
}

function showBalancer(balancer: Balancer): BalancerView {
  const { settings } = balancer;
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

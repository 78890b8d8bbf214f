import { type Fleet, until } from "@reshard/testkit";

/** A proposed plan, with ways to drive it. */
export async function propose(fleet: Fleet, request: object) {
  const proposed = await fleet.must("POST", "/plans", request);
  return { ...proposed, ...follow(fleet, proposed.id) };
}

export function follow(fleet: Fleet, id: string) {
  const view = () => fleet.must("GET", `/plans/${id}`);
  async function reach(wanted) {
    const met = typeof wanted === "function" ? wanted : ({ state }) => state === wanted;
    const look = async () => {
      const plan = await view();
      if (await met(plan)) return plan;
      if (plan.finishedAt || plan.state === "failed") throw new Error(`The plan is ${plan.state}`);
    };
    return until(look, { what: String(wanted) }).catch(async (error) => {
      throw new Error(`${error.message}\n${JSON.stringify(await view())}\n${fleet.logs().slice(-3000)}`);
    });
  }
  async function ask(verb: string, wanted?) {
    const plan = await fleet.must("POST", `/plans/${id}/${verb}`);
    return wanted ? reach(wanted) : plan;
  }
  return {
    view,
    reach,
    ask,
    refusal: async (verb: string) => (await fleet.api("POST", `/plans/${id}/${verb}`)).body.code,
  };
}

export async function owners(fleet: Fleet, keyspace: string): Promise<string[]> {
  return (await fleet.must("GET", `/keyspaces/${keyspace}/map`)).shards.map(({ node }) => node);
}

export const routes = ({ moves }) => moves.map(({ shards, from, to }) => `${shards} ${from}>${to}`);

/** A keyspace of small schemas, each on the node that `places` names for it. */
export async function createSchemas(fleet: Fleet, name: string, places: string[]): Promise<void> {
  for (const [id, node] of places.entries()) {
    await fleet.node(node).query(`create schema ${name}_${id};
      create table ${name}_${id}.items (id integer primary key, hits integer not null default 0, body text);
      insert into ${name}_${id}.items select generate_series(1, 100);
      select pg_stat_force_next_flush()`);
  }
  const routing = { kind: "hash", shards: places.length };
  await fleet.must("POST", "/keyspaces", {
    name,
    layout: { kind: "schemas", pattern: `${name}_%d` },
    routing,
  });
}

export function hoursFromNow(from: number, to: number) {
  const time = (hours: number) => new Date(Date.now() + hours * 3_600_000).toISOString().slice(11, 16);
  return { from: time(from), to: time(to) };
}

import { createHash } from "node:crypto";
import { shardOf } from "@reshard/shardmap";
import { startFleet } from "@reshard/testkit";
import { expect, test } from "vitest";
import { CHINOOK, loadSample, PAGILA, SAMPLES_FOLDER } from "../support/samples.ts";
import { expectExactSpread } from "./spread.ts";

test.skipIf(!SAMPLES_FOLDER)(
  "Chinook goes from 1 node to 3 by customer_id, under load, from inspect's draft",
  async () => {
    await using fleet = await startFleet({ nodes: 3 });
    const { tables } = await expectExactSpread(fleet, {
      key: "customer_id",
      load: (node) => loadSample(node, CHINOOK),
      write(n) {
        const [tenant, id] = [1 + (n % 59), 10_000 + n];
        const first = `(select min(invoice_id) from invoice where customer_id = ${tenant})`;
        const sql = `insert into invoice (invoice_id, customer_id, invoice_date, total) overriding system value values (${id}, ${tenant}, '2025-01-01', 1);
        insert into invoice_line overriding system value values (${id}, ${id}, 1, 1, 1), (-${id}, ${id}, 2, 1, 1);
        delete from invoice_line where invoice_line_id = -${id};
        update invoice set total = total + 1 where invoice_id = ${first};
        update invoice_line set quantity = quantity + 1 where invoice_id = ${first}`;
        return { tenant, sql };
      },
    });
    expect(tables).toMatchObject({
      "public.invoice": "customer_id",
      "public.invoice_line": { via: "public.invoice" },
    });
  },
);

test.skipIf(!SAMPLES_FOLDER)(
  "Pagila's payment for another customer's rental is named, and no move may part the two",
  async () => {
    await using fleet = await startFleet();
    const [source] = fleet.nodes;
    await loadSample(source, PAGILA);
    const crossing = await source.query(`select payment_id, p.customer_id as payer, r.customer_id as renter
    from payment_p2022_04 p join rental r using (rental_id) where p.customer_id <> r.customer_id`);
    expect(crossing).toHaveLength(1);
    const [{ payment_id, payer, renter }] = crossing;
    const named = expect.stringMatching(`${payment_id}.*payment_p2022_04`);

    const { draft, looseForeignKeys } = await fleet.must("POST", "/nodes/pg1/inspect", {
      key: "customer_id",
    });
    expect(looseForeignKeys.flatMap(({ crossingRows }) => crossingRows)).toEqual([named]);
    await fleet.must("POST", "/keyspaces", draft);
    const ask = (...tenants) =>
      fleet.api("POST", "/moves", {
        keyspace: draft.name,
        shards: tenants.map((tenant) => shardOf(draft.routing, tenant)),
        to: "pg2",
        retain: 0,
      });
    for (const tenant of [payer, renter])
      expect((await ask(tenant)).body.findings).toMatchObject([
        { code: "foreign-key-crosses", message: named },
      ]);

    const { verification } = await fleet.waitForMove((await ask(payer, renter)).body.id, "done");
    expect(verification.mismatches).toEqual([]);
    const tied = `select from payment join rental using (rental_id) where payment_id = ${payment_id}`;
    expect(await fleet.node("pg2").query(tied)).toHaveLength(1);
  },
);

const TENANTS = 24;
const uuidOf = (n: number) => createHash("md5").update(String(n)).digest("hex");

/**
 * Ten lookup tables, the tenants and 139 tables in chains of up to three below a table with the key. Each of
 * those refers to its parent and a lookup table, and 22 to an earlier table too. Only ten keys include the tenant.
 */
function generateSchema() {
  const lookups = Array.from(
    { length: 10 },
    (_, i) =>
      `create table lookup_${i} (id integer primary key, name text); insert into lookup_${i} values (1, 'one');`,
  );
  const tables = Array.from({ length: 139 }, (_, i) => {
    const [keyed, other] = [i % 4 === 0, i >= 117];
    const columns = [
      `id bigserial primary key, v integer default 0, kind integer default 1 references lookup_${i % 10}`,
      keyed
        ? "tenant_id uuid not null references tenants"
        : `parent_id bigint not null references t${i - 1} on delete cascade`,
      ...(other ? [`other_id bigint references t${i - 100}`] : []),
      ...(keyed && i < 40 ? ["unique (tenant_id, id)"] : []),
    ];
    const insert = (id, tenant, from = "") =>
      `insert into t${i} (id, ${keyed ? "tenant_id" : "parent_id"}${other ? ", other_id" : ""})
       select ${id}, ${keyed ? `md5((${tenant})::text)::uuid` : id}${other ? `, ${tenant}` : ""} ${from};`;
    return { create: `create table t${i} (${columns});`, insert };
  });
  const fill = ({ insert }) => insert("n", `n % ${TENANTS}`, `from generate_series(0, ${3 * TENANTS - 1}) n`);
  const ddl = `${lookups.join("")} create table tenants (tenant_id uuid primary key);
    insert into tenants select md5(n::text)::uuid from generate_series(0, ${TENANTS - 1}) n;
    ${tables.map((table) => table.create + fill(table)).join("\n")}`;
  return { ddl, tables };
}

test("150 tables with 300 foreign keys and uuid tenants go from 1 node to 4 in the same way", async () => {
  await using fleet = await startFleet({ nodes: 4 });
  const { ddl, tables } = generateSchema();
  await expectExactSpread(fleet, {
    key: "tenant_id",
    load: (node) => node.query(ddl),
    write(n) {
      const [tenant, head] = [n % TENANTS, 4 * (n % 35)];
      const chain = tables.slice(head, head + 4).map(({ insert }) => insert(1000 + n, tenant));
      const sql = `${chain.join("")} update t${head + 2} set v = v + 1 where id = ${tenant};
        delete from t${head + 1} where id = ${TENANTS + tenant}`;
      return { tenant: uuidOf(tenant), sql };
    },
  });
  const counted = `select (select count(*)::integer from pg_tables where schemaname = 'public') as tables,
    (select count(*)::integer from pg_constraint where contype = 'f' and connamespace = 'public'::regnamespace) as keys`;
  expect(await fleet.node("pg4").query(counted)).toEqual([{ tables: 150, keys: 300 }]);
});

import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { type Database, type Fleet, makeScratch, until } from "@reshard/testkit";
import { open } from "../router/open.ts";

export const SAMPLES_FOLDER = process.env.RESHARD_TEST_DATABASES;

export interface Sample {
  name: string;
  files: string[];
  /** One statement that stores the token $1 under a new id, and adds one to the counter. */
  write: string;
  /** The tokens that were stored, with their ids. */
  written: string;
  counter: string;
  /** The tables that `write` changes. */
  changed: string[];
}

export const PAGILA: Sample = {
  name: "Pagila",
  files: ["pagila/pagila-schema.sql", "pagila/pagila-data.sql"],
  write: `with paid as (insert into payment (customer_id, staff_id, rental_id, amount, payment_date) values (1, 1, 1, 1, '2022-03-15Z')),
    counted as (update customer set active = active + 1 where customer_id = 1 + abs(hashtext($1::text) % 500))
    insert into actor (first_name, last_name) values ('written', $1::text)`,
  written: "select actor_id as id, last_name as token from actor where first_name = 'written'",
  counter: "select sum(active)::integer as n from customer",
  changed: ["actor", "customer", "payment_p2022_03"],
};

export const CHINOOK: Sample = {
  name: "Chinook",
  files: ["chinook/Chinook_PostgreSql_AutoIncrementPKs.sql"],
  write: `with counted as (update invoice_line set quantity = quantity + 1 where invoice_line_id = 1 + abs(hashtext($1::text) % 500))
    insert into album (title, artist_id) values ('written ' || $1::text, 1)`,
  written: "select album_id as id, substr(title, 9) as token from album where title like 'written %'",
  counter: "select sum(quantity)::integer as n from invoice_line",
  changed: ["album", "invoice_line"],
};

/** Loads a sample into `public`, in the given database in place of one of its own. */
export async function loadSample(node: Database, { files }: Sample, owner = "postgres"): Promise<void> {
  await using scratch = makeScratch("sample");
  const script = files
    .map((file) => readFileSync(join(SAMPLES_FOLDER as string, file), "utf8"))
    .join("\n")
    .replace(/^(DROP DATABASE|CREATE DATABASE|\\c) .*$/gm, "")
    .replace(/ (TO|FROM) postgres;$/gm, ` $1 ${owner};`);
  const path = join(scratch.path, "sample.sql");
  writeFileSync(path, `set role ${owner};\n${script}`);
  await node.load(path);
}

/** One client that writes through the router and one that goes straight to the node that it takes for the owner. */
export async function startWriters(fleet: Fleet, keyspace: string, { write }: Sample) {
  const router = await open(fleet, keyspace);
  let owner = "pg1";
  const clients = {
    routed: (token: string) => router.query("key", write, [token]),
    async direct(token: string): Promise<unknown> {
      try {
        return await fleet.node(owner).query(write, [token]);
      } catch (error) {
        if (error.code !== "RS001") throw error;
        owner = JSON.parse(error.detail).owner;
        return clients.direct(token);
      }
    },
  };
  const [acknowledged, errors]: string[][] = [[], []];
  const counts = { routed: 0, direct: 0 };
  let running = true;
  const loops = Object.entries(clients).map(async ([kind, send]) => {
    for (; running; counts[kind]++) {
      const token = `${kind} ${counts[kind]}`;
      await send(token).then(
        () => acknowledged.push(token),
        (error) => errors.push(`${token}: ${error.code} ${error.message}`),
      );
      await sleep(10);
    }
  });
  const stop = async () => {
    running = false;
    await Promise.all(loops);
  };
  return {
    acknowledged,
    errors,
    stop,
    /** Waits until both clients have written some more. */
    advance(from = { ...counts }) {
      return until(() => counts.routed > from.routed + 5 && counts.direct > from.direct + 5);
    },
    [Symbol.asyncDispose]: () => stop().then(() => router.close()),
  };
}

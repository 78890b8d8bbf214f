// Claims values and relays messages until it is killed. Each claim sends one message in its own transaction.
import { createRouter, Lookup, Outbox } from "@reshard/router";

const { logins, ...options } = JSON.parse(process.env.ROUTER_OPTIONS);
const connection = ({ name }) => ({ ...logins[name], application_name: "doomed" });
const router = await createRouter({ ...options, connection });
const [lookup, outbox] = [new Lookup(router), new Outbox(router)];
const credit = (client, { to, payload }) =>
  client.query("insert into credits values ($1, $2)", [to, payload.note]);

async function signUpAll(tenant: number) {
  for (let n = 0; ; n++) {
    const email = `doomed${n}`;
    const signUp = async (client) => {
      await client.query("insert into users values ($1, $2)", [tenant, email]);
      await outbox.send(client, { from: tenant, to: tenant + 1, topic: "credit", payload: { note: email } });
    };
    await lookup.claim(tenant, { email }, signUp).then(
      () => console.log("claimed"),
      (error) => error.code === "value-taken" || Promise.reject(error),
    );
  }
}

await Promise.all([...[1, 2, 3].map(signUpAll), outbox.relay({ credit }, { intervalMs: 5 })]);

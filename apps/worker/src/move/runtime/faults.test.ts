import { connect } from "@reshard/postgres";
import { createDatabase } from "@reshard/testkit";
import { expect, test } from "vitest";
import { classify } from "./faults.ts";

test.each([
  new TypeError("Cannot read properties of undefined (reading 'connection')"),
  new ReferenceError("socket is not defined"),
  new Error("No row came back from: select current_setting('deadlock_timeout')"),
  Object.assign(new TypeError('The "timeout" argument must be a number'), { code: "ERR_INVALID_ARG_TYPE" }),
])("a programming error is a bug whatever its message: %s", (error) => {
  expect(classify(error)).toMatchObject({ kind: "doubtful", error: { code: "internal" } });
});

test("what the driver throws for a lost or silent connection is transient", async () => {
  await using database = await createDatabase();
  const failure = async (act) => {
    const client = await connect(
      { name: "pg1", url: database.url },
      { signal: new AbortController().signal },
    );
    const error = await act(client, client.connection.stream).catch((thrown) => thrown);
    client.connection.stream.destroy();
    return error;
  };
  const during = (cut) =>
    failure((client, socket) => Promise.all([client.query("select pg_sleep(1)"), cut(socket)]));
  const errors = await Promise.all([
    during((socket) => socket.destroy()),
    during((socket) => socket.destroy(Object.assign(new Error("read"), { code: "ECONNRESET" }))),
    failure((client) => client.query("select pg_terminate_backend(pg_backend_pid())")),
    failure((client) => client.query({ text: "select pg_sleep(1)", query_timeout: 1 })),
    failure((client) => client.end().then(() => client.query("select"))),
    failure(async (client, socket) => {
      await new Promise((resolve) => client.once("error", resolve) && socket.destroy());
      return client.query("select");
    }),
  ]);
  for (const error of errors) expect(classify(error).kind, error.message).toBe("passing");
});

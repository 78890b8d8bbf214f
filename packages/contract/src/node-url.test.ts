import { expect, test } from "vitest";
import { addressOf } from "./node-url.ts";

test.each([
  ["sslmode=verify-ca&sslrootcert=/ca.crt&sslpassword=x", "sslmode=verify-ca"],
  ["ssl=true", "sslmode=require"],
  ["sslrootcert=system", "sslmode=verify-full&sslrootcert=system"],
])("the address for clients asks for as much TLS as ?%s, and names no file", (given, kept) => {
  expect(addressOf(`postgres://u:p@db/app?${given}`)).toBe(`postgres://db:5432/app?${kept}`);
});

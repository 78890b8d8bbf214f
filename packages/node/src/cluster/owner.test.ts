import { expect, test } from "vitest";
import { laterPlacement, latestHome, Owners, resolveOwner } from "./owner.ts";

/** What `node` has on record: that `owner` has shard 0 of `app` at `epoch`. */
const row = (node, owner, epoch) => ({
  node,
  keyspace: "app",
  shard: 0,
  schema: null,
  owned: node === owner,
  owner,
  epoch,
});
const record = (home, more = {}) => ({ name: "app", layout: { kind: "rows", home }, ...more });
const reading = (ownership, keyspace, firstMove = null) => ({
  node: { name: ownership.node },
  ownership: [ownership],
  memberships: [{ keyspace, firstMove }],
});

test.each([
  ["the only claimant", [row("a", "a", 1)], "a", ["a"]],
  ["the target of a finished handover", [row("a", "b", 2), row("b", "b", 2)], "b", ["b"]],
  ["the later of two claimants", [row("a", "a", 1), row("b", "b", 2)], "b", ["b"]],
  ["nobody in the middle of a handover", [row("a", "b", 2), row("b", "a", 1)], undefined, []],
  [
    "nobody, rather than a claimant that has missed a handover",
    [row("a", "a", 1), row("b", "c", 3)],
    undefined,
    [],
  ],
  ["neither a node nor its clone", [row("a", "a", 2), row("b", "b", 2)], undefined, ["a", "b"]],
  ["nobody if no node knows the shard", [], undefined, []],
])("the owner is %s, in whichever order the nodes are read", (_, rows, owner, claimants) => {
  for (const found of [rows, rows.toReversed()].map(resolveOwner)) {
    expect(found.owner?.node).toBe(owner);
    expect(found.claimants.map(({ node }) => node).sort()).toEqual(claimants);
  }
});

test("a shard with no owner belongs where the latest row says, unless the map is as late", () => {
  const { latest } = resolveOwner([row("b", "a", 1), row("a", "b", 2)]);
  expect(laterPlacement({ node: "a", epoch: 1 }, latest)).toEqual({ node: "b", epoch: 2 });
  expect(laterPlacement({ node: "c", epoch: 2 }, latest)).toEqual({ node: "c", epoch: 2 });
  expect(laterPlacement({ node: "a", epoch: 1 }, undefined)).toEqual({ node: "a", epoch: 1 });
});

test("the home is the one that the latest handover made", () => {
  const records = [record("a"), record("c", { homeEpoch: 2 }), record("b", { homeEpoch: 1 })];
  expect(latestHome(records).layout.home).toBe("c");
  expect(latestHome([record("a"), record("b")]).layout.home).toBe("a");
});

test("a row under an older routing rule claims nothing, whatever its epoch", () => {
  const owners = new Owners([
    reading(row("a", "a", 9), record("a", { homeEpoch: 1 })),
    reading(row("b", "b", 2), record("b", { generation: 2 })),
  ]);
  expect(owners.shard("app", 0).rows).toEqual([row("b", "b", 2)]);
  expect(owners.definition("app").generation).toBe(2);
  expect(owners.home("app").layout.home).toBe("a");
});

test("a node that is still getting its first shards has no say in the keyspace's definition", () => {
  const owners = new Owners([
    reading(row("a", "a", 1), record("a")),
    reading(row("b", "a", 1), record("b", { generation: 2, homeEpoch: 1 }), "a move"),
  ]);
  expect(owners.definition("app")).toEqual(record("a"));
  expect(owners.shard("app", 0).owner.node).toBe("a");
});

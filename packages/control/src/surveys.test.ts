import { expect, test } from "vitest";
import { openFixture } from "../test/fixture.ts";

test("the nodes are surveyed only while somebody scrapes, and figures from before a gap are not served", async () => {
  await using fixture = await openFixture();
  const { surveys } = fixture.control;
  const figures = [["node_up", { node: "a" }, 1]];
  expect(await surveys.pending()).toEqual([]);

  expect(await surveys.want()).toBeUndefined();
  expect(await surveys.pending()).toEqual([{ subject: "", inMs: 0 }]);
  await surveys.save(figures);
  expect((await surveys.pending())[0].inMs).toBeGreaterThan(0);
  expect(await surveys.want()).toEqual(figures);

  await fixture.database.query("update reshard_control.survey set wanted_at = now() - interval '16 minutes'");
  expect(await surveys.pending()).toEqual([]);
  expect(await surveys.want()).toBeUndefined();
  expect(await surveys.pending()).toHaveLength(1);
});

import type { UseQueryResult } from "@tanstack/preact-query";
import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { PAGE_SIZE, type StateFilter } from "../api.ts";
import { Choice, Empty } from "./basics.tsx";
import { Loaded } from "./notices.tsx";
import { type Column, Pager, Table } from "./table.tsx";

const FILTERS = {
  "": "All",
  running: "Running",
  ready: "Ready",
  paused: "Paused",
  failed: "Failed",
  switched: "Switched",
};

interface ListingProps<Row> {
  title: string;
  useRows(state: StateFilter, page: number): UseQueryResult<Row[]>;
  columns: Column<Row>[];
  /** What to do when there is none. */
  children: ComponentChildren;
}

/** A list that the API pages and filters. */
export function Listing<Row extends { id: string }>({
  title,
  useRows,
  columns,
  children,
}: ListingProps<Row>) {
  const [{ state, page }, show] = useState({ state: "" as keyof typeof FILTERS, page: 0 });
  const query = useRows(state, page);
  return (
    <>
      <header class="heading">
        <h1>{title}</h1>
        <Choice
          label="State"
          options={FILTERS}
          value={state}
          onChoose={(state) => show({ state, page: 0 })}
        />
      </header>
      <Loaded query={query}>
        {(rows) => (
          <div class="card">
            {rows.length > 0 ? (
              <Table
                rows={rows.slice(0, PAGE_SIZE)}
                columns={columns}
                keyOf={({ id }) => id}
                pageSize={PAGE_SIZE}
              />
            ) : (
              <Empty>{state ? `None is ${state}.` : children}</Empty>
            )}
            <Pager
              page={page}
              more={rows.length > PAGE_SIZE}
              text={`Page ${page + 1}`}
              onTurn={(page) => show({ state, page })}
            />
          </div>
        )}
      </Loaded>
    </>
  );
}

import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";

export interface Column<Row> {
  head: string;
  cell(row: Row): ComponentChildren;
  class?: "number" | "wide" | "tight";
}

interface PagerProps {
  page: number;
  more: boolean;
  text: string;
  onTurn(page: number): void;
}

export const Pager = ({ page, more, text, onTurn }: PagerProps) =>
  page === 0 && !more ? null : (
    <div class="pager">
      <span class="quiet">{text}</span>
      <button type="button" disabled={page === 0} onClick={() => onTurn(page - 1)}>
        Previous
      </button>
      <button type="button" disabled={!more} onClick={() => onTurn(page + 1)}>
        Next
      </button>
    </div>
  );

interface TableProps<Row> {
  rows: Row[];
  columns: Column<Row>[];
  /** Keeps the focus on a row when the order changes. */
  keyOf?(row: Row): string;
  pageSize?: number;
}

/** Only one page of the rows is in the document, however many there are. */
export function Table<Row>({ rows, columns, keyOf, pageSize = 10 }: TableProps<Row>) {
  const [wanted, turn] = useState(0);
  const page = Math.max(0, Math.min(wanted, Math.ceil(rows.length / pageSize) - 1));
  const [first, end] = [page * pageSize, Math.min(rows.length, (page + 1) * pageSize)];
  return (
    <>
      <div class="scroll">
        <table>
          <thead>
            <tr>
              {columns.map((column) => (
                <th key={column.head} class={column.class}>
                  {column.head}
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {rows.slice(first, end).map((row, index) => (
              <tr key={keyOf?.(row) ?? index}>
                {columns.map((column) => (
                  <td key={column.head} class={column.class}>
                    {column.cell(row)}
                  </td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
      </div>
      <Pager
        page={page}
        more={end < rows.length}
        text={`${first + 1}–${end} of ${rows.length}`}
        onTurn={turn}
      />
    </>
  );
}

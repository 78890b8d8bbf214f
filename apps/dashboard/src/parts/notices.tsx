import type { MoveError } from "@reshard/contract";
import type { Finding } from "@reshard/shardmap";
import type { UseQueryResult } from "@tanstack/preact-query";
import type { ComponentChildren } from "preact";
import { useRef } from "preact/hooks";
import { Empty } from "./basics.tsx";
import { timeText } from "./text.ts";

const MAX_FINDINGS = 50;

export const Findings = ({ findings }: { findings: Finding[] }) => (
  <ul>
    {findings.slice(0, MAX_FINDINGS).map(({ code, object, message, hint }) => (
      <li key={code + object}>
        {message} <code>{code}</code>
        <div class="quiet">{hint}</div>
      </li>
    ))}
    {findings.length > MAX_FINDINGS && <li>and {findings.length - MAX_FINDINGS} more</li>}
  </ul>
);

export const Problem = ({ error: { code, message, hint, findings = [] } }: { error: MoveError }) => (
  <div role="alert" class="notice bad">
    <strong>{message}</strong> <code>{code}</code>
    {findings.length > 1 ? <Findings findings={findings} /> : <div>{hint}</div>}
  </div>
);

export const Waiting = ({ children }: { children: ComponentChildren }) => (
  <p role="status" class="notice warn">
    {children}
  </p>
);

interface LoadedProps<T> {
  query: UseQueryResult<T>;
  /** It is only a part of a page, and shows no outage notice of its own. */
  part?: boolean;
  children(data: T): ComponentChildren;
}

/** The last answer stays in view through an outage, marked with its age. */
export function Loaded<T>({ query, part, children }: LoadedProps<T>) {
  const { data, error, dataUpdatedAt } = query;
  // A query that has no data forgets its error while it tries again.
  const fault = useLast(error);
  if (data === undefined) return fault ? <Problem error={fault} /> : <Empty>Loading…</Empty>;
  return (
    <>
      {error && !part && (
        <p role="alert" class="notice bad outage">
          <strong>{error.message}.</strong> This is how things stood at {timeText(dataUpdatedAt)}. The page
          goes on trying.
        </p>
      )}
      {children(data)}
    </>
  );
}

function useLast<T>(value: T | null): T | null {
  const last = useRef(value);
  last.current = value ?? last.current;
  return last.current;
}

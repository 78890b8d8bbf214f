import type { KeyspaceView, StatsView } from "@reshard/contract";
import type { ShardMap } from "@reshard/shardmap";
import { count, counted, size } from "@reshard/units";
import { useKeyspaces, useMap, useStats, useUnfinished } from "../api.ts";
import { MOVE_COLUMNS } from "../moves/page.tsx";
import { Card, Empty, Figure } from "../parts/basics.tsx";
import { Loaded } from "../parts/notices.tsx";
import { Table } from "../parts/table.tsx";
import { loadText, shardsText, timeText } from "../parts/text.ts";
import { Fleet } from "./fleet.tsx";

function Figures({ map, stats, absence }: { map: ShardMap; stats?: StatsView; absence: string }) {
  const nodes = new Set(map.shards.map(({ node }) => node)).size;
  const hot = stats?.hotShards.map(({ id }) => id).sort((a, b) => a - b) ?? [];
  const basis = stats && stats.version < map.version ? `as of map version ${stats.version}` : "1.00 is even";
  const skew = (by: "bytes" | "load") => stats?.skew[by].toFixed(2) ?? "–";
  return (
    <dl class="card figures">
      <Figure label="Shards" value={count(map.shards.length)} note={`on ${counted(nodes, "node")}`} />
      <Figure
        label="Size"
        value={stats ? size(stats.total.bytes) : "–"}
        note={stats ? `${stats.accuracy.bytes} at ${timeText(stats.measuredAt)}` : absence}
      />
      <Figure
        label="Load"
        value={stats ? loadText(stats.total.load) : "–"}
        note={hot.length > 0 ? `hot: ${shardsText(hot)}` : "writes + reads / 10"}
      />
      <Figure label="Skew by size" value={skew("bytes")} note={basis} />
      <Figure label="Skew by load" value={skew("load")} note={basis} />
    </dl>
  );
}

function Shards({ map }: { map: ShardMap }) {
  const stats = useStats(map);
  const moves = useUnfinished(map.keyspace);
  const absence = stats.error ? `Not measured: ${stats.error.message}` : "Measuring…";
  // With many nodes the moves go first, as nobody would find them at the bottom.
  const tall = map.nodes.length > 12;
  const unfinished = (
    <Card title="Unfinished moves">
      <Loaded query={moves} part>
        {(rows) =>
          rows.length > 0 ? (
            <Table rows={rows} columns={MOVE_COLUMNS} keyOf={({ id }) => id} />
          ) : (
            <Empty>Nothing is moving.</Empty>
          )
        }
      </Loaded>
    </Card>
  );
  return (
    <>
      <Figures map={map} stats={stats.data?.summary} absence={absence} />
      {tall && unfinished}
      <Fleet map={map} stats={stats.data} moves={moves.data} />
      {!tall && unfinished}
    </>
  );
}

function KeyspaceMap({ keyspace, all }: { keyspace: KeyspaceView; all: KeyspaceView[] }) {
  const { name, layout, routing, version, description } = keyspace;
  return (
    <>
      <header class="heading">
        <div>
          <h1>{name}</h1>
          <p class="quiet">
            {layout.kind} layout · {routing.kind} routing · map version {version}
            {description && ` · ${description}`}
          </p>
        </div>
        {all.length > 1 && (
          <select
            aria-label="Keyspace"
            value={name}
            onChange={(event) => location.assign(`#/keyspaces/${event.currentTarget.value}`)}
          >
            {all.map((other) => (
              <option key={other.name}>{other.name}</option>
            ))}
          </select>
        )}
      </header>
      <Loaded query={useMap(keyspace)} part>
        {(map) => <Shards key={name} map={map} />}
      </Loaded>
    </>
  );
}

export const MapPage = ({ name }: { name: string | undefined }) => (
  <Loaded query={useKeyspaces()}>
    {(all) => {
      const keyspace = name ? all.find((one) => one.name === name) : all[0];
      if (keyspace) return <KeyspaceMap keyspace={keyspace} all={all} />;
      return (
        <Empty>
          {name ? `There is no keyspace ${name}.` : "No keyspaces yet."} Register one with{" "}
          <code>reshard keyspace add</code>.
        </Empty>
      );
    }}
  </Loaded>
);

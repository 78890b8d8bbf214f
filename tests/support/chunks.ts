export const ROWS = 40_000;
export const CHUNK_DONE = "insert into reshard.chunks";

/** About 20 chunks, in the table that is copied last. */
export async function addBigTable(source, { schema }) {
  await source.query(`create table ${schema}.wide (id integer primary key, version integer, body text);
    insert into ${schema}.wide select n, 0, repeat(md5(n::text), 30) from generate_series(1, ${ROWS}) n`);
  return `${schema}.wide`;
}

/** Calls `check` as each chunk is about to commit, until it returns true. */
export async function atEachChunk(target, check) {
  const done = Promise.withResolvers();
  const arm = () =>
    target.proxy
      .on(CHUNK_DONE, { before: async () => ((await check()) ? done.resolve() : void arm()) })
      .catch(done.reject);
  arm();
  return done.promise;
}

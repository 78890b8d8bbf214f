import pMap from "p-map";

/** Works through one stage after another. After a failure it starts nothing more, and lets the rest end. */
export async function inStages<T>(stages: T[][], concurrency: number, work: (item: T) => Promise<void>) {
  const failures: unknown[] = [];
  const start = async (item: T) => {
    if (failures.length === 0) await work(item).catch((error) => failures.push(error));
  };
  for (const stage of stages) await pMap(stage, start, { concurrency });
  if (failures.length > 0) throw failures[0];
}

/** The canary alone, and then the others. By default it is the first. */
export function canaryFirst<T extends { name: string }>(targets: T[], canary?: string): [T[], T[]] {
  const first = targets.find(({ name }) => name === canary) ?? targets[0];
  return [first ? [first] : [], targets.filter((target) => target !== first)];
}

import type { Rig } from "../rig.ts";

export async function router(_rig: Rig): Promise<void> {}

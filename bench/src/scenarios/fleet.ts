import type { Rig } from "../rig.ts";

export async function planning(_rig: Rig): Promise<void> {}
export async function growth(_rig: Rig): Promise<void> {}
export async function cooling(_rig: Rig): Promise<void> {}

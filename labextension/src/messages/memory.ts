/** The messages of the Devices tab. arrayviz/jupyter/panel/memory_requests.py answers them. */

import { Nothing } from './common';

export interface Amount {
  nbytes: number;
  size: string;
}

/** Holders of one kind, the largest first. What several share counts once in the amount. */
export interface Holders extends Amount {
  holders: (Amount & { name: string })[];
  /** How many are too small to be listed. */
  more: number;
}

export interface DeviceMemory {
  name: string;
  kind: string;
  used: Amount;
  capacity: Amount | null;
  variables: Holders;
  /** What only the output history holds. */
  history: Holders;
  others: Holders;
  snapshots: Holders;
}

export interface MemoryRequests {
  memory: [Nothing, { devices: DeviceMemory[]; releasable: Amount; complete: boolean }];
  /** `kept` was let go by the history, and is still held by something that was not seen. */
  release: [Nothing, { freed: Amount; kept: Amount }];
}

export const SLOW_MEMORY_REQUESTS: (keyof MemoryRequests)[] = ['memory', 'release'];

/** The messages of the Devices tab. arrayviz/jupyter/panel/memory_requests.py answers them. */

import type { Nothing } from './protocol';

export interface Amount {
  nbytes: number;
  size: string;
}

export type Holder = Amount & { name: string };

export interface DeviceMemory {
  name: string;
  kind: string;
  used: Amount;
  capacity: Amount | null;
  named: Amount;
  unnamed: Amount;
  variables: Holder[];
  strays: Holder[];
}

export interface MemoryRequests {
  memory: [Nothing, { devices: DeviceMemory[] }];
}

export const SLOW_MEMORY_REQUESTS: (keyof MemoryRequests)[] = ['memory'];

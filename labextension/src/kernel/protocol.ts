/** The messages of the comm. arrayviz/jupyter/panel/requests.py answers them. */

import { MemoryRequests } from './memory';
import { ViewerRequests } from './viewing';

export const TARGET = 'arrayviz.panel';
export const VERSION = 1;

/** A variable's name, then the step to each child. */
export type Path = string[];
export const keyOf = (path: Path) => JSON.stringify(path);

export interface Row {
  name: string;
  shape: string;
  dtype: string;
  unit: string | null;
  device: string;
  nbytes: number;
  size: string;
  /** Why it has no values, if it has none. */
  note: string;
  expands: boolean;
  viewable: boolean;
  mutable: boolean;
}

export interface Badges {
  nan: number;
  inf: number;
  digest: string;
}

export interface Scan {
  name: string;
  badges: Badges | null;
  /** Whether its bytes were seen to change in place. */
  edited: boolean;
}

export interface Found {
  /** The variables that match, or hold something that does. */
  names: string[];
  /** For each container on the way to a match, the children that match or lead on. */
  branches: { path: Path; rows: Row[] }[];
  complete: boolean;
}

export interface DeviceChoice {
  name: string;
  kind: string;
  accelerator: boolean;
  /** Those whose arrays can be moved to it. */
  libraries: string[];
}

/** A match replaces the text from `start` to `end`, which count code points. */
export interface Completions {
  matches: { text: string; detail?: string }[];
  start: number;
  end: number;
}

export interface Computed {
  error: string | null;
  html: string;
  device: string;
  compileSeconds: number;
  runSeconds: number;
  promotion: string;
  hazards: number;
  pure: boolean;
}

export type Nothing = Record<string, never>;

/** For each type of request, its params and its result. */
export interface Requests extends ViewerRequests, MemoryRequests {
  ping: [Nothing, object];
  variables: [Nothing, { revision: number; rows: Row[] }];
  children: [{ path: Path; limit: number }, { rows: Row[]; more: boolean }];
  search: [{ text: string }, Found];
  /** After each cell the kernel sends, unasked, the cheap badges of the variables in `watch`. */
  badges: [{ paths: Path[]; watch: string[] }, { badges: (Badges | null)[] }];
  card: [{ path: Path }, { html: string; badges: Badges }];
  devices: [{ start: boolean }, { devices: DeviceChoice[]; dormant: string[] }];
  compute: [{ expression: string; device: string | null }, Computed];
  jaxpr: [{ expression: string }, { html: string }];
  calculate: [{ text: string; steps: boolean }, { html: string; failed: boolean }];
  /** What Tab offers in the calculator. */
  names: [{ text: string; cursor: number }, Completions];
}

export type Params<T extends keyof Requests> = Requests[T][0];
export type Reply<T extends keyof Requests> = Requests[T][1] & { buffers: Uint8Array[] };

export type KernelEvent =
  | { event: 'opened'; revision: number; abandoned: string[] }
  | { event: 'changes'; revision: number; rows: Row[]; removed: string[]; badges: Scan[] }
  | { event: 'started' }
  | { event: 'anyoneThere' };

export type Incoming = KernelEvent | { id: number; result?: object; error?: string };

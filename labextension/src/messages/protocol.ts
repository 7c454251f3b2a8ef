/** The messages of the comm. arrayviz/jupyter/panel/requests.py answers them. */

import { Badges, Nothing, Path, Report, Row } from './common';
import { ComparisonRequests, Snapshot } from './comparison';
import { LiveRequests, PinHistory } from './live';
import { MemoryRequests } from './memory';
import { ViewerRequests } from './viewing';

export const TARGET = 'arrayviz.panel';
export const VERSION = 3;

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
  /** Whether JAX could take its arrays. */
  traceable: boolean;
  /** Stands for the state of the variables that it names. */
  inputs: string;
  /** The last of what it printed, and whether there was more. */
  printed: string;
  cut: boolean;
  /** Each has a MIME type. PNG and JPEG are in base 64. */
  displays: { type: string; data: string }[];
}

/** The requests that run the user's code. */
export type Running = 'compute' | 'jaxpr' | 'calculate';

/** For each type of request, its params and its result. */
export interface Requests extends LiveRequests, ViewerRequests, MemoryRequests, ComparisonRequests {
  ping: [Nothing, object];
  variables: [
    Nothing,
    {
      revision: number;
      rows: Row[];
      running: boolean;
      pins: (PinHistory & { path: Path })[];
      snapshots: Snapshot[];
    },
  ];
  children: [{ path: Path; limit: number }, { rows: Row[]; more: boolean }];
  search: [{ text: string }, Found];
  /** After each cell the kernel sends, unasked, the cheap badges of the variables in `watch`. */
  badges: [{ paths: Path[]; watch: string[] }, { badges: (Badges | null)[] }];
  card: [{ path: Path; read: boolean }, Report & { badges: Badges }];
  /** Ends the read that is reporting its progress. */
  stop: [Nothing, object];
  devices: [{ start: boolean }, { devices: DeviceChoice[]; dormant: string[] }];
  compute: [{ expression: string; device: string | null }, Computed];
  jaxpr: [{ expression: string; inputs: string }, { html: string; stale: boolean }];
  calculate: [{ text: string; steps: boolean }, { html: string; failed: boolean }];
  /** What Tab offers in the calculator. */
  names: [{ text: string; cursor: number }, Completions];
  /** What Tab offers in Python. */
  complete: [{ text: string; cursor: number }, Completions];
  /** The latest of the running requests. It has a result or an error once it has ended. */
  run: [Nothing, { run: { type: Running; text: string; result?: object; error?: string } | null }];
}

export type Params<T extends keyof Requests> = Requests[T][0];
/** `takenAt` is when its values were those of the variables, on the clock of `Date.now()`. */
export type Reply<T extends keyof Requests> = Requests[T][1] & {
  buffers: Uint8Array[];
  takenAt: number;
};

export type KernelEvent =
  | { event: 'opened'; revision: number; abandoned: string[] }
  | { event: 'changes'; revision: number; rows: Row[]; removed: string[]; badges: Scan[] }
  | { event: 'started' }
  | { event: 'progress'; share: number }
  | { event: 'anyoneThere' };

export type Incoming = KernelEvent | { id: number; result?: object; error?: string };

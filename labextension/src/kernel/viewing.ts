/** The viewer's messages. arrayviz/jupyter/panel/viewer_requests.py answers them. */

import type { Path } from './protocol';

/** Indices along one axis. */
export type Span = [start: number, count: number, step: number];

export interface Layout {
  /** The shape of the slice, in which every axis of the array remains. */
  shape: number[];
  axes: { start: number; step: number; size: number; mesh: string }[];
  dtype: string;
  numeric: boolean;
  unit: string | null;
  otherUnits: string[];
  range: [number, number] | null;
  /** Indices of NaN and inf from all over the slice. */
  bad: number[][];
  shards: { device: string; start: number[]; stop: number[] }[];
  colours: { sequential: string[]; diverging: string[]; nan: string; inf: string };
}

export interface Encoding {
  kind: string;
  /** The digits that mean something, for values that were converted. */
  digits: number | null;
}

type Sliced = { path: Path; cut: string };
export type Sought = 'minimum' | 'maximum' | 'bad';

export interface ViewerRequests {
  layout: [Sliced & { unit: string }, Layout];
  window: [Sliced & { unit: string; shape: number[]; spans: Span[] }, Encoding];
  find: [
    Sliced & { shape: number[]; what: Sought; after: number[] | null },
    { index: number[] | null },
  ];
}

/** Those that read a whole array, and must not hold up a window. */
export const SLOW_VIEWER_REQUESTS: (keyof ViewerRequests)[] = ['find'];

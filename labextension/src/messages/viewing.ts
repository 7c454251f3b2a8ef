/** The viewer's messages. arrayviz/jupyter/panel/viewer_requests.py answers them. */

import { ViewerState } from '../stored';
import { Path } from './common';

/** Indices along one axis. */
export type Span = [start: number, count: number, step: number];
export type Mode = Exclude<ViewerState['mode'], 'auto'>;

/** What the card shows, and so what a viewer does until the user chooses. */
export interface Start {
  picture: Mode;
  /** The rows and the columns. */
  axes: number[];
  /** The axis that a line runs along. */
  along: number | null;
  /** The axis of an image's colours. */
  channel: number | null;
  at: number[];
}

export interface Axis {
  start: number;
  step: number;
  /** Its length in the whole array. */
  size: number;
  mesh: string;
  /** The name of the dimension, or "axis 0". */
  name: string;
  /** Whether its indices run up a picture when it is the rows. */
  upward: boolean;
  hasCoordinates: boolean;
  /** That of its coordinates. */
  unit: string;
}

export interface Column {
  name: string;
  unit: string | null;
  kind: 'float' | 'number' | 'string' | 'other';
}

export interface Layout {
  /** The shape of the slice, in which every axis of the array remains. */
  shape: number[];
  axes: Axis[];
  /** Those in the slice of a table, which is an array of texts with two axes. */
  columns: Column[] | null;
  /** Whether `locate` has something to say. */
  located: boolean;
  lazy: boolean;
  sparse: boolean;
  dtype: string;
  numeric: boolean;
  unit: string | null;
  /** Why the unit, which is then the file's own text, cannot be read. */
  unitError: string;
  otherUnits: string[];
  start: Start;
  /** Whether a scale can span the whole slice, and not only the values in view. */
  hasRange: boolean;
  /** 1 or 255, if the values are in the range of an image's pixels. */
  white: number | null;
  /** Indices of NaN and inf from all over the slice. */
  bad: number[][];
  shards: { device: string; start: number[]; stop: number[] }[];
  colours: { lines: string[]; nan: string; inf: string };
}

/** How values become colours or heights. */
export interface Scale {
  low: number;
  high: number;
  stretch: 'linear' | 'log';
  diverging: boolean;
  /** Whether some values lie beyond the ends. */
  clips: boolean;
  /** The colours from the low end to the high one. */
  stops: string[];
}

/** Each has three buffers: the values, their mask and their offsets. The last two can be empty. */
export interface ValuesRead {
  /** Those asked for, cut to the shape. */
  spans: Span[];
  /** A thinned line has several values for each step. An offset counts within the steps, in C order. */
  shape: number[];
  kind: string;
  /** The power of ten that the values are still to be multiplied by. */
  exponent: number;
  /** The digits that mean something, for values that were converted. */
  digits: number | null;
  /** For each axis, coordinates by index. A picture has evenly spaced ones, and a grid all. */
  coordinates: Record<number, string | undefined>[];
}

type Sliced = { path: Path; cut: string; unit: string };
export type Sought = 'minimum' | 'maximum' | 'bad';

export interface ViewerRequests {
  /** All that one screen shows. The first of the windows is the one in view. */
  frame: [
    Sliced & {
      windows: Span[][];
      mode: Mode;
      along: number | null;
      scale: ViewerState['scale'];
      fit: boolean;
    },
    { layout: Layout; scale: Scale | null; windows: ValuesRead[] },
  ];
  /** The coordinates of an element, and its place in the sky, in words. */
  locate: [{ path: Path; cut: string; index: number[] }, { places: string[] }];
  find: [
    Sliced & { what: Sought; after: number[] | null },
    { index: number[] | null; shape: number[] },
  ];
}

/** Those that read a whole array, and must not hold up a frame. */
export const SLOW_VIEWER_REQUESTS: (keyof ViewerRequests)[] = ['find'];

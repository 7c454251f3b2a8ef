/** The messages for a running cell. arrayviz/jupyter/panel/live_requests.py answers them. */

import { Badges, Nothing, Path, Row } from './common';

/** `value` is a scalar's own, or else the norm. The three are null if no value is finite. */
export type Point = [
  age: number,
  value: number | null,
  low: number | null,
  high: number | null,
  nan: number,
  inf: number,
];

/** Times are ages in seconds, at the time of the reply. */
export interface PinHistory {
  points: Point[];
  scalar: boolean;
  unit: string | null;
  mixedUnits: boolean;
  /** When the first NaN was seen, and when there was last seen to be none. `time` is Unix's. */
  firstNan: { seen: number; clean: number | null; time: number } | null;
  /** Goes up with each first NaN. */
  alarms: number;
}

/** A plain number that the running cell keeps changing. */
export interface Counter {
  name: string;
  text: string;
}

/** Any other request. */
export interface Part {
  type: string;
  params: object;
}

/** `buffers` counts those of the moment's that are its own. Null if the kernel is backing off. */
type PartReply = { result?: object; error?: string; buffers: number } | null;

export interface LiveRequests {
  moment: [
    { parts: Part[]; pause: boolean },
    { running: boolean; parts: PartReply[]; wait: number },
  ];
  resume: [Nothing, object];
  rows: [
    { names: string[] },
    { revision: number; rows: Row[]; removed: string[]; counters: Counter[] },
  ];
  scan: [{ path: Path }, { badges: Badges | null }];
  sample: [{ path: Path; closing?: boolean }, PinHistory];
  pin: [{ path: Path }, PinHistory];
  unpin: [{ path: Path }, object];
}

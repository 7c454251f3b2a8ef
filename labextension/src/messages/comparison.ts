/** Snapshots and comparisons. arrayviz/jupyter/panel/comparison_requests.py answers them. */

import { Path, Report } from './common';

/** A copy that the user took of a variable. `age` is in seconds, at the time of the reply. */
export interface Snapshot {
  number: number;
  name: string;
  path: Path;
  size: string;
  age: number;
}

/** What a variable is compared with: another, or the number of a snapshot. */
export type Expected = Path | number;

export interface ComparisonRequests {
  snapshot: [{ path: Path }, { snapshots: Snapshot[] }];
  drop: [{ number: number }, { snapshots: Snapshot[] }];
  compare: [{ path: Path; expected: Expected; read: boolean }, Report];
}

export const SLOW_COMPARISON_REQUESTS: (keyof ComparisonRequests)[] = ['snapshot', 'compare'];

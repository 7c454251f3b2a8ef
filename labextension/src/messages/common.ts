/** What the messages of several tabs share. */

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
  /** The number in an array of one. */
  value: string | null;
}

export type Nothing = Record<string, never>;

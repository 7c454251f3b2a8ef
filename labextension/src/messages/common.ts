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
  /** Whether it has values on disk or in Dask, which are read only when the user asks. */
  lazy: boolean;
}

export interface Badges {
  nan: number;
  inf: number;
  digest: string;
  /** The number in an array of one. */
  value: string | null;
  /** Whether lazy values were counted too. */
  read?: boolean;
}

/** A card or a comparison. `lazy` values were left unread: asking again with `read` reads them. */
export interface Report {
  html: string;
  lazy: boolean;
}

export type Nothing = Record<string, never>;

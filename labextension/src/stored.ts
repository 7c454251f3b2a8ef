/**
 * What is saved in a workspace. Later releases must read it, so add fields and never repurpose one.
 * Each field that is missing or makes no sense takes its default.
 */

export const TABS = ['variables', 'compute', 'devices'] as const;
export const SORTS = ['name', 'size', 'recent', 'dtype', 'device'] as const;
export const MODES = ['auto', 'grid', 'heatmap', 'image', 'line'] as const;
export const SCALES = ['auto', 'robust', 'linear', 'log', 'symmetric'] as const;
export const LANGUAGES = ['python', 'units'] as const;
export const MOST_HISTORY = 50;

type Reader<T> = (value: unknown) => T;

const oneOf =
  <T>(choices: readonly T[]): Reader<T> =>
  value =>
    choices.find(choice => choice === value) ?? choices[0];
const isText = (value: unknown) => typeof value === 'string';
const isIndex = (value: unknown): value is number => Number.isInteger(value) && Number(value) >= 0;
const text: Reader<string> = value => (isText(value) ? value : '');
const listOf =
  <T>(fits: (item: unknown) => item is T): Reader<T[]> =>
  value =>
    Array.isArray(value) && value.every(fits) ? value : [];

function record<T>(readers: { [K in keyof T]: Reader<T[K]> }): Reader<T> {
  return value => {
    const fields = Object(value) as Record<string, unknown>;
    const entries = Object.entries<Reader<unknown>>(readers);
    return Object.fromEntries(entries.map(([name, read]) => [name, read(fields[name])])) as T;
  };
}

export const readPanelState = record({
  tab: oneOf(TABS),
  sort: oneOf(SORTS),
  /** The share of the height that the card takes. */
  cardShare: value => (typeof value === 'number' ? Math.min(Math.max(value, 0.15), 0.85) : 0.45),
  history: listOf(isText),
  /** The mode of Compute. */
  language: oneOf(LANGUAGES),
  unitsHistory: listOf(isText),
  steps: value => value === true,
});

export const readViewerState = record({
  /** Its name in a layout, which stays the same when the notebook is renamed. */
  id: text,
  /** The path of the notebook or console. */
  session: text,
  path: listOf(isText),
  mode: oneOf(MODES),
  scale: oneOf(SCALES),
  cut: text,
  unit: text,
  /** The axes of the rows and of the columns. Empty for the default. */
  axes: listOf(isIndex),
  /** The axis that a line runs along. Null for the default. */
  along: value => (isIndex(value) ? value : null),
  /** The index along each of the other axes. */
  at: listOf(isIndex),
});

const readOpenViewer = record({ state: readViewerState, inFront: value => value === true });

/** The viewers that were open in this tab of the browser, from their JSON. */
export function readOpenViewers(json: string | null) {
  return (JSON.parse(json ?? '[]') as unknown[]).map(readOpenViewer);
}

export type PanelState = ReturnType<typeof readPanelState>;
export type ViewerState = ReturnType<typeof readViewerState>;
export type Update<T> = (changes: Partial<T>) => void;

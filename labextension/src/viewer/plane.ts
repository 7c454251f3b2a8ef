import { Layout, Mode, Span, Start } from '../messages/viewing';
import { ViewerState } from '../stored';

/** A pair of things: that of the rows, then that of the columns. */
export type Pair<T> = [T, T];
export type Cell = Pair<number>;
export const both = <T>(make: (side: 0 | 1) => T): Pair<T> => [make(0), make(1)];
export const clamp = (value: number, low: number, high: number) =>
  Math.max(low, Math.min(value, high));

/** A plot has a line for each index of an axis up to this length. */
const MOST_LINES = 8;
/** So few values say more as numbers than as a picture. */
const MOST_FOR_GRID = 256;

type Wanted = Pick<ViewerState, 'mode' | 'axes' | 'along' | 'at'>;

/**
 * The axes on show, with the others held. The lines of a plot are its rows.
 *
 * What the user has not chosen, and saved choices that no longer fit, are as in `start`.
 */
export class Plane {
  readonly mode: Mode;
  /** The modes that this array can be shown in. */
  readonly modes: Mode[];
  /** The axis of the rows and of the columns, or -1 where the array has too few. */
  readonly axes: Pair<number>;
  /** The axis of an image's colours, and else -1. */
  readonly channel: number;
  readonly lengths: Pair<number>;
  /** An index into the slice for every axis. */
  readonly at: number[];
  /** Equal for planes whose cells are in the same places. */
  readonly geometry: string;

  constructor(
    readonly layout: Layout,
    wanted: Wanted,
    start: Start,
  ) {
    const { shape, numeric, columns: isTable } = layout;
    const fits = new Set(wanted.axes.filter(axis => axis < shape.length)).size === 2 && !isTable;
    const [rows = -1, columns = -1] = fits ? wanted.axes : start.axes;
    const channel = [start.channel ?? -1, ...[...shape.keys()].reverse()].find(
      axis => [3, 4].includes(shape[axis]) && axis !== rows && axis !== columns,
    );
    const possible = {
      grid: true,
      heatmap: numeric,
      image: numeric && channel !== undefined,
      line: numeric && shape.length > 0,
    };
    this.modes = (Object.keys(possible) as Mode[]).filter(mode => possible[mode]);
    const size = shape.reduce((product, length) => product * length, 1);
    const first = size > MOST_FOR_GRID ? start.picture : 'grid';
    const preferred = [wanted.mode === 'auto' ? first : wanted.mode, 'heatmap'] as const;
    this.mode = preferred.find(mode => possible[mode]) ?? 'grid';
    this.axes = this.mode === 'line' ? lineAxes(shape, wanted, start) : [rows, columns];
    this.channel = this.mode === 'image' ? channel! : -1;
    this.lengths = both(side => shape[this.axes[side]] ?? 1);
    this.at = shape.map((length, axis) => clamp(wanted.at[axis] ?? start.at[axis], 0, length - 1));
    this.geometry = JSON.stringify([this.axes, this.channel, shape, layout.axes, layout.columns]);
  }

  isHeld(axis: number): boolean {
    return !this.axes.includes(axis) && axis !== this.channel;
  }

  indexOf(cell: Cell): number[] {
    return this.at.map((held, axis) => cell[this.axes.indexOf(axis)] ?? held);
  }

  cellOf(index: number[]): Cell {
    return both(side => index[this.axes[side]] ?? 0);
  }

  holds(index: number[]): boolean {
    return index.every((each, axis) => !this.isHeld(axis) || each === this.at[axis]);
  }

  /** The array's own index, which is what is shown, for one that counts within the slice. */
  original(axis: number, index: number): number {
    const { start, step } = this.layout.axes[axis];
    return start + step * index;
  }

  label(side: 0 | 1, index: number): string {
    return this.axes[side] < 0 ? '' : String(this.original(this.axes[side], index));
  }

  spans(region: Pair<Span>): Span[] {
    return this.at.map((held, axis) =>
      axis === this.channel
        ? [0, this.layout.shape[axis], 1]
        : (region[this.axes.indexOf(axis)] ?? [held, 1, 1]),
    );
  }

  /** The rows and the columns at which another shard begins. */
  borders(): Pair<number[]> {
    return both(side => {
      const axis = this.axes[side];
      if (axis < 0) {
        return [];
      }
      const { start, step } = this.layout.axes[axis];
      const edges = new Set(this.layout.shards.map(shard => shard.start[axis]));
      return [...edges]
        .map(edge => Math.ceil((edge - 0.5 - start) / step))
        .filter(index => index > 0 && index < this.lengths[side]);
    });
  }

  devicesAt(cell: Cell): string[] {
    const index = this.indexOf(cell).map((each, axis) => this.original(axis, each));
    return this.layout.shards
      .filter(({ start, stop }) => index.every((i, axis) => start[axis] <= i && i < stop[axis]))
      .map(shard => shard.device);
  }
}

/** The axis with a line for each index, and the axis that they run along. */
function lineAxes(shape: number[], wanted: Wanted, start: Start): Pair<number> {
  const along = wanted.along !== null && wanted.along < shape.length ? wanted.along : start.along!;
  const lines = [start.channel ?? -1, ...start.axes].find(
    axis => axis !== along && shape[axis] > 1 && shape[axis] <= MOST_LINES,
  );
  return [lines ?? -1, along];
}

/** Whether `region` is sure to have every cell of `block`, which has steps of one. */
export function covers(region: Pair<Span>, block: Pair<Span>): boolean {
  return region.every(([start, count, step], side) => {
    const [first, length] = block[side];
    return step === 1 && start <= first && first + length <= start + count;
  });
}

export const blockAt = (cell: Cell): Pair<Span> => both(side => [cell[side], 1, 1]);

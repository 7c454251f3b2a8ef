import { Layout, Span } from '../kernel/viewing';
import { ViewerState } from '../stored';

/** A pair of things: that of the rows, then that of the columns. */
export type Pair<T> = [T, T];
export type Cell = Pair<number>;
export const both = <T>(make: (side: 0 | 1) => T): Pair<T> => [make(0), make(1)];
export const clamp = (value: number, low: number, high: number) =>
  Math.max(low, Math.min(value, high));

/** The two axes on show, with the others held. Saved choices that no longer fit are dropped. */
export class Plane {
  /** The axis of the rows and of the columns, or -1 where the array has too few. */
  readonly axes: Pair<number>;
  readonly lengths: Pair<number>;
  /** An index into the slice for every axis. */
  readonly at: number[];
  /** Equal for planes whose cells are in the same places. */
  readonly geometry: string;

  constructor(
    readonly layout: Layout,
    wanted: Pick<ViewerState, 'axes' | 'at'>,
  ) {
    const { shape } = layout;
    const fits = new Set(wanted.axes.filter(axis => axis < shape.length)).size === 2;
    const [rows = -1, columns = -1] = fits ? wanted.axes : defaultAxes(shape);
    this.axes = [rows, columns];
    this.lengths = both(side => shape[this.axes[side]] ?? 1);
    this.at = shape.map((length, axis) => clamp(wanted.at[axis] ?? 0, 0, length - 1));
    this.geometry = JSON.stringify([this.axes, shape, layout.axes]);
  }

  /** The indices of the axes that are not on show. */
  get held(): number[] {
    return this.indexOf([0, 0]);
  }

  indexOf(cell: Cell): number[] {
    return this.at.map((held, axis) => cell[this.axes.indexOf(axis)] ?? held);
  }

  cellOf(index: number[]): Cell {
    return both(side => index[this.axes[side]] ?? 0);
  }

  holds(index: number[]): boolean {
    return index.every((each, axis) => this.axes.includes(axis) || each === this.at[axis]);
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
    return this.at.map((held, axis) => region[this.axes.indexOf(axis)] ?? [held, 1, 1]);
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

/** The two longest axes, in their order, as on the card. */
function defaultAxes(shape: number[]): number[] {
  const byLength = [...shape.keys()].sort((a, b) => shape[a] - shape[b]);
  return byLength.slice(-2).sort((a, b) => a - b);
}

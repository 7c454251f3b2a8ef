import { Span } from '../messages/viewing';
import { both, Cell, clamp, Pair } from './plane';

/** The room for labels, above and to the left. */
export const MARGINS: Pair<number> = [24, 76];
const LARGEST_CELL = 96;
/** Planes longer than this many times their width are stretched to fill the view. */
const MOST_ASPECT = 4;
/** Bounds the size of a reply, and with it the wait. */
const MOST_SAMPLES = 120_000;
const MOST_UNSAMPLED = 512 * 512;
const MOST_POINTS = 4096;

/** Which part of a plane a picture shows. Pairs are (y, x), like cells. */
export class Viewport {
  size: Pair<number> = [1, 1];
  zoom = 1;
  /** The position in the plane that is at the middle of the view. */
  private centre: Pair<number>;
  /** -1 where indices rise up the screen. */
  readonly direction: Pair<number>;

  constructor(
    protected readonly lengths: Pair<number>,
    flipped = false,
  ) {
    this.direction = [flipped ? -1 : 1, 1];
    this.centre = both(side => lengths[side] / 2);
  }

  /** Pixels for each cell. */
  get scale(): Pair<number> {
    const fitted = this.fitted();
    return both(side => Math.min(fitted[side] * this.zoom, Math.max(fitted[side], LARGEST_CELL)));
  }

  pixelOf(side: 0 | 1, position: number): number {
    return this.size[side] / 2 + (position - this.centre[side]) * this.pitch(side);
  }

  positionOf(side: 0 | 1, pixel: number): number {
    return this.centre[side] + (pixel - this.size[side] / 2) / this.pitch(side);
  }

  /** The pixels at which the stretch between two positions begins and ends on the screen. */
  extent(side: 0 | 1, from: number, to: number): [number, number] {
    const ends = [from, to].map(position => this.pixelOf(side, position));
    return [Math.min(...ends), Math.max(...ends)];
  }

  cellAt(pixel: Pair<number>): Cell | null {
    const cell = both(side => Math.floor(this.positionOf(side, pixel[side])));
    return cell.every((index, side) => index >= 0 && index < this.lengths[side]) ? cell : null;
  }

  /** The first cell in view and the one after the last. */
  visible(side: 0 | 1): [number, number] {
    const edges = [0, this.size[side]].map(pixel => this.positionOf(side, pixel));
    const [first, end] = [Math.floor(Math.min(...edges)), Math.ceil(Math.max(...edges))];
    return [clamp(first, 0, this.lengths[side] - 1), clamp(end, 1, this.lengths[side])];
  }

  /** Keeps the point under `pixel` where it is. */
  zoomBy(factor: number, pixel = both(side => this.size[side] / 2)): void {
    const held = both(side => this.positionOf(side, pixel[side]));
    const most = Math.max(1, LARGEST_CELL / Math.min(...this.fitted()));
    this.zoom = clamp(this.zoom * factor, 1, most);
    this.centreOn(
      both(side => held[side] - (pixel[side] - this.size[side] / 2) / this.pitch(side)),
    );
  }

  panBy(pixels: Pair<number>): void {
    this.centreOn(both(side => this.centre[side] - pixels[side] / this.pitch(side)));
  }

  centreOn(position: Pair<number>): void {
    this.centre = both(side => {
      const half = Math.min(this.size[side] / this.scale[side], this.lengths[side]) / 2;
      return clamp(position[side], half, this.lengths[side] - half);
    });
  }

  /** The cells to read: all in view, or every nth, at places that stay put while panning. */
  region(): Pair<Span> {
    const spans = both(side => this.visible(side));
    const counts = both(side => spans[side][1] - spans[side][0]);
    if (counts[0] * counts[1] <= MOST_UNSAMPLED) {
      return both(side => [spans[side][0], counts[side], 1]);
    }
    const drawable = both(side => counts[side] * Math.min(1, this.scale[side]));
    const thinning = Math.sqrt(Math.max(1, (drawable[0] * drawable[1]) / MOST_SAMPLES));
    return both(side => {
      const step = Math.ceil(counts[side] / Math.max(1, drawable[side] / thinning));
      const start = spans[side][0] - (spans[side][0] % step);
      return [start, Math.ceil((spans[side][1] - start) / step), step];
    });
  }

  /** Pixels from one cell to the next. */
  private pitch(side: 0 | 1): number {
    return this.scale[side] * this.direction[side];
  }

  protected fitted(): Pair<number> {
    const filled = both(side => this.size[side] / this.lengths[side]);
    const square = Math.min(...filled, LARGEST_CELL);
    const slender = Math.max(...this.lengths) > MOST_ASPECT * Math.min(...this.lengths);
    return slender ? both(side => Math.min(filled[side], LARGEST_CELL)) : [square, square];
  }
}

/** The columns that a plot shows. Its height is for the values, so all its lines are in view. */
export class LineViewport extends Viewport {
  constructor(
    private readonly lines: number,
    length: number,
  ) {
    super([1, length]);
  }

  /** A stretch for each pixel, at places that stay put while panning. */
  override region(): Pair<Span> {
    const [first, end] = this.visible(1);
    const step = end - first > MOST_POINTS ? Math.ceil((end - first) / this.size[1]) : 1;
    // One more at each end, so that the lines run to the edges.
    const start = Math.max(0, first - (first % step) - step);
    const stop = Math.min(this.lengths[1], end + step);
    return [
      [0, this.lines, 1],
      [start, Math.ceil((stop - start) / step), step],
    ];
  }

  protected override fitted(): Pair<number> {
    return both(side => this.size[side] / this.lengths[side]);
  }
}

import { Span, ValuesRead } from '../messages/viewing';
import { floatText, shifted, singleDigits } from './numbers';
import { both, Cell, Pair, Plane } from './plane';

type Numbers = ArrayLike<number | bigint>;

const ARRAYS: Record<string, new (buffer: ArrayBuffer) => Numbers> = {
  bool: Uint8Array,
  int8: Int8Array,
  int16: Int16Array,
  int32: Int32Array,
  int64: BigInt64Array,
  uint8: Uint8Array,
  uint16: Uint16Array,
  uint32: Uint32Array,
  uint64: BigUint64Array,
  float32: Float32Array,
  float64: Float64Array,
  complex64: Float32Array,
  complex128: Float64Array,
};

/** A window of a plane, as the kernel sent it. Items are counted in the order in which they came. */
export class Cells {
  readonly region: Pair<Span>;
  /** The rows and the columns of items. A thinned line has several for each step of its region. */
  readonly counts: Pair<number>;
  readonly strides: Pair<number>;
  /** How many items a cell has: the colours of an image, and else one. */
  readonly channels: number;
  readonly channelStride: number;
  readonly isComplex: boolean;
  private readonly numbers: Numbers = [];
  private readonly texts: string[] | null = null;
  private readonly mask: Uint8Array;
  private readonly offsets: Uint32Array;
  private readonly offsetStrides: Pair<number>;
  private readonly factor: number;

  constructor(
    plane: Plane,
    private readonly read: ValuesRead,
    [data, mask, offsets]: Uint8Array[],
  ) {
    const { spans, shape, kind } = read;
    const strideOf = (axis: number, lengths = shape) =>
      lengths.slice(axis + 1).reduce((product, length) => product * length, 1);
    this.region = both(side => spans[plane.axes[side]] ?? [0, 1, 1]);
    this.counts = both(side => shape[plane.axes[side]] ?? 1);
    this.strides = both(side => strideOf(plane.axes[side]));
    this.channels = shape[plane.channel] ?? 1;
    this.channelStride = strideOf(plane.channel);
    this.isComplex = kind.startsWith('complex');
    this.mask = mask;
    this.offsets = new Uint32Array(offsets.buffer);
    const steps = spans.map(([, , step]) => step);
    this.offsetStrides = both(side => strideOf(plane.axes[side], steps));
    this.factor = 10 ** read.exponent;
    if (kind === 'text') {
      this.texts = JSON.parse(new TextDecoder().decode(data)) as string[];
    } else {
      this.numbers = new ARRAYS[kind](data.buffer as ArrayBuffer);
    }
  }

  /** Whether a block is stood for by its extremes, where they matter, and not by its first value. */
  get keepsExtremes(): boolean {
    return this.offsets.length > 0;
  }

  /** The item in the `row`th row and the `column`th column that were read. */
  item(row: number, column: number): number {
    return row * this.strides[0] + column * this.strides[1];
  }

  /** The cell of the plane that this item is. */
  cellOf(row: number, column: number): Cell {
    const offset = this.offsets[this.item(row, column)] ?? 0;
    return both(side => {
      const [start, count, step] = this.region[side];
      const block = Math.floor(([row, column][side] * count) / this.counts[side]);
      return start + step * block + (Math.floor(offset / this.offsetStrides[side]) % step);
    });
  }

  /** The cell that was read for the block that `cell` is in, or `cell` if none was. */
  sampleFor(cell: Cell): Cell {
    const block = this.blockOf(cell);
    return block ? this.cellOf(...block) : cell;
  }

  /** Which item `cell` is, or -1 if it was not read. */
  itemAt(cell: Cell): number {
    const block = this.blockOf(cell);
    const inBlock = this.counts[1] / this.region[1][1];
    for (let at = 0; block && at < inBlock; at++) {
      const [row, column] = this.cellOf(block[0], block[1] * inBlock + at);
      if (row === cell[0] && column === cell[1]) {
        return this.item(block[0], block[1] * inBlock + at);
      }
    }
    return -1;
  }

  /** What to colour an item by: the magnitude of a complex number, and null for none. */
  magnitude(item: number): number | null {
    const real = this.part(item, 0);
    if (real === null || !this.isComplex) {
      return real;
    }
    const imaginary = this.part(item, 1)!;
    return Number.isNaN(real) || Number.isNaN(imaginary) ? NaN : Math.hypot(real, imaginary);
  }

  /** The real part for 0, and the imaginary part for 1. Null if there is no number. */
  part(item: number, which: number): number | null {
    const index = this.isComplex ? 2 * item + which : item;
    return this.texts || this.mask[item] ? null : Number(this.numbers[index]) * this.factor;
  }

  /** As Python would print it, with the digits that mean something, or at most `digits`. */
  text(item: number, digits = Infinity): string {
    return this.textWith(item, Math.min(digits, this.read.digits ?? Infinity));
  }

  /** The shortest text that gives the same value again. */
  fullText(item: number): string {
    return this.textWith(item, Infinity);
  }

  /** That of an index within the slice, if it was read. */
  coordinate(axis: number, index: number): string | undefined {
    return this.read.coordinates[axis]?.[index];
  }

  /** The rising indices along `axis` that have their coordinate. */
  labelled(axis: number): number[] {
    return Object.keys(this.read.coordinates[axis] ?? {}).map(Number);
  }

  /** The items of the cell whose first is `item`. */
  channelsOf(item: number): number[] {
    return Array.from({ length: this.channels }, (_, at) => item + at * this.channelStride);
  }

  private blockOf(cell: Cell): Pair<number> | null {
    const { region } = this;
    const block = both(side => Math.floor((cell[side] - region[side][0]) / region[side][2]));
    return block.every((at, side) => at >= 0 && at < region[side][1]) ? block : null;
  }

  private textWith(item: number, digits: number): string {
    if (this.mask[item]) {
      return '--';
    }
    if (this.texts) {
      return this.texts[item];
    }
    if (this.read.kind === 'bool') {
      return this.numbers[item] ? 'True' : 'False';
    }
    if (!this.isComplex) {
      return this.numberText(item, digits);
    }
    const [real, imaginary] = [0, 1].map(which => this.numberText(2 * item + which, digits));
    return `${real}${imaginary.startsWith('-') ? '' : '+'}${imaginary}j`;
  }

  private numberText(index: number, digits: number): string {
    const { kind, exponent } = this.read;
    const stored = this.numbers[index];
    if (kind.includes('int') && (!exponent || digits === Infinity)) {
      return shifted(String(stored), exponent);
    }
    const most = this.numbers instanceof Float32Array ? singleDigits(Number(stored)) : 17;
    if (digits >= most) {
      return shifted(floatText(Number(stored), most), exponent);
    }
    return floatText(Number(stored) * this.factor, digits);
  }
}

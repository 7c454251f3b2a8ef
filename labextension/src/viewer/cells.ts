import { Reply } from '../kernel/protocol';
import { Span } from '../kernel/viewing';
import { Cell, Pair, Plane } from './plane';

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
  readonly count: number;
  readonly strides: Pair<number>;
  private readonly kind: string;
  private readonly digits: number | null;
  private readonly numbers: Numbers = [];
  private readonly texts: string[] | null = null;
  private readonly mask?: Uint8Array;

  constructor(
    readonly plane: Plane,
    readonly region: Pair<Span>,
    /** Equal for windows of the same values. */
    readonly source: string,
    reply: Reply<'window'>,
  ) {
    const [[, rows], [, columns]] = region;
    const [data, mask] = reply.buffers;
    this.count = rows * columns;
    this.strides = plane.axes[0] < plane.axes[1] ? [columns, 1] : [1, rows];
    this.kind = reply.kind;
    this.digits = reply.digits;
    this.mask = mask;
    if (reply.kind === 'text') {
      this.texts = JSON.parse(new TextDecoder().decode(data)) as string[];
    } else {
      this.numbers = new ARRAYS[reply.kind](data.buffer as ArrayBuffer);
    }
  }

  /** The cell that was read for the block that `cell` is in. */
  sampleFor(cell: Cell): Cell {
    return this.region.map(
      ([start, , step], side) => start + step * Math.floor((cell[side] - start) / step),
    ) as Cell;
  }

  /** Which item `cell` is, or -1 if it was not read. */
  itemAt(cell: Cell): number {
    let item = 0;
    for (const [side, [start, count, step]] of this.region.entries()) {
      const offset = (cell[side] - start) / step;
      if (!Number.isInteger(offset) || offset < 0 || offset >= count) {
        return -1;
      }
      item += offset * this.strides[side];
    }
    return item;
  }

  /** What to colour an item by: the magnitude of a complex number, and null for none. */
  magnitude(item: number): number | null {
    if (this.texts || this.mask?.[item]) {
      return null;
    }
    if (!this.kind.startsWith('complex')) {
      return Number(this.numbers[item]);
    }
    const [real, imaginary] = [Number(this.numbers[2 * item]), Number(this.numbers[2 * item + 1])];
    return Number.isNaN(real) || Number.isNaN(imaginary) ? NaN : Math.hypot(real, imaginary);
  }

  /** As Python would print it. With no `digits`, the shortest text that gives the same value. */
  text(item: number, digits?: number): string {
    if (this.mask?.[item]) {
      return '--';
    }
    if (this.texts) {
      return this.texts[item];
    }
    if (this.kind === 'bool') {
      return this.numbers[item] ? 'True' : 'False';
    }
    if (this.kind.includes('int')) {
      return String(this.numbers[item]);
    }
    const part = (index: number) => {
      const value = Number(this.numbers[index]);
      const single = this.numbers instanceof Float32Array;
      const most = this.digits ?? (single ? singleDigits(value) : 17);
      return floatText(value, Math.min(most, digits ?? 17));
    };
    if (!this.kind.startsWith('complex')) {
      return part(item);
    }
    const imaginary = part(2 * item + 1);
    return `${part(2 * item)}${imaginary.startsWith('-') ? '' : '+'}${imaginary}j`;
  }
}

function singleDigits(value: number): number {
  let digits = 1;
  while (digits < 9 && Math.fround(Number(value.toPrecision(digits))) !== value) {
    digits++;
  }
  return digits;
}

export function floatText(value: number, digits: number): string {
  if (!Number.isFinite(value)) {
    return Number.isNaN(value) ? 'nan' : value > 0 ? 'inf' : '-inf';
  }
  if (value === 0) {
    return Object.is(value, -0) ? '-0' : '0';
  }
  const size = Math.abs(value);
  const plain = size >= 1e-4 && size < 1e7;
  // Rounding within the integer part would put zeros where there are none.
  const kept = plain ? Math.max(digits, Math.floor(Math.log10(size)) + 1) : digits;
  const rounded = Number(value.toPrecision(kept));
  const shown = Number.isFinite(rounded) ? rounded : value;
  return plain ? String(shown) : shown.toExponential();
}

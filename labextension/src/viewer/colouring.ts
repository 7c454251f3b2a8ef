import { Layout } from '../kernel/viewing';
import { ViewerState } from '../stored';
import { Cells } from './cells';
import { clamp } from './plane';

export type Rgb = readonly [number, number, number];

const LEVELS = 255;
/** For values that a log scale has no place for. */
const OFF_SCALE: Rgb = [140, 140, 140];

export class Colouring {
  readonly scale: Exclude<ViewerState['scale'], 'auto'>;
  readonly low: number;
  readonly high: number;
  readonly stops: string[];
  /** Whether the ends come from the window and not from the whole slice. */
  readonly local: boolean;
  private readonly ramp: Rgb[];
  private readonly nan: Rgb;
  private readonly inf: Rgb;

  constructor(layout: Layout, scale: ViewerState['scale'], cells: Cells, fitToView: boolean) {
    const seen = extremes(cells);
    const whole = fitToView ? null : layout.range;
    let [low, high] = whole ?? [seen.low, seen.high];
    this.scale = scale !== 'auto' ? scale : low < 0 && high > 0 ? 'symmetric' : 'linear';
    if (this.scale === 'symmetric') {
      high = Math.max(-low, high);
      low = -high;
    } else if (this.scale === 'log' && low <= 0) {
      low = seen.leastPositive;
    }
    [this.low, this.high, this.local] = [low, high, !whole];
    this.stops = layout.colours[this.scale === 'symmetric' ? 'diverging' : 'sequential'];
    this.ramp = rampOf(this.stops.map(rgbOf));
    this.nan = rgbOf(layout.colours.nan);
    this.inf = rgbOf(layout.colours.inf);
  }

  get hasRange(): boolean {
    return this.low <= this.high;
  }

  colourOf(value: number): Rgb {
    if (!Number.isFinite(value)) {
      return Number.isNaN(value) ? this.nan : this.inf;
    }
    const { low, high } = this;
    if (this.scale === 'log' && value <= 0) {
      return OFF_SCALE;
    }
    // Halved, so that the distance between the ends cannot overflow.
    const fraction =
      this.scale === 'log'
        ? (Math.log(value) - Math.log(low)) / (Math.log(high) - Math.log(low))
        : (value / 2 - low / 2) / (high / 2 - low / 2);
    const level = Number.isNaN(fraction) ? LEVELS >> 1 : Math.floor(fraction * LEVELS);
    return this.ramp[clamp(level, 0, LEVELS - 1)];
  }
}

function extremes(cells: Cells) {
  let [low, high, leastPositive] = [Infinity, -Infinity, Infinity];
  for (let item = 0; item < cells.count; item++) {
    const value = cells.magnitude(item);
    if (value !== null && Number.isFinite(value)) {
      low = Math.min(low, value);
      high = Math.max(high, value);
      leastPositive = value > 0 ? Math.min(leastPositive, value) : leastPositive;
    }
  }
  return { low, high, leastPositive };
}

function rgbOf(hex: string): Rgb {
  const number = parseInt(hex.slice(1), 16);
  return [number >> 16, (number >> 8) & 255, number & 255];
}

function rampOf(stops: Rgb[]): Rgb[] {
  return Array.from({ length: LEVELS }, (_, level) => {
    const place = (level / (LEVELS - 1)) * (stops.length - 1);
    const [from, to] = [stops[Math.floor(place)], stops[Math.ceil(place)]];
    const mix = (channel: number) =>
      Math.round(from[channel] + (to[channel] - from[channel]) * (place % 1));
    return [mix(0), mix(1), mix(2)];
  });
}

/** Black or white, whichever reads on `colour`. */
export function inkOn([red, green, blue]: Rgb): string {
  return 0.3 * red + 0.59 * green + 0.11 * blue > 140 ? '#000' : '#fff';
}

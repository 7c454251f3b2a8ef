import { Layout, Scale } from '../messages/viewing';
import { clamp } from './plane';

export type Rgb = readonly [number, number, number];

const LEVELS = 255;
/** For values that the scale has no place for. */
const OFF_SCALE: Rgb = [140, 140, 140];

/** Where a finite value lies on the scale: 0 and 1 at its ends, and NaN if it has no place. */
export function fractionOn({ low, high, stretch }: Scale, value: number): number {
  if (stretch === 'log' && value <= 0) {
    return NaN;
  }
  // Halved, so that the distance between the ends cannot overflow.
  const place = stretch === 'log' ? Math.log : (each: number) => each / 2;
  return low === high ? 0.5 : (place(value) - place(low)) / (place(high) - place(low));
}

export class Colouring {
  private readonly ramp: Rgb[];
  private readonly nan: Rgb;
  private readonly inf: Rgb;

  /** There is no `scale` if no value has a place on one. */
  constructor(
    { colours }: Layout,
    readonly scale: Scale | null,
  ) {
    this.ramp = scale ? rampOf(scale.stops.map(rgbOf)) : [];
    this.nan = rgbOf(colours.nan);
    this.inf = rgbOf(colours.inf);
  }

  colourOf(value: number): Rgb {
    if (!Number.isFinite(value)) {
      return Number.isNaN(value) ? this.nan : this.inf;
    }
    const fraction = this.scale ? fractionOn(this.scale, value) : NaN;
    return this.ramp[clamp(Math.floor(fraction * LEVELS), 0, LEVELS - 1)] ?? OFF_SCALE;
  }

  /** The colour of an image's pixel, from the values of its red, green and blue. */
  mix(values: Rgb): Rgb {
    const bad = values.find(value => !Number.isFinite(value));
    if (bad !== undefined || !this.scale) {
      return this.colourOf(bad ?? 0);
    }
    const level = (at: number) =>
      Math.round(255 * clamp(fractionOn(this.scale!, values[at]) || 0, 0, 1));
    return [level(0), level(1), level(2)];
  }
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

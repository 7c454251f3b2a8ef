import React, { PointerEvent } from 'react';

import { Point } from '../messages/live';
import { span } from '../status';

/** Values that span more than this ratio are drawn on a logarithmic scale. */
const LOG_RATIO = 100;
/** In percent of the height, so that a line at either end is not cut. */
const MARGIN = 6;

interface ChartProps {
  points: Point[];
  of: 'value' | 'range';
  caption?: string;
  /** These are ages, as the points have. */
  firstNan?: number;
  cursor: number | null;
  hover: (age: number | null) => void;
}

/** A pin's history: a line or a band over time, tinted where there was a NaN or an inf. */
export function Chart({ points, of, caption, firstNan, cursor, hover }: ChartProps) {
  const [oldest, newest] = [points[0][0], points.at(-1)![0]];
  const x = (age: number) => (oldest > newest ? (100 * (oldest - age)) / (oldest - newest) : 100);
  const ends = ([, value, low, high]: Point) => (of === 'value' ? [value] : [high, low]);
  const values = points.flatMap(ends).filter(each => each !== null);
  const scale = scaleOf(values);
  const digits = [2, 3, 4, 5, 6].find(n => short(scale.low, n) !== short(scale.high, n)) ?? 4;

  const corner = (point: Point, end: number) => `${x(point[0])},${scale.y(ends(point)[end]!)}`;
  const outlines = stretches(points, point => ends(point)[0] !== null).map(stretch => {
    const upper = stretch.map(point => corner(point, 0));
    const lower = of === 'range' ? stretch.map(point => corner(point, 1)).reverse() : [];
    // The last step is of no length, and draws a point that stands alone.
    return `M${[...upper, ...lower].join('L')}${lower.length ? 'Z' : 'l0,0'}`;
  });
  const tints = (kind: string, isBad: (point: Point) => boolean) =>
    stretches(points, isBad).map((stretch, index) => {
      const [left, right] = [x(stretch[0][0]), x(stretch.at(-1)![0])];
      const width = Math.max(right - left, 1);
      return <rect key={index} className={kind} x={right - width} width={width} height={100} />;
    });
  const rule = (age: number, kind: string) => (
    <line className={kind} x1={x(age)} x2={x(age)} y2={100} />
  );
  const onPointerMove = ({ clientX, currentTarget }: PointerEvent) => {
    const { left, width } = currentTarget.getBoundingClientRect();
    hover(oldest - ((clientX - left) / width) * (oldest - newest));
  };

  return (
    <figure className="av-chart">
      {caption && <figcaption className="av-clip">{caption}</figcaption>}
      <div className="av-plot">
        <svg
          viewBox="0 0 100 100"
          preserveAspectRatio="none"
          onPointerMove={onPointerMove}
          onPointerLeave={() => hover(null)}
        >
          {tints('av-inf', ([, , , , nan, inf]) => inf > 0 && !nan)}
          {tints('av-nan', ([, , , , nan]) => nan > 0)}
          <path className={of === 'range' ? 'av-band' : undefined} d={outlines.join('')} />
          {firstNan !== undefined && rule(firstNan, 'av-nan')}
          {cursor !== null && rule(cursor, 'av-cursor')}
        </svg>
        {values.length > 0 && (
          <div className="av-ends">
            <span>{short(scale.high, digits)}</span>
            <span>{scale.low < scale.high && short(scale.low, digits)}</span>
          </div>
        )}
      </div>
      <div className="av-extent">
        {oldest > newest && `over ${span(oldest - newest)}`}
        {scale.isLog && ', log scale'}
      </div>
    </figure>
  );
}

/** The runs of neighbouring points that pass `test`. */
function stretches(points: Point[], test: (point: Point) => boolean): Point[][] {
  const found: Point[][] = [[]];
  points.forEach(point => (test(point) ? found.at(-1)!.push(point) : found.push([])));
  return found.filter(stretch => stretch.length);
}

/** Linear, or for a loss that falls or explodes by orders of magnitude, a log with a sign. */
function scaleOf(values: number[]) {
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const sizes = values.map(Math.abs).filter(Boolean);
  const least = Math.min(...sizes);
  const isLog = Math.max(...sizes) / least > LOG_RATIO && (low > 0 || isSpiky(sizes));
  const logOf = (value: number) =>
    low > 0
      ? Math.log(value)
      : Math.sign(value) * (Math.log(Math.abs(value) + least) - Math.log(least));
  // Halved, so that the distance between the ends cannot overflow.
  const position = isLog ? logOf : (value: number) => value / 2;
  const extent = position(high) - position(low);
  const share = (value: number) => (extent ? (position(value) - position(low)) / extent : 0.5);
  return {
    low,
    high,
    isLog,
    y: (value: number) => 100 - MARGIN - (100 - 2 * MARGIN) * share(value),
  };
}

/** Tells values that explode from those that merely pass close to zero. */
function isSpiky(sizes: number[]): boolean {
  const sorted = sizes.toSorted((a, b) => a - b);
  return sorted.at(-1)! / sorted[sorted.length >> 2] > LOG_RATIO;
}

export function short(value: number | null, digits = 4): string {
  if (value === null) {
    return '–';
  }
  const size = Math.abs(value);
  if (size && (size < 1e-3 || size >= 1e6)) {
    return value.toExponential(digits - 1).replace(/\.?0*e\+?/, 'e');
  }
  return String(size >= 10 ** digits ? Math.round(value) : Number(value.toPrecision(digits)));
}

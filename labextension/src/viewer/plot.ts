import { Scale } from '../messages/viewing';
import { Cells } from './cells';
import { fractionOn } from './colouring';
import { floatText, roundStep } from './numbers';
import { Picture } from './picture';
import { Cell, clamp, Pair } from './plane';
import { readTheme, Scene, SurfaceEvents } from './surface';
import { ticks } from './ticks';
import { LineViewport, MARGINS } from './viewport';

type Context = CanvasRenderingContext2D;

/** The room above the highest value and below the lowest. */
const HEADROOM = 8;
const VALUE_TICK_GAP = 36;
/** Points this many pixels apart each get a dot. */
const DOTTED_CELL = 8;
const RULE_COLOUR = 'rgba(128, 128, 128, 0.18)';

interface Point {
  cell: Cell;
  x: number;
  /** NaN where the line has a gap. */
  y: number;
  value: number | null;
}

/** A line for each row of the plane. Complex numbers have a second, dashed, for the imaginary part. */
export class Plot extends Picture {
  constructor(host: HTMLElement, scene: Scene, events: SurfaceEvents, cursor: Cell | null) {
    super(host, scene, events, cursor, new LineViewport(...scene.plane.lengths), 'Line plot');
  }

  protected paint(context: Context): void {
    const { plane, cells } = this.scene;
    const { colours } = plane.layout;
    const [height, width] = this.viewport.size;
    this.paintAxes(context);
    context.beginPath();
    context.rect(0, 0, width, height);
    context.clip();
    const markBad = (x: number, colour: string) =>
      Object.assign(context, { fillStyle: colour }).fillRect(x - 1, height - 12, 2, 12);
    for (const index of plane.layout.bad.filter(each => plane.holds(each))) {
      markBad(this.xOf(plane.cellOf(index)[1]), colours.nan);
    }
    for (const { row, part, points } of cells ? this.lines(cells) : []) {
      this.paintLine(context, points, colours.lines[row % colours.lines.length], part === 1);
      for (const { x, value } of points.filter(({ value }) => !Number.isFinite(value ?? 0))) {
        markBad(x, Number.isNaN(value) ? colours.nan : colours.inf);
      }
    }
    this.paintCursor(context);
  }

  protected sampleAt([y, x]: Pair<number>): Cell | null {
    const { cells } = this.scene;
    if (!cells || !this.viewport.cellAt([y, x])) {
      return null;
    }
    // Across counts for more than up, so that the pointer picks the place, and then the line.
    const distance = (point: Point) =>
      8 * Math.abs(point.x - x) + (Math.abs(point.y - y) || (Number.isNaN(point.y) ? HEADROOM : 0));
    const points = this.lines(cells).flatMap(line => line.points);
    return points.reduce((best, each) => (distance(each) < distance(best) ? each : best)).cell;
  }

  private xOf(column: number): number {
    return this.viewport.pixelOf(1, column + 0.5);
  }

  /** A value beyond a scale that clips is just out of sight. */
  private yOf(value: number | null): number {
    const scale = this.scene.colouring?.scale;
    const fraction = scale && Number.isFinite(value) ? fractionOn(scale, value!) : NaN;
    const height = this.viewport.size[0];
    return clamp(height - HEADROOM - fraction * (height - 2 * HEADROOM), -height, 2 * height);
  }

  private lines(cells: Cells): { row: number; part: number; points: Point[] }[] {
    const [rows, columns] = cells.counts;
    return Array.from({ length: rows }).flatMap((_, row) =>
      (cells.isComplex ? [0, 1] : [0]).map(part => {
        const points = Array.from({ length: columns }, (_, at): Point => {
          const [cell, value] = [cells.cellOf(row, at), cells.part(cells.item(row, at), part)];
          return { cell, x: this.xOf(cell[1]), y: this.yOf(value), value };
        });
        return { row, part, points };
      }),
    );
  }

  private paintAxes(context: Context): void {
    const { colouring } = this.scene;
    const [height, width] = this.viewport.size;
    const { faint } = readTheme(this.canvas);
    context.textAlign = 'center';
    for (const [column, text] of ticks(this.viewport, this.scene, 1)) {
      context.fillStyle = faint;
      context.fillText(text, this.xOf(column), -10);
      context.fillStyle = RULE_COLOUR;
      context.fillRect(Math.round(this.xOf(column)), 0, 1, height);
    }
    context.textAlign = 'right';
    const most = Math.max(2, height / VALUE_TICK_GAP);
    for (const value of colouring?.scale ? valueTicks(colouring.scale, most) : []) {
      context.fillStyle = faint;
      context.fillText(floatText(value, 14), -6, this.yOf(value), MARGINS[1] - 8);
      context.fillStyle = RULE_COLOUR;
      context.fillRect(0, Math.round(this.yOf(value)), width, 1);
    }
  }

  private paintLine(context: Context, points: Point[], colour: string, dashed: boolean): void {
    const [line, dots] = [new Path2D(), new Path2D()];
    const isGap = (at: number) => Number.isNaN(points[at]?.y ?? NaN);
    points.forEach(({ x, y }, at) => {
      if (isGap(at)) {
        return;
      }
      line[isGap(at - 1) ? 'moveTo' : 'lineTo'](x, y);
      if (this.viewport.scale[1] >= DOTTED_CELL || (isGap(at - 1) && isGap(at + 1))) {
        dots.moveTo(x, y);
        dots.arc(x, y, 2, 0, 2 * Math.PI);
      }
    });
    Object.assign(context, { strokeStyle: colour, fillStyle: colour, lineJoin: 'bevel' });
    context.lineWidth = this.viewport.scale[1] < 1 ? 1 : 1.5;
    context.setLineDash(dashed ? [5, 3] : []);
    context.stroke(line);
    context.setLineDash([]);
    context.fill(dots);
  }

  private paintCursor(context: Context): void {
    const { cursor } = this;
    const { cells } = this.scene;
    if (cursor) {
      const [x, item] = [this.xOf(cursor[1]), cells?.itemAt(cursor) ?? -1];
      const { ink, faint } = readTheme(this.canvas);
      Object.assign(context, { fillStyle: faint }).fillRect(x - 0.5, 0, 1, this.viewport.size[0]);
      context.beginPath();
      context.arc(x, this.yOf(item < 0 ? null : cells!.part(item, 0)), 4, 0, 2 * Math.PI);
      Object.assign(context, { strokeStyle: ink, lineWidth: 2 }).stroke();
    }
  }
}

/** Up to `most` round values on the scale, or its ends if there are not two. */
function valueTicks({ low, high, stretch }: Scale, most: number): number[] {
  const isLog = stretch === 'log';
  const [from, to] = isLog ? [Math.log10(low), Math.log10(high)] : [low, high];
  const step = roundStep(Math.max(to / most - from / most, isLog ? 1 : 0));
  const first = Math.ceil(from / step);
  const count = Math.min(Math.floor(to / step) - first, most) + 1;
  if (!(count >= 2)) {
    return [low, high].map(end => Number(end.toPrecision(6)));
  }
  const places = Array.from({ length: count }, (_, at) => (first + at) * step + 0);
  return isLog ? places.map(power => 10 ** power) : places;
}

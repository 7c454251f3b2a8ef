/** Drawing a heat map or an image. */

import { Cells } from './cells';
import { Colouring, inkOn, Rgb } from './colouring';
import { both, Cell, Pair } from './plane';
import { readTheme, Scene } from './surface';
import { ticks } from './ticks';
import { MARGINS, Viewport } from './viewport';

/** Cells of this height and width have room for their value. */
const LABELLED_CELL: Pair<number> = [18, 62];
/** In cells smaller than this a NaN gets a ring. */
const RINGED_CELL = 5;
const MOST_RINGS = 200;

type Context = CanvasRenderingContext2D;

/** The colour of the cell whose first item is `item`, or null if it has no value. */
function colourAt(cells: Cells, colouring: Colouring, item: number): Rgb | null {
  const first = cells.magnitude(item);
  if (first === null || cells.channels === 1) {
    return first === null ? null : colouring.colourOf(first);
  }
  const [green, blue] = [1, 2].map(at => cells.magnitude(item + at * cells.channelStride));
  return green === null || blue === null ? null : colouring.mix([first, green, blue]);
}

/** One pixel for each cell that was read. */
export function imageOf({ plane, cells, colouring }: Scene): HTMLCanvasElement | null {
  if (!cells || !colouring) {
    return null;
  }
  const [rows, columns] = cells.counts;
  const pixels = new ImageData(columns, rows);
  const { data } = pixels;
  const opaque = plane.layout.white ?? colouring.scale?.high ?? 1;
  for (let row = 0, at = 0; row < rows; row++) {
    for (let column = 0; column < columns; column++, at += 4) {
      const item = cells.item(row, column);
      const colour = colourAt(cells, colouring, item);
      if (colour) {
        const alpha = cells.channels === 4 ? cells.magnitude(item + 3 * cells.channelStride) : null;
        data[at] = colour[0];
        data[at + 1] = colour[1];
        data[at + 2] = colour[2];
        data[at + 3] = alpha === null || Number.isNaN(alpha) ? 255 : (255 * alpha) / opaque;
      }
    }
  }
  const canvas = document.createElement('canvas');
  [canvas.width, canvas.height] = [columns, rows];
  canvas.getContext('2d')!.putImageData(pixels, 0, 0);
  return canvas;
}

export function paint(
  context: Context,
  viewport: Viewport,
  scene: Scene,
  image: HTMLCanvasElement | null,
  cursor: Cell | null,
): void {
  const theme = readTheme(context.canvas);
  const [y, x] = both(side => (position: number) => viewport.pixelOf(side, position));
  const [[top, bottom], [left, right]] = both(side => {
    const [near, far] = viewport.extent(side, 0, scene.plane.lengths[side]);
    return [Math.max(0, near), Math.min(viewport.size[side], far)];
  });

  context.fillStyle = theme.faint;
  context.textAlign = 'right';
  for (const [row, text] of ticks(viewport, scene, 0)) {
    context.fillText(text, left - 6, y(row + 0.5), MARGINS[1] - 8);
  }
  context.textAlign = 'center';
  for (const [column, text] of ticks(viewport, scene, 1)) {
    context.fillText(text, x(column + 0.5), top - 10);
  }

  context.rect(left, top, right - left, bottom - top);
  context.clip();
  if (scene.cells && image) {
    const [[row, rows, rowStep], [column, columns, columnStep]] = scene.cells.region;
    const [height, width] = [
      y(row + rows * rowStep) - y(row),
      x(column + columns * columnStep) - x(column),
    ];
    // Cells have sharp edges, but none may drop out of an image that is shrunk.
    context.imageSmoothingEnabled =
      Math.min(width / columns, Math.abs(height) / rows) * devicePixelRatio < 1;
    context.imageSmoothingQuality = 'high';
    context.save();
    // A negative height given to drawImage itself would not turn the image over.
    context.transform(width, 0, 0, height, x(column), y(row));
    context.drawImage(image, 0, 0, 1, 1);
    context.restore();
    paintValues(context, viewport, scene);
  }

  context.beginPath();
  for (const row of scene.borders[0]) {
    context.rect(left - 2, Math.round(y(row)) - 1, right - left + 4, 1);
  }
  for (const column of scene.borders[1]) {
    context.rect(Math.round(x(column)) - 1, top - 2, 1, bottom - top + 4);
  }
  Object.assign(context, { strokeStyle: '#0004', lineWidth: 2 }).stroke();
  Object.assign(context, { fillStyle: '#fff' }).fill();
  paintRings(context, viewport, scene);
  if (cursor) {
    const [height, width] = viewport.scale.map(size => Math.max(size, 6));
    context.beginPath();
    context.rect(x(cursor[1] + 0.5) - width / 2, y(cursor[0] + 0.5) - height / 2, width, height);
    Object.assign(context, { strokeStyle: '#000', lineWidth: 4 }).stroke();
    Object.assign(context, { strokeStyle: '#fff', lineWidth: 2 }).stroke();
  }
}

function paintValues(context: Context, viewport: Viewport, { cells, colouring }: Scene): void {
  if (
    cells?.channels !== 1 ||
    !colouring ||
    viewport.scale.some((size, side) => size < LABELLED_CELL[side])
  ) {
    return;
  }
  const [rows, columns] = both(side => viewport.visible(side));
  for (let row = rows[0]; row < rows[1]; row++) {
    for (let column = columns[0]; column < columns[1]; column++) {
      const item = cells.itemAt([row, column]);
      const value = item < 0 ? null : cells.magnitude(item);
      if (value !== null) {
        const [y, x] = both(side => viewport.pixelOf(side, [row, column][side] + 0.5));
        context.fillStyle = inkOn(colouring.colourOf(value));
        context.fillText(cells.text(item, 3), x, y, viewport.scale[1] - 6);
      }
    }
  }
}

/** A lone NaN would be lost in a small cell, or between samples. */
function paintRings(context: Context, viewport: Viewport, { plane }: Scene): void {
  const bad = plane.layout.bad.filter(index => plane.holds(index));
  if (Math.min(...viewport.scale) >= RINGED_CELL) {
    return;
  }
  const radius = bad.length > MOST_RINGS ? 1 : 6;
  context.beginPath();
  for (const cell of bad.map(index => plane.cellOf(index))) {
    const [y, x] = both(side => viewport.pixelOf(side, cell[side] + 0.5));
    context.moveTo(x + radius, y);
    context.arc(x, y, radius, 0, 2 * Math.PI);
  }
  Object.assign(context, { strokeStyle: plane.layout.colours.nan, lineWidth: 2 }).stroke();
}

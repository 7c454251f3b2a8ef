import { DataGrid } from '@lumino/datagrid';

type Region = Record<'x' | 'y' | 'width' | 'height' | 'xMin' | 'xMax' | 'yMin' | 'yMax', number>;

interface Internals {
  _buffer: HTMLCanvasElement;
  _drawCells: (region: Region) => void;
  _blitContent: (source: HTMLCanvasElement, ...rectangles: number[]) => void;
}

/**
 * Has the grid copy its buffer to the screen once for each region, and not once for each cell.
 *
 * Without a GPU every such copy duplicates the whole buffer, which is most of the time of a
 * repaint. Should Lumino rename `_drawCells`, nothing here is called.
 */
export function blitByRegion(grid: DataGrid): void {
  const internals = grid as unknown as Internals;
  const { _drawCells: drawCells, _blitContent: blit } = internals;
  internals._drawCells = region => {
    internals._blitContent = () => {};
    drawCells.call(grid, region);
    internals._blitContent = blit;
    const [x, y] = [Math.max(region.xMin, region.x), Math.max(region.yMin, region.y)];
    const width = Math.min(region.xMax + 1, region.x + region.width) - x;
    const height = Math.min(region.yMax + 1, region.y + region.height) - y;
    blit.call(grid, internals._buffer, x, y, width, height, x, y);
  };
}

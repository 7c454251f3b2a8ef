import { DataGrid } from '@lumino/datagrid';

import { Model } from './model';
import { both } from './plane';

const CHARACTER_WIDTH = 7.3;
const MOST_CHARACTERS = 40;
/** How many cells are measured to choose a width. */
const MEASURED = 400;

const widthOf = (characters: number) => Math.ceil(characters * CHARACTER_WIDTH) + 18;
const longest = (texts: string[]) =>
  Math.min(MOST_CHARACTERS, Math.max(0, ...texts.map(text => text.length)));

/** The widths of a grid's columns. They only grow, so that it does not jump about in a scroll. */
export class Widths {
  /** The characters that there is room for: in every column of an array, and in each of a table. */
  private widest = 0;
  private readonly inTable = new Map<number, number>();
  private readonly inHeader = [0, 0];

  constructor(
    private readonly grid: DataGrid,
    private readonly model: Model,
    private readonly scrollTo: (x: number) => void,
  ) {}

  fit(): void {
    const { grid, model } = this;
    const { plane, cells } = model.scene;
    const [rows, columns] = both(side => {
      const [start, count] = cells?.region[side] ?? [0, 0];
      return Array.from({ length: count }, (_, offset) => start + offset);
    });
    const headerLength = (side: 0 | 1, indices: number[], level: number) =>
      longest([0, plane.lengths[side] - 1, ...indices].map(at => model.header(side, at, level)));
    for (let level = 0; level < model.columnCount('row-header'); level++) {
      const corner = longest([0, 1].map(row => model.data('corner-header', row, level)));
      const length = Math.max(headerLength(0, rows, level), corner, this.inHeader[level], 2);
      this.inHeader[level] = length;
      grid.resizeColumn('row-header', level, widthOf(length));
    }
    const valueLength = (across: number[]) => {
      const count = rows.length * across.length;
      const texts = Array.from({ length: Math.min(count, MEASURED) }, (_, index) => {
        const at = Math.floor((index * count) / Math.min(count, MEASURED));
        return model.data('body', rows[Math.floor(at / across.length)], across[at % across.length]);
      });
      return longest(texts);
    };
    if (plane.layout.columns) {
      for (const column of columns) {
        const names = longest([0, 1].map(level => model.header(1, column, level)));
        const length = Math.max(names, valueLength([column]), 3);
        if (length > (this.inTable.get(column) ?? 0)) {
          this.inTable.set(column, length);
          grid.resizeColumn('body', column, widthOf(length));
        }
      }
      return;
    }
    const labels = [0, 1].map(level => headerLength(1, columns, level));
    const length = Math.max(plane.layout.numeric ? 5 : 12, valueLength(columns), ...labels);
    if (length > this.widest) {
      const first = grid.scrollX / grid.defaultSizes.columnWidth;
      this.widest = length;
      grid.defaultSizes = { ...grid.defaultSizes, columnWidth: widthOf(length) };
      this.scrollTo(first * widthOf(length));
    }
  }
}

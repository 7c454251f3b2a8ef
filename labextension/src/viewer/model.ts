import { DataModel } from '@lumino/datagrid';

import { Column } from '../messages/viewing';
import { floatText } from './numbers';
import { Scene } from './surface';

const SHOWN_DIGITS = 6;
/** A catalogue's dates and positions differ only in their later digits. */
const SHOWN_DIGITS_IN_TABLE = 9;

/** The texts of a grid. Its second header has coordinates, or the units of a table's columns. */
export class Model extends DataModel {
  constructor(
    public scene: Scene,
    private readonly onMiss: () => void,
  ) {
    super();
  }

  rowCount(region: DataModel.RowRegion): number {
    return region === 'body' ? this.scene.plane.lengths[0] : this.headers(1);
  }

  columnCount(region: DataModel.ColumnRegion): number {
    return region === 'body' ? this.scene.plane.lengths[1] : this.headers(0);
  }

  data(region: DataModel.CellRegion, row: number, column: number): string {
    const { plane, cells } = this.scene;
    if (region === 'corner-header') {
      // The second header of each side is named where it meets the first of the other.
      const axis = row === column ? undefined : plane.layout.axes[plane.axes[row]];
      return axis?.hasCoordinates ? axis.name : '';
    }
    if (region !== 'body') {
      return region === 'row-header' ? this.header(0, row, column) : this.header(1, column, row);
    }
    const item = cells?.itemAt([row, column]) ?? -1;
    if (item < 0) {
      this.onMiss();
      return '';
    }
    return inColumn(cells!.text(item, SHOWN_DIGITS), plane.layout.columns?.[column]);
  }

  header(side: 0 | 1, index: number, level: number): string {
    const { plane, cells } = this.scene;
    const column = side === 1 && plane.layout.columns?.[index];
    if (column) {
      return level ? (column.unit ?? '') : column.name;
    }
    return level ? (cells?.coordinate(plane.axes[side], index) ?? '') : plane.label(side, index);
  }

  private headers(side: 0 | 1): number {
    const { layout, axes } = this.scene.plane;
    const hasUnits = side === 1 && layout.columns?.some(column => column.unit);
    return hasUnits || layout.axes[axes[side]]?.hasCoordinates ? 2 : 1;
  }
}

/** A table comes as the texts that Copy gives, which are more than a glance needs. */
function inColumn(text: string, column?: Column): string {
  if (column?.kind === 'float' && Number.isFinite(Number(text))) {
    return floatText(Number(text), SHOWN_DIGITS_IN_TABLE);
  }
  return column?.kind === 'string' ? text.replace(/^b?(['"])(.*)\1$/s, '$2') : text;
}

import {
  BasicKeyHandler,
  BasicMouseHandler,
  BasicSelectionModel,
  CellRenderer,
  DataGrid,
  DataModel,
  GraphicsContext,
  TextRenderer,
} from '@lumino/datagrid';
import { Message, MessageLoop } from '@lumino/messaging';
import { Widget } from '@lumino/widgets';

import { Span } from '../messages/viewing';
import { blitByRegion } from './blit';
import { inkOn } from './colouring';
import { both, Cell, clamp, Pair } from './plane';
import { readTheme, Scene, Surface, SurfaceEvents } from './surface';

const ROW_HEIGHT = 22;
const CHARACTER_WIDTH = 7.3;
const SHOWN_DIGITS = 6;
const TINT = 0.28;
/** Rows and columns read beyond those in view, so that a short scroll needs no request. */
const MARGINS: Pair<number> = [48, 12];

class Model extends DataModel {
  constructor(
    public scene: Scene,
    private readonly onMiss: () => void,
  ) {
    super();
  }

  rowCount(region: DataModel.RowRegion): number {
    return region === 'body' ? this.scene.plane.lengths[0] : 1;
  }

  columnCount(region: DataModel.ColumnRegion): number {
    return region === 'body' ? this.scene.plane.lengths[1] : 1;
  }

  data(region: DataModel.CellRegion, row: number, column: number): string {
    const { plane, cells } = this.scene;
    if (region !== 'body') {
      const labels = { 'row-header': plane.label(0, row), 'column-header': plane.label(1, column) };
      return region === 'corner-header' ? '' : labels[region];
    }
    const item = cells?.itemAt([row, column]) ?? -1;
    if (item < 0) {
      this.onMiss();
      return '';
    }
    return cells!.text(item, SHOWN_DIGITS);
  }
}

/** Tints a cell by its value, and draws the border of a shard along it. */
class ValueRenderer extends TextRenderer {
  constructor(
    private readonly model: Model,
    private readonly theme: ReturnType<typeof readTheme>,
  ) {
    const colourAt = ({ row, column }: CellRenderer.CellConfig) => {
      const { cells, colouring } = model.scene;
      const item = cells?.itemAt([row, column]) ?? -1;
      const value = item < 0 ? null : cells!.magnitude(item);
      return value === null || !colouring
        ? null
        : { rgb: colouring.colourOf(value), bad: !Number.isFinite(value) };
    };
    super({
      font: theme.font,
      horizontalAlignment: model.scene.plane.layout.numeric ? 'right' : 'left',
      elideDirection: 'right',
      backgroundColor: config => {
        const colour = colourAt(config);
        return colour ? `rgba(${colour.rgb.join()},${colour.bad ? 1 : TINT})` : '';
      },
      textColor: config => {
        const colour = colourAt(config);
        return colour?.bad ? inkOn(colour.rgb) : theme.ink;
      },
    });
  }

  override paint(gc: GraphicsContext, config: CellRenderer.CellConfig): void {
    super.paint(gc, config);
    const { x, y, width, height, row, column } = config;
    const [rows, columns] = this.model.scene.borders;
    gc.fillStyle = this.theme.ink;
    if (rows.includes(row)) {
      gc.fillRect(x, y, width, 2);
    }
    if (columns.includes(column)) {
      gc.fillRect(x, y, 2, height);
    }
  }
}

class KeyHandler extends BasicKeyHandler {
  override onKeyDown(grid: DataGrid, event: KeyboardEvent): void {
    if (event.key === 'a' && (event.ctrlKey || event.metaKey)) {
      event.preventDefault();
      const all = { r1: 0, c1: 0, r2: Infinity, c2: Infinity };
      grid.selectionModel?.select({ ...all, cursorRow: 0, cursorColumn: 0, clear: 'all' });
    } else if (event.key !== 'Tab' && event.key !== 'c') {
      // Tab must leave the grid, and the viewer copies, since it reads what is out of view.
      super.onKeyDown(grid, event);
    }
  }
}

export class Grid implements Surface {
  private readonly grid = new DataGrid();
  private readonly model: Model;
  private readonly selections: BasicSelectionModel;
  private widest = 0;
  private asking = false;
  private pointer: MouseEvent | null = null;

  constructor(
    private readonly host: HTMLElement,
    scene: Scene,
    private readonly events: SurfaceEvents,
  ) {
    const { grid } = this;
    this.model = new Model(scene, () => this.askSoon());
    this.selections = new BasicSelectionModel({ dataModel: this.model });
    blitByRegion(grid);
    grid.dataModel = this.model;
    grid.selectionModel = this.selections;
    grid.keyHandler = new KeyHandler();
    grid.mouseHandler = new BasicMouseHandler();
    this.fitColumns(scene.plane.layout.numeric ? 5 : 12);
    this.selections.changed.connect(({ cursorRow, cursorColumn }) => {
      if (cursorRow >= 0) {
        events.onCursor([cursorRow, cursorColumn]);
      }
    });
    grid.node.addEventListener('pointermove', event => this.hover(event));
    grid.node.addEventListener('pointerleave', () => this.hover(null));
    grid.node.addEventListener('keydown', () => this.hover(null), { capture: true });
    grid.node.addEventListener('wheel', event => (this.pointer = event), { capture: true });
    // A scroll puts another cell under the pointer.
    MessageLoop.installMessageHook(grid.viewport, (_, { type }) => {
      if (type === 'scroll-request') {
        queueMicrotask(() => this.hover(this.pointer));
      }
      return true;
    });
    Widget.attach(grid, host);
    // Lumino would lay it out in the next frame, too late for a scroll to the cursor.
    MessageLoop.sendMessage(grid, Widget.Msg.FitRequest);
    this.askSoon();
  }

  show(scene: Scene): void {
    const { cells } = scene;
    this.model.scene = scene;
    if (cells) {
      const count = cells.counts[0] * cells.counts[1];
      const sample = Array.from({ length: Math.min(count, 400) }, (_, index) =>
        cells.text(Math.floor((index * count) / Math.min(count, 400)), SHOWN_DIGITS),
      );
      this.fitColumns(Math.min(40, Math.max(...sample.map(text => text.length))));
    }
    const theme = readTheme(this.host);
    const header = new TextRenderer({
      font: theme.font,
      textColor: theme.faint,
      horizontalAlignment: 'right',
    });
    this.grid.cellRenderers.update(
      { body: new ValueRenderer(this.model, theme), 'row-header': header, 'column-header': header },
      header,
    );
    this.grid.style = {
      voidColor: theme.background,
      backgroundColor: theme.background,
      gridLineColor: 'rgba(128, 128, 128, 0.18)',
      headerBackgroundColor: theme.background,
      headerGridLineColor: theme.line,
      selectionFillColor: 'rgba(33, 150, 243, 0.2)',
      selectionBorderColor: theme.accent,
      cursorBorderColor: theme.accent,
      headerSelectionFillColor: 'rgba(128, 128, 128, 0.2)',
    };
  }

  resize(width: number, height: number): void {
    MessageLoop.sendMessage(this.grid, new Widget.ResizeMessage(width, height));
  }

  reveal([row, column]: Cell): void {
    const { grid } = this;
    const place = { r1: row, r2: row, c1: column, c2: column };
    this.selections.select({ ...place, cursorRow: row, cursorColumn: column, clear: 'all' });
    const { rowHeight, columnWidth } = grid.defaultSizes;
    // By whole cells, since half a number reads as another number.
    this.scrollTo(
      grid.columnOffset('body', column) -
        Math.floor(grid.pageWidth / columnWidth / 2) * columnWidth,
      grid.rowOffset('body', row) - Math.floor(grid.pageHeight / rowHeight / 2) * rowHeight,
    );
  }

  selection(): Pair<Span>[] {
    const span = (a: number, b: number, side: 0 | 1): Span => {
      const last = Math.min(Math.max(a, b), this.model.scene.plane.lengths[side] - 1);
      return [Math.min(a, b), last - Math.min(a, b) + 1, 1];
    };
    return Array.from(this.selections.selections(), ({ r1, r2, c1, c2 }) => [
      span(r1, r2, 0),
      span(c1, c2, 1),
    ]);
  }

  focus(): void {
    this.grid.viewport.node.focus();
  }

  dispose(): void {
    // React may have taken the host out of the page already, which Lumino would object to.
    this.grid.clearFlag(Widget.Flag.IsAttached);
    this.grid.dispose();
    this.grid.node.remove();
  }

  private hover(pointer: MouseEvent | null): void {
    this.pointer = pointer;
    const hit = pointer && this.grid.hitTest(pointer.clientX, pointer.clientY);
    this.events.onHover(hit?.region === 'body' ? [hit.row, hit.column] : null);
  }

  /** At once, since a resize cancels a scroll that is waiting for the next frame. */
  private scrollTo(x: number, y: number): void {
    this.grid.scrollTo(x, y);
    MessageLoop.sendMessage(this.grid.viewport, new Message('scroll-request'));
  }

  /** Columns only grow, so that the grid does not jump about while it is scrolled. */
  private fitColumns(characters: number): void {
    const { plane } = this.model.scene;
    const [rowLabel, columnLabel] = both(side =>
      Math.max(...[0, plane.lengths[side] - 1].map(index => plane.label(side, index).length)),
    );
    const width = (count: number) => Math.ceil(count * CHARACTER_WIDTH) + 18;
    if (Math.max(characters, columnLabel) > this.widest) {
      const { grid } = this;
      const first = grid.scrollX / grid.defaultSizes.columnWidth;
      this.widest = Math.max(characters, columnLabel);
      grid.defaultSizes = {
        rowHeight: ROW_HEIGHT,
        columnHeaderHeight: ROW_HEIGHT,
        columnWidth: width(this.widest),
        rowHeaderWidth: width(Math.max(rowLabel, 2)),
      };
      this.scrollTo(first * width(this.widest), grid.scrollY);
    }
  }

  private askSoon(): void {
    if (!this.asking) {
      this.asking = true;
      queueMicrotask(() => {
        this.asking = false;
        if (!this.grid.isDisposed) {
          this.events.onRegion(this.wanted());
        }
      });
    }
  }

  private wanted(): Pair<Span> {
    const { grid } = this;
    const { lengths } = this.model.scene.plane;
    const ends = [
      [grid.scrollY, grid.scrollY + grid.pageHeight].map(y => grid.rowAt('body', y)),
      [grid.scrollX, grid.scrollX + grid.pageWidth].map(x => grid.columnAt('body', x)),
    ];
    return both(side => {
      const [first, last] = ends[side].map(index => (index < 0 ? lengths[side] - 1 : index));
      const start = Math.max(0, first - MARGINS[side]);
      return [start, clamp(last + MARGINS[side], 0, lengths[side] - 1) - start + 1, 1];
    });
  }
}

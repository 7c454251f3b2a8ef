import {
  BasicKeyHandler,
  BasicMouseHandler,
  BasicSelectionModel,
  CellRenderer,
  DataGrid,
  GraphicsContext,
  TextRenderer,
} from '@lumino/datagrid';
import { Message, MessageLoop } from '@lumino/messaging';
import { Widget } from '@lumino/widgets';

import { Span } from '../messages/viewing';
import { blitByRegion } from './blit';
import { inkOn } from './colouring';
import { Model } from './model';
import { both, Cell, clamp, Pair } from './plane';
import { readTheme, Scene, Surface, SurfaceEvents } from './surface';
import { Widths } from './widths';

const ROW_HEIGHT = 22;
const TINT = 0.28;
/** Rows and columns read beyond those in view, so that a short scroll needs no request. */
const MARGINS: Pair<number> = [48, 12];

const BAD: Record<string, number | undefined> = { nan: NaN, inf: Infinity, '-inf': -Infinity };

/** Numbers are set right, and the rest left. */
function alignment({ plane: { layout } }: Scene, column: number): 'left' | 'right' {
  const kind = layout.columns?.[column].kind;
  return layout.numeric || kind === 'float' || kind === 'number' ? 'right' : 'left';
}

/** Tints a cell by its value, and draws the border of a shard along it. */
class ValueRenderer extends TextRenderer {
  constructor(
    private readonly model: Model,
    private readonly theme: ReturnType<typeof readTheme>,
  ) {
    const colourAt = ({ row, column }: CellRenderer.CellConfig) => {
      const { plane, cells, colouring } = model.scene;
      const item = cells?.itemAt([row, column]) ?? -1;
      const isInTable = plane.layout.columns?.[column].kind === 'float';
      const value =
        item < 0 ? null : isInTable ? (BAD[cells!.text(item)] ?? null) : cells!.magnitude(item);
      return value === null || !colouring
        ? null
        : { rgb: colouring.colourOf(value), bad: !Number.isFinite(value) };
    };
    super({
      font: theme.font,
      horizontalAlignment: ({ column }) => alignment(model.scene, column),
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
  private readonly widths: Widths;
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
    grid.defaultSizes = {
      ...grid.defaultSizes,
      rowHeight: ROW_HEIGHT,
      columnHeaderHeight: ROW_HEIGHT,
    };
    this.widths = new Widths(grid, this.model, x => this.scrollTo(x, grid.scrollY));
    this.widths.fit();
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
    this.model.scene = scene;
    this.widths.fit();
    const theme = readTheme(this.host);
    const header = new TextRenderer({
      font: theme.font,
      // Coordinates stand out from indices.
      textColor: ({ region, row, column }) =>
        (region === 'row-header' && column) || (region === 'column-header' && row)
          ? theme.ink
          : theme.faint,
      horizontalAlignment: 'right',
      elideDirection: 'right',
    });
    const names = new TextRenderer({
      font: ({ row }) => (row ? theme.font : `bold ${theme.font}`),
      textColor: ({ row }) => (row ? theme.faint : theme.ink),
      horizontalAlignment: ({ column }) => alignment(scene, column),
      elideDirection: 'right',
    });
    this.grid.cellRenderers.update(
      {
        body: new ValueRenderer(this.model, theme),
        'row-header': header,
        'column-header': scene.plane.layout.columns ? names : header,
      },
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
      grid.columnOffset('body', Math.max(0, column - Math.floor(grid.pageWidth / columnWidth / 2))),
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

import { Span } from '../messages/viewing';
import { blockAt, both, Cell, clamp, Pair } from './plane';
import { readTheme, Scene, Surface, SurfaceEvents } from './surface';
import { MARGINS, Viewport } from './viewport';

const PADDING = 10;
/** A jump zooms in until cells are this many pixels, so that the one it found can be seen. */
const REVEALED_CELL = 12;
const DRAG_PIXELS = 3;

/** A canvas that can be zoomed and panned, with a cursor. */
export abstract class Picture implements Surface {
  protected readonly canvas = document.createElement('canvas');
  private dragged = 0;
  /** Null while the pointer is elsewhere, or the keys are in use. */
  private pointer: Pair<number> | null = null;
  private frame = 0;

  constructor(
    host: HTMLElement,
    protected scene: Scene,
    private readonly events: SurfaceEvents,
    protected cursor: Cell | null,
    protected readonly viewport: Viewport,
    label: string,
  ) {
    const { canvas } = this;
    canvas.className = 'av-picture';
    canvas.tabIndex = 0;
    canvas.setAttribute('role', 'application');
    canvas.setAttribute('aria-label', `${label}. Cursor keys move, plus and minus zoom, 0 fits.`);
    canvas.addEventListener('wheel', event => this.onWheel(event), { passive: false });
    canvas.onpointerdown = event => {
      canvas.setPointerCapture(event.pointerId);
      [this.dragged, this.pointer] = [0, pixelOf(event)];
    };
    canvas.onpointermove = event => this.onPointerMove(event);
    canvas.onpointerleave = () => this.hover(null);
    canvas.onclick = event => {
      const cell = this.sampleAt(pixelOf(event));
      if (cell && this.dragged < DRAG_PIXELS) {
        this.moveCursor(cell);
      }
    };
    canvas.ondblclick = () => this.zoomBy(0);
    canvas.onkeydown = event => this.onKeyDown(event);
    host.append(canvas);
  }

  /** The origin of `context` is the corner of the viewport. */
  protected abstract paint(context: CanvasRenderingContext2D): void;

  /** The cell whose value is drawn at `pixel`. */
  protected abstract sampleAt(pixel: Pair<number>): Cell | null;

  show(scene: Scene): void {
    this.scene = scene;
    this.hover(this.pointer);
    this.draw();
  }

  resize(width: number, height: number): void {
    const { canvas, viewport } = this;
    canvas.width = width * devicePixelRatio;
    canvas.height = height * devicePixelRatio;
    viewport.size = both(side => Math.max(1, [height, width][side] - MARGINS[side] - PADDING));
    this.zoomBy(1);
  }

  reveal(cell: Cell): void {
    this.viewport.zoomBy(Math.max(1, REVEALED_CELL / Math.min(...this.viewport.scale)));
    this.viewport.centreOn(both(side => cell[side] + 0.5));
    this.moveCursor(cell);
  }

  selection(): Pair<Span>[] {
    return this.cursor ? [blockAt(this.cursor)] : [];
  }

  focus(): void {
    this.canvas.focus();
  }

  dispose(): void {
    cancelAnimationFrame(this.frame);
    this.canvas.remove();
  }

  private zoomBy(factor: number, pixel?: Pair<number>): void {
    this.viewport.zoomBy(factor, pixel);
    this.moved();
  }

  private moveCursor(cell: Cell): void {
    this.cursor = cell;
    this.events.onCursor(cell);
    this.moved();
  }

  private moved(): void {
    this.events.onRegion(this.viewport.region());
    this.hover(this.pointer);
    this.draw();
  }

  private hover(pixel: Pair<number> | null): void {
    this.pointer = pixel;
    this.events.onHover(pixel && this.sampleAt(pixel));
  }

  private draw(): void {
    cancelAnimationFrame(this.frame);
    this.frame = requestAnimationFrame(() => {
      const context = this.canvas.getContext('2d')!;
      context.reset();
      context.scale(devicePixelRatio, devicePixelRatio);
      context.translate(MARGINS[1], MARGINS[0]);
      context.font = readTheme(this.canvas).font;
      context.textBaseline = 'middle';
      this.paint(context);
    });
  }

  private onWheel(event: WheelEvent): void {
    event.preventDefault();
    this.pointer = pixelOf(event);
    const pixels = event.deltaY * (event.deltaMode ? 30 : 1);
    // A pinch comes as a wheel with Ctrl, in small steps.
    this.zoomBy(
      Math.exp(-clamp(pixels * (event.ctrlKey ? 5 : 1), -300, 300) / 300),
      pixelOf(event),
    );
  }

  private onPointerMove(event: PointerEvent): void {
    const pixel = pixelOf(event);
    const from = this.pointer;
    if (from && this.canvas.hasPointerCapture(event.pointerId)) {
      const shift = both(side => pixel[side] - from[side]);
      this.dragged += Math.hypot(...shift);
      this.viewport.panBy(shift);
      this.moved();
    }
    this.hover(pixel);
  }

  private onKeyDown(event: KeyboardEvent): void {
    const action = {
      '+': () => this.zoomBy(2),
      '=': () => this.zoomBy(2),
      '-': () => this.zoomBy(0.5),
      '0': () => this.zoomBy(0),
      ArrowUp: () => this.stepCursor([-1, 0]),
      ArrowDown: () => this.stepCursor([1, 0]),
      ArrowLeft: () => this.stepCursor([0, -1]),
      ArrowRight: () => this.stepCursor([0, 1]),
    }[event.key];
    if (action && !event.ctrlKey && !event.metaKey) {
      event.preventDefault();
      this.hover(null);
      action();
    }
  }

  private stepCursor(by: Pair<number>): void {
    const { viewport, cursor } = this;
    const region = viewport.region();
    const cell = both(side => {
      const [start, , step] = region[side];
      const next = cursor ? cursor[side] + by[side] * viewport.direction[side] * step : start;
      return clamp(next, 0, this.scene.plane.lengths[side] - 1);
    });
    const beyond = (side: 0 | 1) => {
      const [near, far] = viewport.extent(side, cell[side], cell[side] + 1);
      return Math.max(0, -near) - Math.max(0, far - viewport.size[side]);
    };
    viewport.panBy(both(beyond));
    this.moveCursor(cell);
  }
}

function pixelOf(event: MouseEvent): Pair<number> {
  return [event.offsetY - MARGINS[0], event.offsetX - MARGINS[1]];
}

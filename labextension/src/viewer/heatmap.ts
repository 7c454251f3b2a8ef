import { Span } from '../kernel/viewing';
import { both, Cell, clamp, Pair } from './plane';
import { imageOf, MARGINS, paint } from './painting';
import { Scene, Surface, SurfaceEvents } from './surface';
import { Viewport } from './viewport';

const PADDING = 10;
/** A jump zooms in until cells are this many pixels, so that the one it found can be seen. */
const REVEALED_CELL = 12;
const DRAG_PIXELS = 3;

export class HeatMap implements Surface {
  private readonly canvas = document.createElement('canvas');
  private readonly viewport: Viewport;
  private image: HTMLCanvasElement | null = null;
  private dragged = 0;
  private pointer: Pair<number> = [0, 0];
  private frame = 0;

  constructor(
    host: HTMLElement,
    private scene: Scene,
    private readonly events: SurfaceEvents,
    private cursor: Cell | null,
  ) {
    const { canvas } = this;
    this.viewport = new Viewport(scene.plane.lengths);
    canvas.className = 'av-heatmap';
    canvas.tabIndex = 0;
    canvas.setAttribute('role', 'application');
    canvas.setAttribute('aria-label', 'Heat map. Cursor keys move, plus and minus zoom, 0 fits.');
    canvas.addEventListener('wheel', event => this.onWheel(event), { passive: false });
    canvas.onpointerdown = event => {
      canvas.setPointerCapture(event.pointerId);
      [this.dragged, this.pointer] = [0, pixelOf(event)];
    };
    canvas.onpointermove = event => this.onPointerMove(event);
    canvas.onpointerleave = () => events.onHover(null);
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

  show(scene: Scene): void {
    this.scene = scene;
    this.image = scene.cells && scene.colouring && imageOf(scene.cells, scene.colouring);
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

  selection(): Pair<Span> | null {
    const { cursor } = this;
    return cursor && both(side => [cursor[side], 1, 1]);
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
    this.draw();
  }

  private draw(): void {
    cancelAnimationFrame(this.frame);
    this.frame = requestAnimationFrame(() =>
      paint(this.canvas, this.viewport, this.scene, this.image, this.cursor),
    );
  }

  /** The cell whose value is drawn at `pixel`. */
  private sampleAt(pixel: Pair<number>): Cell | null {
    const cell = this.viewport.cellAt(pixel);
    return cell && (this.scene.cells?.sampleFor(cell) ?? cell);
  }

  private onWheel(event: WheelEvent): void {
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode ? 30 : 1);
    // A pinch comes as a wheel with Ctrl, in small steps.
    this.zoomBy(
      Math.exp(-clamp(pixels * (event.ctrlKey ? 5 : 1), -300, 300) / 300),
      pixelOf(event),
    );
  }

  private onPointerMove(event: PointerEvent): void {
    const pixel = pixelOf(event);
    if (this.canvas.hasPointerCapture(event.pointerId)) {
      const shift = both(side => pixel[side] - this.pointer[side]);
      this.dragged += Math.hypot(...shift);
      this.pointer = pixel;
      this.viewport.panBy(shift);
      this.moved();
    }
    this.events.onHover(this.sampleAt(pixel));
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
      action();
    }
  }

  private stepCursor(by: Pair<number>): void {
    const { viewport, cursor } = this;
    const region = viewport.region();
    const cell = both(side => {
      const [start, , step] = region[side];
      const next = cursor ? cursor[side] + by[side] * step : start;
      return clamp(next, 0, this.scene.plane.lengths[side] - 1);
    });
    const beyond = (side: 0 | 1) =>
      Math.max(0, -viewport.pixelOf(side, cell[side])) -
      Math.max(0, viewport.pixelOf(side, cell[side] + 1) - viewport.size[side]);
    viewport.panBy(both(beyond));
    this.moveCursor(cell);
  }
}

function pixelOf(event: MouseEvent): Pair<number> {
  return [event.offsetY - MARGINS[0], event.offsetX - MARGINS[1]];
}

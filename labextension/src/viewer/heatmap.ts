import { imageOf, paint } from './painting';
import { Picture } from './picture';
import { Cell, Pair } from './plane';
import { Scene, SurfaceEvents } from './surface';
import { Viewport } from './viewport';

/** A plane with a colour for each cell: that of its value, or its own red, green and blue. */
export class HeatMap extends Picture {
  private image: HTMLCanvasElement | null = null;

  constructor(host: HTMLElement, scene: Scene, events: SurfaceEvents, cursor: Cell | null) {
    const { lengths, mode, layout, axes } = scene.plane;
    super(
      host,
      scene,
      events,
      cursor,
      new Viewport(lengths, layout.axes[axes[0]]?.upward),
      mode === 'image' ? 'Image' : 'Heat map',
    );
  }

  override show(scene: Scene): void {
    this.image = imageOf(scene);
    super.show(scene);
  }

  protected paint(context: CanvasRenderingContext2D): void {
    paint(context, this.viewport, this.scene, this.image, this.cursor);
  }

  protected sampleAt(pixel: Pair<number>): Cell | null {
    const cell = this.viewport.cellAt(pixel);
    return cell && (this.scene.cells?.sampleFor(cell) ?? cell);
  }
}

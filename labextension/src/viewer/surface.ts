import { Span } from '../messages/viewing';
import { Cells } from './cells';
import { Colouring } from './colouring';
import { Cell, Pair, Plane } from './plane';

/** What a surface is given to draw. */
export interface Scene {
  plane: Plane;
  cells: Cells | null;
  colouring: Colouring | null;
  borders: Pair<number[]>;
}

export interface SurfaceEvents {
  /** These cells should be read. */
  onRegion(region: Pair<Span>): void;
  /** The cell under the pointer, or null once the pointer has left or the keys have taken over. */
  onHover(cell: Cell | null): void;
  onCursor(cell: Cell): void;
}

/** A way to draw a plane. One lasts for as long as the plane's geometry is the same. */
export interface Surface {
  show(scene: Scene): void;
  resize(width: number, height: number): void;
  /** Puts the cursor on `cell`, and brings it into view. */
  reveal(cell: Cell): void;
  /** The selected blocks of cells. */
  selection(): Pair<Span>[];
  focus(): void;
  dispose(): void;
}

/** The theme's colours and font, which a canvas cannot inherit. */
export function readTheme(node: HTMLElement) {
  const style = getComputedStyle(node);
  const value = (name: string) => style.getPropertyValue(`--jp-${name}`).trim();
  return {
    background: value('layout-color1'),
    header: value('layout-color2'),
    line: value('border-color2'),
    ink: value('ui-font-color0'),
    faint: value('ui-font-color2'),
    accent: value('brand-color1'),
    font: `12px ${value('code-font-family')}`,
  };
}

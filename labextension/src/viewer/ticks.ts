import { roundStep } from './numbers';
import { Pair } from './plane';
import { Scene } from './surface';
import { Viewport } from './viewport';

const GAPS: Pair<number> = [36, 90];
const CHARACTER_WIDTH = 8;

type Tick = [index: number, text: string];

/** Places in view, far enough apart for their labels: coordinates if the axis has any, else indices. */
export function ticks(viewport: Viewport, scene: Scene, side: 0 | 1): Tick[] {
  const { layout, axes } = scene.plane;
  const choose = layout.axes[axes[side]]?.hasCoordinates ? ofCoordinates : ofIndices;
  return choose(viewport, scene, side).filter(([index]) => {
    const pixel = viewport.pixelOf(side, index + 0.5);
    return pixel >= 0 && pixel <= viewport.size[side];
  });
}

function ofIndices(viewport: Viewport, { plane }: Scene, side: 0 | 1): Tick[] {
  const step = roundStep(Math.max(1, GAPS[side] / viewport.scale[side]));
  const [first, end] = viewport.visible(side);
  const found: Tick[] = [];
  for (let index = Math.ceil(first / step) * step; index < end; index += step) {
    found.push([index, plane.label(side, index)]);
  }
  return found;
}

function ofCoordinates(viewport: Viewport, { plane, cells }: Scene, side: 0 | 1): Tick[] {
  const axis = plane.axes[side];
  const known = (cells?.labelled(axis) ?? []).map((at): Tick => [at, cells!.coordinate(axis, at)!]);
  const widths = side ? known.map(([, text]) => (text.length + 2) * CHARACTER_WIDTH) : [];
  const spacing = known.length > 1 ? known[1][0] - known[0][0] : 1;
  const least = Math.max(GAPS[side], ...widths) / viewport.scale[side];
  const every = roundStep(Math.max(1, least / spacing));
  return known.filter(([index]) => Math.floor(index / spacing) % every === 0);
}

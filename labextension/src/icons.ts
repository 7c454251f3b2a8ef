import { LabIcon } from '@jupyterlab/ui-components';

const OPACITIES = [1, 0.7, 0.35, 0.7, 0.35, 0.7, 0.35, 0.7, 1];
const squares = OPACITIES.map((opacity, index) => {
  const [x, y] = [index % 3, Math.floor(index / 3)].map(step => 3 + 6.5 * step);
  return `<rect x="${x}" y="${y}" width="5" height="5" rx="0.8" opacity="${opacity}"/>`;
});

export const arraysIcon = new LabIcon({
  name: 'arrayviz:arrays',
  svgstr:
    '<svg xmlns="http://www.w3.org/2000/svg" width="16" viewBox="0 0 24 24">' +
    `<g class="jp-icon3 jp-icon-selectable" fill="#616161">${squares.join('')}</g></svg>`,
});

function icon(name: string, path: string): LabIcon {
  return new LabIcon({
    name: `arrayviz:${name}`,
    svgstr:
      '<svg xmlns="http://www.w3.org/2000/svg" width="16" viewBox="0 0 24 24">' +
      `<path class="jp-icon3" fill="#616161" d="${path}"/></svg>`,
  });
}

export const pinIcon = icon('pin', 'M7 3h10v2h-2v6l3 3v2h-5v5l-1 1-1-1v-5H6v-2l3-3V5H7z');
export const pauseIcon = icon('pause', 'M7 5h3.5v14H7zm6.5 0H17v14h-3.5z');
export const snapshotIcon = icon(
  'snapshot',
  'M9 4 7.5 6H3v14h18V6h-4.5L15 4zm3 4.5a4.5 4.5 0 1 1 0 9 4.5 4.5 0 0 1 0-9zm0 2a2.5 2.5 0 1 0 0 5 2.5 2.5 0 0 0 0-5z',
);
export const compareIcon = icon('compare', 'M3 7h13V4l5 4-5 4V9H3zm18 8H8v-3l-5 4 5 4v-3h13z');

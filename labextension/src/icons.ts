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

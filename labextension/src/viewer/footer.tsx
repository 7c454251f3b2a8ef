import React, { ReactNode } from 'react';

import { Cells } from './cells';
import { endTexts } from './numbers';
import { Places } from './places';
import { Cell, Plane } from './plane';
import { Screen } from './screen';
import { Scene } from './surface';

interface FooterProps {
  name: string;
  scene: Scene;
  screen: Screen | null;
  cell: Cell | null;
  places: Places;
  message: string;
  /** Goes at the end. */
  children: ReactNode;
}

/** The exact value under the pointer or the cursor, and the scale. */
export function Footer({ name, scene, screen, cell, places, message, children }: FooterProps) {
  const { plane, cells } = scene;
  const { shape, dtype, shards, columns } = plane.layout;
  const unit = cell && columns ? columns[cell[1]]?.unit : plane.layout.unit;
  // A line through the extremes of each pixel looks just like the whole line.
  const isWhole = plane.mode === 'line' && cells?.keepsExtremes;
  const steps = !cells || isWhole ? [] : cells.region.map(([, , step]) => step);
  const devices = cell && shards.length > 1 ? plane.devicesAt(cell) : [];

  return (
    <div className="av-footer">
      <span className="av-half">
        <span className="av-readout av-code av-clip" role="status">
          {cell ? (
            <>
              {name}
              {indexText(plane, cell)} = <strong>{valueText(screen?.windows ?? [], cell)}</strong>{' '}
              {unit}
            </>
          ) : (
            <span className="av-muted">
              {dtype} {shapeText(plane)} {unit}
            </span>
          )}
        </span>
        {!cell && shape.some((length, axis) => length > 1 && plane.isHeld(axis)) && (
          <span className="av-muted av-code">{planeText(plane)}</span>
        )}
        {plane.layout.unitError && (
          <span className="av-chip av-warn" title={plane.layout.unitError}>
            unknown unit
          </span>
        )}
        {places.texts.length > 0 && (
          <span className="av-places av-code av-clip" data-stale={places.isStale}>
            {places.texts.join(' · ')}
          </span>
        )}
        {devices.length > 0 && (
          <span className="av-chip">
            {devices.length > 2 ? `${devices.length} devices` : devices.join(', ')}
          </span>
        )}
      </span>
      <span className="av-half av-grow">
        <span className="av-message av-clip av-grow" role="status">
          {message}
        </span>
        {steps.some(step => step > 1) && (
          <span className="av-remark">
            <span className="av-chip av-warn" title="Zoom in to see every value">
              1 in{' '}
              {steps
                .slice(plane.mode === 'line' ? 1 : 0)
                .map(step => step.toLocaleString('en'))
                .join(' × ')}{' '}
              shown
              {cells?.keepsExtremes && (plane.layout.sparse ? ', the largest' : ', and outliers')}
            </span>
          </span>
        )}
        {screen && <Legend scene={scene} isLocal={screen.isLocal} />}
        {children}
      </span>
    </div>
  );
}

function shapeText({ layout: { shape, axes, columns } }: Plane): string {
  if (columns) {
    return `(${counted(shape[0], 'row')}, ${counted(shape[1], 'column')})`;
  }
  const lengths = shape.map((length, axis) =>
    axes[axis].name === `axis ${axis}` ? length : `${axes[axis].name}: ${length}`,
  );
  return `(${lengths.join(', ')}${lengths.length === 1 && lengths[0] === shape[0] ? ',' : ''})`;
}

const counted = (count: number, noun: string) =>
  `${count.toLocaleString('en')} ${noun}${count === 1 ? '' : 's'}`;

/** Which plane is on show, since the sliders can be folded away. */
function planeText(plane: Plane): string {
  const texts = plane.at.map((at, axis) => (plane.isHeld(axis) ? plane.original(axis, at) : ':'));
  return `[${texts.join(', ')}]`;
}

function indexText(plane: Plane, cell: Cell): string {
  const { axes, shape, columns } = plane.layout;
  if (columns) {
    return `[${plane.original(0, cell[0])}, ${JSON.stringify(columns[cell[1]]?.name)}]`;
  }
  const texts = plane.indexOf(cell).map((index, axis) => {
    if (axis !== plane.channel) {
      return plane.original(axis, index);
    }
    const isWhole = axes[axis].step === 1 && axes[axis].size === shape[axis];
    const channels = Array.from({ length: shape[axis] }, (_, at) => plane.original(axis, at));
    return isWhole ? ':' : `[${channels.join(', ')}]`;
  });
  return texts.length ? `[${texts.join(', ')}]` : '';
}

function valueText(windows: Cells[], cell: Cell): string {
  const cells = windows.find(each => each.itemAt(cell) >= 0);
  const texts = cells?.channelsOf(cells.itemAt(cell)).map(item => cells.text(item)) ?? ['…'];
  return texts.length > 1 ? `[${texts.join(', ')}]` : texts[0];
}

function Legend({ scene, isLocal }: { scene: Scene; isLocal: boolean }) {
  const { plane, cells, colouring } = scene;
  if (!colouring?.scale) {
    return null;
  }
  const { low, high, stretch, diverging, clips, stops } = colouring.scale;
  const [lowText, highText] = endTexts(low, high);
  const words = [clips && 'clipped', diverging ? 'symmetric' : stretch, isLocal && 'in view'];
  const { lines } = plane.layout.colours;
  return (
    <span className="av-legend" aria-label="Legend">
      <span className="av-remark">
        <span
          className="av-muted av-clip"
          title={clips ? 'Some values lie beyond the ends' : undefined}
        >
          {words.filter(Boolean).join(', ')}
          {plane.mode === 'line' && cells?.isComplex && ', imaginary dashed'}
        </span>
      </span>
      {plane.mode !== 'line' ? (
        <>
          {lowText}
          <span
            className="av-ramp"
            style={{ background: `linear-gradient(90deg, ${stops.join()})` }}
          />
          {highText}
        </>
      ) : (
        plane.lengths[0] > 1 &&
        Array.from({ length: plane.lengths[0] }, (_, row) => (
          <span
            key={row}
            className="av-key"
            style={{ borderColor: lines[row % lines.length] }}
            title={`Index ${plane.label(0, row)} on ${plane.layout.axes[plane.axes[0]].name}`}
          >
            {cells?.coordinate(plane.axes[0], row) ?? plane.label(0, row)}
          </span>
        ))
      )}
    </span>
  );
}

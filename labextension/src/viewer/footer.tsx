import React from 'react';

import { useLatest } from '../hooks';
import { Span } from '../kernel/viewing';
import { Cells, floatText } from './cells';
import { Colouring } from './colouring';
import { both, Cell, Pair } from './plane';
import { Scene } from './surface';

const LONE_READ_DELAY_MS = 80;

interface FooterProps {
  name: string;
  scene: Scene;
  cell: Cell | null;
  message: string;
  read: (region: Pair<Span>) => Promise<Cells>;
  /** What the values depend on. */
  inputs: string;
}

/** The exact value under the pointer or the cursor, and the colour scale. */
export function Footer({ name, scene, cell, message, read, inputs }: FooterProps) {
  const { plane, cells, colouring } = scene;
  const holding = (window?: Cells | null) =>
    cell && window?.source === inputs && window.itemAt(cell) >= 0 ? window : null;
  // The cursor can be out of view, or between the samples.
  const lone = useLatest(
    cell && !holding(cells) ? () => read(both(side => [cell[side], 1, 1])) : null,
    [inputs, cell],
    LONE_READ_DELAY_MS,
  );
  const source = holding(cells) ?? holding(lone.value);
  const { shape, dtype, unit, shards } = plane.layout;
  const steps = cells?.region.map(([, , step]) => step) ?? [];
  const index = cell && plane.indexOf(cell).map((each, axis) => plane.original(axis, each));
  const devices = cell && shards.length > 1 ? plane.devicesAt(cell) : [];

  return (
    <div className="av-footer">
      <span className="av-half">
        <span className="av-readout av-code av-clip" role="status">
          {cell && index ? (
            <>
              {name}
              {index.length > 0 && `[${index.join(', ')}]`} ={' '}
              <strong>{source ? source.text(source.itemAt(cell)) : '…'}</strong> {unit}
            </>
          ) : (
            <span className="av-muted">
              {dtype} ({shape.length === 1 ? `${shape[0]},` : shape.join(', ')}) {unit}
            </span>
          )}
        </span>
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
          <span className="av-chip av-warn" title="Zoom in to see every value">
            1 in {steps.map(step => step.toLocaleString('en')).join(' × ')} shown
          </span>
        )}
        {colouring?.hasRange && <Legend colouring={colouring} />}
      </span>
    </div>
  );
}

function Legend({ colouring }: { colouring: Colouring }) {
  const { low, high, stops, scale, local } = colouring;
  const largest = Math.max(Math.abs(low), Math.abs(high));
  const digits = high > low ? Math.ceil(Math.log10(largest / (high / 2 - low / 2))) + 2 : 6;
  const text = (value: number) => floatText(value, Math.min(17, Math.max(3, digits)));
  return (
    <span className="av-legend" aria-label="Legend">
      <span className="av-muted">
        {scale}
        {local && ', in view'}
      </span>
      {text(low)}
      <span className="av-ramp" style={{ background: `linear-gradient(90deg, ${stops.join()})` }} />
      {text(high)}
    </span>
  );
}

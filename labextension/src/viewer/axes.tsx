import React from 'react';

import { Field, Select } from '../controls';
import { Update, ViewerState } from '../stored';
import { Cells } from './cells';
import { clamp, Pair, Plane } from './plane';

interface AxesProps {
  plane: Plane;
  setState: Update<ViewerState>;
}

/** The choice of the rows and the columns, or of the axis that a line runs along. */
export function AxisChoices({ plane, setState }: AxesProps) {
  const { shape, axes } = plane.layout;
  const options = shape.map((length, axis): [string, string] => [
    String(axis),
    `${axes[axis].name} (${[length, axes[axis].mesh].filter(each => each !== '').join(', over ')})`,
  ]);
  const choose = (side: number, axis: number) => {
    const chosen: Pair<number> = [...plane.axes];
    if (plane.mode === 'line') {
      setState({ along: axis });
    } else {
      setState({ axes: chosen[1 - side] === axis ? chosen.reverse() : chosen.with(side, axis) });
    }
  };
  const choice = (label: string, side: number) => (
    <span className="av-group av-axis">
      <span className="av-muted">{label}</span>
      <Select
        {...{ label, options }}
        value={String(plane.axes[side])}
        onChange={axis => choose(side, Number(axis))}
      />
    </span>
  );
  if (shape.length < 2 || plane.layout.columns) {
    return null;
  }
  return plane.mode === 'line' ? (
    choice('Along', 1)
  ) : (
    <>
      {choice('Rows', 0)}
      {choice('Columns', 1)}
    </>
  );
}

/** A slider for each axis that is not on show. */
export function Sliders({ plane, setState, cells }: AxesProps & { cells: Cells | null }) {
  const { shape, axes } = plane.layout;
  const hold = (axis: number, index: number) =>
    setState({ at: plane.at.with(axis, clamp(Math.round(index), 0, shape[axis] - 1)) });
  const holdTyped = (axis: number, text: string) => {
    const { start, step, size } = axes[axis];
    const typed = Number(text.replace(/[,_\s]/g, '').replace('−', '-') || NaN);
    if (Number.isInteger(typed)) {
      hold(axis, ((typed < 0 ? typed + size : typed) - start) / step);
    }
  };
  const held = [...shape.keys()].filter(axis => plane.isHeld(axis) && shape[axis] > 1);
  return (
    <>
      {held.map(axis => (
        <span key={axis} className="av-group av-slider">
          <span className="av-muted av-clip av-dimension">{axes[axis].name}</span>
          <input
            type="range"
            aria-label={`Axis ${axis}`}
            max={shape[axis] - 1}
            value={plane.at[axis]}
            onChange={event => hold(axis, event.target.valueAsNumber)}
          />
          <Field
            label={`Index on axis ${axis}`}
            className="av-index"
            value={String(plane.original(axis, plane.at[axis]))}
            onCommit={text => holdTyped(axis, text)}
          />
          {axes[axis].hasCoordinates && (
            <span className="av-code av-clip av-coordinate">
              {cells?.coordinate(axis, plane.at[axis]) ?? '…'} {axes[axis].unit}
            </span>
          )}
        </span>
      ))}
    </>
  );
}

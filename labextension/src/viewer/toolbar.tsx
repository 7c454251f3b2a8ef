import { copyIcon, ellipsesIcon } from '@jupyterlab/ui-components';
import React, { useId, useState } from 'react';

import { Field, Select, Tabs, ToolButton } from '../controls';
import { Update, ViewerState } from '../stored';
import { Action } from './actions';
import { AxisChoices, Sliders } from './axes';
import { Cells } from './cells';
import { Cell, Plane } from './plane';

const MODE_LABELS = { grid: 'Grid', heatmap: 'Heat map', image: 'Image', line: 'Line' };
const SCALE_LABELS = [
  ['auto', 'Auto scale'],
  ['robust', 'Robust'],
  ['linear', 'Linear'],
  ['log', 'Log'],
  ['symmetric', 'Symmetric'],
] as const;
const JUMPS = [
  ['bad', 'Next NaN', 'Jump to the next NaN or inf'],
  ['minimum', 'Min', 'Jump to the minimum'],
  ['maximum', 'Max', 'Jump to the maximum'],
] as const;

export interface Options {
  shards: boolean;
  /** Whether the scale spans only the values in view. */
  fit: boolean;
}

interface ToolbarProps {
  state: ViewerState;
  setState: Update<ViewerState>;
  options: Options;
  setOptions: (options: Options) => void;
  plane: Plane | null;
  cells: Cells | null;
  cursor: Cell | null;
  enabled: boolean;
  act: (action: Action) => void;
}

/** In a short viewer it is one line, and a button unfolds the rest: see viewer.css. */
export function Toolbar(props: ToolbarProps) {
  const { state, setState, options, setOptions, plane, cursor, enabled } = props;
  const layout = plane?.layout;
  const units = useId();
  const [unfolded, setUnfolded] = useState(false);
  const toggle = (option: keyof Options, label: string, title: string) => (
    <ToolButton
      {...{ label, title }}
      pressed={options[option]}
      onClick={() => setOptions({ ...options, [option]: !options[option] })}
    />
  );
  return (
    // The slice or the unit may be what is wrong.
    <div className="av-controls" data-unfolded={unfolded || (!!plane && !enabled)}>
      <div className="av-toolbar" role="toolbar" aria-label="Viewer">
        <Tabs
          label="Show as"
          value={plane?.mode ?? 'grid'}
          options={(plane?.modes ?? ['grid']).map(mode => [mode, MODE_LABELS[mode]])}
          // The new picture goes through the cursor.
          onChange={mode => setState({ mode, ...(cursor && { at: plane!.indexOf(cursor) }) })}
        />
        <span className="av-group av-code">
          [
          <Field
            label="Slice"
            className="av-slice"
            placeholder={layout?.shape.map(() => ':').join(', ')}
            value={state.cut}
            onCommit={cut => setState({ cut, at: [] })}
          />
          ]
        </span>
        {(state.unit || (typeof layout?.unit === 'string' && !layout.unitError)) && (
          <span className="av-group">
            in
            <Field
              label="Unit"
              className="av-unit-field"
              list={units}
              placeholder={layout?.otherUnits[0] ?? ''}
              value={state.unit}
              onCommit={unit => setState({ unit })}
            />
            <datalist id={units}>
              {layout?.otherUnits.map(unit => (
                <option key={unit} value={unit} />
              ))}
            </datalist>
          </span>
        )}
        {layout?.numeric && (
          <span className="av-group">
            <Select
              label="Colour scale"
              value={state.scale}
              options={SCALE_LABELS}
              onChange={scale => setState({ scale })}
            />
            {layout.hasRange && toggle('fit', 'Fit', 'Fit the scale to the values in view')}
            {layout.shards.some(({ start }) => start.some(Boolean)) &&
              toggle('shards', 'Shards', 'Show the borders of shards')}
          </span>
        )}
        <span className="av-group">
          {JUMPS.map(([what, label, title]) => (
            <ToolButton
              key={what}
              {...{ label, title }}
              disabled={!enabled}
              onClick={() => props.act(what)}
            />
          ))}
          <ToolButton
            title="Copy the selection"
            icon={copyIcon}
            disabled={!enabled}
            onClick={() => props.act('copy')}
          />
        </span>
        {plane && enabled && (
          <>
            <AxisChoices {...{ plane, setState }} />
            <Sliders {...{ plane, setState }} cells={props.cells} />
          </>
        )}
      </div>
      <span className="av-unfold">
        <ToolButton
          title="All controls"
          icon={ellipsesIcon}
          pressed={unfolded}
          onClick={() => setUnfolded(!unfolded)}
        />
      </span>
    </div>
  );
}

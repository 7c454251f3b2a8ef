import { copyIcon } from '@jupyterlab/ui-components';
import React, { useId } from 'react';

import { Field, Select, Tabs, ToolButton } from '../controls';
import { Layout } from '../kernel/viewing';
import { Update, ViewerState } from '../stored';
import { Action } from './actions';
import { clamp, Pair, Plane } from './plane';

const MODE_LABELS = [
  ['grid', 'Grid'],
  ['heatmap', 'Heat map'],
] as const;
const SCALE_LABELS = [
  ['auto', 'Auto colours'],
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
  fitColours: boolean;
}

interface ToolbarProps {
  state: ViewerState;
  setState: Update<ViewerState>;
  options: Options;
  setOptions: (options: Options) => void;
  layout?: Layout;
  enabled: boolean;
  act: (action: Action) => void;
}

export function Toolbar(props: ToolbarProps) {
  const { state, setState, options, setOptions, layout, enabled } = props;
  const units = useId();
  const numeric = layout?.numeric !== false;
  const toggle = (option: keyof Options, label: string, title: string) => (
    <ToolButton
      {...{ label, title }}
      pressed={options[option]}
      onClick={() => setOptions({ ...options, [option]: !options[option] })}
    />
  );
  return (
    <div className="av-toolbar" role="toolbar" aria-label="Viewer">
      <Tabs
        label="Show as"
        value={state.mode}
        options={numeric ? MODE_LABELS : MODE_LABELS.slice(0, 1)}
        onChange={mode => setState({ mode })}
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
      {(state.unit || typeof layout?.unit === 'string') && (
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
      {numeric && (
        <span className="av-group">
          <Select
            label="Colour scale"
            value={state.scale}
            options={SCALE_LABELS}
            onChange={scale => setState({ scale })}
          />
          {layout?.range && toggle('fitColours', 'Fit', 'Fit the colours to the values in view')}
          {layout?.shards.some(({ start }) => start.some(Boolean)) &&
            toggle('shards', 'Shards', 'Show the borders of shards')}
        </span>
      )}
      <span className="av-group av-end">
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
    </div>
  );
}

/** The choice of the two axes, and a slider for each of the others. */
export function AxesBar({ plane, setState }: { plane: Plane; setState: Update<ViewerState> }) {
  const { shape, axes } = plane.layout;
  if (shape.length < 2) {
    return null;
  }
  const choices = shape.map((length, axis): [string, string] => [
    String(axis),
    `axis ${axis} (${[length, axes[axis].mesh].filter(each => each !== '').join(', over ')})`,
  ]);
  const choose = (side: number, axis: number) => {
    const chosen: Pair<number> = [...plane.axes];
    setState({ axes: chosen[1 - side] === axis ? chosen.reverse() : chosen.with(side, axis) });
  };
  const hold = (axis: number, index: number) =>
    setState({ at: plane.at.with(axis, clamp(Math.round(index), 0, shape[axis] - 1)) });
  const holdTyped = (axis: number, text: string) => {
    const { start, step, size } = axes[axis];
    const typed = Number(text.replace(/[,_\s]/g, '').replace('−', '-') || NaN);
    if (Number.isInteger(typed)) {
      hold(axis, ((typed < 0 ? typed + size : typed) - start) / step);
    }
  };
  const held = [...shape.keys()].filter(axis => !plane.axes.includes(axis) && shape[axis] > 1);

  return (
    <div className="av-toolbar av-axes">
      {['Rows', 'Columns'].map((label, side) => (
        <span key={label} className="av-group">
          <span className="av-muted">{label}</span>
          <Select
            label={label}
            value={String(plane.axes[side])}
            options={choices}
            onChange={axis => choose(side, Number(axis))}
          />
        </span>
      ))}
      {held.map(axis => (
        <span key={axis} className="av-group av-slider">
          <span className="av-muted">axis {axis}</span>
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
        </span>
      ))}
    </div>
  );
}

import React, { KeyboardEvent, useEffect, useMemo, useRef, useState } from 'react';

import { Notice, Problem, Progress } from '../controls';
import { useLatest } from '../hooks';
import { Span } from '../kernel/viewing';
import { Session } from '../kernel/session';
import { Update, ViewerState } from '../stored';
import { useActions } from './actions';
import { Cells } from './cells';
import { Colouring } from './colouring';
import { Footer } from './footer';
import { Cell, Pair, Plane } from './plane';
import { Stage } from './stage';
import { Surface } from './surface';
import { AxesBar, Options, Toolbar } from './toolbar';

export interface ViewProps {
  session: Session;
  state: ViewerState;
  setState: Update<ViewerState>;
  themeChanges: number;
  visible: boolean;
}

export function ArrayView({ session, state, setState, themeChanges, visible }: ViewProps) {
  const { path, cut, unit } = state;
  const version = session.variables.versionOf(path[0]);
  const describe = async () => {
    return { cut, unit, version, layout: await session.request('layout', { path, cut, unit }) };
  };
  const described = useLatest(visible ? describe : null, [cut, unit, version]);
  const shown = described.error ? undefined : described.value;
  const plane = useMemo(
    () => shown && new Plane(shown.layout, { axes: state.axes, at: state.at }),
    [shown, state.axes, state.at],
  );
  const mode = plane?.layout.numeric === false ? 'grid' : state.mode;
  const stageKey = `${mode} ${plane?.geometry}`;

  const inputs = JSON.stringify([
    shown?.cut,
    shown?.unit,
    shown?.version,
    plane?.axes,
    plane?.held,
  ]);
  const read = async (region: Pair<Span>) => {
    const { cut, unit, layout } = shown!;
    const params = { path, cut, unit, shape: layout.shape, spans: plane!.spans(region) };
    return new Cells(plane!, region, inputs, await session.request('window', params));
  };
  const [region, setRegion] = useKeyed<Pair<Span>>(stageKey);
  const [hover, setHover] = useKeyed<Cell>(stageKey);
  const [cursor, setCursor] = useKeyed<Cell>(plane?.geometry);
  const ready = plane && !described.pending;
  const fetched = useLatest(ready && region ? () => read(region) : null, [inputs, region]);
  const cells = plane && fetched.value?.plane.geometry === plane.geometry ? fetched.value : null;

  const [options, setOptions] = useState<Options>({ shards: true, fitColours: false });
  // The old values stay, and are not drawn again, until those of a new plane arrive.
  const drawn = cells?.plane ?? plane;
  const scene = useMemo(
    () =>
      drawn && {
        plane: drawn,
        cells,
        borders: options.shards ? drawn.borders() : ([[], []] as Pair<number[]>),
        colouring: cells && new Colouring(drawn.layout, state.scale, cells, options.fitColours),
      },
    [drawn, cells, state.scale, options],
  );

  const surface = useRef<Surface | null>(null);
  const [message, setMessage] = useState('');
  useEffect(() => setMessage(''), [stageKey, cursor, inputs]);
  const { act, working } = useActions({
    ...{ session, state, setState, plane, cursor, surface, read },
    settled: !described.pending,
    say: setMessage,
  });
  const onKeyDown = (event: KeyboardEvent) => {
    if ((event.ctrlKey || event.metaKey) && event.key === 'c') {
      event.preventDefault();
      act('copy');
    }
  };

  const error = described.error ?? (fetched.pending ? undefined : fetched.error);
  return (
    <>
      <Toolbar
        {...{ setState, options, setOptions, act }}
        state={{ ...state, mode }}
        layout={described.value?.layout}
        enabled={!!plane}
      />
      {plane && <AxesBar plane={plane} setState={setState} />}
      <Progress active={described.pending || fetched.pending || working} />
      {error && <Problem>{error}</Problem>}
      {scene?.plane.layout.shape.includes(0) ? (
        <Notice title="No elements">The shape is ({scene.plane.layout.shape.join(', ')}).</Notice>
      ) : (
        scene && (
          <>
            <Stage
              key={stageKey}
              {...{ mode, scene, surface, cursor, themeChanges, onKeyDown }}
              events={{ onRegion: setRegion, onHover: setHover, onCursor: setCursor }}
            />
            <Footer
              {...{ message, read, inputs }}
              scene={{ ...scene, plane: plane! }}
              name={path.join('')}
              cell={hover ?? cursor}
            />
          </>
        )
      )}
    </>
  );
}

/** State that is forgotten when `key` changes, and is not set again to an equal value. */
function useKeyed<T>(key: string | undefined): [T | null, (value: T | null) => void] {
  const [held, setHeld] = useState<{ key?: string; value: T | null }>({ value: null });
  const set = (value: T | null) =>
    setHeld(old => (JSON.stringify(old) === JSON.stringify({ key, value }) ? old : { key, value }));
  return [held.key === key ? held.value : null, set];
}

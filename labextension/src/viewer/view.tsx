import React, { KeyboardEvent, useEffect, useMemo, useRef, useState } from 'react';

import { Notice, Problem, Progress } from '../controls';
import { Session } from '../kernel/session';
import { LiveBar, LongRead } from '../status';
import { Update, ViewerState } from '../stored';
import { useActions } from './actions';
import { Colouring } from './colouring';
import { Footer } from './footer';
import { useKeyed } from './keyed';
import { usePlaces } from './places';
import { Cell, Pair } from './plane';
import { useScreen } from './screen';
import { Stage } from './stage';
import { Surface } from './surface';
import { Options, Toolbar } from './toolbar';

export interface ViewProps {
  session: Session;
  state: ViewerState;
  setState: Update<ViewerState>;
  themeChanges: number;
  visible: boolean;
}

export function ArrayView({ session, state, setState, themeChanges, visible }: ViewProps) {
  const [options, setOptions] = useState<Options>({ shards: true, fit: false });
  const reading = useScreen(session, state, options.fit, visible);
  const { plane, surfaceKey, cursor, error } = reading;
  const [hover, setHover] = useKeyed<Cell>(surfaceKey);

  // The old values stay until those of a new plane arrive, if they have a place on it.
  const fits =
    reading.screen?.plane.mode === plane?.mode &&
    reading.screen?.plane.geometry === plane?.geometry;
  const screen = fits ? reading.screen : null;
  const drawn = screen?.plane ?? plane;
  const scene = useMemo(
    () =>
      drawn && {
        plane: drawn,
        cells: screen?.windows[0] ?? null,
        borders: options.shards ? drawn.borders() : ([[], []] as Pair<number[]>),
        colouring: screen && new Colouring(drawn.layout, screen.scale),
      },
    [drawn, screen, options.shards],
  );

  const cell = hover ?? cursor;
  const places = usePlaces(session, state.path, visible ? screen : null, cell);

  const surface = useRef<Surface | null>(null);
  const [message, setMessage] = useState('');
  const place = JSON.stringify([surfaceKey, cursor, plane?.at, reading.screen?.source]);
  useEffect(() => setMessage(''), [place]);
  const { act, working } = useActions({
    session,
    state,
    setState,
    reading,
    surface,
    say: setMessage,
  });
  const onKeyDown = (event: KeyboardEvent) => {
    if ((event.ctrlKey || event.metaKey) && event.key === 'c') {
      event.preventDefault();
      act('copy');
    }
  };

  return (
    <>
      <Toolbar
        {...{ state, setState, options, setOptions, plane, cursor, act }}
        cells={scene?.cells ?? null}
        enabled={!!plane && !error}
      />
      <Progress active={reading.pending || working} />
      {working && <LongRead session={session} />}
      {error ? (
        <Problem>{error}</Problem>
      ) : scene?.plane.layout.shape.includes(0) ? (
        <Notice title="No elements">The shape is ({scene.plane.layout.shape.join(', ')}).</Notice>
      ) : (
        scene && (
          <>
            <Stage
              key={surfaceKey}
              {...{ scene, surface, cursor, themeChanges, onKeyDown }}
              events={{
                onRegion: reading.setRegion,
                onHover: setHover,
                onCursor: reading.setCursor,
              }}
            />
            <Footer {...{ scene, screen, message, places }} name={state.path.join('')} cell={cell}>
              <LiveBar session={session} takenAt={reading.screen?.takenAt} />
            </Footer>
          </>
        )
      )}
    </>
  );
}

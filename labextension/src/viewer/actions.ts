import { Clipboard } from '@jupyterlab/apputils';
import { RefObject, useRef, useState } from 'react';

import { useLatest } from '../hooks';
import { Session } from '../kernel/session';
import { Sought } from '../messages/viewing';
import { Update, ViewerState } from '../stored';
import { tableOf, tabSeparated, TOO_MANY } from './copying';
import { covers, Plane } from './plane';
import { Reading } from './screen';
import { Surface } from './surface';

const NOTHING_FOUND = {
  bad: 'There is no NaN or inf.',
  minimum: 'There is no finite value.',
  maximum: 'There is no finite value.',
};

export type Action = Sought | 'copy';

interface Context {
  session: Session;
  state: ViewerState;
  setState: Update<ViewerState>;
  reading: Reading;
  surface: RefObject<Surface | null>;
  say: (message: string) => void;
}

/** Jumping and copying. An action waits for the screen and for the action before it. */
export function useActions(context: Context): { act: (action: Action) => void; working: boolean } {
  const { session, state, setState, reading, surface, say } = context;
  const [asked, setAsked] = useState<{ action: Action; count: number } | null>(null);
  const now = useRef(context);
  now.current = context;

  const find = async (what: Sought, plane: Plane) => {
    const { path, cut, unit } = state;
    const after = reading.cursor && plane.indexOf(reading.cursor);
    const { index, shape } = await session.request('find', { path, cut, unit, what, after });
    // Meanwhile the user may have chosen other axes, or another slice.
    const shown = now.current.reading.plane;
    if (index && now.current.state.cut === cut && shown?.layout.shape.join() === shape.join()) {
      setState({ at: index });
      surface.current?.reveal(shown.cellOf(index));
    }
    return index ? '' : NOTHING_FOUND[what];
  };

  const copy = async () => {
    const blocks = surface.current?.selection() ?? [];
    const table = tableOf(blocks);
    if (!blocks.length || !table) {
      return table ? 'Select some cells first.' : TOO_MANY;
    }
    // What the screen lacks is read with a new screen, so that what is copied is what is shown.
    let read = reading.screen!;
    const holding = () =>
      blocks.flatMap(block => read.windows.find(cells => covers(cells.region, block)) ?? []);
    let sources = holding();
    if (sources.length < blocks.length) {
      read = await reading.readWith(blocks);
      sources = holding();
    }
    if (sources.length < blocks.length) {
      return 'The shape has changed, so nothing was copied.';
    }
    const [text, count] = tabSeparated(table, blocks, sources, read.plane.layout.columns);
    Clipboard.copyToSystem(text);
    surface.current?.focus();
    return `Copied ${count.toLocaleString('en')} value${count > 1 ? 's' : ''}.`;
  };

  const perform = async (action: Action) => {
    if (reading.plane && !reading.error) {
      const outcome = action === 'copy' ? copy() : find(action, reading.plane);
      say(await outcome.catch((error: Error) => error.message));
    }
  };
  const { pending } = useLatest(
    asked && !reading.pending ? () => perform(asked.action) : null,
    asked,
  );

  const act = (action: Action) => {
    say('');
    setAsked(old => ({ action, count: (old?.count ?? 0) + 1 }));
  };
  return { act, working: pending };
}

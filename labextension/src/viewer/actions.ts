import { Clipboard } from '@jupyterlab/apputils';
import { RefObject, useRef, useState } from 'react';

import { useLatest } from '../hooks';
import { Sought, Span } from '../kernel/viewing';
import { Cells } from './cells';
import { Cell, Pair, Plane } from './plane';
import { Surface } from './surface';
import { ViewProps } from './view';

const NOTHING_FOUND = {
  bad: 'There is no NaN or inf.',
  minimum: 'There is no finite value.',
  maximum: 'There is no finite value.',
};

export type Action = Sought | 'copy';

interface Context extends Pick<ViewProps, 'session' | 'state' | 'setState'> {
  plane?: Plane;
  /** Whether the plane is that of the slice, the unit and the variable as they now are. */
  settled: boolean;
  cursor: Cell | null;
  surface: RefObject<Surface | null>;
  read: (region: Pair<Span>) => Promise<Cells>;
  say: (message: string) => void;
}

/** Jumping and copying. An action waits for the layout and for the action before it. */
export function useActions(context: Context): { act: (action: Action) => void; working: boolean } {
  const { session, state, setState, plane, settled, cursor, surface, read, say } = context;
  const [asked, setAsked] = useState<{ action: Action; count: number } | null>(null);
  const now = useRef(context);
  now.current = context;

  const find = async (what: Sought, plane: Plane) => {
    const { path, cut } = state;
    const { shape } = plane.layout;
    const after = cursor && plane.indexOf(cursor);
    const { index } = await session.request('find', { path, cut, shape, what, after });
    // Meanwhile the user may have chosen other axes, or another slice.
    const shown = now.current.plane;
    if (index && now.current.state.cut === cut && shown?.layout.shape.join() === shape.join()) {
      setState({ at: index });
      surface.current?.reveal(shown.cellOf(index));
    }
    return index ? '' : NOTHING_FOUND[what];
  };
  const copy = async () => {
    const block = surface.current?.selection();
    if (!block) {
      return 'Select some cells first.';
    }
    const copied = await read(block);
    Clipboard.copyToSystem(tabSeparated(copied));
    surface.current?.focus();
    return `Copied ${copied.count.toLocaleString('en')} value${copied.count > 1 ? 's' : ''}.`;
  };
  const perform = async (action: Action) => {
    if (plane) {
      const outcome = action === 'copy' ? copy() : find(action, plane);
      say(await outcome.catch((error: Error) => error.message));
    }
  };
  const { pending } = useLatest(asked && settled ? () => perform(asked.action) : null, asked);

  const act = (action: Action) => {
    say('');
    setAsked(old => ({ action, count: (old?.count ?? 0) + 1 }));
  };
  return { act, working: pending };
}

function tabSeparated(cells: Cells): string {
  const [[, rows], [, columns]] = cells.region;
  const [rowStride, columnStride] = cells.strides;
  const line = (row: number) =>
    Array.from({ length: columns }, (_, column) =>
      cells.text(row * rowStride + column * columnStride).replace(/\s*[\t\n]\s*/g, ' '),
    );
  return Array.from({ length: rows }, (_, row) => line(row).join('\t')).join('\n');
}

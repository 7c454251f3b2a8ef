import { useMemo, useRef, useState } from 'react';

import { useFollow, useLatest, useSignal } from '../hooks';
import { Ask } from '../kernel/live';
import { Session } from '../kernel/session';
import { Params, Reply } from '../messages/protocol';
import { Layout, Scale, Span, Start } from '../messages/viewing';
import { ViewerState } from '../stored';
import { Cells } from './cells';
import { useKeyed } from './keyed';
import { blockAt, Cell, covers, Pair, Plane } from './plane';

/** Each new shape needs another frame, and a running cell can change the shape without end. */
const RESHAPED_DELAY_MS = 1000;

/** One reply of the kernel. All that a viewer shows comes from one of these, so from one moment. */
export interface Screen {
  cut: string;
  /** What the values depend on, apart from the moment. */
  source: string;
  takenAt: number;
  start: Start;
  plane: Plane;
  scale: Scale | null;
  /** Whether the scale spans only the values in view. */
  isLocal: boolean;
  /** The cells in view, then any that were asked for besides. Empty until the view is known. */
  windows: Cells[];
  /** Whether the shape changed though no cell had ended. */
  reshaped: boolean;
}

export interface Reading {
  screen: Screen | null;
  /** The plane that the controls choose, which the screen is about to show. */
  plane: Plane | null;
  /** Differs when another surface is needed. */
  surfaceKey: string;
  setRegion: (region: Pair<Span>) => void;
  cursor: Cell | null;
  setCursor: (cell: Cell) => void;
  /** Reads a new screen that has `blocks` too, and shows it. */
  readWith: (blocks: Pair<Span>[]) => Promise<Screen>;
  error?: string;
  pending: boolean;
}

const natureOf = ({ shape, dtype }: Layout) => JSON.stringify([shape, dtype]);

/** Keeps a screen of the variable that follows the controls, the view and the kernel. */
export function useScreen(
  session: Session,
  state: ViewerState,
  fit: boolean,
  visible: boolean,
): Reading {
  const { path, cut, unit, scale, mode, axes, along, at } = state;
  const [{ screen, error }, setShown] = useState<{ screen: Screen | null; error?: string }>({
    screen: null,
  });
  const { start } = screen ?? {};
  const layout = screen?.plane.layout;
  const plane = useMemo(
    () => (layout && start ? new Plane(layout, { mode, axes, along, at }, start) : null),
    [layout, start, mode, axes, along, at],
  );
  const surfaceKey = `${plane?.mode} ${plane?.geometry}`;
  const [region, setRegion] = useKeyed<Pair<Span>>(surfaceKey);
  // An index and not a cell, so that the cursor stays where it is in another mode.
  const [index, setIndex] = useKeyed<number[]>(JSON.stringify([layout?.shape, layout?.axes]));
  const cursor = plane && index && plane.cellOf(index);

  const source = JSON.stringify([cut, unit, session.variables.versionOf(path[0])]);
  const hasView = plane && region && screen?.cut === cut;
  // The cursor can be out of view, or between the samples.
  const lone = hasView && cursor && !covers(region, blockAt(cursor)) ? [blockAt(cursor)] : [];
  const question = (blocks: Pair<Span>[]): Params<'frame'> => ({
    ...{ path, cut, unit, scale, fit },
    windows: hasView ? [region, ...blocks, ...lone].map(each => plane.spans(each)) : [],
    mode: plane?.mode ?? 'grid',
    along: plane?.mode === 'line' ? plane.axes[1] : null,
  });

  const screenOf = (reply: Reply<'frame'>): Screen => {
    const isSame = layout && screen.cut === cut && natureOf(layout) === natureOf(reply.layout);
    // The first choice is kept, or the picture would jump about as the values change.
    const start = isSame ? screen.start : reply.layout.start;
    const read = new Plane(reply.layout, state, start);
    // With another shape, other axes may be on show than those that the windows were cut for.
    const fits =
      plane?.axes.join() === read.axes.join() &&
      plane.channel === read.channel &&
      read.holds(plane.at);
    const windows = (fits ? reply.windows : []).map(
      (each, place) => new Cells(read, each, reply.buffers.slice(3 * place, 3 * place + 3)),
    );
    return {
      ...{ cut, source, start, windows },
      takenAt: reply.takenAt,
      plane: read,
      scale: reply.scale,
      isLocal: fit || !reply.layout.hasRange,
      reshaped: !isSame && screen?.source === source,
    };
  };

  // Replies can overtake each other. That to the latest question stays.
  const turns = useRef({ asked: 0, shown: 0 });
  const takeTurn = () => {
    const turn = ++turns.current.asked;
    return () => turn === (turns.current.shown = Math.max(turn, turns.current.shown));
  };
  const refresh = async (ask: Ask) => {
    const isLatest = takeTurn();
    try {
      const reply = await ask('frame', question([]));
      if (reply && isLatest()) {
        setShown({ screen: screenOf(reply) });
      }
    } catch (error) {
      if (isLatest()) {
        setShown(old => ({ ...old, error: (error as Error).message }));
      }
    }
  };
  const readWith = async (blocks: Pair<Span>[]) => {
    const isLatest = takeTurn();
    const next = screenOf(await session.request('frame', question(blocks)));
    if (isLatest()) {
      setShown({ screen: next });
    }
    return next;
  };

  useSignal(session.live.changed);
  // A file is not read again, nor Dask computed, every second.
  useFollow(session, visible && !layout?.lazy ? refresh : null);
  const awaitsView = screen?.source === source && !error && !region && !layout?.shape.includes(0);
  const { pending } = useLatest(
    visible && !awaitsView ? () => refresh((...asked) => session.request(...asked)) : null,
    // A reply that crossed the pause is not of the step that was paused at.
    [source, surfaceKey, question([]), session.live.pausedAt],
    screen?.reshaped && screen.source === source ? RESHAPED_DELAY_MS : 0,
  );
  return {
    ...{ screen, plane, surfaceKey, setRegion, cursor, readWith, error },
    setCursor: cell => setIndex(plane!.indexOf(cell)),
    pending: pending || awaitsView || (session.live.paused && session.live.pausedAt === null),
  };
}

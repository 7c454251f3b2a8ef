import { useLatest } from '../hooks';
import { Session } from '../kernel/session';
import { Path } from '../messages/common';
import { Cell } from './plane';
import { Screen } from './screen';

export interface Places {
  texts: string[];
  /** Whether they are still those of the cell before, which keeps the line from flickering. */
  isStale: boolean;
}

/** The coordinates of `cell`. Only the kernel has every one of them, and astropy for the sky. */
export function usePlaces(
  session: Session,
  path: Path,
  screen: Screen | null,
  cell: Cell | null,
): Places {
  const question = screen?.plane.layout.located &&
    cell && { path, cut: screen.cut, index: screen.plane.indexOf(cell) };
  const { value, error, pending } = useLatest(
    question ? () => session.request('locate', question) : null,
    [question, screen?.source],
  );
  return { texts: error ? [error] : question ? (value?.places ?? []) : [], isStale: pending };
}

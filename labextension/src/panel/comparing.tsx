import { Notification } from '@jupyterlab/apputils';
import { closeIcon } from '@jupyterlab/ui-components';
import React from 'react';

import { Select, ToolButton } from '../controls';
import { useSignal } from '../hooks';
import { snapshotIcon } from '../icons';
import { Session } from '../kernel/session';
import { keyOf, Path } from '../messages/common';
import { Expected } from '../messages/comparison';
import { Age } from '../status';
import { Line, Tree } from './tree';

const complain = (error: Error) => Notification.error(error.message, { autoClose: 5000 });

export function takeSnapshot(session: Session, path: Path): void {
  session.snapshots.take(path).catch(complain);
}

/** What `line` could be compared with, the likeliest first: its snapshots, then its shape's. */
export function choicesFor(session: Session, { key, row }: Line): [Expected, string][] {
  const snapshots = session.snapshots.all.toReversed().map(({ number, name, path }) => ({
    choice: [number, `snapshot ${name}`] as [Expected, string],
    rank: keyOf(path) === key ? 0 : 2,
  }));
  const variables = session.variables.rows
    .filter(({ name }) => keyOf([name]) !== key)
    .map(({ name, shape }) => ({
      choice: [[name], name] as [Expected, string],
      rank: shape === row?.shape ? 1 : 3,
    }));
  return [...snapshots, ...variables].sort((a, b) => a.rank - b.rank).map(each => each.choice);
}

interface ChoiceProps {
  session: Session;
  tree: Tree;
  line: Line;
  expected: Expected;
}

export function ExpectedChoice({ session, tree, line, expected }: ChoiceProps) {
  const options = new Map(
    choicesFor(session, line).map(([each, name]) => [JSON.stringify(each), name]),
  );
  const value = JSON.stringify(expected);
  // It may be a row inside a container, or be gone.
  if (!options.has(value)) {
    options.set(value, typeof expected === 'number' ? `snapshot #${expected}` : expected.join(''));
  }
  return (
    <div className="av-bar av-expected">
      <span className="av-muted">compared with</span>
      <Select
        label="Expected"
        value={value}
        options={[...options]}
        onChange={chosen => tree.select(line.path, JSON.parse(chosen) as Expected)}
      />
    </div>
  );
}

export function SnapshotList({ session, tree }: { session: Session; tree: Tree }) {
  useSignal(session.snapshots.changed);
  const drop = (number: number) => {
    if (tree.expected === number) {
      tree.select(tree.selected);
    }
    session.snapshots.drop(number).catch(complain);
  };
  return session.snapshots.all.length ? (
    <section className="av-snapshots" aria-label="Snapshots">
      {session.snapshots.all.map(({ number, name, path, size, takenAt }) => (
        <div key={number} className="av-line" role="group" aria-label={name}>
          <snapshotIcon.react tag="span" width="14px" height="14px" />
          <span className="av-name" title={name}>
            {name}
          </span>
          <span className="av-muted av-clip av-grow">
            {size} · <Age since={takenAt} />
          </span>
          <ToolButton
            title={`Compare ${path.join('')} with this snapshot`}
            label="Compare"
            onClick={() => tree.reveal(path, number)}
          />
          <ToolButton title={`Drop ${name}`} icon={closeIcon} onClick={() => drop(number)} />
        </div>
      ))}
    </section>
  ) : null;
}

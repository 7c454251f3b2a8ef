import { closeIcon, tableRowsIcon } from '@jupyterlab/ui-components';
import React, { KeyboardEvent, PointerEvent, useState } from 'react';

import { ToolButton } from '../controls';
import { useSignal } from '../hooks';
import { compareIcon, pinIcon, snapshotIcon } from '../icons';
import { Age } from '../status';
import { readPanelState } from '../stored';
import { choicesFor, ExpectedChoice, takeSnapshot } from './comparing';
import { PageProps } from './page';
import { togglePin } from './pinned';
import { ReportView, useReport } from './report';
import { Line, Tree } from './tree';

/** The card of the selected line, or its comparison, under the list. */
export function Details(props: PageProps & { tree: Tree; line: Line }) {
  const { session, state, setState, tree, line } = props;
  const { path, row } = line;
  const { expected } = tree;
  const report = useReport(session, tree, line);
  const [likeliest] = choicesFor(session, line).at(0) ?? [null];
  useSignal(session.snapshots.changed);
  useSignal(session.pins.changed);
  const [dragged, setDragged] = useState<number | null>(null);
  const share = dragged ?? state.cardShare;
  const bounded = (cardShare: number) => readPanelState({ cardShare }).cardShare;
  const drag = (event: PointerEvent) => {
    const page = event.currentTarget.closest('.av-page')!.getBoundingClientRect();
    setDragged(bounded((page.bottom - event.clientY) / page.height));
  };
  const nudge = ({ key }: KeyboardEvent) => {
    const step = { ArrowUp: 0.05, ArrowDown: -0.05 }[key];
    if (step) {
      setState({ cardShare: bounded(share + step) });
    }
  };

  return (
    <section className="av-details" aria-label="Card" style={{ height: `${share * 100}%` }}>
      <div
        className="av-splitter"
        role="separator"
        aria-label="Height of the card"
        aria-valuenow={Math.round(share * 100)}
        tabIndex={0}
        onKeyDown={nudge}
        onPointerDown={event => event.currentTarget.setPointerCapture(event.pointerId)}
        onPointerMove={event => event.buttons && drag(event)}
        onLostPointerCapture={() => {
          setState({ cardShare: share });
          setDragged(null);
        }}
      />
      <div className="av-bar">
        <span className="av-name av-grow">{path.join('')}</span>
        <span className="av-muted">
          {session.live.running && report.shown && <Age since={report.shown.takenAt} />}
        </span>
        <ToolButton
          title="Pin, to keep its history (P)"
          icon={pinIcon}
          pressed={session.pins.has(path)}
          onClick={() => togglePin(session, path)}
        />
        <ToolButton
          title="Take a snapshot, to compare with later (S)"
          icon={snapshotIcon}
          onClick={() => takeSnapshot(session, path)}
        />
        <ToolButton
          title="Compare with a snapshot or a variable (Ctrl+click its row)"
          icon={compareIcon}
          pressed={expected !== null}
          disabled={expected === null && likeliest === null}
          onClick={() => tree.select(path, expected === null ? likeliest : null)}
        />
        {row?.viewable && (
          <ToolButton
            title="Open in the viewer (Enter)"
            label="View"
            icon={tableRowsIcon}
            onClick={() => props.openViewer(path)}
          />
        )}
        <ToolButton title="Close the card" icon={closeIcon} onClick={() => tree.select(null)} />
      </div>
      {expected !== null && <ExpectedChoice {...{ session, tree, line, expected }} />}
      <ReportView {...{ session, report }} />
    </section>
  );
}

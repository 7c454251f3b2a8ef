import { closeIcon, tableRowsIcon } from '@jupyterlab/ui-components';
import React, { KeyboardEvent, PointerEvent, useState } from 'react';

import { Card, Problem, Progress, ToolButton } from '../controls';
import { useFollow, useLatest, useSignal } from '../hooks';
import { pinIcon } from '../icons';
import { Reply } from '../messages/protocol';
import { Age } from '../status';
import { readPanelState } from '../stored';
import { PageProps } from './page';
import { togglePin } from './pinned';
import { Line, Tree } from './tree';

/** Long enough to pass over a row with the arrow keys. */
const CARD_DELAY_MS = 60;

interface CardReading {
  key: string;
  version: number;
  takenAt: number;
  html?: string;
  error?: string;
}

/** The card of the selected line, under the list. */
export function Details(props: PageProps & { tree: Tree; line: Line }) {
  const { session, state, setState, tree, line } = props;
  const { key, path, row } = line;
  const version = tree.scanVersion(path);
  const noted = ({ html, badges, takenAt }: Reply<'card'>): CardReading => {
    tree.note(path, { version, badges, takenAt });
    tree.changed.emit();
    return { key, version, html, takenAt };
  };
  const read = async () => noted(await session.request('card', { path }));
  const card = useLatest(read, [key, version], CARD_DELAY_MS);
  const [followed, setFollowed] = useState<CardReading | null>(null);
  useFollow(session, async ask => {
    try {
      const reply = await ask('card', { path });
      setFollowed(reply ? noted(reply) : old => old);
    } catch (error) {
      setFollowed({ key, version, error: (error as Error).message, takenAt: Date.now() });
    }
  });
  const asked = card.value?.key === key ? card.value : undefined;
  const isFollowed = followed?.key === key && (!asked || followed.takenAt > asked.takenAt);
  const shown = isFollowed ? followed : asked;
  const error =
    isFollowed && followed.version === version ? followed.error : !card.pending && card.error;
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
          {session.live.running && shown && <Age since={shown.takenAt} />}
        </span>
        <ToolButton
          title="Pin, to keep its history (P)"
          icon={pinIcon}
          pressed={session.pins.has(path)}
          onClick={() => togglePin(session, path)}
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
      <Progress active={card.pending} />
      <div className="av-scroll">
        {error ? <Problem>{error}</Problem> : shown?.html && <Card key={key} html={shown.html} />}
      </div>
    </section>
  );
}

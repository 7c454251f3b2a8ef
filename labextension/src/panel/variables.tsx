import { closeIcon, tableRowsIcon } from '@jupyterlab/ui-components';
import React, { KeyboardEvent, PointerEvent, useEffect, useMemo, useRef, useState } from 'react';

import { Card, Notice, Problem, Progress, Select, ToolButton } from '../controls';
import { useFollow, useLatest, useSignal } from '../hooks';
import { pinIcon } from '../icons';
import { keyOf, Reply } from '../kernel/protocol';
import { Age } from '../status';
import { readPanelState } from '../stored';
import { List } from './list';
import { PageProps } from './panel';
import { perSession } from './per-session';
import { Pinned, togglePin } from './pinned';
import { Line, Tree } from './tree';

const SORT_LABELS = [
  ['name', 'Name'],
  ['size', 'Size'],
  ['recent', 'Recent'],
  ['dtype', 'Dtype'],
  ['device', 'Device'],
] as const;
/** Long enough to pass over a row with the arrow keys. */
const CARD_DELAY_MS = 60;
const SEARCH_DELAY_MS = 80;

const treeOf = perSession(Tree);

export function VariablesTab(props: PageProps) {
  const { session, state, setState } = props;
  const tree = treeOf(session);
  useSignal(tree.changed);
  const { rows } = session.variables;
  // eslint-disable-next-line react-hooks/exhaustive-deps -- the tree reads these for itself
  const lines = useMemo(() => tree.lines(state.sort), [tree, state.sort, tree.edition, rows]);
  const stale = tree.staleBranches(lines);
  useLatest(stale.length ? () => tree.readBranches(stale) : null, [stale, tree.edition]);
  const { text, matches, isStale } = tree.filter;
  const search = useLatest(
    isStale ? () => tree.search() : null,
    [tree.edition, session.variables.rowsEdition],
    SEARCH_DELAY_MS,
  );
  const selectedKey = tree.selected && keyOf(tree.selected);
  const selected = lines.find(line => line.key === selectedKey);
  const list = useRef<HTMLDivElement>(null);
  const shown = useRef<Line[]>([]);
  useFollow(session, ask => tree.follow(ask, lines.length ? shown.current : [], props.badges));

  // The down arrow may come before the matches do.
  const [entering, setEntering] = useState(false);
  useEffect(() => {
    if (entering && !search.pending) {
      setEntering(false);
      tree.select((selected ?? lines.at(0))?.path ?? null);
      list.current?.focus();
    }
  }, [entering, search.pending, tree, selected, lines]);

  return (
    <>
      <Pinned session={session} />
      <div className="av-bar">
        <input
          className="av-input av-grow"
          type="search"
          aria-label="Filter variables"
          placeholder="Filter by name, dtype, unit…"
          spellCheck={false}
          value={text}
          onChange={event => tree.setFilter(event.target.value)}
          onBlur={() => setEntering(false)}
          onKeyDown={event => {
            setEntering(event.key === 'ArrowDown');
            if (event.key === 'ArrowDown') {
              event.preventDefault();
            }
          }}
        />
        <Select
          label="Sort by"
          value={state.sort}
          options={SORT_LABELS}
          onChange={sort => setState({ sort })}
        />
      </div>
      <Progress active={search.pending} />
      {search.error && !search.pending && <Problem>{search.error}</Problem>}
      {matches?.complete === false && (
        <div className="av-caveat" role="status">
          The search was cut short, so more may match.
        </div>
      )}
      {lines.length ? (
        <List {...props} {...{ tree, lines, selected, shown }} node={list} />
      ) : matches && rows.length ? (
        <Notice title="No match">Nothing was found for “{matches.text}”.</Notice>
      ) : (
        <Notice title="No arrays yet">Arrays and quantities appear here as cells make them.</Notice>
      )}
      {tree.counters.length > 0 && (
        <div className="av-counters" role="group" aria-label="Changing numbers">
          {tree.counters.map(({ name, text }) => (
            <button
              key={name}
              className="av-tool"
              title={`Pin or unpin ${name}`}
              onClick={() => togglePin(session, [name])}
            >
              <span className="av-name">{name}</span> <span className="av-value">{text}</span>
            </button>
          ))}
        </div>
      )}
      {selected && <Details {...props} tree={tree} line={selected} />}
    </>
  );
}

interface CardReading {
  key: string;
  version: number;
  takenAt: number;
  html?: string;
  error?: string;
}

function Details(props: PageProps & { tree: Tree; line: Line }) {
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

import React, { useEffect, useMemo, useRef, useState } from 'react';

import { Notice, Problem, Progress, Select } from '../controls';
import { useFollow, useLatest, useSignal } from '../hooks';
import { keyOf } from '../messages/common';
import { SnapshotList } from './comparing';
import { Details } from './details';
import { List } from './list';
import { PageProps } from './page';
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
      <SnapshotList {...{ session, tree }} />
      {selected && <Details {...props} tree={tree} line={selected} />}
    </>
  );
}

import { caretDownIcon, caretRightIcon } from '@jupyterlab/ui-components';
import React, {
  KeyboardEvent,
  MouseEvent,
  MutableRefObject,
  RefObject,
  useEffect,
  useId,
  useState,
} from 'react';

import { useLatest, useSignal, useSize } from '../hooks';
import { pinIcon } from '../icons';
import { Badges, keyOf, Row } from '../messages/common';
import { Age } from '../status';
import { takeSnapshot } from './comparing';
import { PageProps } from './page';
import { togglePin } from './pinned';
import { Line, Tree } from './tree';

const ROW_HEIGHT = 40;
const INDENT = 14;
/** Lets a scroll or a run of cells finish before any values are read. */
const SCAN_DELAY_MS = 200;
const SCAN_BATCH = 8;

const compact = new Intl.NumberFormat('en', { notation: 'compact' });

interface ListProps extends PageProps {
  tree: Tree;
  lines: Line[];
  selected?: Line;
  node: RefObject<HTMLDivElement>;
  /** Is kept set to the lines in view. */
  shown: MutableRefObject<Line[]>;
}

/** Only the lines in view are in the page, and only their values are read. */
export function List(props: ListProps) {
  const { session, tree, lines, selected, node, shown, badges, openViewer } = props;
  useSignal(session.pins.changed);
  const id = useId();
  const { height } = useSize(node);
  const [top, setTop] = useState(0);
  const perPage = Math.ceil(height / ROW_HEIGHT);
  const first = Math.max(0, Math.min(Math.floor(top / ROW_HEIGHT), lines.length - perPage));
  const inView = lines.slice(first, first + perPage + 1);
  shown.current = inView;
  const current = selected ? lines.indexOf(selected) : -1;

  const unscanned = badges ? inView.filter(line => tree.needsScan(line)) : [];
  const scanInBatches = async () => {
    for (let start = 0; start < unscanned.length; start += SCAN_BATCH) {
      await tree.scan(unscanned.slice(start, start + SCAN_BATCH), inView);
    }
  };
  const wanted = unscanned.map(({ key, path }) => [
    key,
    tree.scanVersion(path),
    session.live.pausedAt,
  ]);
  useLatest(unscanned.length ? scanInBatches : null, wanted, SCAN_DELAY_MS);

  const filtered = tree.filter.matches?.text;
  useEffect(() => void node.current!.scrollTo(0, 0), [node, filtered]);
  useEffect(() => {
    const list = node.current!;
    if (current >= 0) {
      const lowest = (current + 1) * ROW_HEIGHT - list.clientHeight;
      list.scrollTop = Math.min(Math.max(list.scrollTop, lowest), current * ROW_HEIGHT);
    }
  }, [node, current, filtered]);

  const changedBy = `Changed by the ${session.live.running ? 'running or the ' : ''}last cell`;
  const open = ({ path, row }: Line) => {
    if (row?.viewable) {
      openViewer(path);
    } else if (row?.expands) {
      tree.toggle(path);
    }
  };
  const goTo = (index: number) => {
    const line = lines[Math.max(0, Math.min(index, lines.length - 1))];
    if (line.row) {
      tree.select(line.path);
    } else {
      tree.showMore(line.path);
    }
  };
  const onClick = (first: MouseEvent, index: number) => {
    // The card that a click opens may cover the row, or move it, before a second click lands.
    const openIfDouble = (second: UIEvent) => {
      if (second.detail === 2) {
        second.preventDefault();
        open(lines[index]);
      }
    };
    const { path, row } = lines[index];
    if ((first.ctrlKey || first.metaKey) && row && selected && selected !== lines[index]) {
      tree.select(selected.path, path);
    } else if (first.detail < 2) {
      goTo(index);
      document.addEventListener('mousedown', openIfDouble, { capture: true, once: true });
    }
  };
  const goUp = (line: Line) => {
    const parent = keyOf(line.path.slice(0, -1));
    tree.select((lines.find(each => each.key === parent) ?? line).path);
  };
  const onKeyDown = (event: KeyboardEvent) => {
    const line = selected ?? lines[0];
    const isPlain = !(event.ctrlKey || event.metaKey || event.altKey);
    const action = {
      ArrowDown: () => goTo(current + 1),
      ArrowUp: () => goTo(lines[current - 1]?.row === null ? current - 2 : current - 1),
      PageDown: () => goTo(current + perPage - 1),
      PageUp: () => goTo(current - perPage + 1),
      Home: () => goTo(0),
      End: () => goTo(Infinity),
      ArrowRight: () =>
        line.expanded ? goTo(current + 1) : line.row?.expands && tree.toggle(line.path),
      ArrowLeft: () => (line.expanded ? tree.toggle(line.path) : goUp(line)),
      Enter: () => open(line),
      Escape: () => tree.select(null),
      p: isPlain && (() => togglePin(session, line.path)),
      s: isPlain && (() => takeSnapshot(session, line.path)),
    }[event.key];
    if (action) {
      event.preventDefault();
      action();
    }
  };

  return (
    <div
      ref={node}
      className="av-list"
      role="tree"
      aria-label="Variables"
      aria-activedescendant={selected && `${id}${current}`}
      tabIndex={0}
      onKeyDown={onKeyDown}
      onScroll={event => setTop(event.currentTarget.scrollTop)}
    >
      <div style={{ height: lines.length * ROW_HEIGHT, paddingTop: first * ROW_HEIGHT }}>
        {inView.map((line, offset) => {
          const { key, path, row, expanded } = line;
          const level = path.length + (row ? 0 : 1);
          const Caret = (expanded ? caretDownIcon : caretRightIcon).react;
          return (
            <div
              key={key}
              id={`${id}${first + offset}`}
              className="av-row"
              role="treeitem"
              aria-level={level}
              aria-selected={line === selected}
              aria-expanded={row?.expands ? expanded : undefined}
              data-path={row && path.join('')}
              data-expected={!!selected && key === JSON.stringify(tree.expected)}
              data-changed={tree.isChanged(line)}
              title={tree.isChanged(line) ? changedBy : undefined}
              style={{ height: ROW_HEIGHT, paddingLeft: (level - 1) * INDENT }}
              onClick={event => onClick(event, first + offset)}
            >
              <span
                className="av-caret"
                onClick={event => {
                  if (row?.expands) {
                    event.stopPropagation();
                    tree.toggle(path);
                  }
                }}
              >
                {row?.expands && <Caret tag="span" width="16px" height="16px" />}
              </span>
              {row ? (
                <>
                  <Columns row={row} badges={tree.badgesOf(line)} since={tree.lagsSince(line)} />
                  <span
                    className="av-pinner"
                    title={session.pins.has(path) ? 'Unpin (P)' : 'Pin, to keep its history (P)'}
                    data-pinned={session.pins.has(path)}
                    onClick={event => {
                      event.stopPropagation();
                      togglePin(session, path);
                    }}
                  >
                    <pinIcon.react tag="span" width="16px" height="16px" />
                  </span>
                </>
              ) : (
                <span className={line.capped ? 'av-muted' : 'av-link'}>
                  {line.capped ? 'Use the filter to find the rest' : 'Show more'}
                </span>
              )}
            </div>
          );
        })}
      </div>
    </div>
  );
}

interface ColumnsProps {
  row: Row;
  badges?: Badges | null;
  /** When the badges were read, if that is not at the latest moment. */
  since?: number;
}

function Columns({ row, badges, since }: ColumnsProps) {
  const count = (number: number | undefined, name: string) =>
    !!number && (
      <span className="av-chip av-bad" title={`${number.toLocaleString('en')} ${name}`}>
        {compact.format(number)} {name}
      </span>
    );
  return (
    <div className="av-columns">
      <div>
        <span className="av-name" title={row.name}>
          {row.name.replace(/^\./, '')}
        </span>
        {badges?.value && <span className="av-value">{badges.value}</span>}
        {row.unit !== null && (
          <span className="av-chip av-unit" title={row.unit}>
            {row.unit}
          </span>
        )}
        {row.note && <span className="av-chip av-warn">{row.note}</span>}
        {count(badges?.nan, 'NaN')}
        {count(badges?.inf, 'inf')}
        {row.lazy && !badges?.read && (
          <span className="av-chip" title="Its values are read only when you ask, on its card.">
            unread
          </span>
        )}
        {badges === null && !row.lazy && (
          <span className="av-chip" title="Too large to read unasked. Select it to look for NaN.">
            unscanned
          </span>
        )}
        <span className="av-end">{row.size}</span>
      </div>
      <div className="av-muted">
        <span className="av-clip">{row.dtype}</span>
        <span className="av-clip" title={row.shape}>
          {row.shape}
        </span>
        {since && <Age since={since} />}
        <span className="av-end">{row.device}</span>
      </div>
    </div>
  );
}

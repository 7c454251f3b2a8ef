/** What the two modes of Compute share. */

import { addBelowIcon } from '@jupyterlab/ui-components';
import React, { ReactNode } from 'react';

import { Problem, Progress, ToolButton } from '../controls';
import { MOST_HISTORY } from '../stored';
import { PageProps } from './page';
import { Runner } from './runner';

const PHASES = {
  queued: 'Waiting for the running cell…',
  running: 'Running…',
  stopping: 'Stopping…',
};

export type ModeProps = PageProps & { runner: Runner };

export function remembered(history: string[], entry: string): string[] {
  return [entry, ...history.filter(each => each !== entry)].slice(0, MOST_HISTORY);
}

interface RunBarProps {
  runner: Runner;
  /** Each is left out while there is nothing to run or to insert. */
  onRun?: () => void;
  onInsert?: () => void;
  children: ReactNode;
}

export function RunBar({ runner, onRun, onInsert, children }: RunBarProps) {
  const busy = runner.phase !== 'idle';
  return (
    <>
      <div className="av-bar av-run-bar">
        {children}
        <span className="av-grow" />
        <ToolButton
          title="Insert as a cell"
          icon={addBelowIcon}
          disabled={!onInsert}
          onClick={() => onInsert?.()}
        />
        <button
          className={`jp-mod-styled av-primary ${busy ? 'jp-mod-warn' : 'jp-mod-accept'}`}
          disabled={!busy && !onRun}
          // By the second click of a double click, it has become the other button.
          onClick={({ detail }) => detail < 2 && (busy ? runner.stop() : onRun?.())}
        >
          {busy ? 'Stop' : 'Run'}
        </button>
      </div>
      <Progress active={busy} />
    </>
  );
}

export function Phase({ runner }: { runner: Runner }) {
  const { phase, text } = runner;
  if (phase === 'stuck') {
    return (
      <Unstoppable runner={runner}>
        It has not stopped. Compiled code cannot be interrupted, and no cell will run until it ends.
      </Unstoppable>
    );
  }
  return phase === 'idle' ? null : (
    <p className="av-muted av-phase av-clip" role="status">
      {PHASES[phase]} <code>{text}</code>
    </p>
  );
}

export function Unstoppable({ runner, children }: { runner: Runner; children: ReactNode }) {
  return (
    <Problem>
      <p>{children} A restart ends it, and all variables are lost.</p>
      <button
        className="jp-mod-styled jp-mod-warn av-primary"
        onClick={() => void runner.restart()}
      >
        Restart the kernel
      </button>
    </Problem>
  );
}

export function Hint({ children }: { children: ReactNode }) {
  return (
    <p className="av-muted av-hint">
      <kbd>Enter</kbd> runs, <kbd>Tab</kbd> completes, <kbd>↑</kbd> recalls. {children}
    </p>
  );
}

interface PicksProps {
  entries: string[];
  onPick: (entry: string) => void;
}

export function Picks({
  title,
  open,
  entries,
  onPick,
}: PicksProps & { title: string; open?: true }) {
  return entries.length ? (
    <details className="av-history" open={open}>
      <summary>{title}</summary>
      {entries.map(entry => (
        <button key={entry} className="av-code av-clip" title={entry} onClick={() => onPick(entry)}>
          {entry}
        </button>
      ))}
    </details>
  ) : null;
}

import { runIcon } from '@jupyterlab/ui-components';
import React, { useEffect, useState } from 'react';

import { Notice, Problem, ToolButton } from './controls';
import { useNow, useSignal } from './hooks';
import { pauseIcon } from './icons';
import { Session } from './kernel/session';

const WAITING = 'Waiting for the running cell: this kernel has no subshells.';

/** Why a session has nothing to show yet. */
export function NotReady({ session }: { session: Session }) {
  const { state } = session;
  const load = (label: string) => (
    <button
      className="jp-mod-styled jp-mod-accept av-primary"
      disabled={state.is === 'loading'}
      onClick={() => void session.loadExtension()}
    >
      {label}
    </button>
  );
  switch (state.is) {
    case 'kernelless':
      return <Notice title="No kernel">Select a kernel to see its arrays.</Notice>;
    case 'dead':
      return <Notice title="The kernel has died">Restart it to see its arrays.</Notice>;
    case 'foreign':
      return (
        <Notice title="Not a Python kernel">
          This kernel runs {state.detail}, and arrayviz needs Python.
        </Notice>
      );
    case 'unloaded':
    case 'loading':
      return (
        <Notice title="arrayviz is not loaded">
          <p>
            The panel needs <code>%load_ext arrayviz</code> in this kernel.
          </p>
          {load(state.is === 'loading' ? 'Loading…' : 'Load arrayviz')}
        </Notice>
      );
    case 'missing':
      return (
        <Notice title="arrayviz is not installed in this kernel">
          <p>
            Install <code>jupyterlab-arrayviz</code> in the environment of{' '}
            {session.context.kernelDisplayName}.
          </p>
          {load('Try again')}
        </Notice>
      );
    case 'failed':
      return (
        <Notice title="arrayviz could not be loaded">
          <Problem>{state.detail}</Problem>
          {load('Try again')}
        </Notice>
      );
    case 'mismatched':
      return (
        <Notice title="The versions do not match">
          Install the same release of <code>jupyterlab-arrayviz</code> for JupyterLab and for this
          kernel, then restart the kernel and reload the page.
        </Notice>
      );
    default:
      return <Notice title="Connecting to the kernel">{session.waiting && WAITING}</Notice>;
  }
}

export function Waiting({ session }: { session: Session }) {
  return session.waiting ? (
    <div className="av-waiting" role="status">
      {WAITING}
    </div>
  ) : null;
}

/** Shown while a request is pending. Unless that is sure to be long, it waits for its progress. */
export function LongRead({ session, isSure }: { session: Session; isSure?: boolean }) {
  const [share, setShare] = useState<number | null>(null);
  useEffect(() => {
    const slot = (_: unknown, done: number) => setShare(done);
    session.progressed.connect(slot);
    return () => void session.progressed.disconnect(slot);
  }, [session]);
  return share === null && !isSure ? null : (
    <div className="av-long-read" role="status">
      Reading
      <progress value={share || undefined} />
      <span className="av-muted">{Math.floor((share ?? 0) * 100)}%</span>
      <ToolButton title="Stop reading" label="Stop" onClick={() => session.stopReading()} />
    </div>
  );
}

/** A length of time, in one unit. */
export function span(seconds: number): string {
  const [scale, unit] = seconds >= 7200 ? [3600, 'h'] : seconds >= 120 ? [60, 'min'] : [1, 's'];
  return `${Math.max(Math.round(seconds / scale), 1)} ${unit}`;
}

export function Age({ since }: { since: number }) {
  const seconds = (useNow() - since) / 1000;
  return <span className="av-age">{seconds < 1.5 ? 'now' : `${span(seconds)} ago`}</span>;
}

/** Says that a cell is being followed, and how old what was read at `takenAt` is. */
export function LiveBar({ session, takenAt }: { session: Session; takenAt?: number | null }) {
  const { live } = session;
  useSignal(live.changed);
  if (!live.running) {
    return null;
  }
  return (
    <span className="av-live" data-paused={live.paused} title={live.problem || undefined}>
      <span className="av-dot" />
      {live.paused ? 'Paused' : live.problem ? 'Waiting' : 'Live'}
      <span className="av-muted">
        {!!takenAt && (
          <>
            · <Age since={takenAt} />
          </>
        )}
      </span>
      <ToolButton
        title={live.paused ? 'Resume' : 'Pause'}
        icon={live.paused ? runIcon : pauseIcon}
        onClick={() => (live.paused ? live.resume() : live.pause())}
      />
    </span>
  );
}

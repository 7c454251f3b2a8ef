import React from 'react';

import { Notice, Problem } from './controls';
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

import React, { useEffect } from 'react';

import { Tabs } from '../controls';
import { useSignal } from '../hooks';
import { PageProps } from './page';
import { perSession } from './per-session';
import { Python } from './python';
import { Runner } from './runner';
import { Units } from './units';

const LANGUAGE_LABELS = [
  ['python', 'Python'],
  ['units', 'Units'],
] as const;

const runnerOf = perSession(Runner);

export function Compute(props: PageProps) {
  const runner = runnerOf(props.session);
  useSignal(runner.changed);
  useEffect(() => void runner.adopt().catch(() => {}), [runner]);
  const Mode = { python: Python, units: Units }[props.state.language];
  return (
    <>
      <div className="av-modes">
        <Tabs
          label="Mode"
          value={props.state.language}
          options={LANGUAGE_LABELS}
          onChange={language => props.setState({ language })}
        />
      </div>
      <Mode {...props} runner={runner} />
    </>
  );
}

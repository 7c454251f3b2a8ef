import { addBelowIcon } from '@jupyterlab/ui-components';
import React, { useEffect, useState } from 'react';

import { Card, Problem, Progress, Select, Tabs, ToolButton } from '../controls';
import { useLatest, useSignal } from '../hooks';
import { Computed } from '../kernel/protocol';
import { MOST_HISTORY } from '../stored';
import { Editor } from './editor';
import { PageProps } from './panel';
import { perSession } from './per-session';
import { Run, Runner } from './runner';

const PHASES = {
  idle: '',
  queued: 'Waiting for the running cell…',
  running: 'Running…',
  stopping: 'Stopping…',
};

const runnerOf = perSession(Runner);

export function Compute({ session, state, setState }: PageProps) {
  const runner = runnerOf(session);
  useSignal(runner.changed);
  const [start, setStart] = useState(false);
  const [listed, setListed] = useState(0);
  const choices = useLatest(() => session.request('devices', { start }), [start, listed]);
  const { devices = [], dormant = [] } = choices.value ?? {};
  // Once there are devices, later cells add none.
  const { clock } = session.variables;
  const settled = devices.length > 0 && !dormant.length;
  useEffect(() => setListed(old => (settled ? old : clock)), [settled, clock]);

  const chosen = devices.find(each =>
    runner.device === undefined ? each.accelerator : each.name === runner.device,
  );
  const busy = runner.phase !== 'idle';
  const expression = runner.draft.trim();
  const run = () => {
    if (expression && !busy) {
      const others = state.history.filter(each => each !== expression);
      setState({ history: [expression, ...others].slice(0, MOST_HISTORY) });
      void runner.compute(expression, chosen?.name ?? null);
    }
  };

  return (
    <>
      <Editor
        value={runner.draft}
        history={state.history}
        complete={(code, cursor) => session.complete(code, cursor)}
        onChange={draft => runner.edit({ draft })}
        onRun={run}
      />
      <div className="av-bar av-run-bar">
        <Select
          label="Device"
          value={chosen?.name ?? ''}
          options={[
            ['', 'Where the data is'],
            ...devices.map(({ name, kind, accelerator }): [string, string] => [
              name,
              accelerator ? `${name} (${kind})` : name,
            ]),
          ]}
          onChange={name => runner.edit({ device: name || null })}
        />
        {dormant.length > 0 && (
          <ToolButton
            title={`Starts ${dormant.join(' and ')}, which may take most of a GPU's memory`}
            label="List devices"
            onClick={() => setStart(true)}
          />
        )}
        <span className="av-grow" />
        <ToolButton
          title="Insert as a cell"
          icon={addBelowIcon}
          disabled={!expression}
          onClick={() => session.insertCell(expression)}
        />
        <button
          className={`jp-mod-styled av-primary ${busy ? 'jp-mod-warn' : 'jp-mod-accept'}`}
          disabled={!busy && !expression}
          onClick={busy ? () => runner.stop() : run}
        >
          {busy ? 'Stop' : 'Run'}
        </button>
      </div>
      <Progress active={busy} />
      <div className="av-scroll av-outcome">
        {busy && (
          <p className="av-muted av-phase" role="status">
            {PHASES[runner.phase]}
          </p>
        )}
        {choices.error && <Problem>{choices.error}</Problem>}
        {runner.last ? <Outcome runner={runner} run={runner.last} /> : <Hint />}
        <History entries={state.history} onPick={draft => runner.edit({ draft })} />
      </div>
    </>
  );
}

function Hint() {
  return (
    <p className="av-muted av-hint">
      <kbd>Enter</kbd> runs, <kbd>Tab</kbd> completes, <kbd>↑</kbd> recalls. Variables are copied to
      the device, and stay as they are.
    </p>
  );
}

function Outcome({ runner, run }: { runner: Runner; run: Run }) {
  const [tab, setTab] = useState<'result' | 'promotion' | 'jaxpr'>('result');
  const { result } = run;
  const hazards = result?.hazards ? ` ⚠ ${result.hazards}` : '';
  const tabs = [
    ['result', 'Result'],
    ['promotion', `Promotion${hazards}`],
    ['jaxpr', 'Jaxpr'],
  ] as const;
  return (
    <section aria-label="Outcome">
      {run.printed && <pre className="av-printed">{run.printed}</pre>}
      {run.error && <Problem>{run.error}</Problem>}
      {result && (
        <>
          {!result.error && <Times result={result} />}
          <Tabs label="Outcome" value={tab} options={tabs} onChange={setTab} />
          {tab === 'result' &&
            (result.error ? <Problem>{result.error}</Problem> : <Card html={result.html} />)}
          {tab === 'promotion' && <Card html={result.promotion} />}
          {tab === 'jaxpr' && <Jaxpr runner={runner} run={run} pure={result.pure} />}
        </>
      )}
    </section>
  );
}

function Times({ result }: { result: Computed }) {
  const facts = [
    ['Ran on', result.device || 'the host'],
    ['Compile', result.compileSeconds ? duration(result.compileSeconds) : 'none'],
    ['Run', duration(result.runSeconds)],
  ];
  return (
    <dl className="av-times">
      {facts.map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

function duration(seconds: number): string {
  const [scale, unit] = seconds >= 1 ? [1, 's'] : seconds >= 1e-3 ? [1e3, 'ms'] : [1e6, 'µs'];
  return `${Number((seconds * scale).toPrecision(3))} ${unit}`;
}

function Jaxpr({ runner, run, pure }: { runner: Runner; run: Run; pure: boolean }) {
  const due = pure && !run.jaxpr && runner.phase === 'idle';
  useEffect(() => void (due && runner.trace(run)), [due, runner, run]);
  if (run.jaxpr?.html) {
    return <Card html={run.jaxpr.html} />;
  }
  if (run.jaxpr ? !run.jaxpr.error : pure) {
    return null;
  }
  return (
    <div className="av-hint">
      {run.jaxpr ? (
        <Problem>{run.jaxpr.error}</Problem>
      ) : (
        <p>Tracing calls the functions in this expression again, with abstract values.</p>
      )}
      <button className="jp-mod-styled av-primary" onClick={() => void runner.trace(run)}>
        Trace it
      </button>
    </div>
  );
}

function History({ entries, onPick }: { entries: string[]; onPick: (entry: string) => void }) {
  return entries.length ? (
    <details className="av-history">
      <summary>History</summary>
      {entries.map(entry => (
        <button key={entry} className="av-code av-clip" title={entry} onClick={() => onPick(entry)}>
          {entry}
        </button>
      ))}
    </details>
  ) : null;
}

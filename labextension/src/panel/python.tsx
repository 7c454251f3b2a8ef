import React, { useEffect, useState } from 'react';

import { Card, Problem, Select, Tabs, ToolButton } from '../controls';
import { useLatest } from '../hooks';
import { Computed, DeviceChoice } from '../kernel/protocol';
import { Editor } from './editor';
import { Run, Runner } from './runner';
import { Hint, ModeProps, Phase, Picks, remembered, RunBar } from './running';

/** A Python expression, run on a chosen device. */
export function Python({ session, state, setState, runner }: ModeProps) {
  const [start, setStart] = useState(false);
  // Any cell may make the first array of another library.
  const { clock } = session.variables;
  const choices = useLatest(() => session.request('devices', { start }), [start, clock]);
  const { devices = [], dormant = [] } = choices.value ?? {};
  const mixed = new Set(devices.flatMap(each => each.libraries)).size > 1;

  const { device } = runner;
  const choose = (among: DeviceChoice[]) =>
    among.find(each => (device === undefined ? each.accelerator : each.name === device))?.name;
  // A run can come before the list of devices does.
  const target = async () =>
    choose((choices.value ?? (await session.request('devices', { start }))).devices) ?? null;
  const expression = runner.draft.trim();
  const edit = (draft: string) => runner.edit({ draft });
  const run = () => {
    if (expression && runner.phase === 'idle') {
      setState({ history: remembered(state.history, expression) });
      void runner.compute(expression, target());
    }
  };

  return (
    <>
      <Editor
        value={runner.draft}
        placeholder="A Python expression, such as x.mean(axis=0)"
        history={state.history}
        complete={(code, cursor) => session.complete(code, cursor)}
        onChange={edit}
        onRun={run}
      />
      <RunBar
        runner={runner}
        onRun={expression ? run : undefined}
        onInsert={expression ? () => session.insertCell(expression) : undefined}
      >
        <Select
          label="Device"
          value={choose(devices) ?? ''}
          options={[
            ['', 'Where the data is'],
            ...devices.map(each => [each.name, deviceLabel(each, mixed)] as const),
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
      </RunBar>
      <div className="av-scroll av-outcome">
        <Phase runner={runner} />
        {choices.error && <Problem>{choices.error}</Problem>}
        {runner.last ? (
          <Outcome runner={runner} run={runner.last} />
        ) : (
          <Hint>Variables are copied to the device, and stay as they are.</Hint>
        )}
        <Picks title="History" entries={state.history} onPick={edit} />
      </div>
    </>
  );
}

/** Among several libraries, it says whose arrays go there. */
function deviceLabel({ name, kind, accelerator, libraries }: DeviceChoice, mixed: boolean): string {
  const notes = [accelerator && kind, mixed && libraries.join(', ')].filter(Boolean);
  return notes.length ? `${name} (${notes.join('; ')})` : name;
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
      <button
        className="jp-mod-styled av-primary"
        disabled={runner.phase !== 'idle'}
        onClick={() => void runner.trace(run)}
      >
        Trace it
      </button>
    </div>
  );
}

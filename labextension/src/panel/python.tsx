import React, { useEffect, useState } from 'react';

import { Card, Problem, Select, Tabs, ToolButton } from '../controls';
import { useLatest } from '../hooks';
import { Computed, DeviceChoice } from '../messages/protocol';
import { Editor } from './editor';
import { Run, Runner, STILL_RUNNING } from './runner';
import { Hint, ModeProps, Phase, Picks, remembered, RunBar, Unstoppable } from './running';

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
  const insert = async () => session.insertCell(asCell(expression, await target()));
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
        complete={(text, cursor) => session.request('complete', { text, cursor })}
        onChange={edit}
        onRun={run}
      />
      <RunBar
        runner={runner}
        onRun={expression ? run : undefined}
        onInsert={expression ? () => void insert().catch(() => {}) : undefined}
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
          <Hint>
            The arrays and models that it names stay as they are, since it gets copies. A function
            still reaches its own globals, and other objects are not copied.
          </Hint>
        )}
        <Picks title="History" entries={state.history} onPick={edit} />
      </div>
    </>
  );
}

function asCell(expression: string, device: string | null): string {
  if (device === null) {
    return expression;
  }
  return expression.includes('\n')
    ? `%%on ${device}\n${expression}`
    : `%on ${device} ${expression}`;
}

/** Among several libraries, it says whose arrays go there. */
function deviceLabel({ name, kind, accelerator, libraries }: DeviceChoice, mixed: boolean): string {
  const notes = [accelerator && kind, mixed && libraries.join(', ')].filter(Boolean);
  return notes.length ? `${name} (${notes.join('; ')})` : name;
}

function Outcome({ runner, run }: { runner: Runner; run: Run }) {
  const [chosen, setTab] = useState<'result' | 'promotion' | 'jaxpr'>('result');
  const { result } = run;
  const hazards = result?.hazards ? ` ⚠ ${result.hazards}` : '';
  const tabs = [
    ['result', 'Result'],
    ['promotion', `Promotion${hazards}`],
    ...(result?.traceable ? ([['jaxpr', 'Jaxpr']] as const) : []),
  ] as const;
  const tab = tabs.some(([name]) => name === chosen) ? chosen : 'result';
  const printed = result ? (result.cut ? '…' : '') + result.printed : run.printed;
  return (
    <section aria-label="Outcome">
      {printed && <pre className="av-printed">{printed}</pre>}
      {result?.displays.map((each, index) => (
        <Display key={index} {...each} />
      ))}
      {run.error === STILL_RUNNING ? (
        <Unstoppable runner={runner}>
          {run.error} Later work on its device may wait for it.
        </Unstoppable>
      ) : (
        run.error && <Problem>{run.error}</Problem>
      )}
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

function Display({ type, data }: Computed['displays'][number]) {
  if (!type.startsWith('image/')) {
    return type === 'text/html' ? <Card html={data} /> : <pre className="av-printed">{data}</pre>;
  }
  const encoded = type === 'image/svg+xml' ? `,${encodeURIComponent(data)}` : `;base64,${data}`;
  return (
    <img className="av-figure" alt="A figure from the expression" src={`data:${type}${encoded}`} />
  );
}

function Times({ result }: { result: Computed }) {
  const facts = [
    ...(result.device ? [['Ran on', result.device]] : []),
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
    return (
      <div className="av-jaxpr">
        {run.jaxpr.stale && (
          <div className="av-caveat" role="status">
            The result is stale: this is for the variables as they are now. Run it again to match.
          </div>
        )}
        <Card html={run.jaxpr.html} />
      </div>
    );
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

import React from 'react';

import { Card, Problem, ToolButton } from '../controls';
import { Editor } from './editor';
import { Calculation } from './runner';
import { Hint, ModeProps, Phase, Picks, remembered, RunBar } from './running';

const EXAMPLES = [
  '500 nm to eV',
  'v = sqrt(2 G M_earth / R_earth) to km/s',
  '5 ft 11 in to cm',
  'pc',
];

/** The units calculator, with its latest result on top. */
export function Units({ session, state, setState, runner }: ModeProps) {
  const { steps, unitsHistory } = state;
  const { calculations } = runner;
  const text = withoutMagic(runner.unitsDraft);
  const edit = (unitsDraft: string) => runner.edit({ unitsDraft });
  const run = () => {
    if (text && runner.phase === 'idle') {
      setState({ unitsHistory: remembered(unitsHistory, text) });
      void runner.calculate(text, steps);
    }
  };
  // The box is emptied by a result, and then it is that result's line that is wanted.
  const inserted = text || calculations[0]?.text;

  return (
    <>
      <Editor
        value={runner.unitsDraft}
        placeholder="A calculation, such as 60 miles/hour to m/s"
        history={unitsHistory}
        complete={(text, cursor) => session.request('names', { text, cursor })}
        onChange={edit}
        onRun={run}
      />
      <RunBar
        runner={runner}
        onRun={text ? run : undefined}
        onInsert={inserted ? () => session.insertCell(asCell(inserted, steps)) : undefined}
      >
        <label className="av-check" title="Show each step with its unit">
          <input type="checkbox" checked={steps} onChange={() => setState({ steps: !steps })} />
          Steps
        </label>
        <ToolButton
          title="Clear the results"
          label="Clear"
          disabled={!calculations.length}
          onClick={() => runner.edit({ calculations: [] })}
        />
      </RunBar>
      {/* A new result starts it again, at the top. */}
      <div className="av-scroll av-outcome" key={calculations[0]?.number}>
        <Phase runner={runner} />
        {calculations.map(each => (
          <Result key={each.number} calculation={each} />
        ))}
        {!calculations.length && (
          <>
            <Hint>
              It reads and assigns the kernel's variables, and <code>ans</code> is the last result.
            </Hint>
            <Picks title="Examples" open entries={EXAMPLES} onPick={edit} />
          </>
        )}
        <Picks title="History" entries={unitsHistory} onPick={edit} />
      </div>
    </>
  );
}

function Result({ calculation: { html, error, failed } }: { calculation: Calculation }) {
  return (
    <div className="av-calculation" data-failed={failed}>
      {html === undefined ? <Problem>{error}</Problem> : <Card html={html} />}
    </div>
  );
}

/** Text that was copied from a cell. */
function withoutMagic(text: string): string {
  return text.replace(/^\s*%%?units\b/, '').trim();
}

function asCell(text: string, steps: boolean): string {
  const options = steps ? ' --steps' : '';
  if (!text.includes('\n')) {
    return `%units${options} ${text}`;
  }
  // Options count only on the magic's own line.
  return `%%units${options}${/^(--|[–—])\p{L}/u.test(text) ? ' ' : '\n'}${text}`;
}

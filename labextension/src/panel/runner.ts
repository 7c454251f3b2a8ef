import { Signal } from '@lumino/signaling';

import { Computed, Params, Reply } from '../kernel/protocol';
import { Session } from '../kernel/session';

const MOST_PRINTED = 10_000;
const MOST_CALCULATIONS = 20;

export interface Run {
  expression: string;
  printed: string;
  result?: Computed;
  error?: string;
  jaxpr?: { html?: string; error?: string };
}

export interface Calculation {
  number: number;
  text: string;
  failed: boolean;
  html?: string;
  error?: string;
}

/** Runs the user's code on a session's main shell. It lasts as long as the session. */
export class Runner {
  readonly changed = new Signal<this, void>(this);
  draft = '';
  /** Undefined until the user chooses, and null for "where the data is". */
  device?: string | null;
  last: Run | null = null;
  unitsDraft = '';
  /** The latest first. */
  calculations: Calculation[] = [];
  phase: 'idle' | 'queued' | 'running' | 'stopping' = 'idle';

  /** Null once the kernel has begun. */
  private stopWaiting: (() => void) | null = null;

  constructor(private readonly session: Session) {
    session.started.connect(() => {
      this.stopWaiting = null;
      // An interrupt is safe only now: earlier it would have hit someone's cell.
      if (this.phase === 'stopping') {
        this.interrupt();
      } else {
        this.enter('running');
      }
    });
  }

  edit(changes: Partial<Pick<Runner, 'draft' | 'device' | 'unitsDraft' | 'calculations'>>): void {
    Object.assign(this, changes);
    this.changed.emit();
  }

  async compute(expression: string, device: Promise<string | null>): Promise<void> {
    const run: Run = { expression, printed: '' };
    this.last = run;
    try {
      const params = device.then(device => ({ expression, device }));
      run.result = await this.execute('compute', params, text => {
        run.printed = (run.printed + text).slice(-MOST_PRINTED);
        this.changed.emit();
      });
    } catch (error) {
      run.error = (error as Error).message;
    }
    this.enter('idle');
  }

  async calculate(text: string, steps: boolean): Promise<void> {
    // The box is free at once for the next line, and gets a failed one back to be corrected.
    this.unitsDraft = '';
    const outcome = await this.execute('calculate', { text, steps }).catch((error: Error) => ({
      failed: true,
      error: error.message,
    }));
    if (outcome.failed) {
      this.unitsDraft ||= text;
    }
    const number = (this.calculations[0]?.number ?? 0) + 1;
    this.calculations = [{ number, text, ...outcome }, ...this.calculations].slice(
      0,
      MOST_CALCULATIONS,
    );
    this.enter('idle');
  }

  async trace(run: Run): Promise<void> {
    run.jaxpr = {};
    try {
      run.jaxpr = await this.execute('jaxpr', { expression: run.expression });
    } catch (error) {
      run.jaxpr = { error: (error as Error).message };
    }
    this.enter('idle');
  }

  stop(): void {
    if (this.stopWaiting) {
      this.stopWaiting();
    } else {
      this.interrupt();
    }
    this.enter('stopping');
  }

  private async execute<T extends 'compute' | 'jaxpr' | 'calculate'>(
    type: T,
    params: Params<T> | Promise<Params<T>>,
    onPrint?: (text: string) => void,
  ): Promise<Reply<T>> {
    const release = this.session.hold();
    this.enter('queued');
    try {
      const main = this.session.channel('main');
      // A message cannot be taken back, so the code is sent only once the shell is free.
      const known = await new Promise<Params<T>>((resolve, reject) => {
        this.stopWaiting = () => reject(new Error('Stopped before it began.'));
        Promise.resolve(params)
          .then(known => main.request('ping', {}).then(() => resolve(known)))
          .catch(reject);
      });
      return await main.request(type, known, onPrint);
    } finally {
      release();
    }
  }

  private interrupt(): void {
    void this.session.context.session?.kernel?.interrupt();
  }

  private enter(phase: Runner['phase']): void {
    this.phase = phase;
    this.changed.emit();
  }
}

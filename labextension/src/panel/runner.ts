import { Signal } from '@lumino/signaling';

import { Lost } from '../kernel/channel';
import { Session } from '../kernel/session';
import { Computed, Params, Reply, Running } from '../messages/protocol';

const MOST_CALCULATIONS = 20;
/** Python answers an interrupt at once, so code that takes this long is not Python. */
const STOP_PATIENCE_MS = 3000;
/** As arrayviz/jupyter/panel/compute.py words it. */
export const STILL_RUNNING = 'Stopped waiting, but the compiled program runs on.';

export interface Run {
  expression: string;
  /** The first of it, as it comes. The result has the last of it. */
  printed: string;
  result?: Computed;
  error?: string;
  jaxpr?: { html?: string; stale?: boolean; error?: string };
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
  /** It is stuck when it has been stopping for too long. */
  phase: 'idle' | 'queued' | 'running' | 'stopping' | 'stuck' = 'idle';
  /** The code that the phase is about. */
  text = '';

  /** Null once the kernel has begun. */
  private stopWaiting: (() => void) | null = null;
  private stuckTimer: number | undefined;

  constructor(private readonly session: Session) {
    session.started.connect(() => {
      this.stopWaiting = null;
      // An interrupt is safe only now: earlier it would have hit someone's cell.
      if (this.phase === 'stopping' || this.phase === 'stuck') {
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

  compute(expression: string, device: Promise<string | null>): Promise<void> {
    const params = device.then(device => ({ expression, device }));
    return this.showResult(expression, print => this.execute('compute', expression, params, print));
  }

  calculate(text: string, steps: boolean): Promise<void> {
    // The box is free at once for the next line, and gets a failed one back to be corrected.
    this.unitsDraft = '';
    return this.showCalculation(text, this.execute('calculate', text, { text, steps }));
  }

  async trace(run: Run): Promise<void> {
    const { expression, result } = run;
    run.jaxpr = {};
    try {
      run.jaxpr = await this.execute('jaxpr', expression, { expression, inputs: result!.inputs });
    } catch (error) {
      run.jaxpr = { error: (error as Error).message };
    }
    this.enter('idle');
  }

  /** Takes over what the kernel is running for a page that has since been reloaded. */
  async adopt(): Promise<void> {
    const { run } = await this.session.request('run', {});
    if (!run || run.result || run.error !== undefined || this.phase !== 'idle') {
      return;
    }
    const release = this.session.hold();
    const ended = this.session.channel('main').request('ping', {}).finally(release);
    this.text = run.text;
    this.enter('running');
    if (run.type === 'calculate') {
      const outcome = ended.then(() => this.outcome<'calculate'>());
      await this.showCalculation(run.text, outcome);
    } else if (run.type === 'compute') {
      this.draft ||= run.text;
      await this.showResult(run.text, () => ended.then(() => this.outcome<'compute'>()));
    } else {
      await ended.finally(() => this.enter('idle'));
    }
  }

  stop(): void {
    if (this.stopWaiting) {
      this.stopWaiting();
    } else {
      this.interrupt();
    }
    if (this.phase !== 'stuck') {
      this.enter('stopping');
    }
  }

  async restart(): Promise<void> {
    await this.session.context.restartKernel();
    this.last = null;
    this.changed.emit();
  }

  private async showResult(
    expression: string,
    start: (onPrint: (text: string) => void) => Promise<Computed>,
  ): Promise<void> {
    const run: Run = { expression, printed: '' };
    this.last = run;
    try {
      run.result = await start(text => {
        run.printed = (run.printed + text).slice(-10_000);
        this.changed.emit();
      });
    } catch (error) {
      run.error = (error as Error).message;
    }
    this.enter('idle');
  }

  private async showCalculation(text: string, reply: Promise<Reply<'calculate'>>): Promise<void> {
    const outcome = await reply.catch((error: Error) => ({ failed: true, error: error.message }));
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

  private async execute<T extends Running>(
    type: T,
    text: string,
    params: Params<T> | Promise<Params<T>>,
    onPrint?: (text: string) => void,
  ): Promise<Reply<T>> {
    const release = this.session.hold();
    this.text = text;
    this.enter('queued');
    try {
      const main = this.session.channel('main');
      // A message cannot be taken back, so the code is sent only once the shell is free.
      const known = await new Promise<Params<T>>((resolve, reject) => {
        this.stopWaiting = () => reject(new Error('Stopped before it began.'));
        Promise.resolve(params)
          .then(known => main.retried('ping', {}).then(() => resolve(known)))
          .catch(reject);
      });
      return await main.request(type, known, onPrint).catch(async (error: Error) => {
        if (!(error instanceof Lost)) {
          throw error;
        }
        // So was the report of what it changed. The code must not run a second time.
        await this.session.refresh();
        return this.outcome<T>();
      });
    } finally {
      this.stopWaiting = null;
      release();
    }
  }

  /** The kernel's own record of the run that has just ended. */
  private async outcome<T extends Running>(): Promise<Reply<T>> {
    const { run } = await this.session.request('run', {});
    if (!run?.result) {
      throw new Error(run?.error ?? 'The result was lost.');
    }
    return run.result as Reply<T>;
  }

  private interrupt(): void {
    void this.session.context.session?.kernel?.interrupt();
  }

  private enter(phase: Runner['phase']): void {
    this.phase = phase;
    window.clearTimeout(this.stuckTimer);
    if (phase === 'stopping') {
      this.stuckTimer = window.setTimeout(() => this.enter('stuck'), STOP_PATIENCE_MS);
    }
    this.changed.emit();
  }
}

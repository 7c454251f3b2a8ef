import { PromiseDelegate } from '@lumino/coreutils';
import { Signal } from '@lumino/signaling';

import { Part } from '../messages/live';
import { Params, Reply, Requests } from '../messages/protocol';

/** A cell that ends sooner than this is never followed, and costs the kernel nothing more. */
const FIRST_DELAY_MS = 600;
const USUAL_DELAY_MS = 1000;

/**
 * Makes a request part of a moment, so it must be called before any `await`.
 * It gives null if the kernel has passed over it this time.
 */
export type Ask = <T extends keyof Requests>(
  type: T,
  params: Params<T>,
) => Promise<Reply<T> | null>;

export interface Kernel {
  request<T extends keyof Requests>(type: T, params: Params<T>): Promise<Reply<T>>;
}

/** Gathers what everything in sight wants to read, and has it all read at one moment. */
export class Live {
  readonly changed = new Signal<this, void>(this);
  /** For what is on screen. It is silent during a pause. */
  readonly due = new Signal<this, Ask>(this);
  /** For what goes on recording during a pause, and once more as the cell ends. */
  readonly recording = new Signal<this, { ask: Ask; closing: boolean }>(this);
  /** Whether a cell is running, and has been for long enough to be followed. */
  running = false;
  paused = false;
  /** When the latest moment was, or the one that was paused at. Null before the first. */
  takenAt: number | null = null;
  /** Why the last moment could not be read, if it could not. */
  problem = '';

  private timer: number | undefined;
  /** Goes up whenever what is under way no longer counts. */
  private era = 0;
  private hasCopy = false;
  private latest: Promise<void> = Promise.resolve();

  constructor(private readonly kernel: Kernel) {}

  /** The time of the copy that requests are now read from, if any. */
  get pausedAt(): number | null {
    return this.paused && this.hasCopy ? this.takenAt : null;
  }

  cellBegan(): void {
    if (!this.running) {
      this.schedule(FIRST_DELAY_MS);
    }
  }

  cellEnded(): void {
    const followed = this.running;
    this.stop();
    if (followed) {
      // Its reply also tells if another cell runs on, as when the one that ended was a console's.
      this.schedule(0, 'closing');
    }
  }

  stop(): void {
    window.clearTimeout(this.timer);
    this.era++;
    this.become({ running: false, paused: false, takenAt: null, problem: '' });
  }

  /** The kernel lets go of its copy with each report of changes. */
  forgetPause(): void {
    this.become({ paused: false });
  }

  pause(): void {
    this.hasCopy = false;
    this.become({ paused: true });
    this.schedule(0, 'pausing');
  }

  resume(): void {
    this.become({ paused: false });
    this.schedule(0, 'resuming');
  }

  private become(changes: Partial<Pick<Live, 'running' | 'paused' | 'takenAt' | 'problem'>>): void {
    const differs = Object.entries(changes).some(([key, value]) => this[key as 'paused'] !== value);
    if (differs) {
      Object.assign(this, changes);
      this.changed.emit();
    }
  }

  /** One moment at a time, so that their replies cannot cross. */
  private schedule(delay: number, kind?: 'closing' | 'pausing' | 'resuming'): void {
    window.clearTimeout(this.timer);
    const era = ++this.era;
    const follow = () => {
      this.latest = this.latest.then(async () => {
        if (era === this.era || kind === 'closing' || kind === 'resuming') {
          await this.follow(era, kind);
        }
      });
    };
    if (delay) {
      this.timer = window.setTimeout(follow, delay);
    } else {
      follow();
    }
  }

  private async follow(era: number, kind?: 'closing' | 'pausing' | 'resuming'): Promise<void> {
    const [closing, pause] = [kind === 'closing', kind === 'pausing'];
    const bundle = new Bundle();
    const shows = !closing && (pause || !this.paused);
    if (!closing && era === this.era) {
      this.become({ running: true });
    }
    if (!document.hidden && shows) {
      this.due.emit(bundle.ask);
    }
    if (!document.hidden) {
      this.recording.emit({ ask: bundle.ask, closing });
    }
    let wait = USUAL_DELAY_MS;
    try {
      if (kind === 'resuming') {
        await this.kernel.request('resume', {});
      }
      if (bundle.parts.length || pause || closing) {
        const reply = await this.kernel.request('moment', { parts: bundle.parts, pause });
        const takenAt = Date.now();
        bundle.settle(reply, takenAt);
        wait = reply.wait * 1000;
        if (era === this.era && !reply.running) {
          return this.stop();
        } else if (era === this.era) {
          this.hasCopy ||= pause;
          this.become({ problem: '', takenAt: shows ? takenAt : this.takenAt });
        }
      }
    } catch (error) {
      bundle.passOver();
      if (era === this.era && !closing) {
        this.become({ problem: (error as Error).message, paused: this.paused && !pause });
      } else {
        return;
      }
    }
    if (era === this.era) {
      this.schedule(wait);
    }
  }
}

class Bundle {
  readonly parts: Part[] = [];
  private readonly replies: PromiseDelegate<unknown>[] = [];

  readonly ask: Ask = (type, params) => {
    const reply = new PromiseDelegate<unknown>();
    this.parts.push({ type, params });
    this.replies.push(reply);
    return reply.promise as Promise<null>;
  };

  settle(moment: Reply<'moment'>, takenAt: number): void {
    const remaining = [...moment.buffers];
    moment.parts.forEach((part, index) => {
      const buffers = remaining.splice(0, part?.buffers ?? 0);
      if (part?.error === undefined) {
        this.replies[index].resolve(part && { ...part.result, buffers, takenAt });
      } else {
        this.replies[index].reject(new Error(part.error));
      }
    });
  }

  passOver(): void {
    this.replies.forEach(reply => reply.resolve(null));
  }
}

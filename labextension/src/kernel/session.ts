import { ISessionContext } from '@jupyterlab/apputils';
import { Kernel, KernelMessage } from '@jupyterlab/services';
import { Signal } from '@lumino/signaling';

import { SLOW_COMPARISON_REQUESTS } from '../messages/comparison';
import { SLOW_MEMORY_REQUESTS } from '../messages/memory';
import { KernelEvent, Params, Reply, Requests, Scan } from '../messages/protocol';
import { SLOW_VIEWER_REQUESTS } from '../messages/viewing';
import { Closed, Role } from './channel';
import { Link } from './link';
import { Live } from './live';
import { Pins } from './pins';
import { Snapshots } from './snapshots';
import { Variables } from './variables';

export type State =
  | { is: 'kernelless' | 'dead' | 'connecting' | 'unloaded' | 'loading' | 'missing' | 'ready' }
  | { is: 'foreign' | 'failed'; detail: string }
  | { is: 'mismatched' };

const SLOW: (keyof Requests)[] = [
  'search',
  'badges',
  'card',
  'devices',
  'moment',
  'sample',
  ...SLOW_VIEWER_REQUESTS,
  ...SLOW_MEMORY_REQUESTS,
  ...SLOW_COMPARISON_REQUESTS,
];
const ENDED: Kernel.Status[] = ['restarting', 'autorestarting', 'terminating', 'dead'];
const FIRST_PATIENCE_MS = 4000;

/** A notebook's or console's kernel, through restarts and switches. Connected only while held. */
export class Session {
  readonly changed = new Signal<this, void>(this);
  /** The kernel has begun to run the user's code for this panel. */
  readonly started = new Signal<this, void>(this);
  readonly scanned = new Signal<this, Scan[]>(this);
  /** The share of a long read that is done. */
  readonly progressed = new Signal<this, number>(this);
  readonly variables = new Variables();
  readonly live: Live = new Live(this);
  readonly pins: Pins = new Pins(this);
  readonly snapshots: Snapshots = new Snapshots(this);
  state: State = { is: 'connecting' };

  private link: Link | null = null;
  /** The request of the cell that last began, and the revision of the variables at the time. */
  private cell: { id: string; revision: number | null } | null = null;
  private holds = 0;
  private attaching = false;
  private attachAgain = false;
  private unanswered = 0;
  private watchdog: number | undefined;
  private patience = FIRST_PATIENCE_MS;

  constructor(
    readonly context: ISessionContext,
    readonly insertCell: (code: string) => void,
  ) {
    context.kernelChanged.connect(() => this.reconnect(true));
    context.connectionStatusChanged.connect((_, status) => this.onConnectionStatus(status));
    context.statusChanged.connect((_, status) => this.onStatus(status));
    context.iopubMessage.connect((_, message) => this.onMessage(message));
    context.propertyChanged.connect(() => this.changed.emit());
    // While a kernel that outlives its notebook's tab can still be told.
    window.addEventListener('pagehide', this.leave);
    context.disposed.connect(() => {
      window.removeEventListener('pagehide', this.leave);
      this.leave();
    });
  }

  /** Whether requests are queued behind a cell, in a kernel that has no subshells. */
  get waiting(): boolean {
    const asking = this.unanswered > 0 || this.state.is === 'connecting';
    return asking && this.link?.hasSubshells === false && this.link.kernel.status === 'busy';
  }

  /** Keeps it connected until the returned function is called. */
  hold(): () => void {
    this.holds++;
    this.connect();
    // The delay lets one holder hand over to the next.
    return () => void setTimeout(() => --this.holds || this.reconnect(true));
  }

  async request<T extends keyof Requests>(type: T, params: Params<T>): Promise<Reply<T>> {
    const channel = this.channel(SLOW.includes(type) ? 'slow' : 'quick');
    this.countUnanswered(1);
    try {
      const { pausedAt } = this.live;
      const reply = await channel.retried(type, params);
      return { ...reply, takenAt: (type !== 'variables' && pausedAt) || reply.takenAt };
    } finally {
      this.countUnanswered(-1);
    }
  }

  /** Ends the long read that is under way, if there is one. */
  stopReading(): void {
    this.request('stop', {}).catch(() => {});
  }

  channel(role: Role) {
    if (!this.link) {
      throw new Closed();
    }
    return this.link.channel(role);
  }

  async loadExtension(): Promise<void> {
    const link = this.link;
    this.become({ is: 'loading' });
    const request = { code: '%load_ext arrayviz', silent: true, stop_on_error: false };
    const reply = await link?.kernel.requestExecute(request).done.catch(() => null);
    if (!link || !reply || link !== this.link) {
      return;
    }
    if (reply.content.status !== 'error') {
      await this.attach(link);
    } else if (reply.content.evalue.includes("No module named 'arrayviz'")) {
      this.become({ is: 'missing' });
    } else {
      this.become({ is: 'failed', detail: `${reply.content.ename}: ${reply.content.evalue}` });
    }
  }

  async refresh(): Promise<void> {
    const { rows, revision, running, pins, snapshots, takenAt } = await this.request(
      'variables',
      {},
    );
    // The kernel has ended any pause.
    this.live.stop();
    this.variables.replace(rows, revision);
    this.pins.restore(pins, takenAt);
    this.snapshots.restore(snapshots);
    if (running && this.link?.hasSubshells) {
      this.live.cellBegan();
    }
    this.become({ is: 'ready' });
  }

  private countUnanswered(change: number): void {
    const waiting = this.waiting;
    this.unanswered += change;
    if (waiting !== this.waiting) {
      this.changed.emit();
    }
  }

  private become(state: State): void {
    this.state = state;
    this.watchConnecting();
    this.changed.emit();
  }

  /** A request that meets a restart from another tab is lost without a word, so it is made again. */
  private watchConnecting(): void {
    window.clearTimeout(this.watchdog);
    if (this.state.is !== 'connecting') {
      this.patience = FIRST_PATIENCE_MS;
      return;
    }
    this.watchdog = window.setTimeout(() => {
      // Longer each time, so that a kernel that is only slow gets to answer.
      this.patience *= 2;
      this.reconnect(true);
    }, this.patience);
  }

  private readonly leave = (): void => this.disconnect(true);

  private disconnect(kernelLives: boolean): void {
    this.link?.close(kernelLives);
    this.link = null;
    this.attaching = false;
    this.live.stop();
    this.variables.clear();
  }

  private reconnect(kernelLives: boolean): void {
    this.disconnect(kernelLives);
    this.state = { is: 'connecting' };
    this.connect();
  }

  private connect(): void {
    if (this.link || !this.holds || this.context.isDisposed) {
      return;
    }
    const kernel = this.context.session?.kernel;
    if (!kernel || kernel.status === 'dead') {
      const starting = !this.context.isReady && !this.context.hasNoKernel;
      this.become({ is: kernel ? 'dead' : starting ? 'connecting' : 'kernelless' });
      return;
    }
    this.become({ is: 'connecting' });
    if (kernel.connectionStatus === 'connected' && !ENDED.includes(kernel.status)) {
      this.link = new Link(kernel, {
        onEvent: event => this.onEvent(event),
        onClosed: reason => this.onClosed(reason),
        onRestarted: () => this.reconnect(false),
      });
      void this.prepare(this.link);
    }
  }

  private async prepare(link: Link): Promise<void> {
    const language = await link.prepare().catch(() => null);
    if (link !== this.link) {
      return;
    }
    if (language === null) {
      // The kernel went away. Its next status starts another attempt.
      this.disconnect(false);
    } else if (language === 'python') {
      await this.attach(link);
    } else {
      this.become({ is: 'foreign', detail: language });
    }
  }

  /** Opens the comms if arrayviz is loaded. */
  private async attach(link: Link): Promise<void> {
    this.attachAgain = this.attaching;
    if (this.attaching || this.state.is === 'ready') {
      return;
    }
    this.attaching = true;
    let outcome: State | undefined;
    try {
      if ((await link.findsExtension()) && link === this.link) {
        link.openChannels();
        await this.refresh();
        outcome = { is: 'ready' };
      }
    } catch (error) {
      link.closeChannels(true);
      if (!(error instanceof Closed)) {
        outcome = { is: 'failed', detail: (error as Error).message };
      } else if (error.version !== undefined) {
        outcome = { is: 'mismatched' };
      }
    }
    if (link === this.link) {
      this.attaching = false;
      this.become(outcome ?? { is: this.state.is === 'missing' ? 'missing' : 'unloaded' });
      if (this.attachAgain) {
        await this.attach(link);
      }
    }
  }

  private onStatus(status: Kernel.Status): void {
    if (ENDED.includes(status)) {
      this.reconnect(false);
    } else if (!this.link) {
      this.connect();
    } else if (!this.link.hasSubshells) {
      this.changed.emit();
    }
  }

  private onConnectionStatus(status: Kernel.ConnectionStatus): void {
    // Replies may have been lost while the socket was down.
    if (status === 'connected') {
      this.reconnect(true);
    }
  }

  private onMessage(message: KernelMessage.IMessage): void {
    const id = message.parent_header.msg_id ?? '';
    if (message.header.msg_type === 'execute_input' && this.state.is === 'ready') {
      this.cell = { id, revision: this.variables.revision };
      if (this.link?.hasSubshells) {
        this.live.cellBegan();
      }
    }
    const cellEnded =
      KernelMessage.isStatusMsg(message) &&
      message.content.execution_state === 'idle' &&
      message.parent_header.msg_type === 'execute_request';
    if (cellEnded && this.state.is === 'ready') {
      this.live.cellEnded();
      // Its report was dropped along with a flood of output.
      if (this.cell?.id === id && this.cell.revision === this.variables.revision) {
        this.catchUp();
      }
    }
    // Any cell may be the one that loads arrayviz.
    const hopeful = this.attaching || ['unloaded', 'missing', 'failed'].includes(this.state.is);
    if (cellEnded && hopeful && this.link) {
      void this.attach(this.link);
    }
  }

  private onClosed(reason: Closed): void {
    if (this.state.is === 'ready' && reason.version === undefined) {
      this.reconnect(true);
    }
  }

  private catchUp(): void {
    this.refresh().catch(() => {});
  }

  private onEvent(event: KernelEvent): void {
    const known = this.variables.revision;
    if (event.event === 'started') {
      this.started.emit();
    } else if (event.event === 'progress') {
      this.progressed.emit(event.share);
    } else if (event.event === 'anyoneThere') {
      this.request('ping', {}).catch(() => {});
    } else if (event.event === 'opened') {
      this.link?.deleteSubshells(event.abandoned);
      // Cells may have ended before there was a comm to report them on.
      if (event.revision > (known ?? 1)) {
        this.catchUp();
      }
    } else if (known !== null && event.revision === known + 1) {
      this.variables.apply(event.rows, event.removed, event.revision, this.live.running);
      this.live.forgetPause();
      this.scanned.emit(event.badges);
      this.changed.emit();
    } else if (known === null || event.revision > known) {
      this.catchUp();
    }
  }
}

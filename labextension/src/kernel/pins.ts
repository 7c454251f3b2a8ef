import { Signal } from '@lumino/signaling';

import { keyOf, Path } from '../messages/common';
import { PinHistory } from '../messages/live';
import { Ask, Kernel, Live } from './live';

export interface Pin {
  path: Path;
  history: PinHistory;
  takenAt: number;
  problem?: string;
}

/** The pinned variables. The kernel has their histories, so those outlast a reload. */
export class Pins {
  readonly changed = new Signal<this, void>(this);
  readonly firstNan = new Signal<this, Pin>(this);

  private readonly shown = new Map<string, Pin>();
  private readonly alarms = new Map<string, number>();

  constructor(private readonly session: Kernel & { live: Live }) {}

  get all(): Pin[] {
    return [...this.shown.values()];
  }

  has(path: Path): boolean {
    return this.shown.has(keyOf(path));
  }

  /** Takes the kernel's pins. A kernel with none, as after a restart, is given these again. */
  restore(pins: (PinHistory & { path: Path })[], takenAt: number): void {
    const lost = pins.length ? [] : this.all;
    this.shown.clear();
    pins.forEach(history => this.adopt(history.path, history, takenAt));
    lost.forEach(({ path }) => void this.pin(path).catch(() => {}));
    this.changed.emit();
  }

  async toggle(path: Path): Promise<void> {
    if (this.shown.delete(keyOf(path))) {
      this.changed.emit();
      await this.session.request('unpin', { path });
      return;
    }
    await this.pin(path);
    // A running cell's next moment brings the first value.
    if (!this.session.live.running) {
      await this.record(path, this.session.request('sample', { path }));
    }
  }

  sample(ask: Ask, closing: boolean): void {
    for (const { path } of this.all) {
      void this.record(path, ask('sample', { path, closing }));
    }
  }

  private async pin(path: Path): Promise<void> {
    const history = await this.session.request('pin', { path });
    this.adopt(path, history, Date.now());
    this.changed.emit();
  }

  private adopt(path: Path, history: PinHistory, takenAt: number): void {
    this.shown.set(keyOf(path), { path, history, takenAt });
    this.alarms.set(keyOf(path), history.alarms);
  }

  private async record(
    path: Path,
    asked: Promise<(PinHistory & { takenAt: number }) | null>,
  ): Promise<void> {
    const key = keyOf(path);
    const reply = await asked.catch((error: Error) => error);
    const old = this.shown.get(key);
    if (!old || !reply) {
      return;
    }
    const pin =
      reply instanceof Error
        ? { ...old, problem: reply.message }
        : { path, history: reply, takenAt: reply.takenAt };
    if (pin.history.alarms > this.alarms.get(key)!) {
      this.alarms.set(key, pin.history.alarms);
      this.firstNan.emit(pin);
    }
    const { pausedAt } = this.session.live;
    if (pausedAt === null || pin.takenAt <= pausedAt) {
      this.shown.set(key, pin);
      this.changed.emit();
    }
  }
}

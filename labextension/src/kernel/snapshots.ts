import { Signal } from '@lumino/signaling';

import { Path } from '../messages/common';
import { Snapshot } from '../messages/comparison';
import { Kernel } from './live';

/** The copies that the user has taken. The kernel has them, so they outlast a reload. */
export class Snapshots {
  readonly changed = new Signal<this, void>(this);
  all: (Snapshot & { takenAt: number })[] = [];

  constructor(private readonly kernel: Kernel) {}

  restore(snapshots: Snapshot[]): void {
    this.all = snapshots.map(each => ({ ...each, takenAt: Date.now() - each.age * 1000 }));
    this.changed.emit();
  }

  async take(path: Path): Promise<void> {
    this.restore((await this.kernel.request('snapshot', { path })).snapshots);
  }

  async drop(number: number): Promise<void> {
    this.restore((await this.kernel.request('drop', { number })).snapshots);
  }
}

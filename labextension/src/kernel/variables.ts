import { Row } from '../messages/common';

/** Cards of mutable arrays up to this size are read again after every cell. */
const REREAD_BYTES = 2 ** 25;

/** The kernel's variables, kept up to date from its reports of changes. */
export class Variables {
  rows: readonly Row[] = [];
  /** The names that the last cell changed. */
  changed: ReadonlySet<string> = new Set();
  /** The kernel's count of its reports. Null until the first full list. */
  revision: number | null = null;
  /** Goes up with each report, and never starts again. */
  clock = 0;
  /** Goes up when a cell has changed a row, or a running one has added one. */
  rowsEdition = 0;

  /** When a cell last ended that was long enough to follow. It may have edited any array. */
  private longCellAt = 0;
  private byName = new Map<string, { row: Row; changedAt: number }>();

  clear(): void {
    this.replace([], null);
    this.changed = new Set();
  }

  replace(rows: Row[], revision: number | null): void {
    this.byName.clear();
    this.absorb(rows, revision);
  }

  apply(rows: Row[], removed: string[], revision: number, wasLong: boolean): void {
    removed.forEach(name => this.byName.delete(name));
    this.absorb(rows, revision);
    this.longCellAt = wasLong ? this.clock : this.longCellAt;
    this.changed = new Set(rows.map(row => row.name));
  }

  /** For a moment of a running cell. Versions stay, as what follows it is read in that moment. */
  follow(rows: Row[], removed: string[]): void {
    this.rowsEdition += rows.filter(row => !this.byName.has(row.name)).length;
    removed.forEach(name => this.byName.delete(name));
    for (const row of rows) {
      this.byName.set(row.name, {
        row,
        changedAt: this.byName.get(row.name)?.changedAt ?? this.clock,
      });
    }
    this.rows = Array.from(this.byName.values(), entry => entry.row);
  }

  changedAt(name: string): number {
    return this.byName.get(name)?.changedAt ?? -1;
  }

  /** Differs whenever the variable's values may. A costly reader skips unlikely changes. */
  versionOf(name: string, costly = false): number {
    const row = this.byName.get(name)?.row;
    if (!row?.mutable) {
      return this.changedAt(name);
    }
    const unlikely = costly && row.nbytes > REREAD_BYTES;
    return unlikely ? Math.max(this.changedAt(name), this.longCellAt) : this.clock;
  }

  private absorb(rows: Row[], revision: number | null): void {
    this.revision = revision;
    this.clock++;
    this.rowsEdition += rows.length;
    rows.forEach(row => this.byName.set(row.name, { row, changedAt: this.clock }));
    this.rows = Array.from(this.byName.values(), entry => entry.row);
  }
}

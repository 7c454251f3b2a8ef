import { Row } from './protocol';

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
  /** When a row last changed, on that clock. */
  rowsChangedAt = 0;

  private byName = new Map<string, { row: Row; changedAt: number }>();

  clear(): void {
    this.replace([], null);
    this.changed = new Set();
  }

  replace(rows: Row[], revision: number | null): void {
    this.byName.clear();
    this.absorb(rows, revision);
  }

  apply(rows: Row[], removed: string[], revision: number): void {
    removed.forEach(name => this.byName.delete(name));
    this.absorb(rows, revision);
    this.changed = new Set(rows.map(row => row.name));
  }

  changedAt(name: string): number {
    return this.byName.get(name)?.changedAt ?? -1;
  }

  /** Differs whenever the variable's values may. A costly reader skips unlikely changes. */
  versionOf(name: string, costly = false): number {
    const row = this.byName.get(name)?.row;
    const unlikely = !row?.mutable || (costly && row.nbytes > REREAD_BYTES);
    return unlikely ? this.changedAt(name) : this.clock;
  }

  private absorb(rows: Row[], revision: number | null): void {
    this.revision = revision;
    this.clock++;
    this.rowsChangedAt = rows.length ? this.clock : this.rowsChangedAt;
    rows.forEach(row => this.byName.set(row.name, { row, changedAt: this.clock }));
    this.rows = Array.from(this.byName.values(), entry => entry.row);
  }
}

import { Signal } from '@lumino/signaling';

import { Ask } from '../kernel/live';
import { Session } from '../kernel/session';
import { Badges, keyOf, Path, Row } from '../messages/common';
import { Expected } from '../messages/comparison';
import { Counter } from '../messages/live';
import { PanelState } from '../stored';
import { Filter } from './filter';

const PAGE = 500;
const LAG_MS = 1500;
/** The kernel lists no more than this. */
const MOST_CHILDREN = 20_000;
const natural = new Intl.Collator(undefined, { numeric: true });

/** A line of the list: a variable, a child, or (with no row) the offer of more children. */
export interface Line {
  key: string;
  path: Path;
  row: Row | null;
  expanded: boolean;
  /** There are more children, but too many to list. */
  capped?: boolean;
}

interface Branch {
  path: Path;
  limit: number;
  rows: Row[];
  more: boolean;
  /** The version and limit that `rows` were read at. */
  readAt?: string;
}

interface Reading {
  version: number;
  badges: Badges | null;
  takenAt: number;
  isCard?: boolean;
}

/** What is expanded, selected and known of each variable. It lasts as long as its session. */
export class Tree {
  readonly changed = new Signal<this, void>(this);
  /** Goes up whenever the lines may differ for a reason other than the variables. */
  edition = 0;
  selected: Path | null = null;
  /** What the selected line is being compared with. */
  expected: Expected | null = null;
  readonly filter: Filter;
  counters: Counter[] = [];

  private readonly branches = new Map<string, Branch>();
  private readonly scans = new Map<string, Reading>();
  private readonly digests = new Map<string, { digest: string; clock: number }>();
  /** When each variable's values were last seen to differ, on the clock of the variables. */
  private readonly editedAt = new Map<string, number>();

  constructor(private readonly session: Session) {
    this.filter = new Filter(session);
    session.live.changed.connect(() => {
      this.counters = session.live.running ? this.counters : [];
      this.changed.emit();
    });
    session.scanned.connect((_, scans) => {
      for (const { name, badges, edited } of scans) {
        this.note([name], { version: this.scanVersion([name]), badges, takenAt: Date.now() });
        if (edited) {
          this.editedAt.set(keyOf([name]), session.variables.clock);
        }
      }
    });
  }

  select(path: Path | null, expected: Expected | null = null): void {
    [this.selected, this.expected] = [path, expected];
    this.changed.emit();
  }

  /** Selects a line that may be folded away or filtered out. */
  reveal(path: Path, expected: Expected): void {
    this.setFilter('');
    for (let length = 1; length < path.length; length++) {
      if (!this.branches.has(keyOf(path.slice(0, length)))) {
        this.toggle(path.slice(0, length));
      }
    }
    this.select(path, expected);
  }

  setFilter(text: string): void {
    this.filter.set(text);
    this.reshape();
  }

  async search(): Promise<void> {
    await this.filter.search();
    this.reshape();
  }

  toggle(path: Path): void {
    const key = keyOf(path);
    const { matches } = this.filter;
    if (matches?.children.has(key)) {
      if (!matches.folded.delete(key)) {
        matches.folded.add(key);
      }
    } else if (!this.branches.delete(key)) {
      this.branches.set(key, { path, limit: PAGE, rows: [], more: false });
    }
    this.reshape();
  }

  showMore(path: Path): void {
    const branch = this.branches.get(keyOf(path))!;
    branch.limit = Math.min(4 * branch.rows.length, MOST_CHILDREN);
    this.reshape();
  }

  lines(sort: PanelState['sort']): Line[] {
    const { variables } = this.session;
    const { matches } = this.filter;
    const compare: (a: Row, b: Row) => number = {
      name: () => 0,
      size: (a: Row, b: Row) => b.nbytes - a.nbytes,
      recent: (a: Row, b: Row) => variables.changedAt(b.name) - variables.changedAt(a.name),
      dtype: (a: Row, b: Row) => natural.compare(a.dtype, b.dtype),
      device: (a: Row, b: Row) => natural.compare(a.device, b.device),
    }[sort];
    const linesOf = (rows: readonly Row[], parent: Path): Line[] =>
      rows.toSorted(compare).flatMap(row => {
        const path = [...parent, row.name];
        const key = keyOf(path);
        const found = matches?.children.get(key);
        if (found) {
          const expanded = !matches?.folded.has(key);
          return [{ key, path, row, expanded }, ...linesOf(expanded ? found : [], path)];
        }
        const branch = row.expands ? this.branches.get(key) : undefined;
        const below = branch ? linesOf(branch.rows, path) : [];
        const capped = branch?.rows.length === MOST_CHILDREN;
        const offer = { key: `${key}+`, path, row: null, expanded: false, capped };
        return [{ key, path, row, expanded: !!branch }, ...below, ...(branch?.more ? [offer] : [])];
      });
    const listed = variables.rows.filter(row => matches?.names.has(row.name) ?? true);
    return linesOf(
      listed.sort((a, b) => natural.compare(a.name, b.name)),
      [],
    );
  }

  /** The expanded lines whose children are out of date, with what they should be read at. */
  staleBranches(lines: Line[]): [string, string][] {
    return lines.flatMap(({ key, path, expanded }) => {
      const branch = expanded && !this.filter.matches?.children.has(key) && this.branches.get(key);
      const wanted =
        branch && [this.scanVersion(path), branch.limit, this.session.live.pausedAt].join();
      return branch && wanted && branch.readAt !== wanted ? [[key, wanted]] : [];
    });
  }

  async readBranches(stale: [string, string][]): Promise<void> {
    for (const [key, readAt] of stale) {
      const branch = this.branches.get(key);
      if (branch) {
        const { path, limit } = branch;
        const { rows, more } = await this.session
          .request('children', { path, limit })
          .catch(() => (this.session.live.paused ? branch : { rows: [], more: false }));
        Object.assign(branch, { rows, more, readAt });
      }
    }
    this.reshape();
  }

  /** Undefined until they are asked for, and null if the array is too large to read unasked. */
  badgesOf({ key, path }: Line): Badges | null | undefined {
    const scan = this.scans.get(key);
    return scan && scan.version >= this.session.variables.changedAt(path[0])
      ? scan.badges
      : undefined;
  }

  needsScan({ key, path, row }: Line): boolean {
    const { running, pausedAt } = this.session.live;
    const scan = this.scans.get(key);
    // Unless a running cell is paused, its next moment brings the badges.
    const isOld = running
      ? pausedAt !== null && scan?.takenAt !== pausedAt
      : scan?.version !== this.scanVersion(path);
    return !!row && isOld;
  }

  /** When its badges were read, if the kernel has backed off from reading them since. */
  lagsSince({ key }: Line): number | undefined {
    const { takenAt } = this.session.live;
    const scan = this.scans.get(key);
    return takenAt && scan?.badges && scan.takenAt < takenAt - LAG_MS ? scan.takenAt : undefined;
  }

  /** Asks for the lines in view as they are at a moment of the running cell. */
  async follow(ask: Ask, inView: Line[], badges: boolean): Promise<void> {
    const { variables } = this.session;
    const rows = async () => {
      const reply = await ask('rows', { names: [...new Set(inView.map(line => line.path[0]))] });
      // The cell may have ended meanwhile, and its report has the last word.
      if (reply?.revision === variables.revision) {
        variables.follow(reply.rows, reply.removed);
        this.counters = reply.counters;
      }
    };
    const scan = async ({ path }: Line) => {
      const version = this.scanVersion(path);
      const reply = await ask('scan', { path });
      if (reply) {
        this.note(path, { version, badges: reply.badges, takenAt: reply.takenAt });
      }
    };
    const children = async (branch: Branch) => {
      const reply = await ask('children', { path: branch.path, limit: branch.limit });
      Object.assign(branch, reply && { rows: reply.rows, more: reply.more });
    };
    const parents = new Set(inView.map(line => keyOf(line.path.slice(0, -1))));
    await Promise.allSettled([
      rows(),
      ...[...parents].flatMap(key => this.branches.get(key) ?? []).map(children),
      ...inView.filter(line => badges && line.row).map(scan),
    ]);
    this.reshape();
    this.session.changed.emit();
  }

  scanVersion(path: Path): number {
    return this.session.variables.versionOf(path[0], true);
  }

  async scan(lines: Line[], inView: Line[]): Promise<void> {
    const paths = lines.map(line => line.path);
    const versions = paths.map(path => this.scanVersion(path));
    const watch = inView.filter(line => line.path.length === 1).map(line => line.path[0]);
    const { badges, takenAt } = await this.session.request('badges', { paths, watch });
    paths.forEach((path, index) =>
      this.note(path, { version: versions[index], badges: badges[index], takenAt }),
    );
    this.changed.emit();
  }

  note(path: Path, reading: Reading): void {
    const { version, badges } = reading;
    const key = keyOf(path);
    const old = this.scans.get(key);
    // A slow reply can come after the report of a later cell.
    if (old && old.version > version) {
      return;
    }
    // Its card has counted what is lazy, or too large to scan unasked.
    const knowsLess = old?.badges?.read ? !badges?.read : !badges;
    if (old?.version === version && knowsLess && !this.session.live.running) {
      return;
    }
    if (badges && !badges.read) {
      this.noteDigest(path, badges.digest, reading.isCard);
    }
    this.scans.set(key, reading);
  }

  isChanged({ key, path }: Line): boolean {
    const { changed, clock } = this.session.variables;
    return (path.length === 1 && changed.has(path[0])) || this.editedAt.get(key) === clock;
  }

  /** A card and a scan add up the values in different orders, so each is held against its own kind. */
  private noteDigest(path: Path, digest: string, isCard = false): void {
    const { variables } = this.session;
    const { clock } = variables;
    const key = JSON.stringify([path, isCard]);
    const old = this.digests.get(key);
    const since = Math.max(variables.changedAt(path[0]), clock - 1);
    if (old && old.clock >= since && old.digest !== digest) {
      this.editedAt.set(keyOf(path), clock);
    }
    this.digests.set(key, { digest, clock });
  }

  private reshape(): void {
    this.edition++;
    this.changed.emit();
  }
}

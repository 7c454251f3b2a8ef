import { Session } from '../kernel/session';
import { keyOf, Row } from '../messages/common';

interface Matches {
  text: string;
  names: Set<string>;
  /** By the key of each container that leads to a match. */
  children: Map<string, Row[]>;
  /** Those of these containers that the user has folded. */
  folded: Set<string>;
  complete: boolean;
  rowsEdition: number;
}

/** The text of the filter and what the kernel found for it. */
export class Filter {
  text = '';
  /** They stay until the next ones come. Null if everything is listed. */
  matches: Matches | null = null;

  constructor(private readonly session: Session) {}

  get isStale(): boolean {
    return (
      !!this.text.trim() &&
      (this.matches?.text !== this.text ||
        this.matches.rowsEdition !== this.session.variables.rowsEdition)
    );
  }

  set(text: string): void {
    this.text = text;
    this.matches = text.trim() ? this.matches : null;
  }

  async search(): Promise<void> {
    const { text } = this;
    const { rowsEdition } = this.session.variables;
    const { names, branches, complete } = await this.session.request('search', { text });
    if (text === this.text) {
      this.matches = {
        text,
        names: new Set(names),
        children: new Map(branches.map(({ path, rows }) => [keyOf(path), rows])),
        folded: this.matches?.text === text ? this.matches.folded : new Set(),
        complete,
        rowsEdition,
      };
    }
  }
}

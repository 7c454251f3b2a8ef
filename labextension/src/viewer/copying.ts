import { Column, Span } from '../messages/viewing';
import { Cells } from './cells';
import { both, Pair } from './plane';

const MOST_VALUES = 2 ** 20;
export const TOO_MANY = `No more than ${MOST_VALUES.toLocaleString('en')} values can be copied at once.`;

/** The rows and the columns that have a selected cell, or null if they make too large a table. */
export function tableOf(blocks: Pair<Span>[]): Pair<number[]> | null {
  if (blocks.some(([[, rows], [, columns]]) => rows * columns > MOST_VALUES)) {
    return null;
  }
  const [rows, columns] = both(side => {
    const indices = blocks.flatMap(block => indicesOf(block[side]));
    return [...new Set(indices)].sort((a, b) => a - b);
  });
  return rows.length * columns.length > MOST_VALUES ? null : [rows, columns];
}

/**
 * The selected values with all their digits, and how many they are.
 *
 * `sources` has the cells of each block. A cell of the table that is in no block is left empty.
 * Several values of `named` columns come under a line of their names and units.
 */
export function tabSeparated(
  table: Pair<number[]>,
  blocks: Pair<Span>[],
  sources: Cells[],
  named: Column[] | null,
): [string, number] {
  const [rowAt, columnAt] = table.map(indices => new Map(indices.map((index, at) => [index, at])));
  const lines = table[0].map(() => table[1].map(() => ''));
  let count = 0;
  blocks.forEach(([rows, columns], place) => {
    const cells = sources[place];
    const across = indicesOf(columns);
    for (const row of indicesOf(rows)) {
      const line = lines[rowAt.get(row)!];
      for (const column of across) {
        const items = cells.channelsOf(cells.itemAt([row, column]));
        const at = columnAt.get(column)!;
        count += line[at] ? 0 : items.length;
        line[at] = items.map(item => cells.fullText(item).replace(/\s*[\t\n]\s*/g, ' ')).join('\t');
      }
    }
  });
  if (named && count > 1) {
    lines.unshift(table[1].map(column => heading(named[column])));
  }
  return [lines.map(line => line.join('\t')).join('\n'), count];
}

/** Quoted unless it begins as a word does, so that no sheet takes it for a formula. */
function heading({ name, unit }: Column): string {
  const text = (unit ? `${name} [${unit}]` : name).replace(/\s+/g, ' ');
  return /^[\p{L}\p{N}_]/u.test(text) ? text : `'${text}'`;
}

function indicesOf([start, count]: Span): number[] {
  return Array.from({ length: count }, (_, offset) => start + offset);
}

import React, { KeyboardEvent, useEffect, useId, useRef, useState } from 'react';

import { Completions } from '../messages/protocol';

const MOST_MATCHES = 200;

interface EditorProps {
  value: string;
  placeholder: string;
  /** The latest first. */
  history: string[];
  complete: (text: string, cursor: number) => Promise<Completions>;
  onChange: (value: string) => void;
  onRun: () => void;
}

interface Menu {
  matches: Completions['matches'];
  /** The text on either side of what a match replaces. */
  before: string;
  after: string;
  active: number;
}

/** A box for an expression, with history and completion. */
export function Editor({ value, placeholder, history, complete, onChange, onRun }: EditorProps) {
  const id = useId();
  const box = useRef<HTMLTextAreaElement>(null);
  const [menu, setMenu] = useState<Menu | null>(null);
  const recall = useRef<{ entries: string[]; at: number } | null>(null);

  useEffect(() => {
    document.getElementById(`${id}${menu?.active}`)?.scrollIntoView({ block: 'nearest' });
  }, [id, menu]);

  const accept = ({ before, after }: Menu, { text }: Menu['matches'][number]) => {
    const node = box.current!;
    node.value = before + text + after;
    node.selectionStart = node.selectionEnd = before.length + text.length;
    onChange(node.value);
    setMenu(null);
  };

  const offer = async (typed: string, acceptOnly: boolean) => {
    const node = box.current!;
    // The kernel counts code points, not UTF-16 units.
    const reply = await complete(typed, [...typed.slice(0, node.selectionStart)].length);
    if (node.value !== typed || document.activeElement !== node) {
      return;
    }
    const points = [...typed];
    const found = {
      matches: reply.matches.slice(0, MOST_MATCHES),
      before: points.slice(0, reply.start).join(''),
      after: points.slice(reply.end).join(''),
      active: 0,
    };
    if (acceptOnly && found.matches.length === 1) {
      accept(found, found.matches[0]);
    } else {
      setMenu(found.matches.length ? found : null);
    }
  };

  const step = (by: number) => {
    recall.current ??= { entries: [value, ...history.filter(each => each !== value)], at: 0 };
    const { entries, at } = recall.current;
    recall.current.at = Math.max(0, Math.min(at + by, entries.length - 1));
    onChange(entries[recall.current.at]);
  };

  const actionFor = ({ key, shiftKey }: KeyboardEvent): (() => void) | false | undefined => {
    const before = value.slice(0, box.current!.selectionStart);
    if (menu) {
      const count = menu.matches.length;
      const move = (by: number) => setMenu({ ...menu, active: (menu.active + by + count) % count });
      const choose = () => accept(menu, menu.matches[menu.active]);
      return {
        ArrowDown: () => move(1),
        ArrowUp: () => move(-1),
        Enter: choose,
        Tab: choose,
        Escape: () => setMenu(null),
      }[key];
    }
    return {
      Enter: () => {
        recall.current = null;
        onRun();
      },
      Escape: () => box.current!.closest('.av-page')?.querySelector('select')?.focus(),
      // Anywhere but after a name, Tab moves the focus as usual.
      Tab:
        !shiftKey &&
        /[\p{L}\d_.'"°]$/u.test(before) &&
        (() => void offer(value, true).catch(() => {})),
      ArrowUp: !before.includes('\n') && (() => step(1)),
      ArrowDown: !value.slice(before.length).includes('\n') && (() => step(-1)),
    }[key];
  };

  return (
    <div className="av-editor">
      <textarea
        ref={box}
        className="av-input av-code"
        aria-label="Expression"
        aria-activedescendant={menu ? `${id}${menu.active}` : undefined}
        placeholder={placeholder}
        rows={2}
        spellCheck={false}
        value={value}
        onBlur={() => setMenu(null)}
        onChange={({ target }) => {
          recall.current = null;
          onChange(target.value);
          setMenu(null);
          if (menu && /[\p{L}\d_]$/u.test(target.value.slice(0, target.selectionStart))) {
            offer(target.value, false).catch(() => {});
          }
        }}
        onKeyDown={event => {
          const action = !event.nativeEvent.isComposing && actionFor(event);
          if (action) {
            event.preventDefault();
            action();
          }
        }}
      />
      {menu && (
        <ul className="av-completions av-code" role="listbox" aria-label="Completions">
          {menu.matches.map((match, index) => (
            <li
              key={index}
              id={`${id}${index}`}
              role="option"
              aria-selected={index === menu.active}
              onMouseDown={event => {
                event.preventDefault();
                accept(menu, match);
              }}
            >
              {match.text.replace(/^\./, '')}
              {match.detail && <span className="av-clip">{match.detail}</span>}
            </li>
          ))}
        </ul>
      )}
    </div>
  );
}

import { Sanitizer } from '@jupyterlab/apputils';
import { HTMLSelect, LabIcon } from '@jupyterlab/ui-components';
import React, { KeyboardEvent, ReactNode, useLayoutEffect, useMemo, useRef, useState } from 'react';

const sanitizer = new Sanitizer();

/** A card from the kernel, held to what an untrusted notebook may show. */
export function Card({ html }: { html: string }) {
  const __html = useMemo(() => sanitizer.sanitize(html), [html]);
  const node = useRef<HTMLDivElement>(null);
  const unfolded = useRef(new Set<number>());
  // A live card is replaced every second, and what the user has unfolded stays so.
  useLayoutEffect(() => {
    node.current!.querySelectorAll('details').forEach((details, index) => {
      details.open ||= unfolded.current.has(index);
      details.querySelector('summary')?.addEventListener('click', () => {
        unfolded.current[details.open ? 'delete' : 'add'](index);
      });
    });
  }, [__html]);
  return <div ref={node} className="av-card" dangerouslySetInnerHTML={{ __html }} />;
}

export function Problem({ children }: { children: ReactNode }) {
  return (
    <div className="av-problem" role="alert">
      {children}
    </div>
  );
}

export function Notice({ title, children }: { title: string; children?: ReactNode }) {
  return (
    <div className="av-notice" role="status">
      <h3>{title}</h3>
      {children}
    </div>
  );
}

/** A thin moving bar, which appears only if the wait is long enough to notice. */
export function Progress({ active }: { active: boolean }) {
  return <div className="av-progress" data-active={active} />;
}

interface ButtonProps {
  title: string;
  icon?: LabIcon;
  label?: string;
  pressed?: boolean;
  disabled?: boolean;
  onClick: () => void;
}

export function ToolButton({ title, icon, label, pressed, disabled, onClick }: ButtonProps) {
  return (
    <button
      type="button"
      className="av-tool"
      title={title}
      aria-label={label ? undefined : title}
      aria-pressed={pressed}
      disabled={disabled}
      onClick={onClick}
    >
      {icon && <icon.react tag="span" width="16px" height="16px" />}
      {label}
    </button>
  );
}

interface ChoiceProps<T extends string> {
  label: string;
  value: T;
  options: readonly (readonly [T, string])[];
  onChange: (value: T) => void;
}

export function Select<T extends string>({ label, value, options, onChange }: ChoiceProps<T>) {
  return (
    <HTMLSelect
      className="av-select"
      aria-label={label}
      title={label}
      value={value}
      options={options.map(([value, label]) => ({ value, label }))}
      onChange={event => onChange(event.target.value as T)}
    />
  );
}

export function Tabs<T extends string>({ label, value, options, onChange }: ChoiceProps<T>) {
  const onKeyDown = (event: KeyboardEvent<HTMLElement>, index: number) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (step) {
      const next = (index + step + options.length) % options.length;
      onChange(options[next][0]);
      (event.currentTarget.parentElement!.children[next] as HTMLElement).focus();
    }
  };
  return (
    <div className="av-tabs" role="tablist" aria-label={label}>
      {options.map(([each, text], index) => (
        <button
          key={each}
          type="button"
          role="tab"
          aria-selected={each === value}
          tabIndex={each === value ? 0 : -1}
          onClick={() => onChange(each)}
          onKeyDown={event => onKeyDown(event, index)}
        >
          {text}
        </button>
      ))}
    </div>
  );
}

interface FieldProps {
  label: string;
  value: string;
  className: string;
  placeholder?: string;
  list?: string;
  onCommit: (value: string) => void;
}

/** A text box whose value counts on Enter, on leaving it, or on picking from its list. */
export function Field({ label, value, className, onCommit, ...rest }: FieldProps) {
  const [draft, setDraft] = useState<string | null>(null);
  const commit = (text: string | null) => {
    if (text !== null) {
      onCommit(text);
    }
    setDraft(null);
  };
  return (
    <input
      {...rest}
      className={`av-input ${className}`}
      aria-label={label}
      title={label}
      spellCheck={false}
      value={draft ?? value}
      onChange={({ target, nativeEvent }) => {
        const picked = ((nativeEvent as InputEvent).inputType ?? 'Replacement').includes('Replace');
        (picked ? commit : setDraft)(target.value);
      }}
      onBlur={() => commit(draft)}
      onKeyDown={({ key }) =>
        ['Enter', 'Escape'].includes(key) && commit(key === 'Enter' ? draft : null)
      }
    />
  );
}

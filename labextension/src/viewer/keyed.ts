import { useState } from 'react';

/** State that is forgotten when `key` changes, and is not set again to an equal value. */
export function useKeyed<T>(key: string): [T | null, (value: T | null) => void] {
  const [held, setHeld] = useState<{ key?: string; value: T | null }>({ value: null });
  const set = (value: T | null) =>
    setHeld(old => (JSON.stringify(old) === JSON.stringify({ key, value }) ? old : { key, value }));
  return [held.key === key ? held.value : null, set];
}

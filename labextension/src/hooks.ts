import { ISignal } from '@lumino/signaling';
import { RefObject, useEffect, useLayoutEffect, useReducer, useRef, useState } from 'react';

import { Ask } from './kernel/live';
import { Session } from './kernel/session';

/** Renders again whenever `signal` is emitted. */
export function useSignal(signal: ISignal<unknown, void> | undefined): void {
  const [, render] = useReducer((count: number) => count + 1, 0);
  useLayoutEffect(() => {
    const slot = () => render();
    signal?.connect(slot);
    render();
    return () => void signal?.disconnect(slot);
  }, [signal]);
}

export interface Answer<T> {
  /** The latest result, which stays until the next one comes, even after an error. */
  value?: T;
  error?: string;
  pending: boolean;
}

/**
 * Runs `task` whenever `inputs` differ as JSON.
 *
 * One runs at a time, and of those that come meanwhile only the last, so the kernel never gets a
 * queue of stale requests.
 */
export function useLatest<T>(
  task: (() => Promise<T>) | null,
  inputs: unknown,
  delayMs = 0,
): Answer<T> {
  const key = task && JSON.stringify(inputs);
  const [answer, setAnswer] = useState<{ key?: string; value?: T; error?: string }>({});
  const [running, setRunning] = useState(false);
  const latest = useRef({ key, task });
  latest.current = { key, task };
  const due = key !== null && key !== answer.key;

  useEffect(() => {
    if (!due || running) {
      return;
    }
    const run = async () => {
      // The timer can fire between a render and the effect that would have cancelled it.
      if (latest.current.key !== key) {
        return;
      }
      setRunning(true);
      try {
        setAnswer({ key, value: await latest.current.task!() });
      } catch (error) {
        setAnswer(({ value }) => ({ key, value, error: (error as Error).message }));
      }
      setRunning(false);
    };
    const timer = setTimeout(() => void run(), delayMs);
    return () => clearTimeout(timer);
  }, [key, due, running, delayMs]);

  return { value: answer.value, error: key === null ? undefined : answer.error, pending: due };
}

export function useSize(ref: RefObject<HTMLElement>): { width: number; height: number } {
  const [size, setSize] = useState({ width: 0, height: 0 });
  useLayoutEffect(() => {
    const node = ref.current!;
    const measure = () => {
      // A hidden element keeps the size that it had.
      if (node.clientWidth) {
        setSize({ width: node.clientWidth, height: node.clientHeight });
      }
    };
    const observer = new ResizeObserver(measure);
    observer.observe(node);
    measure();
    return () => observer.disconnect();
  }, [ref]);
  return size;
}

/** Calls `follower` at each moment of a running cell, to ask for what it wants read then. */
export function useFollow(
  session: Session,
  follower: ((ask: Ask) => void | Promise<void>) | null,
): void {
  const latest = useRef(follower);
  latest.current = follower;
  useEffect(() => {
    const slot = (_: unknown, ask: Ask) => void latest.current?.(ask);
    session.live.due.connect(slot);
    return () => void session.live.due.disconnect(slot);
  }, [session]);
}

/** The present time, with a render at each second. */
export function useNow(): number {
  const [, render] = useReducer((count: number) => count + 1, 0);
  useEffect(() => {
    const timer = setInterval(render, 1000);
    return () => clearInterval(timer);
  }, []);
  return Date.now();
}

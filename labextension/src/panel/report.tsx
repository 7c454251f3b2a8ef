import React, { useEffect, useRef, useState } from 'react';

import { Card, Problem, Progress } from '../controls';
import { useFollow, useLatest } from '../hooks';
import { Ask } from '../kernel/live';
import { Session } from '../kernel/session';
import { Report } from '../messages/common';
import { LongRead } from '../status';
import { Line, Tree } from './tree';

/** Long enough to pass over a row with the arrow keys. */
const DELAY_MS = 60;

interface Reading extends Partial<Report> {
  /** Stands for what it is of, and `version` for the state that that was in. */
  subject: string;
  version: string;
  takenAt: number;
  error?: string;
}

export interface ReportState {
  shown?: Reading;
  error?: string | false;
  pending: boolean;
  /** Whether it is the lazy values that are being read. */
  reading: boolean;
  /** Has the lazy values read, this once. */
  read: () => void;
}

/** The card of a line, or its comparison. It follows the variables, also while a cell runs. */
export function useReport(session: Session, tree: Tree, { key, path, row }: Line): ReportState {
  const { expected } = tree;
  const own = tree.scanVersion(path);
  const subject = JSON.stringify([key, expected]);
  const version = [own, Array.isArray(expected) && tree.scanVersion(expected)].join();
  const [wish, setWish] = useState({ state: '', count: 0 });
  const isWished = wish.state === subject + version;
  if (wish.state && !isWished) {
    setWish({ ...wish, state: '' });
  }

  const reading = async (ask: Ask, read: boolean): Promise<Reading | null> => {
    if (expected !== null) {
      const reply = await ask('compare', { path, expected, read });
      return reply && { ...reply, subject, version };
    }
    const reply = await ask('card', { path, read });
    if (reply) {
      tree.note(path, { version: own, badges: reply.badges, takenAt: reply.takenAt, isCard: true });
      tree.changed.emit();
    }
    return reply && { ...reply, subject, version };
  };
  const isUnderWay = useRef(false);
  const request = () => {
    isUnderWay.current = isWished;
    return reading((...asked) => session.request(...asked), isWished).finally(() => {
      isUnderWay.current = false;
    });
  };
  const latest = useLatest(request, [subject, version, isWished && wish.count], DELAY_MS);
  const [followed, setFollowed] = useState<Reading | null>(null);
  const follow = async (ask: Ask) => {
    try {
      const reply = await reading(ask, false);
      setFollowed(old => reply ?? old);
    } catch (error) {
      setFollowed({ subject, version, error: (error as Error).message, takenAt: Date.now() });
    }
  };
  // A file is not read again every second.
  useFollow(session, isWished || (row?.lazy && !row.mutable) ? null : follow);

  // Every other card would wait behind a long read that nobody looks at any more.
  const abandon = () => {
    if (isUnderWay.current) {
      session.stopReading();
    }
  };
  useEffect(() => abandon, [session, subject, version]);

  const asked = latest.value?.subject === subject ? latest.value : undefined;
  const isFollowed = followed?.subject === subject && (!asked || followed.takenAt > asked.takenAt);
  const isCurrent = isFollowed && followed.version === version;
  return {
    shown: isFollowed ? followed : asked,
    error: isCurrent ? followed.error : !latest.pending && latest.error,
    pending: latest.pending,
    reading: latest.pending && isWished,
    read: () => setWish({ state: subject + version, count: wish.count + 1 }),
  };
}

export function ReportView({ session, report }: { session: Session; report: ReportState }) {
  const { shown, error, pending, read } = report;
  return (
    <>
      <Progress active={pending} />
      {pending && <LongRead session={session} isSure={report.reading} />}
      {shown?.lazy && !pending && (
        <div className="av-release">
          <span className="av-muted">The values are not in memory.</span>
          <button className="jp-mod-styled jp-mod-accept av-primary" onClick={read}>
            Read
          </button>
        </div>
      )}
      <div className="av-scroll">
        {error ? (
          <Problem>{error}</Problem>
        ) : (
          shown?.html && <Card key={shown.subject} html={shown.html} />
        )}
      </div>
    </>
  );
}

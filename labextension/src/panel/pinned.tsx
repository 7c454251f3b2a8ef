import { Notification } from '@jupyterlab/apputils';
import { closeIcon } from '@jupyterlab/ui-components';
import { Signal } from '@lumino/signaling';
import React, { useEffect, useState } from 'react';

import { ToolButton } from '../controls';
import { useSignal } from '../hooks';
import { Pin } from '../kernel/pins';
import { Session } from '../kernel/session';
import { keyOf, Path } from '../messages/common';
import { Point } from '../messages/live';
import { Age, span } from '../status';
import { Chart, short } from './chart';

/** Has the pins sampled while the panel is in sight, whichever tab it shows. */
export function usePinRecording(session: Session | null): void {
  useEffect(() => {
    if (!session) {
      return;
    }
    const { live, pins, context } = session;
    const receiver = {};
    live.recording.connect((_, { ask, closing }) => pins.sample(ask, closing), receiver);
    pins.firstNan.connect((_, pin) => {
      const text = `${pin.path.join('')} has a NaN, first seen at ${firstNanTime(pin)}`;
      Notification.warning(`${text} (${context.name})`, { autoClose: false });
    }, receiver);
    return () => Signal.disconnectReceiver(receiver);
  }, [session]);
}

export function togglePin(session: Session, path: Path): void {
  session.pins
    .toggle(path)
    .catch((error: Error) => Notification.error(error.message, { autoClose: 5000 }));
}

export function Pinned({ session }: { session: Session }) {
  useSignal(session.pins.changed);
  const pins = session.pins.all;
  return pins.length ? (
    <section className="av-pins" aria-label="Pinned">
      {pins.map(pin => (
        <History key={keyOf(pin.path)} pin={pin} onUnpin={() => togglePin(session, pin.path)} />
      ))}
    </section>
  ) : null;
}

function History({ pin, onUnpin }: { pin: Pin; onUnpin: () => void }) {
  const { points, scalar, unit, mixedUnits, firstNan } = pin.history;
  const [hoveredAge, hover] = useState<number | null>(null);
  const distance = ([age]: Point) => Math.abs(age - (hoveredAge ?? 0));
  const point = points.toSorted((a, b) => distance(a) - distance(b)).at(0);
  const [age = 0, value = null, low = null, high = null, nan = 0, inf = 0] = point ?? [];
  const name = pin.path.join('');
  const [norm, range] =
    low === null
      ? ['norm: no finite value', 'range']
      : [
          `${nan || inf ? 'finite ' : ''}norm ${short(value)}`,
          `range ${short(low)} … ${short(high)}`,
        ];
  const chart = { points, hover, firstNan: firstNan?.seen, cursor: hoveredAge && age };
  return (
    <div className="av-pin" role="group" aria-label={name}>
      <div className="av-line">
        <span className="av-name">{name}</span>
        {scalar && value !== null && <span className="av-value">{short(value)}</span>}
        {unit !== null && <span className="av-chip av-unit">{unit}</span>}
        {nan > 0 && <span className="av-chip av-bad">{counted(nan, 'NaN', scalar)}</span>}
        {inf > 0 && <span className="av-chip av-bad">{counted(inf, 'inf', scalar)}</span>}
        <span className="av-end av-muted">{point && <Age since={pin.takenAt - age * 1000} />}</span>
        <ToolButton title={`Unpin ${name}`} icon={closeIcon} onClick={onUnpin} />
      </div>
      {points.length > 0 && (
        <div className="av-charts">
          {scalar ? (
            <Chart {...chart} of="value" />
          ) : mixedUnits ? (
            <Chart {...chart} of="value" caption="Its arrays have different units, so no norm" />
          ) : (
            <>
              <Chart {...chart} of="value" caption={norm} />
              <Chart {...chart} of="range" caption={range} />
            </>
          )}
        </div>
      )}
      {firstNan && (
        <div className="av-first-nan">
          First NaN seen at {firstNanTime(pin)}
          {firstNan.clean !== null && `, none ${span(firstNan.clean - firstNan.seen)} before`}
        </div>
      )}
      {(pin.problem || points.length < 2) && (
        <div className="av-muted">{pin.problem ?? 'Its history grows while a cell runs.'}</div>
      )}
    </div>
  );
}

function counted(count: number, name: string, scalar: boolean): string {
  return scalar ? name : `${count.toLocaleString('en')} ${name}`;
}

function firstNanTime({ history }: Pin): string {
  return new Date(history.firstNan!.time * 1000).toLocaleTimeString('en-GB');
}

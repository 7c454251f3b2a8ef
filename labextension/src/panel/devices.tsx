import { refreshIcon } from '@jupyterlab/ui-components';
import React, { useReducer, useState } from 'react';

import { Notice, Problem, Progress, ToolButton } from '../controls';
import { useLatest, useSignal } from '../hooks';
import { DeviceMemory, Holders } from '../messages/memory';
import { Age } from '../status';
import { PageProps } from './page';

const DELAY_MS = 100;
const GROUPS = [
  ['variables', 'Variables'],
  ['snapshots', 'Snapshots'],
  ['history', 'Output history'],
  ['others', 'No variable'],
] as const;

export function Devices({ session }: PageProps) {
  const { clock } = session.variables;
  const [outcome, setOutcome] = useState({ clock, text: '' });
  const [recounts, recount] = useReducer((count: number) => count + 1, 0);
  const [releasing, setReleasing] = useState(false);
  useSignal(session.live.changed);
  const memory = useLatest(() => session.request('memory', {}), [clock, recounts], DELAY_MS);
  const { devices, releasable, complete, takenAt } = memory.value ?? {};
  const most = Math.max(1, ...(devices ?? []).map(device => device.used.nbytes));

  const release = async () => {
    setReleasing(true);
    const text = await session.request('release', {}).then(
      ({ freed, kept }) =>
        `Freed ${freed.size}.${kept.nbytes ? ` Something else still holds ${kept.size}.` : ''}`,
      (error: Error) => error.message,
    );
    setOutcome({ clock, text });
    recount();
    setReleasing(false);
  };
  const said = outcome.clock === clock && outcome.text;

  return (
    <>
      <Progress active={memory.pending || releasing} />
      <div className="av-scroll av-devices">
        {memory.error && <Problem>{memory.error}</Problem>}
        {/* A count holds up the cell for too long to be made every second. */}
        {session.live.running && takenAt && (
          <div className="av-release av-muted">
            <span>
              Counted <Age since={takenAt} />
            </span>
            <ToolButton title="Count again" icon={refreshIcon} onClick={recount} />
          </div>
        )}
        {(said || !!releasable?.nbytes) && (
          <div className="av-release">
            <span role="status">
              {said || `${releasable?.size} is held only by the results of earlier cells.`}
            </span>
            {!said && (
              <button
                className="jp-mod-styled jp-mod-accept av-primary"
                title="Remove these results from Out and _. What the notebook shows stays."
                disabled={releasing}
                onClick={() => void release()}
              >
                Release
              </button>
            )}
          </div>
        )}
        {complete === false && (
          <p className="av-release av-muted">
            Some variables are too large to search to the end, so they may hold more.
          </p>
        )}
        {devices?.length === 0 && (
          <Notice title="No array was found">
            Devices appear here once a variable or a result holds one.
          </Notice>
        )}
        {devices?.map(device => (
          <Device
            key={device.name}
            device={device}
            most={most}
            open={device.used.nbytes === most}
          />
        ))}
      </div>
    </>
  );
}

function Device({ device, most, open }: { device: DeviceMemory; most: number; open: boolean }) {
  const { name, kind, used, capacity } = device;
  const [startsOpen] = useState(open);
  const width = (nbytes: number) => ({ width: `${(100 * nbytes) / (capacity?.nbytes ?? most)}%` });
  const counted = GROUPS.reduce((sum, [group]) => sum + device[group].nbytes, 0);
  return (
    <details className="av-device" data-device={name} open={startsOpen}>
      <summary>
        <div className="av-line">
          <span className="av-name">{name}</span>
          <span className="av-muted av-clip">{kind}</span>
          <span className="av-end">
            {used.size}
            {capacity && <span className="av-muted"> of {capacity.size}</span>}
          </span>
        </div>
        <div className="av-meter">
          {GROUPS.map(([group]) => (
            <span key={group} data-held-by={group} style={width(device[group].nbytes)} />
          ))}
          <span style={width(Math.max(0, used.nbytes - counted))} />
        </div>
      </summary>
      {GROUPS.map(([group, title]) => (
        <Group key={group} {...{ group, title }} held={device[group]} />
      ))}
      {!counted && <p className="av-muted">No arrays.</p>}
    </details>
  );
}

function Group({ group, title, held }: { group: string; title: string; held: Holders }) {
  return held.holders.length ? (
    <ul aria-label={title}>
      <li className="av-line av-muted">
        <span className="av-swatch" data-held-by={group} />
        {title}
        <span className="av-end">{held.size}</span>
      </li>
      {held.holders.map(({ name, size }) => (
        <li key={name} className="av-line av-holder">
          <span className="av-clip av-code">{name}</span>
          <span className="av-end">{size}</span>
        </li>
      ))}
      {held.more > 0 && (
        <li className="av-line av-holder av-muted">and {held.more.toLocaleString('en')} more</li>
      )}
    </ul>
  ) : null;
}

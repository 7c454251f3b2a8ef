import React from 'react';

import { Notice, Problem, Progress } from '../controls';
import { useLatest } from '../hooks';
import { Amount, DeviceMemory, Holder } from '../kernel/memory';
import { PageProps } from './panel';

const DELAY_MS = 100;

export function Devices({ session }: PageProps) {
  const memory = useLatest(() => session.request('memory', {}), session.variables.clock, DELAY_MS);
  const devices = memory.value?.devices;
  const most = Math.max(1, ...(devices ?? []).map(device => device.used.nbytes));
  return (
    <>
      <Progress active={memory.pending} />
      <div className="av-scroll av-devices">
        {memory.error && <Problem>{memory.error}</Problem>}
        {devices?.length === 0 && (
          <Notice title="No device is in use">Devices appear here once there is an array.</Notice>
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
  const { name, kind, used, capacity, named, unnamed } = device;
  const [startsOpen] = React.useState(open);
  const width = (nbytes: number) => ({ width: `${(100 * nbytes) / (capacity?.nbytes ?? most)}%` });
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
          <span className="av-named" style={width(named.nbytes)} />
          <span className="av-unnamed" style={width(unnamed.nbytes)} />
          <span style={width(Math.max(0, used.nbytes - named.nbytes - unnamed.nbytes))} />
        </div>
      </summary>
      <Holders title="Variables" tone="av-named" total={named} holders={device.variables} />
      <Holders title="No variable" tone="av-unnamed" total={unnamed} holders={device.strays} />
      {device.strays.some(({ name }) => name.startsWith('Out[')) && (
        <p className="av-muted">
          <code>%reset -f out</code> frees the results of earlier cells.
        </p>
      )}
      {!device.variables.length && !device.strays.length && <p className="av-muted">No arrays.</p>}
    </details>
  );
}

function Holders(props: { title: string; tone: string; total: Amount; holders: Holder[] }) {
  return props.holders.length ? (
    <ul aria-label={props.title}>
      <li className="av-line av-muted">
        <span className={`av-swatch ${props.tone}`} />
        {props.title}
        <span className="av-end">{props.total.size}</span>
      </li>
      {props.holders.map(({ name, size }) => (
        <li key={name} className="av-line av-holder">
          <span className="av-clip av-code">{name}</span>
          <span className="av-end">{size}</span>
        </li>
      ))}
    </ul>
  ) : null;
}

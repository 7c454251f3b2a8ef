import { refreshIcon } from '@jupyterlab/ui-components';
import React from 'react';

import { Notice, Tabs, ToolButton } from '../controls';
import { useSignal } from '../hooks';
import { arraysIcon } from '../icons';
import { Path } from '../kernel/protocol';
import { Session } from '../kernel/session';
import { NotReady, Waiting } from '../status';
import { PanelState, readPanelState, Update } from '../stored';
import { SessionWidget } from '../widget';
import { Compute } from './compute';
import { Devices } from './devices';
import { VariablesTab } from './variables';

const TAB_LABELS = [
  ['variables', 'Variables'],
  ['compute', 'Compute'],
  ['devices', 'Devices'],
] as const;

interface Actions {
  openViewer: (path: Path) => void;
  save: (state: PanelState) => void;
}

export class ArraysPanel extends SessionWidget {
  private state = readPanelState({});
  private badges = true;

  constructor(private readonly actions: Actions) {
    super();
    this.id = 'arrayviz-panel';
    this.title.icon = arraysIcon;
    this.title.caption = 'Arrays';
    this.node.setAttribute('role', 'region');
    this.node.setAttribute('aria-label', 'Arrays');
    this.addClass('av-panel');
  }

  restore(state: PanelState): void {
    this.state = state;
    this.update();
  }

  readonly setState: Update<PanelState> = changes => {
    this.restore({ ...this.state, ...changes });
    this.actions.save(this.state);
  };

  showBadges(badges: boolean): void {
    this.badges = badges;
    this.update();
  }

  protected override onActivateRequest(): void {
    requestAnimationFrame(() => {
      const first = this.node.querySelector<HTMLElement>('.av-page :is(textarea, input, button)');
      (first ?? this.node.querySelector<HTMLElement>('[aria-selected=true]'))?.focus();
    });
  }

  protected render() {
    const { state, setState, badges } = this;
    // Hidden, it asks nothing of a kernel that a viewer keeps connected.
    const session = this.isVisible ? this.session : null;
    const { openViewer } = this.actions;
    return <Content {...{ session, state, setState, badges, openViewer }} />;
  }
}

export interface PageProps {
  session: Session;
  state: PanelState;
  setState: Update<PanelState>;
  badges: boolean;
  openViewer: Actions['openViewer'];
}

function Content({ session, ...props }: Omit<PageProps, 'session'> & { session: Session | null }) {
  useSignal(session?.changed);
  return (
    <>
      <div className="av-header">
        <h2>Arrays</h2>
        <span className="av-host" title={session?.context.path}>
          {session?.context.name}
        </span>
        <ToolButton
          title="Refresh"
          icon={refreshIcon}
          disabled={session?.state.is !== 'ready'}
          onClick={() => void session?.refresh().catch(() => {})}
        />
      </div>
      <Tabs
        label="Arrays"
        value={props.state.tab}
        options={TAB_LABELS}
        onChange={tab => props.setState({ tab })}
      />
      <div className="av-page" role="tabpanel">
        {session ? (
          <Page key={session.context.path} session={session} {...props} />
        ) : (
          <Notice title="No notebook or console">Open one to see the arrays of its kernel.</Notice>
        )}
      </div>
    </>
  );
}

function Page(props: PageProps) {
  if (props.session.state.is !== 'ready') {
    return <NotReady session={props.session} />;
  }
  const Tab = { variables: VariablesTab, compute: Compute, devices: Devices }[props.state.tab];
  return (
    <>
      <Waiting session={props.session} />
      <Tab {...props} />
    </>
  );
}

import { refreshIcon } from '@jupyterlab/ui-components';
import React, { useEffect, useRef } from 'react';

import { Notice, Tabs, ToolButton } from '../controls';
import { useSignal } from '../hooks';
import { arraysIcon } from '../icons';
import { Session } from '../kernel/session';
import { Path } from '../messages/common';
import { LiveBar, NotReady, Waiting } from '../status';
import { PanelState, readPanelState, Update } from '../stored';
import { SessionWidget } from '../widget';
import { Compute } from './compute';
import { Devices } from './devices';
import { PageProps } from './page';
import { usePinRecording } from './pinned';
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
  private activations = 0;

  constructor(private readonly actions: Actions) {
    super();
    this.id = 'arrayviz-panel';
    this.title.icon = arraysIcon;
    this.title.caption = 'Arrays';
    this.node.setAttribute('role', 'region');
    this.node.setAttribute('aria-label', 'Arrays');
    this.node.tabIndex = -1;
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
    if (!this.node.querySelector('.av-page :focus')) {
      this.node.focus();
    }
    this.activations++;
    this.update();
  }

  protected render() {
    const { state, setState, badges } = this;
    // Hidden, it asks nothing of a kernel that a viewer keeps connected.
    const session = this.isVisible ? this.session : null;
    const { openViewer } = this.actions;
    return (
      <Content
        {...{ session, state, setState, badges, openViewer }}
        activations={this.activations}
      />
    );
  }
}

interface ContentProps extends Omit<PageProps, 'session'> {
  session: Session | null;
  /** How often the panel has been given the focus. */
  activations: number;
}

function Content({ session, activations, ...props }: ContentProps) {
  useSignal(session?.changed);
  useSignal(session?.live.changed);
  usePinRecording(session);
  const page = useRef<HTMLDivElement>(null);
  const entered = useRef(0);
  useEffect(() => {
    if (entered.current !== activations && session?.state.is !== 'connecting') {
      entered.current = activations;
      enter(page.current!.parentElement!);
    }
  });
  return (
    <>
      <div className="av-header">
        <h2>Arrays</h2>
        <span className="av-host" title={session?.context.path}>
          {session?.context.name}
        </span>
        {session && props.state.tab === 'variables' && (
          <LiveBar session={session} takenAt={session.live.takenAt} />
        )}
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
      <div ref={page} className="av-page" role="tabpanel">
        {session ? (
          <Page key={session.context.path} session={session} {...props} />
        ) : (
          <Notice title="No notebook or console">Open one to see the arrays of its kernel.</Notice>
        )}
      </div>
    </>
  );
}

/** Passes the focus on, unless the user has moved it. It is on the body if its page was replaced. */
function enter(panel: HTMLElement): void {
  if (document.activeElement === panel || document.activeElement === document.body) {
    const targets = ['.av-page :is(textarea, input)', '.av-page button', '[aria-selected=true]'];
    targets
      .map(each => panel.querySelector<HTMLElement>(each))
      .find(Boolean)
      ?.focus();
  }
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

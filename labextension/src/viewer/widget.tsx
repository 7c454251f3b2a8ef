import { IThemeManager } from '@jupyterlab/apputils';
import { UUID } from '@lumino/coreutils';
import { Message } from '@lumino/messaging';
import React from 'react';

import { useSignal } from '../hooks';
import { arraysIcon } from '../icons';
import { Session } from '../kernel/session';
import { NotReady, Waiting } from '../status';
import { Update, ViewerState } from '../stored';
import { SessionWidget } from '../widget';
import { ArrayView, ViewProps } from './view';

const captionOf = ({ path, session }: ViewerState) => `${path.join('')} in ${session}`;

export class Viewer extends SessionWidget {
  private themeChanges = 0;

  constructor(
    session: Session,
    public state: ViewerState,
    themes: IThemeManager | null,
    private readonly save: () => void,
  ) {
    super();
    this.session = session;
    this.id = `arrayviz-viewer-${UUID.uuid4()}`;
    this.addClass('av-viewer');
    this.node.tabIndex = -1;
    this.title.label = state.path.join('');
    this.title.caption = captionOf(state);
    this.title.icon = arraysIcon;
    this.title.closable = true;
    session.context.disposed.connect(() => this.dispose(), this);
    session.context.propertyChanged.connect(({ path }) => this.setState({ session: path }), this);
    themes?.themeChanged.connect(() => {
      this.themeChanges++;
      this.update();
    }, this);
  }

  private readonly setState: Update<ViewerState> = changes => {
    this.state = { ...this.state, ...changes };
    this.title.caption = captionOf(this.state);
    this.save();
    this.processMessage(new Message('update-request'));
  };

  protected override onActivateRequest(): void {
    (this.node.querySelector<HTMLElement>('.av-surface [tabindex]') ?? this.node).focus();
  }

  protected override onCloseRequest(): void {
    this.dispose();
  }

  protected render() {
    const { state, setState, themeChanges, isVisible: visible } = this;
    return <Content session={this.session!} {...{ state, setState, themeChanges, visible }} />;
  }
}

function Content(props: ViewProps) {
  const { session } = props;
  useSignal(session.changed);
  return session.state.is === 'ready' ? (
    <>
      <Waiting session={session} />
      <ArrayView {...props} />
    </>
  ) : (
    <NotReady session={session} />
  );
}

import { ILabShell, ILayoutRestorer, JupyterFrontEnd } from '@jupyterlab/application';
import { IThemeManager, WidgetTracker } from '@jupyterlab/apputils';
import { UUID } from '@lumino/coreutils';

import { Hosts } from '../hosts';
import { Session } from '../kernel/session';
import { keyOf, Path } from '../messages/common';
import { readOpenViewers, readViewerState, ViewerState } from '../stored';
import { Viewer } from './widget';

const OPEN_VIEWER = 'arrayviz:open-viewer';
const IN_THIS_TAB = 'arrayviz:viewers';

/**
 * The open viewers, and bringing them back after a reload.
 *
 * A workspace does that, but not in Simple mode or Notebook 7. For those, the viewers are also
 * noted in the storage of the browser's tab.
 */
export class Viewers {
  private readonly tracker = new WidgetTracker<Viewer>({ namespace: 'arrayviz-viewer' });

  constructor(
    private readonly app: JupyterFrontEnd,
    private readonly hosts: Hosts,
    private readonly labShell: ILabShell | null,
    private readonly themes: IThemeManager | null,
    restorer: ILayoutRestorer | null,
  ) {
    app.commands.addCommand(OPEN_VIEWER, {
      label: 'Open Array Viewer',
      describedBy: { args: { type: 'object', required: ['session', 'path'] } },
      execute: args => this.ensure(readViewerState(args), true),
    });
    if (labShell) {
      void restorer?.restore(this.tracker, {
        command: OPEN_VIEWER,
        args: viewer => viewer.state,
        name: viewer => viewer.state.id,
        when: hosts.restored,
      });
    }
    void app.restored.then(async () => {
      // A layout that does not mention a viewer leaves it open, but nowhere.
      const placeAll = () => this.tracker.forEach(viewer => this.place(viewer, false));
      placeAll();
      labShell?.layoutModified.connect(placeAll);
      if (labShell?.mode !== 'multiple-document') {
        await this.reopenNoted();
      }
      window.addEventListener('pagehide', () => this.note());
    });
  }

  open(session: Session, path: Path): void {
    const args = { id: UUID.uuid4(), session: session.context.path, path };
    void this.app.commands.execute(OPEN_VIEWER, args);
  }

  private async ensure(state: ViewerState, activate: boolean): Promise<void> {
    const session = this.hosts.at(state.session);
    if (!session || !state.path.length) {
      throw new Error(`No notebook or console is open at "${state.session}".`);
    }
    const existing = this.tracker.find(
      each => each.session === session && keyOf(each.state.path) === keyOf(state.path),
    );
    if (existing) {
      this.place(existing, activate);
      return;
    }
    // A layout of format 1 knows a viewer by its notebook and its path.
    const id = state.id || keyOf([state.session, ...state.path]);
    const save = () => void this.tracker.save(viewer);
    const viewer: Viewer = new Viewer(session, { ...state, id }, this.themes, save);
    this.place(viewer, activate);
    await this.tracker.add(viewer);
  }

  private place(viewer: Viewer, activate: boolean): void {
    const { shell } = this.app;
    if (!viewer.parent) {
      const sibling = this.tracker.find(each => each.isVisible);
      // Notebook 7 has room for one widget in its main area.
      shell.add(viewer, this.labShell ? 'main' : 'down', {
        activate,
        ...(sibling ? { ref: sibling.id, mode: 'tab-after' } : { mode: 'split-bottom' }),
      });
    }
    if (activate) {
      shell.activateById(viewer.id);
    }
  }

  private note(): void {
    const viewers = this.tracker.filter(() => true);
    const noted = viewers.map(({ state, isVisible }) => ({ state, inFront: isVisible }));
    sessionStorage.setItem(IN_THIS_TAB, JSON.stringify(noted));
  }

  private async reopenNoted(): Promise<void> {
    const { app, hosts } = this;
    for (const { state, inFront } of readOpenViewers(sessionStorage.getItem(IN_THIS_TAB))) {
      // Simple mode opens only the document in its address, which has none while a viewer is on show.
      if (this.labShell && inFront && !hosts.at(state.session)) {
        await app.commands.execute('docmanager:open', { path: state.session }).catch(() => {});
      }
      void hosts.opened(state.session).then(() => this.ensure(state, inFront));
    }
  }
}

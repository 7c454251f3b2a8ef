import { IWidgetTracker } from '@jupyterlab/apputils';
import { ConsolePanel, IConsoleTracker } from '@jupyterlab/console';
import { INotebookTracker, NotebookActions, NotebookPanel } from '@jupyterlab/notebook';
import { Signal } from '@lumino/signaling';
import { Widget } from '@lumino/widgets';

import { Session } from './kernel/session';

type Host = NotebookPanel | ConsolePanel;

/** The open notebooks and consoles, and the session of each. */
export class Hosts {
  /** One was opened or closed. */
  readonly changed = new Signal<this, void>(this);
  readonly restored: Promise<unknown>;

  private readonly trackers: IWidgetTracker<Host>[];
  // Two views of one notebook share a context.
  private readonly sessions = new WeakMap<Host['sessionContext'], Session>();

  constructor(notebooks: INotebookTracker | null, consoles: IConsoleTracker | null) {
    this.trackers = [notebooks, consoles].filter(tracker => tracker !== null);
    this.restored = Promise.all(this.trackers.map(tracker => tracker.restored));
    for (const tracker of this.trackers) {
      tracker.widgetAdded.connect((_, host) => {
        host.sessionContext.disposed.connect(() => this.changed.emit());
        this.changed.emit();
      });
    }
  }

  sessionOf(widget?: Widget | null): Session | null {
    if (!(widget instanceof NotebookPanel || widget instanceof ConsolePanel) || widget.isDisposed) {
      return null;
    }
    const context = widget.sessionContext;
    if (!this.sessions.has(context)) {
      const insert = (code: string) => insertCell(this.find(context.path)!, code);
      this.sessions.set(context, new Session(context, insert));
    }
    return context.isDisposed ? null : this.sessions.get(context)!;
  }

  at(path: string): Session | null {
    return this.sessionOf(this.find(path));
  }

  /** Resolves once a notebook or console is open at `path`. */
  opened(path: string): Promise<void> {
    return new Promise(resolve => {
      const check = () => {
        if (this.find(path)) {
          this.changed.disconnect(check);
          resolve();
        }
      };
      this.changed.connect(check);
      check();
    });
  }

  latest(): Session | null {
    return this.trackers.map(each => this.sessionOf(each.currentWidget)).find(Boolean) ?? null;
  }

  private find(path: string): Host | undefined {
    const isAt = (host: Host) => host.sessionContext.path === path;
    return this.trackers.map(tracker => tracker.find(isAt)).find(Boolean);
  }
}

function insertCell(host: Host, code: string): void {
  if (host instanceof ConsolePanel) {
    const prompt = host.console.promptCell?.model.sharedModel;
    prompt?.setSource([prompt.getSource(), code].filter(Boolean).join('\n'));
    return;
  }
  NotebookActions.insertBelow(host.content);
  NotebookActions.changeCellType(host.content, 'code');
  host.content.activeCell?.model.sharedModel.setSource(code);
}

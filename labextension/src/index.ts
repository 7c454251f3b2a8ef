import {
  ILabShell,
  ILayoutRestorer,
  JupyterFrontEnd,
  JupyterFrontEndPlugin,
} from '@jupyterlab/application';
import { ICommandPalette, IThemeManager } from '@jupyterlab/apputils';
import { IConsoleTracker } from '@jupyterlab/console';
import { INotebookTracker } from '@jupyterlab/notebook';
import { ISettingRegistry } from '@jupyterlab/settingregistry';
import { IStateDB } from '@jupyterlab/statedb';
import { Widget } from '@lumino/widgets';

import { Hosts } from './hosts';
import { arraysIcon } from './icons';
import { ArraysPanel } from './panel/panel';
import { readPanelState, TABS } from './stored';
import { Viewers } from './viewer/viewers';
import { Viewer } from './viewer/widget';

const PLUGIN = 'jupyterlab-arrayviz:panel';
const SHOW_PANEL = 'arrayviz:show-panel';
const PANEL_STATE = 'arrayviz:panel';

function activate(
  app: JupyterFrontEnd,
  labShell: ILabShell | null,
  notebooks: INotebookTracker | null,
  consoles: IConsoleTracker | null,
  restorer: ILayoutRestorer | null,
  stateDB: IStateDB | null,
  settings: ISettingRegistry | null,
  palette: ICommandPalette | null,
  themes: IThemeManager | null,
): void {
  const { shell, commands } = app;
  const hosts = new Hosts(notebooks, consoles);
  const viewers = new Viewers(app, hosts, labShell, themes, restorer);

  const panel: ArraysPanel = new ArraysPanel({
    openViewer: path => viewers.open(panel.session!, path),
    save: state => void stateDB?.save(PANEL_STATE, state),
  });
  shell.add(panel, 'right', { rank: 150 });
  restorer?.add(panel, 'arrayviz-panel');
  void stateDB?.fetch(PANEL_STATE).then(saved => panel.restore(readPanelState(saved)));
  void settings?.load(PLUGIN).then(loaded => {
    const apply = () => panel.showBadges(loaded.composite.badges !== false);
    loaded.changed.connect(apply);
    apply();
  });

  const follow = (widget?: Widget | null) => {
    const session = widget instanceof Viewer ? widget.session : hosts.sessionOf(widget);
    const kept = panel.session?.context.isDisposed ? null : panel.session;
    panel.session = session ?? kept ?? hosts.latest();
  };
  shell.currentChanged?.connect((_, { newValue }) => follow(newValue));
  hosts.changed.connect(() => follow(shell.currentWidget));
  void app.restored.then(() => follow(shell.currentWidget));

  commands.addCommand(SHOW_PANEL, {
    label: ({ tab }) => (typeof tab === 'string' ? `Show Arrays: ${tab}` : 'Show Arrays'),
    icon: ({ isPalette }) => (isPalette ? undefined : arraysIcon),
    describedBy: { args: { type: 'object', properties: { tab: { enum: [...TABS] } } } },
    execute: args => {
      if (args.tab) {
        panel.setState({ tab: readPanelState(args).tab });
      }
      shell.activateById(panel.id);
      panel.activate();
    },
  });
  for (const args of [undefined, { tab: 'compute' }, { tab: 'devices' }]) {
    palette?.addItem({ command: SHOW_PANEL, args, category: 'Arrays' });
  }
}

const plugin: JupyterFrontEndPlugin<void> = {
  id: PLUGIN,
  description: 'Lists, views and computes with the arrays of the active kernel.',
  autoStart: true,
  optional: [
    ILabShell,
    INotebookTracker,
    IConsoleTracker,
    ILayoutRestorer,
    IStateDB,
    ISettingRegistry,
    ICommandPalette,
    IThemeManager,
  ],
  activate,
};

export default plugin;

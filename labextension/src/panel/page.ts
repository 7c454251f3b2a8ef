import { Session } from '../kernel/session';
import { Path } from '../messages/common';
import { PanelState, Update } from '../stored';

/** What each tab of the panel is given. */
export interface PageProps {
  session: Session;
  state: PanelState;
  setState: Update<PanelState>;
  badges: boolean;
  openViewer: (path: Path) => void;
}

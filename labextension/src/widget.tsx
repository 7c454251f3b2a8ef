import { ReactWidget } from '@jupyterlab/ui-components';
import { Message } from '@lumino/messaging';

import { Session } from './kernel/session';

/** A widget that keeps its session connected for as long as it can be seen. */
export abstract class SessionWidget extends ReactWidget {
  private followed: Session | null = null;
  private release: (() => void) | null = null;

  get session(): Session | null {
    return this.followed;
  }

  set session(session: Session | null) {
    if (session !== this.followed) {
      this.followed = session;
      this.setHolding(this.isVisible);
      this.update();
    }
  }

  override processMessage(message: Message): void {
    super.processMessage(message);
    if (['after-show', 'after-hide', 'after-attach', 'after-detach'].includes(message.type)) {
      this.setHolding(this.isVisible);
      this.update();
    }
  }

  private setHolding(holding: boolean): void {
    this.release?.();
    this.release = (holding && this.followed?.hold()) || null;
  }
}

import { Kernel, KernelMessage } from '@jupyterlab/services';
import { UUID } from '@lumino/coreutils';

import { Channel, Closed, Listener, Role } from './channel';
import { askControl, Shell } from './shell';

const INFO_PATIENCE_MS = 1000;

type Info = KernelMessage.IInfoReply;

/**
 * The subshells and comms to one run of one kernel.
 *
 * Windows have a subshell apart from the requests that read whole arrays, so as not to wait.
 */
export class Link {
  private shells: Record<Role, Shell>;
  private channels: Partial<Record<Role, Channel>> = {};
  private closed = false;
  /** Differs for each run of the kernel. */
  private run: string | null = null;

  constructor(
    readonly kernel: Kernel.IKernelConnection,
    private readonly listener: Listener & { onRestarted(): void },
  ) {
    const main = new Shell(kernel);
    this.shells = { main, quick: main, slow: main };
    kernel.iopubMessage.connect(this.receive);
  }

  get hasSubshells(): boolean {
    return this.shells.quick.subshellId !== null;
  }

  /** Gives the kernel's language. */
  async prepare(): Promise<string> {
    const info = await this.info();
    const language = info.language_info.name;
    if (language === 'python' && info.supported_features?.includes('kernel subshells')) {
      for (const role of ['quick', 'slow'] as const) {
        const made = await askControl<{ subshell_id: string }>(
          this.kernel,
          'create_subshell_request',
        );
        this.shells[role] = new Shell(this.kernel, made.subshell_id);
        if (this.closed) {
          this.deleteSubshells([made.subshell_id]);
          throw new Closed();
        }
      }
    }
    return language;
  }

  /** Looks for a magic, since a comm with no target makes the kernel log an error. */
  async findsExtension(): Promise<boolean> {
    const question = { code: '%arrays', cursor_pos: 3, detail_level: 0 };
    return (await this.shells.quick.ask<{ found?: boolean }>('inspect_request', question)).found!;
  }

  openChannels(): void {
    const peer = UUID.uuid4();
    for (const role of ['quick', 'slow', 'main'] as const) {
      this.channels[role] = new Channel(this.shells[role], peer, role, this.listener);
    }
  }

  channel(role: Role): Channel {
    const channel = this.channels[role];
    if (!channel) {
      throw new Closed();
    }
    return channel;
  }

  closeChannels(kernelLives: boolean): void {
    if (kernelLives && !this.kernel.isDisposed) {
      this.channels.main?.sayGoodbye();
    }
    Object.values(this.channels).forEach(channel => channel.abandon());
    this.channels = {};
  }

  close(kernelLives: boolean): void {
    this.closed = true;
    this.kernel.iopubMessage.disconnect(this.receive);
    this.closeChannels(kernelLives);
    if (kernelLives && !this.kernel.isDisposed) {
      this.deleteSubshells(Object.values(this.shells).flatMap(shell => shell.subshellId ?? []));
    }
  }

  deleteSubshells(ids: string[]): void {
    for (const id of ids) {
      askControl(this.kernel, 'delete_subshell_request', { subshell_id: id }).catch(() => {});
    }
  }

  /** After a page reload the main shell may be too busy to describe itself. */
  private async info(): Promise<Info> {
    const late = new Promise<null>(resolve => setTimeout(resolve, INFO_PATIENCE_MS, null));
    const usual = this.kernel.info;
    return (
      (await Promise.race([usual, late])) ??
      Promise.race([usual, askControl<Info>(this.kernel, 'kernel_info_request')])
    );
  }

  private readonly receive = (_: unknown, message: KernelMessage.IIOPubMessage): void => {
    // The server's own notice that it is dropping messages is a stream, in another session.
    if (KernelMessage.isStreamMsg(message)) {
      return;
    }
    // A restart from another tab shows in no other way.
    this.run ??= message.header.session;
    if (message.header.session !== this.run) {
      this.listener.onRestarted();
    } else {
      Object.values(this.channels).forEach(channel => channel.receive(message));
    }
  };
}

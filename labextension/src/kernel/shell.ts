import { Kernel, KernelMessage } from '@jupyterlab/services';

/** A kernel's main shell or one of its subshells. */
export class Shell {
  constructor(
    readonly kernel: Kernel.IKernelConnection,
    readonly subshellId: string | null = null,
  ) {}

  send(msgType: KernelMessage.ShellMessageType, content: object): Kernel.IShellFuture {
    const message = messageFor(this.kernel, 'shell', msgType, content, this.subshellId);
    return this.kernel.sendShellMessage(
      message as KernelMessage.IShellMessage,
      msgType.endsWith('_request'),
    );
  }

  async ask<T>(msgType: KernelMessage.ShellMessageType, content: object): Promise<T> {
    return (await this.send(msgType, content).done).content as T;
  }
}

/** The control channel answers even while a cell runs. */
export async function askControl<T>(
  kernel: Kernel.IKernelConnection,
  msgType: string,
  content: object = {},
): Promise<T> {
  const message = messageFor(kernel, 'control', msgType, content, null);
  const future = kernel.sendControlMessage(message as KernelMessage.IControlMessage, true);
  return (await future.done).content as T;
}

function messageFor(
  kernel: Kernel.IKernelConnection,
  channel: string,
  msgType: string,
  content: object,
  subshellId: string | null,
): KernelMessage.IMessage {
  const { username, clientId: session } = kernel;
  const options = { channel, msgType, content, subshellId, username, session };
  return KernelMessage.createMessage(
    options as KernelMessage.IOptions<KernelMessage.ICommMsgMsg<'shell'>>,
  );
}

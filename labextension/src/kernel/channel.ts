import { KernelMessage } from '@jupyterlab/services';
import { PromiseDelegate, UUID } from '@lumino/coreutils';

import {
  Incoming,
  KernelEvent,
  Params,
  Reply,
  Requests,
  TARGET,
  VERSION,
} from '../messages/protocol';
import { Shell } from './shell';

export type Role = 'main' | 'quick' | 'slow';

const RETRY_DELAYS_MS = [0, 1000, 3000];

export class Closed extends Error {
  /** `version` is the kernel's protocol version, if that is why it closed the comm. */
  constructor(readonly version?: number) {
    super('The connection to the kernel was lost.');
  }
}

/** A flood of output makes the Jupyter server drop the kernel's messages, and this was one. */
export class Lost extends Error {
  constructor() {
    super('The Jupyter server dropped the reply, as the kernel is printing too much.');
  }
}

export interface Listener {
  onEvent(event: KernelEvent): void;
  onClosed(reason: Closed): void;
}

/**
 * One comm, on one shell.
 *
 * JupyterLab's own comms cannot be given a shell, and exist only on the first connection to a
 * kernel, which a console for a notebook is not. So this sends the comm messages itself.
 */
export class Channel {
  private readonly id = UUID.uuid4();
  private readonly pending = new Map<number, PromiseDelegate<unknown>>();
  private lastRequest = 0;
  private closed = false;

  constructor(
    private readonly shell: Shell,
    peer: string,
    role: Role,
    private readonly listener: Listener,
  ) {
    const data = { version: VERSION, peer, role };
    shell.send('comm_open', { comm_id: this.id, target_name: TARGET, data });
  }

  request<T extends keyof Requests>(
    type: T,
    params: Params<T>,
    onPrint?: (text: string) => void,
  ): Promise<Reply<T>> {
    if (this.closed) {
      return Promise.reject(new Closed());
    }
    const id = ++this.lastRequest;
    const future = this.shell.send('comm_msg', { comm_id: this.id, data: { id, type, params } });
    future.onIOPub = message => {
      if (KernelMessage.isStreamMsg(message)) {
        onPrint?.(message.content.text);
      }
    };
    const reply = new PromiseDelegate<unknown>();
    this.pending.set(id, reply);
    // The status that ends a request is never dropped, and comes after the reply.
    const giveUp = (reason: Error) => this.pending.delete(id) && reply.reject(reason);
    future.done.then(
      () => giveUp(new Lost()),
      () => giveUp(new Closed()),
    );
    return reply.promise as Promise<Reply<T>>;
  }

  /** For a request that may be made twice. */
  async retried<T extends keyof Requests>(type: T, params: Params<T>): Promise<Reply<T>> {
    for (const delay of RETRY_DELAYS_MS) {
      try {
        return await this.request(type, params);
      } catch (error) {
        if (!(error instanceof Lost)) {
          throw error;
        }
        await new Promise(resolve => setTimeout(resolve, delay));
      }
    }
    return this.request(type, params);
  }

  receive(message: KernelMessage.IIOPubMessage): void {
    if (KernelMessage.isCommCloseMsg(message) && message.content.comm_id === this.id) {
      const reason = new Closed(message.content.data.version as number | undefined);
      this.abandon(reason);
      this.listener.onClosed(reason);
    } else if (KernelMessage.isCommMsgMsg(message) && message.content.comm_id === this.id) {
      this.deliver(message.content.data as unknown as Incoming, message.buffers ?? []);
    }
  }

  /** Closing any of a panel's comms closes them all. */
  sayGoodbye(): void {
    if (!this.closed) {
      this.shell.send('comm_close', { comm_id: this.id, data: {} });
    }
  }

  abandon(reason = new Closed()): void {
    this.closed = true;
    this.pending.forEach(reply => reply.reject(reason));
    this.pending.clear();
  }

  private deliver(data: Incoming, buffers: (ArrayBuffer | ArrayBufferView)[]): void {
    if ('event' in data) {
      this.listener.onEvent(data);
      return;
    }
    const reply = this.pending.get(data.id);
    this.pending.delete(data.id);
    if (data.error === undefined) {
      reply?.resolve({ ...data.result, buffers: buffers.map(aligned), takenAt: Date.now() });
    } else {
      reply?.reject(new Error(data.error));
    }
  }
}

/** A copy, since a typed array cannot start at any byte of a message. */
function aligned(buffer: ArrayBuffer | ArrayBufferView): Uint8Array {
  return ArrayBuffer.isView(buffer)
    ? new Uint8Array(buffer.buffer, buffer.byteOffset, buffer.byteLength).slice()
    : new Uint8Array(buffer);
}

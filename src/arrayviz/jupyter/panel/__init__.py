"""The kernel's side of the Arrays panel.

labextension/src/kernel/protocol.ts has the types of the messages.
"""

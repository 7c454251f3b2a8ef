"""What `%load_ext arrayviz` and `%unload_ext arrayviz` do."""

from IPython.core.interactiveshell import InteractiveShell

from arrayviz.jupyter.magics import magics_classes


def load(shell: InteractiveShell) -> None:
    shell.register_magics(*magics_classes())


def unload(shell: InteractiveShell) -> None:
    pass

import gc
import os

# Set before JAX is imported, and inherited by the kernels that tests start.
os.environ["JAX_NUM_CPU_DEVICES"] = "8"
os.environ["MPLBACKEND"] = "agg"

import pytest
from hypothesis import settings
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="module")
def _small_heap():
    """Hides what earlier test files cached from the collector, or each pass takes a second."""
    gc.collect()
    gc.freeze()


@pytest.fixture
def shell(tmp_path):
    """A real IPython shell with the extension loaded."""
    config = Config({"HistoryManager": {"enabled": False}})
    shell = InteractiveShell.instance(config=config, ipython_dir=str(tmp_path))
    shell.init_sys_modules()
    shell.run_line_magic("load_ext", "arrayviz")
    yield shell
    shell.run_line_magic("unload_ext", "arrayviz")
    shell.reset(new_session=False)
    # The shell puts its own __main__ in place, which multiprocessing cannot start from.
    shell.restore_sys_module_state()

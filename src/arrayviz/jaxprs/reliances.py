"""Every place where arrayviz relies on more than another library promises.

Each has a test that fails when the library changes, and says what a user would then see. None may
be a wrong value, which is why no dependency has an upper bound. The entries marked `PROBED` could
be one, so `units.unitful.probes` checks them on a newer JAX before unitful first runs.
"""

from typing import NamedTuple

PROBED = "unitful refuses to run"


class Reliance(NamedTuple):
    what: str
    # The module, below `arrayviz`.
    where: str
    if_it_changes: str
    # The file below `tests`, and the function in it.
    test: str


RELIANCES = (
    Reliance(
        "jax.numpy checks an argument in a function called _arraylike",
        "units.interop.callers",
        "JAX's own TypeError, without our advice",
        "units/test_interop.py::test_errors_of_jax_say_what_would_work",
    ),
    Reliance(
        "astropy's Quantity constructor calls __array__ itself",
        "units.interop.callers",
        "u.Quantity(q) raises",
        "units/test_quantity.py::test_astropy_round_trips",
    ),
    Reliance(
        "matplotlib's hist converts a list of samples in _reshape_2D",
        "units.interop.callers",
        "hist of several quantities raises",
        "units/test_quantity.py::test_histogram_lines_and_limits",
    ),
    Reliance(
        "astropy's Quantity keeps its unit through _set_unit",
        "units.interop.hooks",
        "plots of quantities raise",
        "units/test_quantity.py::test_plots_label_and_convert",
    ),
    Reliance(
        "astropy's parallax equivalency is a function called parallax_converter",
        "units.dispatch.conversion",
        "that conversion raises",
        "units/test_conversion.py::test_matches_astropy_with_its_derivative",
    ),
    Reliance(
        "NumPy's default for a missing argument is np._NoValue",
        "units.dispatch.by_signature",
        "NumPy functions of quantities raise",
        "units/test_numpy.py::test_behaves_as_astropy",
    ),
    Reliance(
        "jit finds a program's devices in any jaxpr among an equation's parameters",
        "units.range.primitive",
        "shard_map inside av.jit or unitful fails to compile",
        "unitful/test_transformations.py::test_shard_map",
    ),
    Reliance(
        "the names and parameters of JAX's primitives",
        "jaxprs.primitives",
        "unitful refuses the primitive, and in wide arithmetic it has float32's range",
        "unitful/test_rules.py::test_every_public_primitive_is_classified",
    ),
    Reliance(
        "the parameters of jit, scan, shard_map and custom derivatives, and the methods of a trace",
        "jaxprs.compat",
        "unitful, %jaxpr or %firstnan raises",
        "trace/test_program.py::test_every_kind_of_program_displays_and_lowers",
    ),
    Reliance(
        "JAX asks an operand for __jax_array__, and applies every primitive through bind",
        "units.unitful.guard",
        "a constant inside unitful is refused",
        "unitful/test_closures.py::test_closed_over_quantities_are_honoured",
    ),
    Reliance(
        "JAX reads the dtype of a table column that it takes for a plain array",
        "units.unitful.guard",
        PROBED,
        "unitful/test_probes.py::test_every_probe_passes",
    ),
    Reliance(
        "deg2rad, rad2deg, angle, percentile and _interp are jitted functions of those names",
        "units.unitful.control",
        PROBED,
        "unitful/test_probes.py::test_every_probe_passes",
    ),
    Reliance(
        "the names of other functions of JAX's that hold bare thresholds, or mix units on the way",
        "units.unitful.families",
        "unitful refuses the function",
        "unitful/test_invariance.py::test_the_result_is_that_of_bare_si_values",
    ),
    Reliance(
        "the files and functions in which optax, diffrax and equinox put a stand-in value",
        "units.unitful.families",
        "unitful refuses the function",
        "unitful/test_transformations.py::test_lineax_and_optimistix",
    ),
    Reliance(
        "an equation's source_info has the Python stack, and names the casting function",
        "trace.program.walk",
        "%jaxpr shows no source line, or calls a cast implicit",
        "trace/test_program.py::test_roles",
    ),
    Reliance(
        "XLA dumps the module before a pass called spmd-partitioning, and how it writes shardings",
        "trace.program.specs",
        "%jaxpr says that the partition specs are unknown",
        "trace/test_communication.py::test_each_value_has_its_spec_and_the_peak_is_for_one_device",
    ),
    Reliance(
        "the text of compiled HLO: instructions, groups of devices, trip counts and metadata",
        "trace.program.communication",
        "%jaxpr says that the communication is unknown, or shows it with no line",
        "trace/test_communication.py::test_bytes_agree_with_the_compiled_program",
    ),
    Reliance(
        "torch's dispatch modes, operators' schemas, and the numbers of autograd's nodes",
        "trace.torch_watch",
        "%firstnan, %promote or %probe raises on torch, or names no line in a backward pass",
        "trace/test_torch_watch.py::",
    ),
    Reliance(
        "torch.compile's metrics and start callback, and the wording of its guards",
        "trace.recompiles.dynamo",
        "%%recompiles raises on torch, or shows a guard untranslated",
        "trace/test_recompiles_torch.py::",
    ),
    Reliance(
        "the wording of JAX's log of cache misses, and the frames that lead to a compile",
        "trace.recompiles.stack",
        "%%recompiles counts a compile without its reason",
        "trace/test_recompiles.py::test_what_changed",
    ),
    Reliance(
        "jit's parameter inline, which decides whether a Python float is rounded while tracing",
        "jaxprs.unobtrusive",
        "%probe --against misses the error of a rounded constant",
        "trace/test_probe_jax.py::test_the_wider_run_has_constants_as_written",
    ),
    Reliance(
        "the names of torch's operators that return residuals, and how autograd starts from a 1",
        "trace.probe",
        "%probe has rows for values that no line made",
        "trace/test_probe_torch.py::test_rows_have_the_module_and_the_line_forward_and_backward",
    ),
    Reliance(
        "the classes in the style sheet of JupyterLab's HTML export",
        "render.exported",
        "a sanitised export shows tags as text",
        "browser/test_sharing.py::",
    ),
    Reliance(
        "a sparse torch tensor has _indices and _values, and a Dask array _meta",
        "arrays",
        "the card says that the array could not be read",
        "backends/test_torch.py::",
    ),
)

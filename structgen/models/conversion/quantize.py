"""Changes the weight type of a GGUF file with llama.cpp's own quantizer."""

import ctypes
import os
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

from structgen.errors import ModelError
from structgen.isolation import CrashedError, IsolatedProcess
from structgen.models.interaction import Report
from structgen.models.names import WeightType

_ERROR_LEVEL = 4
_A_DAY = 86_400


def quantize(source: Path, target: Path, weight_type: WeightType, report: Report) -> None:
    """Write `source` again as `weight_type`, with all its metadata, reporting the bytes written.

    The quantizer is one long native call, so it runs in a process that Ctrl-C can end.
    """
    with ThreadPoolExecutor(1) as pool, IsolatedProcess() as child:
        call = pool.submit(child.call, _quantize, source, target, weight_type, timeout=_A_DAY)
        while not wait([call], timeout=0.2).done:
            report(target.stat().st_size if target.exists() else 0, None)
    try:
        problem = call.result()
    except CrashedError as error:
        problem = str(error)
    if problem:
        raise ModelError(
            f"llama.cpp cannot make {weight_type} weights from {source}: {problem}.",
            hint=f"Check that the file is whole, and that {target.parent.parent} has room.",
        )


def _quantize(source: Path, target: Path, weight_type: WeightType) -> str | None:
    """Run the quantizer, and return what went wrong, if anything did."""
    import llama_cpp.llama_cpp as lib

    errors = ["it gave no reason"]

    def keep_errors(level: int, text: bytes, _: ctypes.c_void_p) -> None:
        if level == _ERROR_LEVEL:
            errors.append(text.decode(errors="replace").strip().rstrip("."))

    callback = lib.llama_log_callback(keep_errors)
    lib.llama_log_set(callback, ctypes.c_void_p())
    lib.llama_backend_init()
    parameters = lib.llama_model_quantize_default_params()
    parameters.ftype = getattr(lib, f"LLAMA_FTYPE_MOSTLY_{weight_type}")
    parameters.allow_requantize = True
    paths = os.fsencode(source), os.fsencode(target)
    return errors[-1] if lib.llama_model_quantize(*paths, ctypes.pointer(parameters)) else None

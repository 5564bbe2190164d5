"""Exits with 0 if the llama.cpp of this Python's llama-cpp-python runs on this machine.

    python scripts/try_binding.py [gpu]

A wheel for a newer processor dies on an illegal instruction, and one for another C library or CUDA
does not load. This needs nothing else to be installed, so it calls the libraries through ctypes.
"""

import ctypes
import sys
from importlib.util import find_spec
from pathlib import Path

BLOCK_VALUES, BLOCK_BYTES = 32, 34  # One block of Q8_0.


def load(name: str) -> ctypes.CDLL:
    package = find_spec("llama_cpp")
    if not (package and package.origin):
        sys.exit("it has no llama_cpp package")
    suffix = "dylib" if sys.platform == "darwin" else "so"
    try:
        return ctypes.CDLL(str(Path(package.origin).with_name("lib") / f"lib{name}.{suffix}"))
    except OSError as error:
        sys.exit(str(error))


def square_of_ones(llama: ctypes.CDLL) -> float:
    """Multiply a block of ones by itself, with the vector code that weights go through."""
    ones = (ctypes.c_float * BLOCK_VALUES)(*[1.0] * BLOCK_VALUES)
    block, product = ctypes.create_string_buffer(BLOCK_BYTES), ctypes.c_float()
    stride = ctypes.c_size_t(0)
    llama.ggml_cpu_init()
    llama.quantize_row_q8_0(ones, block, ctypes.c_int64(BLOCK_VALUES))
    llama.ggml_vec_dot_q8_0_q8_0(
        BLOCK_VALUES, ctypes.byref(product), stride, block, stride, block, stride, 1
    )
    return product.value


def main() -> None:
    llama = load("llama")
    load("mtmd")  # Images need it.
    llama.llama_backend_init()
    if round(square_of_ones(llama)) != BLOCK_VALUES:
        sys.exit("it computes wrongly")
    llama.llama_supports_gpu_offload.restype = ctypes.c_bool
    if "gpu" in sys.argv[1:] and not llama.llama_supports_gpu_offload():
        sys.exit("it finds no GPU")


if __name__ == "__main__":
    main()

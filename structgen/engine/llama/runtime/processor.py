"""What this build of llama.cpp can do on this processor, and which weights that makes fastest."""

import ctypes
from functools import cache
from pathlib import Path

from structgen.engine.llama.runtime.devices import gpus
from structgen.engine.llama.runtime.native import lib
from structgen.engine.machine import usable_memory

# The instruction sets that matter to speed, by Linux's name and by ggml's.
_INSTRUCTIONS = {
    "avx2": "avx2",
    "avx512f": "avx512",
    "avx512_vnni": "avx512_vnni",
    "avx512_bf16": "avx512_bf16",
    "amx_int8": "amx_int8",
    "asimddp": "dotprod",
    "i8mm": "matmul_int8",
}


@cache
def is_built_with(instructions: str) -> bool | None:
    """Return whether llama.cpp uses an instruction set, by ggml's name, or None if unknown."""
    try:
        return bool(ctypes.CFUNCTYPE(ctypes.c_int)((f"ggml_cpu_has_{instructions}", lib._lib))())
    except AttributeError:  # A build that loads its CPU back end at run time does not link to it.
        return None


def unused_instructions(cpuinfo: Path = Path("/proc/cpuinfo")) -> list[str]:
    """List the instruction sets that the processor has and this build leaves unused."""
    try:
        words = set(cpuinfo.read_text(errors="replace").split())
    except OSError:
        return []
    return [
        own for own, name in _INSTRUCTIONS.items() if own in words and is_built_with(name) is False
    ]


def prefers_bf16_cache() -> bool:
    """Return whether plain attention is faster over a cache in BF16 than over one in F16.

    ggml multiplies F16 keys by the queries one dot product at a time, and BF16 keys as whole
    matrices. It has that kernel for AVX2 and above.
    """
    return bool(is_built_with("avx2"))


def bf16_budget(gpu_layers: int | None) -> int:
    """Return the most bytes that BF16 weights may take in bulk work, or 0 where Q8_0 is faster.

    With AVX-512's bfloat16 instructions, many tokens at once go twice as fast in BF16 as in Q8_0.
    A GPU, ARM and AMX each have fast 8-bit kernels, and gain more from the smaller weights.
    """
    is_faster = is_built_with("avx512_bf16") and not is_built_with("amx_int8")
    uses_gpu = gpu_layers != 0 and bool(gpus())
    return usable_memory() // 3 if is_faster and not uses_gpu else 0

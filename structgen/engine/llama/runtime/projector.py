"""Wraps llama.cpp's multimodal library (mtmd), which turns an image into cells of the cache."""

import ctypes
import io
import logging
import os
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from structgen.documents.document import PageImage
from structgen.engine.llama.runtime import native
from structgen.engine.llama.runtime.context import FIRST_PLACEHOLDER, ImageChunk
from structgen.engine.llama.runtime.native import lib
from structgen.engine.llama.runtime.weights import Weights
from structgen.errors import ModelError, option

try:
    from llama_cpp import mtmd_cpp as mtmd
except (OSError, RuntimeError) as error:
    raise ModelError(
        f"This build of llama-cpp-python cannot take images: {error}.",
        hint="Build it again without -DLLAVA_BUILD=OFF, or read the document by OCR.",
    ) from error

_log = logging.getLogger("structgen")
_placeholders = count(FIRST_PLACEHOLDER)


class Projector:
    """Owns an `mtmd_context`, on the GPU for as long as that works and then on the CPU.

    Close it before its weights. Its chunks stay valid for the next projector.
    """

    def __init__(self, path: Path, weights: Weights, threads: int, *, on_gpu: bool) -> None:
        mtmd.mtmd_helper_log_set(native.log_callback, ctypes.c_void_p())
        self._path, self._weights, self._threads, self._on_gpu = path, weights, threads, on_gpu
        self._handle = self._open()
        native_chunks = mtmd.mtmd_input_chunks_init()
        assert native_chunks
        self._native_chunks = native_chunks
        self._width = lib.llama_model_n_embd_inp(weights.handle)
        self._loaded_image: PageImage | None = None
        self._chunks: WeakValueDictionary[tuple[bytes, int], ImageChunk] = WeakValueDictionary()

    def close(self) -> None:
        with native.call():
            mtmd.mtmd_input_chunks_free(self._native_chunks)
            mtmd.mtmd_free(self._handle)

    def lay_out(self, image: PageImage) -> list[int | ImageChunk]:
        """Return the image's chunks, among the tokens that frame them. No pixel is read."""
        self._split(image, None)
        size = mtmd.mtmd_input_chunks_size(self._native_chunks)
        return [item for index in range(size) for item in self._items(image, index)]

    def decode(
        self, chunk: ImageChunk, context: lib.llama_context_p, slot: int, position: int, batch: int
    ) -> int:
        """Encode a chunk into a slot, and return llama.cpp's status. It may fail part way."""
        if self._loaded_image is not chunk.image:
            self._split(chunk.image, _pixels(chunk.image))
        native_chunk = self._native_chunk(chunk.index)
        if chunk.embeddings is None:
            chunk.embeddings = self._encode(native_chunk, chunk.cells)
        rows = (ctypes.c_float * chunk.embeddings.size).from_address(chunk.embeddings.ctypes.data)
        end, no_callback = ctypes.pointer(lib.llama_pos()), mtmd.mtmd_helper_post_decode_callback()
        status: int = mtmd.mtmd_helper_decode_image_chunk(
            self._handle, context, native_chunk, rows, position, slot, batch, end, no_callback, None
        )
        return status

    def _open(self) -> mtmd.mtmd_context_p:
        parameters = mtmd.mtmd_context_params_default()
        parameters.use_gpu, parameters.n_threads = self._on_gpu, self._threads
        parameters.print_timings = parameters.warmup = False
        path, model = os.fsencode(self._path), self._weights.handle
        with native.call() as call:
            handle: mtmd.mtmd_context_p | None = mtmd.mtmd_init_from_file(path, model, parameters)
        if not handle and self._on_gpu:
            self._on_gpu = False
            return self._open()
        if not handle:
            raise _unusable(self._path, call.reason)
        if not mtmd.mtmd_support_vision(handle):
            mtmd.mtmd_free(handle)
            raise _unusable(self._path, "it is not for images")
        return handle

    def _split(self, image: PageImage, pixels: bytes | None) -> None:
        """Have mtmd split the image into chunks. It gets no text but its own media marker."""
        self._loaded_image = None
        data = ctypes.cast(ctypes.c_char_p(pixels), ctypes.POINTER(ctypes.c_uint8))
        bitmap = mtmd.mtmd_bitmap_init(image.width, image.height, data)
        assert bitmap
        marker = mtmd.mtmd_default_marker()
        text = ctypes.pointer(mtmd.mtmd_input_text(marker, len(marker), False, True))
        bitmaps = (ctypes.c_void_p * 1)(bitmap)
        with native.call() as call:
            status = mtmd.mtmd_tokenize(self._handle, self._native_chunks, text, bitmaps, 1)
            mtmd.mtmd_bitmap_free(bitmap)
        if status:
            raise _failed(call.reason)
        self._loaded_image = image if pixels else None

    def _items(self, image: PageImage, index: int) -> Iterator[int | ImageChunk]:
        native_chunk = self._native_chunk(index)
        cells = mtmd.mtmd_input_chunk_get_n_tokens(native_chunk)
        if mtmd.mtmd_input_chunk_get_type(native_chunk) == mtmd.MTMD_INPUT_CHUNK_TYPE_TEXT:
            tokens = mtmd.mtmd_input_chunk_get_tokens_text(
                native_chunk, ctypes.pointer(ctypes.c_size_t())
            )
            yield from tokens[:cells] if tokens else ()
        else:
            positions = mtmd.mtmd_input_chunk_get_n_pos(native_chunk)
            is_causal = not mtmd.mtmd_decode_use_non_causal(self._handle, native_chunk)
            chunk = ImageChunk(image, index, next(_placeholders), cells, positions, is_causal)
            yield self._chunks.setdefault((image.digest, index), chunk)

    def _encode(self, native_chunk: mtmd.mtmd_input_chunk_p, cells: int) -> NDArray[np.float32]:
        with native.call() as call:
            status = mtmd.mtmd_encode_chunk(self._handle, native_chunk)
        # Metal reports that its memory ran out only in the log.
        if self._on_gpu and (status or call.errors):
            _log.info("The projector failed on the GPU, and moves to the CPU: %s.", call.reason)
            self._on_gpu = False
            failed, self._handle = self._handle, self._open()
            mtmd.mtmd_free(failed)
            return self._encode(native_chunk, cells)
        if status:
            raise _failed(call.reason)
        output = mtmd.mtmd_get_output_embd(self._handle)
        assert output
        embeddings = np.empty((cells, self._width), np.float32)
        ctypes.memmove(embeddings.ctypes.data, output, embeddings.nbytes)
        return embeddings

    def _native_chunk(self, index: int) -> mtmd.mtmd_input_chunk_p:
        native_chunk: mtmd.mtmd_input_chunk_p | None = mtmd.mtmd_input_chunks_get(
            self._native_chunks, index
        )
        assert native_chunk
        return native_chunk


def _pixels(image: PageImage) -> bytes:
    picture = Image.open(io.BytesIO(image.jpeg), formats=["JPEG"]).convert("RGB")
    assert picture.size == (image.width, image.height)  # The library reads that many, unchecked.
    return picture.tobytes()


def _unusable(path: Path, cause: str) -> ModelError:
    return ModelError(
        f"llama.cpp cannot use {path} as this model's projector: {cause}.",
        hint=f"Give {option('mmproj')} the file that was published with the model, or use "
        f"{option('vision=False', '--no-vision')}.",
    )


def _failed(reason: str) -> ModelError:
    return ModelError(
        f"The projector failed on an image: {reason}.",
        hint=f"{option('vision=False', '--no-vision')} reads by OCR instead.",
    )

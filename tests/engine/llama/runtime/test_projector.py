"""Images in the decode loop, against llama.cpp's own way of reading a prompt that has them."""

import ctypes
import io
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from llama_cpp import mtmd_cpp as mtmd
from PIL import Image

from structgen import Constraint
from structgen.engine.llama.decoding.decoder import PromptLookup
from structgen.engine.llama.decoding.hypothesis import Hypothesis
from structgen.engine.llama.decoding.sampler import log_total
from structgen.engine.llama.engine import LlamaEngine
from structgen.engine.llama.runtime import loader, native
from structgen.engine.llama.runtime.context import FIRST_PLACEHOLDER, ContextSize, LlamaContext
from structgen.engine.llama.runtime.devices import BackendDevice
from structgen.engine.llama.runtime.projector import Projector
from structgen.engine.llama.runtime.weights import Weights
from structgen.engine.llama.scheduling.planning import ContextPlanner
from structgen.engine.llama.scheduling.scheduler import Scheduler
from structgen.engine.protocol import (
    EngineSettings,
    FinishReason,
    Message,
    Prompt,
    Ranking,
    Request,
    Sampling,
)
from structgen.errors import ModelError
from tests.engine.llama.scheduling.test_scheduler import CODE, assert_same
from tests.support import seeing
from tests.support.engines import answers, asking, log_error
from tests.support.seeing import noise, projector_of

LEAD, TAIL = "Copy-the-code.\n" * 3, "Which-code?"
LETTER = Constraint.from_regex("[a-z]")


@pytest.fixture(scope="module", params=["qwen3_vl", "qwen35", "gemma3"])
def model(request, tmp_path_factory):
    return getattr(seeing, f"write_{request.param}")(tmp_path_factory.mktemp("seeing") / "m.gguf")


def opened(model, find=None, **settings):
    find = find or (lambda: projector_of(model))
    return closing(LlamaEngine(model, "seeing", EngineSettings(threads=1, **settings), find))


def showing(*images, tail=TAIL, raw=False):
    placed = tuple((len(LEAD), image) for image in images)
    return Prompt((Message("user", LEAD + tail, placed),), len(LEAD), raw=raw)


def plainly(model, requests):
    with opened(model, parallel=1, cache=False) as engine:
        return answers(engine, requests)


def stock_logprobs(model, text, images):
    """After the text, in which the library's marker stands for each image."""
    mtmd.mtmd_helper_log_set(native.log_callback, None)
    with closing(Weights(model)) as weights:
        context = LlamaContext(weights, ContextSize(2048, 1, 1024, 1), 1)
        parameters = mtmd.mtmd_context_params_default()
        parameters.n_threads, parameters.warmup = 1, False
        eyes = mtmd.mtmd_init_from_file(bytes(projector_of(model)), weights.handle, parameters)
        bitmaps = (ctypes.c_void_p * len(images))()
        for index, image in enumerate(images):
            pixels = Image.open(io.BytesIO(image.jpeg)).tobytes()
            data = (ctypes.c_uint8 * len(pixels)).from_buffer_copy(pixels)
            bitmaps[index] = mtmd.mtmd_bitmap_init(image.width, image.height, data)
        chunks = mtmd.mtmd_input_chunks_init()
        whole = mtmd.mtmd_input_text(text.encode(), len(text), False, True)
        assert not mtmd.mtmd_tokenize(eyes, chunks, whole, bitmaps, len(images))
        end = ctypes.pointer(ctypes.c_int32())
        assert not mtmd.mtmd_helper_eval_chunks(eyes, context.handle, chunks, 0, 0, 1024, True, end)
        logits = context._logits(-1)
        for bitmap in bitmaps:
            mtmd.mtmd_bitmap_free(bitmap)
        mtmd.mtmd_input_chunks_free(chunks)
        mtmd.mtmd_free(eyes)
        context.close()
    return logits - log_total(logits)


@pytest.fixture
def calls(monkeypatch):
    """Starts to list the calls of a method."""

    def watch(owner, name):
        made, method = [], getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *given: made.append(given) or method(*given))
        return made

    return watch


def test_the_chances_after_images_are_those_of_the_stock_library(model):
    images = noise(1), noise(2, (320, 288))
    # The library tokenizes each text afresh, to which this vocabulary adds a space.
    prompt = showing(*images, tail=f" {TAIL}", raw=True)
    [answer] = plainly(model, [Request(prompt, LETTER, trace=True)])
    stock = stock_logprobs(model, f"{LEAD}<__media__><__media__>{TAIL}", images)
    candidates = [each for each in answer.steps[0].candidates if each.allowed]
    assert candidates
    for best in candidates:
        assert np.log(best.before) == pytest.approx(stock[ord(best.text)], abs=0.02)


def test_a_batch_of_images_and_texts_gives_the_answers_of_the_plain_loop(model):
    prompts = [showing(noise(n % 3), *[noise(9)] * (n % 2)) for n in range(6)]
    requests = [Request(prompt, CODE) for prompt in (*prompts, asking(TAIL, LEAD), *prompts[:2])]
    with opened(model, parallel=4) as engine:
        found = answers(engine, requests)
    assert_same(found, plainly(model, requests))
    assert len({answer.steps for answer in found[:3]}) == 3


@pytest.mark.parametrize(
    "search",
    [
        {"constraint": CODE, "sampling": Sampling(beams=3)},
        {"constraint": Constraint.from_choices(["tea", "tea cake", "jam"]), "ranking": Ranking()},
    ],
    ids=["beams", "ranking"],
)
def test_a_search_over_several_slots_encodes_its_image_once(model, calls, search):
    encoded = calls(Projector, "_encode")
    request = Request(showing(noise(1)), **search)
    with opened(model) as engine:
        found = answers(engine, [request, request])
    assert len(encoded) == 1
    assert found[0].finish_reason is FinishReason.COMPLETE
    assert_same(found, plainly(model, [request]) * 2)


def test_a_retry_is_answered_as_if_afresh_without_encoding_again(model, calls):
    first = Request(showing(noise(1)), CODE)
    turns = (*first.prompt.messages, Message("assistant", "code:no"), Message("user", "Again."))
    retry = replace(first, prompt=replace(first.prompt, messages=turns))
    expected, encoded = plainly(model, [retry]), calls(Projector, "_encode")
    with opened(model) as engine:
        answers(engine, [first])
        assert_same(answers(engine, [retry]), expected)
    assert len(encoded) == 1


def test_a_cache_that_fills_in_the_middle_of_an_image_loses_nothing(model, calls, monkeypatch):
    request = Request(showing(noise(1, (400, 400)), noise(2)), CODE, Sampling(max_tokens=16))
    expected, overflows = plainly(model, [request]), calls(Scheduler, "_make_room")
    monkeypatch.setattr(ContextPlanner, "own_cells", lambda planner, group: 420)
    assert_same(plainly(model, [request]), expected)
    assert overflows


def test_a_draft_stops_short_of_an_image(cuttable, vocabulary_of):
    drafter, hypothesis = (
        PromptLookup(),
        Hypothesis(Request(asking("")), vocabulary_of(cuttable), None, 99),
    )
    drafter.price = 0.0
    assert drafter.propose([*b"abc", FIRST_PLACEHOLDER, *b"ab"], hypothesis).tokens == [*b"c"]


def test_a_text_that_spells_the_marker_stays_text(model):
    with opened(model) as engine:
        spelt = engine.count_tokens(showing(noise(1), tail="<__media__>\ud802"))
        assert spelt == engine.count_tokens(showing(noise(1), tail="x" * len("<__media__>?")))


def test_an_image_counts_against_the_context(model):
    with opened(model, ctx_size=200) as engine:
        [answer] = answers(engine, [Request(showing(noise(1, (400, 400))), CODE)])
    assert answer.finish_reason is FinishReason.TOO_LONG
    assert answer.prompt_tokens > 400


def test_a_text_does_not_look_for_the_projector(hybrid):
    with opened(hybrid, lambda: pytest.fail("It looked.")) as engine:
        assert (
            answers(engine, [Request(asking(TAIL), CODE)])[0].finish_reason is FinishReason.COMPLETE
        )


def test_the_projector_of_another_model_is_refused(tiny, tmp_path):
    model = seeing.write_gemma3(tmp_path / "other.gguf")
    with opened(tiny, lambda: projector_of(model)) as engine:
        with pytest.raises(ModelError, match="mismatch between text model"):
            engine.submit(Request(showing(noise(1))))
        assert engine.count_tokens(asking(TAIL))


@pytest.mark.parametrize("fails", ["to load", "to encode", "as Metal does"])
def test_a_projector_that_fails_on_the_gpu_moves_to_the_cpu(tmp_path, monkeypatch, fails):
    model, request = seeing.write_qwen3_vl(tmp_path / "m.gguf"), Request(showing(noise(1)), CODE)
    expected, on_gpu = plainly(model, [request]), []
    load, encode = mtmd.mtmd_init_from_file, mtmd.mtmd_encode_chunk

    def loading(path, weights, parameters):
        on_gpu.append(parameters.use_gpu)
        return None if on_gpu[-1] and fails == "to load" else load(path, weights, parameters)

    def encoding(*arguments):
        if not on_gpu[-1]:
            return encode(*arguments)
        log_error("error: Insufficient Memory")
        return fails == "to encode"

    monkeypatch.setattr(
        loader, "gpus", lambda: [BackendDevice("MTL0", "", "GPU", 8 << 30, 8 << 30)]
    )
    monkeypatch.setattr(mtmd, "mtmd_init_from_file", loading)
    monkeypatch.setattr(mtmd, "mtmd_encode_chunk", encoding)
    assert_same(plainly(model, [request]), expected)
    assert on_gpu == [True, False]

import base64
import io

import llama_cpp
import pytest
from huggingface_hub import hf_hub_download
from llama_cpp.llama_chat_format import MTMDChatHandler
from PIL import Image, ImageDraw
from tokenizers import Tokenizer

from structgen.models.names import ALIASES
from structgen.models.resolve import projector, resolve
from tests.support.checkpoint import CORPUS

ONE_THREAD = {"verbose": False, "n_threads": 1, "n_threads_batch": 1}


@pytest.fixture(scope="module")
def model(tiny):
    return llama_cpp.Llama(str(tiny), **ONE_THREAD)


def test_tiny_gives_the_token_ids_of_its_publishers_tokenizer(model):
    original = Tokenizer.from_file(hf_hub_download(ALIASES["tiny"], "tokenizer.json"))
    for text in [*CORPUS, "<|im_start|>user\nx  12 日本語 🙂<|im_end|>\n"]:
        assert model.tokenize(text.encode(), special=True) == original.encode(text).ids


def test_tiny_knows_how_a_text_goes_on(model):
    completion = model("Monday, Tuesday, Wednesday,", max_tokens=4, temperature=0)
    assert completion["choices"][0]["text"] == " Thursday, Friday,"


def test_tiny_vision_reads_a_word_through_its_projector():
    image, png = Image.new("RGB", (512, 64), "white"), io.BytesIO()
    ImageDraw.Draw(image).text((20, 8), "WALNUT", "black", font_size=40)
    image.save(png, "PNG")
    url = "data:image/png;base64," + base64.b64encode(png.getvalue()).decode()
    file = resolve("tiny-vision", offline=False)
    sight = MTMDChatHandler(str(projector(file, offline=True)), verbose=False)
    model = llama_cpp.Llama(str(file.path), chat_handler=sight, n_ctx=1024, **ONE_THREAD)
    question = [
        {"type": "image_url", "image_url": {"url": url}},
        {"type": "text", "text": "Which word is written here?"},
    ]
    reply = model.create_chat_completion(
        [{"role": "user", "content": question}], max_tokens=16, temperature=0
    )
    assert "WALNUT" in reply["choices"][0]["message"]["content"].upper()

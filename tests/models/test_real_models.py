import llama_cpp
import pytest
from huggingface_hub import hf_hub_download
from PIL import Image, ImageDraw
from tokenizers import Tokenizer

from structgen.models.names import ALIASES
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


def test_tiny_vision_reads_a_word_through_its_projector(cli, tmp_path):
    image = Image.new("RGB", (512, 128), "white")
    ImageDraw.Draw(image).text((120, 30), "WALNUT", "black", font_size=60)
    image.save(tmp_path / "word.png")
    seeing = ("--model", "tiny-vision", "--ocr", "off", "--input", tmp_path / "word.png")
    result = cli("Which word is written here?", "--regex", "[A-Za-z]{6}", *seeing)
    assert (result.returncode, result.stdout.upper()) == (0, "WALNUT\n"), result.stderr

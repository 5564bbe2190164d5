"""An OpenAI-compatible server on loopback, with the habits of vLLM, OpenAI or a plainer one."""

import json
import random
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from structgen import Constraint
from structgen.compiler.gbnf.sample import sentence

GREETING = "Say hello."
OPENAI_FIELDS = {
    *("model", "messages", "max_tokens", "max_completion_tokens", "temperature", "top_p", "seed"),
    *("logit_bias", "logprobs", "top_logprobs", "stream", "stream_options", "response_format"),
}


@dataclass
class Text:
    """An answer. With no `finish`, the stream breaks off."""

    content: str
    finish: str | None = "stop"
    reasoning: str = ""


@dataclass
class Raw:
    status: int
    body: object = ""
    headers: dict = field(default_factory=dict)


def error(status, message, **headers):
    return Raw(status, {"error": {"message": message}}, headers)


def last_words(body):
    return body["messages"][-1]["content"] if "messages" in body else body["prompt"]


class MockServer:
    """`kind` says which constraint it obeys; it ignores the others, as real servers do.

    `script` is what it gives in turn for all but greetings: a Text, a Raw, a string, or a function
    of the request's body that returns one. The last is given again and again. `gate` sees every
    completion first, and may return a reply in its place. A prompt is cut silently to `window`
    tokens, as by Ollama. `program` adds the endpoint at which Ollama or LM Studio tells that size.
    """

    def __init__(
        self,
        kind,
        *script,
        gate=None,
        models=("served",),
        context=None,
        logprobs=True,
        window=None,
        program=None,
    ):
        self.window, self.program = window, program
        self.kind, self.script, self.gate = kind, list(script), gate
        self.models, self.context, self.logprobs = models, context, logprobs
        self.seen = []
        self.released = threading.Event()
        self.is_hung = False
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.mock = self
        self._http.handle_error = lambda *request: None  # A client may hang up.
        self.url = f"http://127.0.0.1:{self._http.server_port}/v1"
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()

    @property
    def completions(self):
        return [body for path, _, body in self.seen if "completions" in path]

    @property
    def asked(self):
        """The requests that were neither a canary nor a check for life."""
        return [body for body in self.completions if last_words(body) != GREETING]

    def tokens_read(self, body):
        """A word is a token, and so is a turn. Earlier messages are dropped first."""
        texts = [each["content"] for each in body.get("messages", ())] or [body["prompt"]]
        counts = [len(str(text).split()) + 1 for text in texts]
        while self.window and len(counts) > 1 and sum(counts) > self.window:
            del counts[0]
        return min(sum(counts), self.window or sum(counts))

    def close(self):
        self.released.set()
        self._http.shutdown()
        self._http.server_close()

    def reply(self, path, body):
        if self.is_hung:
            self.released.wait()
        if path.partition("?")[0] == "/v1/models":
            listed = [{"id": name, "max_model_len": self.context} for name in self.models]
            return Raw(200, {"object": "list", "data": listed})
        loaded = self.models if self.completions else ()
        if (path, self.program) == ("/api/ps", "Ollama"):
            listed = [{"name": f"{name}:latest", "context_length": self.window} for name in loaded]
            return Raw(200, {"models": listed})
        if (path, self.program) == ("/api/v0/models", "LM Studio"):
            listed = [{"id": name, "loaded_context_length": self.window} for name in loaded]
            return Raw(200, {"data": listed})
        if path == "/tokenize" and self.kind.startswith("vllm"):
            words = last_words(body).split()
            return Raw(200, {"count": len(words), "tokens": [len(word) for word in words]})
        if not path.startswith(("/v1/chat/completions", "/v1/completions")):
            return Raw(404, {"detail": "Not Found"})
        return (self.gate and self.gate(body)) or self._completion(body)

    def _completion(self, body):
        if self.kind == "openai" and (unknown := sorted(set(body) - OPENAI_FIELDS)):
            return error(400, f"Unrecognized request argument supplied: {unknown[0]}")
        if self.script and last_words(body) != GREETING:
            step = self.script.pop(0) if len(self.script) > 1 else self.script[0]
            return step(body) if callable(step) else step
        obeyed = self._obeyed(body)
        return sentence(obeyed.rules, random.Random(0)) if obeyed else "Hello there!"

    def _obeyed(self, body):
        guided = {name.removeprefix("guided_"): body[name] for name in body if "guided_" in name}
        described = body.get("response_format", {}).get("json_schema")
        given = {
            "vllm": body.get("structured_outputs"),
            "vllm-guided": guided,
            "openai": described and {"json": described["schema"]},
        }.get(self.kind)
        if not given:
            return None
        [(name, value)] = given.items()
        makers = {"json": "schema", "regex": "regex", "choice": "choices", "grammar": "gbnf"}
        return getattr(Constraint, f"from_{makers[name]}")(value)


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self._serve(None)

    def do_POST(self):
        self._serve(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))

    def log_message(self, *arguments):
        pass

    def _serve(self, body):
        mock = self.server.mock
        mock.seen.append((self.path, self.headers, body))
        reply = mock.reply(self.path, body)
        reply = Text(reply) if isinstance(reply, str) else reply
        if isinstance(reply, Text):
            reply = _streamed(reply, body, mock) if body.get("stream") else _whole(reply)
        self.send_response(reply.status)
        for name, value in {"Content-Type": "application/json", **reply.headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        text = reply.body if isinstance(reply.body, str) else json.dumps(reply.body)
        self.wfile.write(text.encode())


def _whole(text):
    return Raw(
        200, {"choices": [{"message": {"content": text.content}, "finish_reason": text.finish}]}
    )


def _streamed(text, body, mock):
    """A token is four characters, and one with a digit in it is doubtful."""
    tokens = [text.content[at : at + 4] for at in range(0, len(text.content), 4)]
    choices = [{"delta": {"role": "assistant", "reasoning_content": text.reasoning}}]
    for token in tokens:
        logprob = -2.0 if any(map(str.isdigit, token)) else -0.01
        if "prompt" in body:
            choice, chances = {"text": token}, {"tokens": [token], "token_logprobs": [logprob]}
        else:
            entry = {"token": token, "logprob": logprob, "bytes": list(token.encode())}
            choice, chances = {"delta": {"content": token}}, {"content": [entry]}
        choices.append({**choice, "logprobs": chances if mock.logprobs else None})
    events = [{"choices": [choice]} for choice in choices]
    if text.finish:
        usage = {"prompt_tokens": mock.tokens_read(body), "completion_tokens": len(tokens)}
        events.append({"choices": [{"delta": {}, "finish_reason": text.finish}]})
        events.append({"choices": [], "usage": usage})
    lines = [json.dumps(event, ensure_ascii=False) for event in events]
    stream = "".join(f"data: {line}\r\n\r\n" for line in lines + ["[DONE]"] * bool(text.finish))
    return Raw(200, f": ping\n\n{stream}", {"Content-Type": "text/event-stream"})

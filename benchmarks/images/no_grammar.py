"""The structgen command with the grammar taken away: the same prompt, and then `repair`."""

from dataclasses import replace

from structgen.cli.main import main
from structgen.engine.llama import engine
from structgen.engine.protocol import Request


class Unconstrained(engine.LlamaEngine):
    controls_decoding = False

    def submit(self, request: Request, *, follow_up: bool = False) -> int:
        return super().submit(replace(request, constraint=None), follow_up=follow_up)


if __name__ == "__main__":
    engine.LlamaEngine = Unconstrained  # type: ignore[misc]
    main()

"""`batch --ray`: the model that the options name, on the workers of a Ray cluster."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from structgen.cli.display import console
from structgen.cli.options.groups import Panel
from structgen.cli.options.model import ModelOptions
from structgen.errors import UsageError

if TYPE_CHECKING:
    from structgen.api.model import Model
    from structgen.batch.ray.cluster import Cluster

_elsewhere = Panel("Elsewhere")


@dataclass(frozen=True)
class ClusterOptions:
    ray: Annotated[
        str | None,
        _elsewhere(
            "--ray",
            "Spread the batch over a Ray cluster; `local` starts one. "
            "--threads and --parallel are then each worker's.",
            metavar="ADDRESS",
        ),
    ] = None
    ray_workers: Annotated[
        int | None,
        _elsewhere("--ray-workers", "Else as many as the cluster has room for.", min=1, max=4096),
    ] = None

    def check(self, models: ModelOptions) -> None:
        if self.ray is None:
            if self.ray_workers:
                raise UsageError("--ray-workers needs --ray.")
            return
        from structgen.batch.ray.connection import check_usable

        if models.server is not None:
            raise UsageError("--ray and --server cannot be used together.", hint="Give one.")
        check_usable(self.ray)

    def open(
        self, models: ModelOptions, name: str | None, parallel: int | None, *, has_images: bool
    ) -> AbstractContextManager["Cluster"]:
        """The model is found, or fetched, on this machine. `name` is as for `ModelOptions.load`."""
        from structgen.batch.ray.cluster import open_cluster
        from structgen.batch.ray.connection import ResourceRequest
        from structgen.cli.display.interaction import TerminalInteraction
        from structgen.models.names import parts_of
        from structgen.models.resolve import checked_projector, projector, resolve

        assert self.ray
        ui = TerminalInteraction()
        found = resolve(models.asked_for or name, offline=models.offline, ui=ui)
        mmproj = models.mmproj and checked_projector(models.mmproj)
        if has_images and not mmproj:
            mmproj = projector(found, offline=models.offline, ui=ui)
        parts = map(found.path.with_name, parts_of(found.path.name))
        files = [path.absolute() for path in (*parts, mmproj) if path]
        wishes = ResourceRequest(
            self.ray_workers, models.threads, parallel, models.gpu_layers != "0"
        )
        load = partial(_load_on_a_node, replace(models, mmproj=mmproj), parallel)
        return open_cluster(self.ray, wishes, found.name, files, load, console.notice)


def _load_on_a_node(
    models: ModelOptions, parallel: int | None, files: Sequence[Path], threads: int
) -> "Model":
    model, mmproj = str(files[0]), models.mmproj and files[-1]
    return replace(models, model=model, mmproj=mmproj, threads=threads).load(parallel=parallel)

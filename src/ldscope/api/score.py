"""`score`: from a panel to a store."""

import logging
from contextlib import nullcontext
from typing import Literal, Unpack, overload

from ldscope.api.display import Shown
from ldscope.api.opened_store import Store
from ldscope.api.score_options import DEFAULTS, ScoreOptions, score_settings
from ldscope.api.staging import staging
from ldscope.api.temporary import temporary_path
from ldscope.api.threads import thread_count
from ldscope.api.verb import verb
from ldscope.cluster.client import connect
from ldscope.errors import InputError
from ldscope.formats.files import PathLike, user_path
from ldscope.formats.genotypes.array import Genotypes
from ldscope.scoring import forecast
from ldscope.scoring.cost import Share
from ldscope.scoring.device import find_device
from ldscope.scoring.run import score_panel, score_share
from ldscope.store.reference import resolve

log = logging.getLogger(__name__)
Panel = PathLike | Genotypes


class Forecast(Shown, forecast.Forecast):
    """What `score` would take on this machine, for the whole store. Sizes are in bytes."""

    def _heading(self) -> str:
        sizes = f"{self.peak_memory / 1e9:.3g} GB of memory, {self.disk / 1e9:.3g} GB of disk"
        return f"{self.wall_seconds:,.1f} s, {sizes}"

    def _text(self) -> str:
        return forecast.Forecast.__str__(self)


@overload
def score(
    panel: Panel,
    out: PathLike | None = None,
    *,
    dry_run: Literal[False] = False,
    shard: None = None,
    **options: Unpack[ScoreOptions],
) -> Store: ...
@overload
def score(
    panel: Panel,
    out: PathLike | None = None,
    *,
    dry_run: Literal[True],
    shard: str | None = None,
    **options: Unpack[ScoreOptions],
) -> Forecast: ...
@overload
def score(
    panel: Panel,
    out: PathLike,
    *,
    dry_run: Literal[False] = False,
    shard: str,
    **options: Unpack[ScoreOptions],
) -> None: ...
@verb(ScoreOptions, DEFAULTS)
def score(
    panel: Panel,
    out: PathLike | None = None,
    *,
    dry_run: bool = False,
    shard: str | None = None,
    **options: Unpack[ScoreOptions],
) -> Store | Forecast | None:
    """Compute a panel's LD, directional LD and interaction scores, and store them.

    In any path, `@` stands for the chromosome. Repeating a call computes only what is missing.

    Args:
        panel: A `.bed`, `.pgen`, `.vcf.gz`, `.bcf` or `.bgen` file, a folder of PolyFun's LD, or
            an array in `Genotypes`.
        out: The folder for the store. With None, a temporary one that lasts until Python exits.
        dry_run: Make no store, and return a `Forecast` of time, memory and disk.
        shard: "I/N", to compute only the share of job I of N and return None. One more call
            without it finishes the store.
    """
    share = None if shard is None else Share.parse(str(shard))
    scheduler, threads = options.get("scheduler"), thread_count(options.get("threads"))
    is_spread = share is not None or scheduler is not None
    if share and scheduler is not None:
        raise InputError("--shard and --scheduler both share out the work. Give one.")
    if is_spread and out is None and not dry_run:
        raise InputError("Work that is shared out needs --out, a folder that every job can see.")
    with staging(None if dry_run else out) as stage:
        settings = score_settings(options, stage)
        if scheduler is None:  # else the workers need the device, and this machine does not
            find_device(settings.device)
        source = resolve(stage.panel(panel, threads), "panel")
        if dry_run:
            if is_spread:
                log.warning("The forecast is for the whole store on this machine, not for one job.")
            return Forecast(**vars(forecast.forecast(source, settings, threads)))
        folder = temporary_path("scores") if out is None else user_path(out)
        if scheduler is None and not folder.exists():
            forecast.check_budget_early(source, settings)
        if share:
            score_share(source, folder, settings, share, threads)
            return None
        with nullcontext() if scheduler is None else connect(scheduler) as client:
            return Store._of(score_panel(source, folder, settings, threads, client=client))

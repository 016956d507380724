"""Watching the first call of a model that was not calibrated, for weights that pass the tiles."""

from contextlib import ExitStack
from typing import Any

from torch import nn

from crossbar.torch.bypasses import BypassWatch
from crossbar.torch.modules import layers, uncompiled
from crossbar.torch.tiles import refuse_transforms


class FirstCall:
    """Hooks that enter a `BypassWatch` for that call."""

    def __init__(self, model: nn.Module) -> None:
        self._is_over = False
        self._watch: BypassWatch | None = None
        self._exit = ExitStack()
        model.register_forward_pre_hook(self.before, prepend=True)
        model.register_forward_hook(self.after, always_call=True)

    @uncompiled
    def before(self, model: nn.Module, args: tuple[Any, ...]) -> None:
        refuse_transforms()
        # DataParallel's replicas list no parameters, and run in several threads at once.
        if self._is_over or self._watch or getattr(model, "_is_replica", False):
            return
        tiles = [layer.tiles for layer in layers(model).values()]
        if not any(each.recipe.ranges or each.observer for each in tiles):
            self._watch = BypassWatch(model)
            self._exit.enter_context(self._watch)

    @uncompiled
    def after(self, model: nn.Module, args: tuple[Any, ...], outputs: Any) -> None:
        watch = self._watch
        if watch is None:
            return
        self._watch = None
        self._exit.close()
        if outputs is not None:  # or else the call has failed
            self._is_over = True
            watch.report(model)

"""Finding the weights that a model's own code multiplies by, without going through any tiles."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any
from warnings import warn

from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from torch.utils.weak import WeakTensorKeyDictionary

from crossbar.torch.modules import layers, uncompiled

BYPASSES = "crossbar_bypasses"
"""The attribute of a converted model that holds its known `Bypasses`."""
Bypasses = dict[str, str]
"""By the name of a weight or a layer, how it passes the tiles by."""

OWN_CODE = "used by code that cannot be converted"
QUANTIZED = "quantized already"
NEVER_CALLED = "converted, but never called"

_PRODUCTS = frozenset(
    {"linear", "bilinear", "matmul", "__matmul__", "__rmatmul__", "einsum", "tensordot", "inner"}
    | {"mm", "bmm", "mv", "addmm", "addmv", "baddbmm", "grouped_mm", "_grouped_mm"}
    | {f"{kind}{rank}d" for kind in ("conv", "conv_transpose") for rank in (1, 2, 3)}
)
_LIKE_ANOTHER = frozenset({"to", "type_as", "expand_as", "view_as", "reshape_as"})
"""They take only a type or a shape from their second tensor."""
_UNREGISTERED = "(a parameter that the model has not registered)"


def is_a_matrix(weight: Tensor) -> bool:
    return sum(length > 1 for length in weight.shape) > 1


class BypassWatch(TorchFunctionMode):
    """Sees every product that a model works out while this is entered.

    A tensor that is computed from weights alone, such as their norm, counts as those weights.
    """

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self._tiles = {name: layer.tiles for name, layer in layers(model).items()}
        # For each weight, and each tensor that came of weights alone, the matrices behind it.
        self._registered = {
            id(weight): (name,) if is_a_matrix(weight) else ()
            for name, weight in chain(model.named_parameters(), model.named_buffers())
        }
        self._computed = WeakTensorKeyDictionary()
        self._found: Bypasses = {}

    @uncompiled
    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: Any,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        kwargs = kwargs or {}
        result = func(*args, **kwargs)
        results = list(_tensors([result]))
        if not results or any(tiles.is_reading for tiles in self._tiles.values()):
            return result
        name = getattr(func, "__name__", "")
        operands = list(_tensors(args[:1] if name in _LIKE_ANOTHER else [*args, *kwargs.values()]))
        sources = [self._matrices_behind(operand) for operand in operands]
        if operands and None not in sources:
            behind = tuple(dict.fromkeys(each for some in sources for each in some or ()))
            for each in results:
                self._computed[each] = behind
            return result
        if name in _PRODUCTS:
            for operand, some in zip(operands, sources, strict=True):
                if some and is_a_matrix(operand):
                    self._found |= dict.fromkeys(some, OWN_CODE)
        for each in results:  # as one may have been changed in place
            self._computed.pop(each, None)
        return result

    def _matrices_behind(self, tensor: Tensor) -> tuple[str, ...] | None:
        """The names of the matrices that a tensor came of. None if more than weights went in."""
        if tensor in self._computed:
            return tuple(self._computed[tensor])
        weight = tensor if tensor._base is None else tensor._base  # as of a transpose
        if id(weight) in self._registered:
            return self._registered[id(weight)]
        if isinstance(weight, nn.Parameter):
            return (_UNREGISTERED,) if is_a_matrix(weight) else ()
        return None

    def report(self, model: nn.Module) -> None:
        """Keep with the model what was seen, and warn of what it had not shown before."""
        known: Bypasses = vars(model).get(BYPASSES, {})
        found = {name: reason for name, reason in known.items() if reason != NEVER_CALLED}
        found |= self._found
        for name, tiles in self._tiles.items():
            if not (tiles.was_read or tiles.recipe.is_digital):
                found[name] = NEVER_CALLED
        vars(model)[BYPASSES] = found
        warn_of({name: reason for name, reason in found.items() if name not in known})


def warn_of(bypasses: Bypasses) -> None:
    for reason in dict.fromkeys(bypasses.values()):
        names = ", ".join(name for name in bypasses if bypasses[name] == reason)
        warn(f"these weights count as digital, as they are {reason}: {names}", stacklevel=3)


def _tensors(values: Sequence[Any]) -> Iterator[Tensor]:
    for value in values:
        if isinstance(value, Tensor):
            yield value
        elif isinstance(value, list | tuple):
            yield from _tensors(value)

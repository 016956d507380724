"""Converting a model, and saying what became of each of its weights."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from torch import Tensor, nn
from torch.nn.utils import parametrize

from crossbar.errors import InputError
from crossbar.hardware.spec import Hardware
from crossbar.studies.models import SUBJECT
from crossbar.torch import attention, convolutions, recurrent
from crossbar.torch.bypasses import (
    BYPASSES,
    NEVER_CALLED,
    OWN_CODE,
    QUANTIZED,
    is_a_matrix,
    warn_of,
)
from crossbar.torch.digital_weights import watch_digital_weights
from crossbar.torch.first_call import FirstCall
from crossbar.torch.isolation import snapshot
from crossbar.torch.life import Model, calibrate, checked_hardware, checked_seed
from crossbar.torch.modules import (
    AnalogLinear,
    AnalogModule,
    AnalogTransposedLinear,
    layers,
    modules_on_tiles,
)
from crossbar.torch.recipe import Recipe
from crossbar.torch.subject import TorchSubject
from crossbar.torch.tiles import Tiles

_ANALOG: dict[type[nn.Module], type[AnalogModule]] = {
    nn.Linear: AnalogLinear,
    nn.Conv1d: convolutions.AnalogConv1d,
    nn.Conv2d: convolutions.AnalogConv2d,
    nn.Conv3d: convolutions.AnalogConv3d,
    nn.ConvTranspose1d: convolutions.AnalogConvTranspose1d,
    nn.ConvTranspose2d: convolutions.AnalogConvTranspose2d,
    nn.ConvTranspose3d: convolutions.AnalogConvTranspose3d,
    nn.RNN: recurrent.AnalogRNN,
    nn.LSTM: recurrent.AnalogLSTM,
    nn.GRU: recurrent.AnalogGRU,
    nn.RNNCell: recurrent.AnalogRNNCell,
    nn.LSTMCell: recurrent.AnalogLSTMCell,
    nn.GRUCell: recurrent.AnalogGRUCell,
    nn.MultiheadAttention: attention.AnalogMultiheadAttention,
}
_LOOK_UPS = (nn.Embedding, nn.EmbeddingBag)
_NORMALISATIONS = (nn.LayerNorm, nn.RMSNorm)
_DIFFER_IN_TRAINING = (nn.modules.batchnorm._NormBase, nn.modules.dropout._DropoutNd)
_HARMLESS = ("reset_parameters", "extra_repr")
"""What a subclass may define without changing what it computes."""
_ROOT = "model"
"""The name of a layer that is the whole model."""
_COMPILED = "_orig_mod"
"""What `torch.compile` adds to a module's path. A name picks a layer's draws and its settings."""


def convert(
    model: Model,
    hardware: Hardware | str = "ideal",
    *,
    calibration: Any = None,
    seed: int = 0,
    fresh_errors: bool = False,
) -> Model:
    """A copy of the model whose linear, convolution, recurrent and attention layers are on tiles.

    Everything else runs as it did. `summary` lists both, and any matrix that had to stay digital
    gets a warning.

    Args:
        calibration: typical inputs, which set the ranges: one batch, or an iterable of them such as
            a `DataLoader`. Without them, the ranges follow the inputs that the model is given.
        seed: draws the chips.
        fresh_errors: in training mode, run each forward pass on other chips.

    Example:
        >>> model = torch.nn.Sequential(torch.nn.Linear(4, 3), torch.nn.ReLU())
        >>> x = torch.ones(2, 4)
        >>> torch.allclose(crossbar.torch.convert(model)(x), model(x), atol=1e-6)
        True
    """
    if not isinstance(model, nn.Module):
        raise InputError(f"a {type(model).__name__} is not a torch.nn.Module")
    if any(isinstance(module, AnalogModule) for module in model.modules()):
        raise InputError("this model has been converted already; see reprogram")
    if any(map(nn.parameter.is_lazy, model.parameters())):
        raise InputError("this model has lazy modules; run it once before converting it")
    analog = snapshot(model)
    by_name = {}
    for path, module in list(analog.named_modules()):
        if isinstance(module, nn.TransformerEncoder):
            module.use_nested_tensor = False  # which only PyTorch's own kernels take
        if isinstance(module, nn.TransformerEncoderLayer):
            # This turns off its fused kernel, which would take the weights and pass the tiles by.
            module.activation_relu_or_gelu = 0
        if converted := _converted(module):
            keys = converted.matrix_keys()
            path = ".".join(part for part in path.split(".") if part != _COMPILED)
            for key in keys:
                name = f"{path}.{key}".lstrip(".") if len(keys) > 1 else path or _ROOT
                by_name[name] = (converted, key)
    if not by_name:
        raise InputError("the model has no linear, convolution, recurrent or attention layer")

    spec = checked_hardware(hardware, list(by_name))
    training_moves_inputs = any(isinstance(each, _DIFFER_IN_TRAINING) for each in analog.modules())
    peers = []
    for name, (module, key) in by_name.items():
        outputs, inputs = module.present_matrix(key).weight.shape
        tiles = Tiles(Recipe(name, spec, checked_seed(seed)), (outputs, inputs), fresh_errors)
        peers.append(tiles)
        tiles.peers = peers
        tiles.training_moves_inputs = training_moves_inputs
        module.tiles[key] = tiles.train(module.training)
    FirstCall(analog)
    watch_digital_weights(analog, peers[0])
    bypasses = {
        name: why for name, why in _other_parameters(analog) if why in (OWN_CODE, QUANTIZED)
    }
    vars(analog).update({SUBJECT: TorchSubject, BYPASSES: bypasses})
    warn_of(bypasses)
    return analog if calibration is None else calibrate(analog, calibration)


def _converted(module: nn.Module) -> AnalogModule | None:
    """The module with its analog class and no tiles yet; None if it has no such class."""
    kind = parametrize.type_before_parametrizations(module)
    analog_class = _analog_class(kind)
    if analog_class is None or "forward" in vars(module):
        return None
    if parametrize.is_parametrized(module):
        analog_class = _parametrized_class(analog_class, module)
        module.register_load_state_dict_pre_hook(_take_plain_weights)
    module.__class__ = analog_class
    assert isinstance(module, AnalogModule)
    module.tiles = nn.ModuleDict().train(module.training)
    return module


def _analog_class(kind: type[nn.Module]) -> type[AnalogModule] | None:
    """A subclass is converted only if it computes just what its parent does."""
    if (kind.__module__, kind.__name__) == ("transformers.pytorch_utils", "Conv1D"):
        return AnalogTransposedLinear
    for plain, analog in _ANALOG.items():
        if issubclass(kind, plain):
            own_classes = kind.__mro__[: kind.__mro__.index(plain)]
            own_names = {name for each in own_classes for name in vars(each)}
            changes_nothing = all(name.startswith("__") or name in _HARMLESS for name in own_names)
            return analog if changes_nothing and "__call__" not in own_names else None
    return None


def _parametrized_class(analog_class: type[AnalogModule], module: nn.Module) -> type[AnalogModule]:
    """A subclass with a property for each parametrized tensor, as PyTorch makes one.

    PyTorch's own class is shared with the user's model, and refuses to go to a study's workers.
    """
    assert isinstance(module.parametrizations, nn.ModuleDict)
    properties = {
        name: property(partial(_parametrized, name), partial(_assign_parametrized, name))
        for name in module.parametrizations
    }
    return type(f"Parametrized{analog_class.__name__}", (analog_class,), properties)


def _parametrized(name: str, module: Any) -> Any:
    return module.parametrizations[name]()


def _assign_parametrized(name: str, module: Any, value: Tensor) -> None:
    module.parametrizations[name].right_inverse(value)


def _take_plain_weights(module: Any, state: dict[str, Any], prefix: str, *_: Any) -> None:
    """Before a load. Format 2 saved a parametrized weight as a plain one, which it then stays."""
    names = list(module.parametrizations) if parametrize.is_parametrized(module) else []
    has_tiles = any(key.startswith(f"{prefix}tiles.") for key in state)
    if not (has_tiles and names and all(prefix + name in state for name in names)):
        return
    values = {name: getattr(module, name) for name in names}
    is_trained = any(each.requires_grad for each in module.parametrizations.parameters())
    del module.parametrizations
    module.__class__ = type(module).__bases__[0]
    for name, value in values.items():
        module.register_parameter(name, nn.Parameter(value.detach().clone(), is_trained))


@dataclass(frozen=True)
class Summary:
    """What became of a model's weights. Print it for a table.

    Attributes:
        analog: by the name of each layer on tiles, its (outputs, inputs).
        digital: by the name of each other layer or parameter, why it is digital.
    """

    analog: dict[str, tuple[int, int]]
    digital: dict[str, str]

    def __repr__(self) -> str:
        rows = {
            name: f"{outputs} × {inputs} on tiles"
            for name, (outputs, inputs) in self.analog.items()
        }
        rows |= {name: f"digital: {reason}" for name, reason in self.digital.items()}
        width = max(map(len, rows))
        return "\n".join(f"{name:{width}}  {text}" for name, text in rows.items())


def summary(model: nn.Module) -> Summary:
    """Every layer that is on tiles, and every parameter that is not.

    Example:
        >>> model = torch.nn.Sequential(torch.nn.Embedding(10, 4), torch.nn.Linear(4, 3))
        >>> crossbar.torch.summary(crossbar.torch.convert(model))
        1         3 × 4 on tiles
        0.weight  digital: a look-up table
    """
    by_name = layers(model)
    bypasses: dict[str, str] = {}
    for module in model.modules():
        bypasses |= vars(module).get(BYPASSES, {})
    analog = {}
    digital = {}
    for name, layer in by_name.items():
        recipe = layer.tiles.recipe
        if recipe.is_digital:
            digital[name] = "set by mapping.digital"
        elif bypasses.get(name) == NEVER_CALLED and not layer.tiles.was_read:
            digital[name] = NEVER_CALLED
        else:
            outputs, inputs = layer.matrix.weight.shape
            analog[name] = (outputs, inputs)
    digital |= _other_parameters(model)
    digital |= {name: reason for name, reason in bypasses.items() if reason == OWN_CODE}
    return Summary(analog, digital)


def _other_parameters(model: nn.Module) -> Iterator[tuple[str, str]]:
    """Those of the modules that were not converted, each with the reason."""
    on_tiles = modules_on_tiles(model)
    for path, module in model.named_modules():
        if _is_quantized(module):
            yield path, "a look-up table" if hasattr(module, "num_embeddings") else QUANTIZED
        for name, parameter in module.named_parameters(path, recurse=False):
            # One with an axis for the batch is added, as a table of positions is.
            may_multiply = is_a_matrix(parameter) and len(parameter) > 1
            if module in on_tiles:
                if name.endswith(("bias_k", "bias_v")):
                    yield name, "a further key or value"
            elif isinstance(module, _LOOK_UPS):
                yield name, "a look-up table"
            elif may_multiply and not isinstance(module, _NORMALISATIONS):
                yield name, OWN_CODE
            else:
                yield name, "not a matrix product"


def _is_quantized(module: nn.Module) -> bool:
    """Such a layer of PyTorch's has no parameters, and a method that unpacks its weights."""
    unpack = getattr(type(module), "weight", None) or getattr(type(module), "get_weight", None)
    return callable(unpack) and any(
        kind.__module__.startswith("torch.ao.") for kind in type(module).__mro__
    )

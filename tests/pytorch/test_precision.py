"""No product rounds its factors to TF32 or bfloat16, and the user's settings stay as they were.

Few CPUs have such products, so these tests look at the setting that each product runs under.
"""

from contextlib import suppress
from functools import partial

import pytest
import torch
from cases import hardware
from test_on_a_device import EFFECTS, ERRORS, leave_the_cpu
from torch import backends, nn
from torch.utils._python_dispatch import TorchDispatchMode

import crossbar as cb
from crossbar.circuit.reads import draws
from crossbar.torch import precision, tiles
from crossbar.torch.precision import full_precision, product

CPU = torch.device("cpu")
PRODUCTS = {"mm", "bmm", "mv", "dot", "addmm", "addmv", "baddbmm", "addbmm"}
NEWER = (backends, backends.cuda.matmul, backends.mkldnn.matmul, backends.mkldnn.conv)
SETTINGS = {
    "high": [partial(torch.set_float32_matmul_precision, "high")],
    "medium": [partial(torch.set_float32_matmul_precision, "medium")],
    "allow_tf32": [partial(setattr, backends.cuda.matmul, "allow_tf32", True)],
    "cuda": [partial(setattr, backends.cuda.matmul, "fp32_precision", "tf32")],
    "all in tf32": [partial(setattr, backends, "fp32_precision", "tf32")],
    "all in bf16": [partial(setattr, backends, "fp32_precision", "bf16")],
}
SETTINGS["older and newer"] = SETTINGS["high"] + SETTINGS["all in bf16"]
SETTINGS["at odds"] = SETTINGS["medium"] + SETTINGS["allow_tf32"]


@pytest.fixture(autouse=True)
def defaults_afterwards():
    yield
    torch.set_float32_matmul_precision("highest")
    for each in NEWER:
        each.fp32_precision = "none"


def choose(setting):
    for step in SETTINGS[setting]:
        step()


def settings_now():
    found = [each.fp32_precision for each in NEWER]
    with suppress(RuntimeError):
        found.append(torch.get_float32_matmul_precision())
    return found


def is_exact(*settings):
    return all(each.fp32_precision in ("none", "ieee") for each in settings)


class Products(TorchDispatchMode):
    """Counts those in float32, and fails at one that PyTorch would be free to round."""

    count = 0

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        name = operator.overloadpacket.__name__.rstrip("_")
        if name in PRODUCTS and args[0].dtype == torch.float32:
            assert is_exact(backends.cuda.matmul, backends.mkldnn.matmul)
            self.count += 1
        if name.startswith("convolution"):
            assert is_exact(backends.mkldnn.conv)
        return operator(*args, **kwargs or {})


@pytest.mark.parametrize("setting", SETTINGS)
def test_a_setting_is_suspended_and_comes_back_even_after_an_error(setting):
    choose(setting)
    before = settings_now()
    with pytest.raises(KeyError), full_precision(CPU):
        assert is_exact(backends.cuda.matmul, backends.mkldnn.matmul)
        raise KeyError
    assert settings_now() == before


def test_a_backend_still_follows_the_setting_for_all():
    choose("all in tf32")
    with full_precision(CPU):
        pass
    backends.fp32_precision = "ieee"
    assert is_exact(*NEWER)


def test_the_only_setting_of_an_older_pytorch_is_suspended(monkeypatch):
    monkeypatch.setattr(precision, "_HAS_BACKEND_SETTINGS", False)
    choose("medium")
    with full_precision(CPU):
        assert torch.get_float32_matmul_precision() == "highest"
    assert torch.get_float32_matmul_precision() == "medium"


@pytest.mark.filterwarnings("ignore:`torch.jit.script`")  # from PyTorch's own forward mode
@pytest.mark.parametrize("added", [(4,), (3, 1)])
@pytest.mark.parametrize("is_transposed", [False, True])
def test_a_product_has_the_gradients_of_any_order(added, is_transposed):
    first, second, added = (torch.randn(each).double() for each in [(3, 4), (4, 4), added])
    second = second.T if is_transposed else second
    given = [each.requires_grad_() for each in (first, second, added)]
    assert torch.autograd.gradcheck(product, given, check_forward_ad=True)
    assert torch.autograd.gradgradcheck(product, given)


@pytest.mark.parametrize(
    "effect", ["errors", "wires", "least error", "rails", "read noise", "voltage", "classic"]
)
@pytest.mark.parametrize(("setting", "is_on_cpu"), [("all in bf16", True), ("medium", False)])
@pytest.mark.parametrize("is_calibrated", [True, False])
def test_no_product_of_a_model_may_be_rounded(
    effect, setting, is_on_cpu, is_calibrated, monkeypatch
):
    monkeypatch.setattr(tiles, "_SMALL", 0)
    monkeypatch.setattr(draws, "_SOLVED_READS", 4)
    if not is_on_cpu:
        leave_the_cpu(monkeypatch)
    model = nn.Sequential(nn.Conv1d(2, 3, 3), nn.Flatten(), nn.Linear(9, 4))
    x = torch.randn(20, 2, 5)
    choose(setting)
    before = settings_now()
    with Products() as products:
        analog = cb.torch.convert(
            model,
            hardware(ERRORS, EFFECTS[effect]),
            calibration=x if is_calibrated else None,
            fresh_errors=True,
        )
        analog(x.clone().requires_grad_()).square().sum().backward()
        with torch.no_grad():
            cb.torch.age(analog.eval(), 10)(x)
        cb.torch.compare(analog, x)
    assert products.count
    assert settings_now() == before


def test_no_product_of_learning_on_the_chip_may_be_rounded():
    x = torch.randn(8, 5)
    choose("medium")
    with Products() as products:
        analog = cb.torch.convert(nn.Linear(5, 3), "pulsed-ecram", calibration=x)
        optimiser = cb.torch.PulsedSGD(analog, lr=0.1)
        analog(x).square().mean().backward()
        optimiser.step()
    assert products.count

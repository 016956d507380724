"""Work on whole networks, ours and the peers'. Their weights are random, as speed ignores them.

Each function returns a pass over some images. Unless it says otherwise, the model has been
programmed and has run once before.
"""

import gc
import tracemalloc
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time

import numpy as np
import torch
from torch import nn

import crossbar

TILE_ROWS = 128
PROGRAMMING_SIGMA = 0.03
READ_SIGMA = 0.02
SEGMENT = 1.0
BITS = 8
_SETTINGS = {
    "wires": {"wire.r_row": SEGMENT, "wire.r_col": SEGMENT},
    "noise": {"cell.read_sigma": READ_SIGMA},
    "converters": {"dac.bits": BITS, "adc.bits": BITS},
}
LIKE_THE_PEERS = {
    "dac.range": "static",
    "adc.coverage": 1.0,
    "mapping.clip": 0.0,
    "compensation.gain": False,
}
"""The peers' runs here neither scale each read, fit spans, clip weights nor trim gains."""


def _convolution(inputs, outputs, kernel, stride):
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs, momentum=None))


class _Block(nn.Module):
    def __init__(self, inputs, outputs):
        super().__init__()
        stride = 1 if inputs == outputs else 2
        self.first = _convolution(inputs, outputs, 3, stride)
        self.second = _convolution(outputs, outputs, 3, 1)
        self.shortcut = nn.Identity() if stride == 1 else _convolution(inputs, outputs, 1, stride)

    def forward(self, x):
        return torch.relu(self.second(torch.relu(self.first(x))) + self.shortcut(x))


def resnet20():
    """The residual network for CIFAR-10 of He, Zhang, Ren and Sun (2016)."""
    torch.manual_seed(0)
    channels = [16, *np.repeat((16, 32, 64), 3).tolist()]
    blocks = list(map(_Block, channels, channels[1:]))
    head = nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, 10)
    model = nn.Sequential(_convolution(3, 16, 3, 1), nn.ReLU(), *blocks, *head)
    with torch.no_grad():
        model(_images(32, seed=1))  # which sets the batch normalisations
    return model.eval().requires_grad_(False)


def _images(count, seed=0):
    return torch.randn(count, 3, 32, 32, generator=torch.Generator().manual_seed(seed))


def _hardware(effects, columns=0):
    hardware = crossbar.Hardware().set(LIKE_THE_PEERS)
    hardware = hardware.set({"tile.rows": TILE_ROWS, "tile.cols": columns})
    hardware = hardware.set({"cell.programming_sigma": PROGRAMMING_SIGMA})
    for effect in effects:
        hardware = hardware.set(_SETTINGS[effect])
    return hardware


def _forward(model, count, warm=True):
    images = _images(count)

    def work():
        with torch.no_grad():
            return model(images).numpy()

    if warm:
        work()
    return work


def plain(count):
    return _forward(resnet20(), count)


def _converted(effects):
    return crossbar.torch.convert(resnet20(), _hardware(effects), calibration=_images(32, seed=1))


def ours(count, effects):
    return _forward(_converted(effects), count)


def torch_compare(count, effects, batch):
    """`crossbar.torch.compare`, with the exact model, the layers' errors and the energy."""
    analog, batches = _converted(effects), _images(count).split(batch)
    crossbar.torch.compare(analog, batches[0])
    return lambda: crossbar.torch.compare(analog, list(batches)).relative_error


def compare(count, effects):
    """`crossbar.compare` on the imported model, with its programming and all that it reports."""
    with TemporaryDirectory() as folder, warnings.catch_warnings(record=True):
        path = Path(folder, "resnet20.onnx")
        torch.onnx.export(resnet20(), (_images(1),), path, dynamo=False)
        network = crossbar.import_onnx(path)
    network = crossbar.calibrated(network, _images(16, seed=1).flatten(1).numpy())
    probes, hardware = _images(count).flatten(1).double().numpy(), _hardware(effects)
    return lambda: crossbar.compare(network, probes, hardware, engine="native").to_dict()["cost"]


def reprogramming(effects):
    """The two large layers of a GPT-2 block onto 128² tiles, on one thread.

    The answer is the CPU seconds, and the bytes that the model then keeps, for each weight.
    """
    torch.manual_seed(0)
    torch.set_num_threads(1)
    model = nn.Sequential(nn.Linear(768, 3072), nn.GELU(), nn.Linear(3072, 768)).eval()
    weights = sum(each.numel() for each in model.parameters())
    hardware = _hardware(effects, columns=TILE_ROWS)
    samples = torch.randn(64, 768)
    analog = crossbar.torch.convert(model.requires_grad_(False), hardware, calibration=samples)

    def program():
        crossbar.torch.reprogram(analog)
        analog(samples[:1])

    tracemalloc.start()  # which sees NumPy's memory, but not PyTorch's
    before = _bytes_of_tensors()
    program()
    kept = _bytes_of_tensors() - before + tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()

    def work():
        start = process_time()
        program()
        return (process_time() - start) / weights, kept / weights

    return work


def _bytes_of_tensors():
    gc.collect()
    tensors = (each for each in gc.get_objects() if type(each) is torch.Tensor)
    storages = (tensor.untyped_storage() for tensor in tensors)
    # One that cannot be resized is a view of NumPy's memory.
    return sum({each.data_ptr(): each.nbytes() for each in storages if each.resizable()}.values())


def crosssim(count, effects):
    from simulator import CrossSimParameters
    from simulator.algorithms.dnn.torch.convert import from_torch

    settings = CrossSimParameters()
    settings.core.style = "BALANCED"
    settings.core.rows_max = TILE_ROWS
    settings.core.mapping.inputs.mvm.min = -8.0
    settings.core.mapping.inputs.mvm.max = 8.0
    device = settings.xbar.device
    device.Rmin, device.Rmax, device.infinite_on_off_ratio = 1e4, 1e5, False
    errors = [(device.programming_error, PROGRAMMING_SIGMA)]
    if "noise" in effects:
        errors.append((device.read_noise, READ_SIGMA))
    for error, sigma in errors:
        error.enable, error.model, error.magnitude = True, "NormalProportionalDevice", sigma
    if "wires" in effects:
        wires = settings.xbar.array.parasitics
        wires.enable, wires.Rp_row, wires.Rp_col = True, SEGMENT, SEGMENT
    if "converters" in effects:
        settings.xbar.dac.mvm.model = "SignMagnitudeDAC"
        settings.xbar.adc.mvm.model = "SignMagnitudeADC"
        for converter in (settings.xbar.dac.mvm, settings.xbar.adc.mvm):
            converter.signed, converter.bits = True, BITS
        settings.xbar.adc.mvm.adc_range_option = "CALIBRATED"
        settings.xbar.adc.mvm.calibrated_range = [-4.0, 4.0]
    is_slow = "wires" in effects or "noise" in effects
    return _forward(from_torch(resnet20(), settings), count, warm=not is_slow)


def aihwkit(count):
    """With perfect reads, which are its fastest."""
    from aihwkit.inference import PCMLikeNoiseModel
    from aihwkit.nn.conversion import convert_to_analog
    from aihwkit.simulator.configs import TorchInferenceRPUConfig

    settings = TorchInferenceRPUConfig()
    settings.mapping.max_input_size = TILE_ROWS
    settings.forward.is_perfect = True
    settings.noise_model = PCMLikeNoiseModel()
    settings.drift_compensation = None
    model = convert_to_analog(resnet20(), settings).eval()
    model.program_analog_weights()
    return _forward(model, count)

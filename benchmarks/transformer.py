"""Work on one GPT-2 block and on distilgpt2, with random weights: ours and aihwkit-lightning's."""

from contextlib import redirect_stdout
from itertools import cycle

import torch
from torch import nn
from torch.nn import functional

import crossbar

BITS = 8
PROGRAMMING_SIGMA = 0.03
HEAD_WIDTH = 64
STEPS = 4
"""They are timed together, as only some of them widen a range."""
_EFFECTS = {
    "wires": {"wire.r": 1.0},
    "noise": {"cell.read_sigma": 0.02},
    "converters": {"dac.bits": BITS, "adc.bits": BITS},
}


class Block(nn.Module):
    """A block of GPT-2 (Radford et al., 2019), without dropout."""

    def __init__(self, width):
        super().__init__()
        self.attention_in = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.attention_out = nn.Linear(width, width)
        wide = nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        self.feedforward = nn.Sequential(nn.LayerNorm(width), *wide)
        for layer in self.modules():
            if isinstance(layer, nn.Linear):
                nn.init.normal_(layer.weight, std=0.02)

    def forward(self, x):
        parts = self.attention_in(x).chunk(3, dim=-1)
        by_head = (part.unflatten(-1, (-1, HEAD_WIDTH)).transpose(1, 2) for part in parts)
        attended = functional.scaled_dot_product_attention(*by_head, is_causal=True)
        x = x + self.attention_out(attended.transpose(1, 2).flatten(2))
        return x + self.feedforward(x)


def _hardware(tile, effects):
    settings = {"tile.size": tile, "cell.programming_sigma": PROGRAMMING_SIGMA}
    for effect in effects:
        settings |= _EFFECTS[effect]
    return crossbar.Hardware().set(settings)


def _by_lightning(model, tile):
    with redirect_stdout(None):  # it says that it has no GPU
        from aihwkit_lightning.nn.conversion import convert_to_analog
        from aihwkit_lightning.simulator import configs

    settings = configs.TorchInferenceRPUConfig()
    settings.mapping.max_input_size = tile
    settings.forward.inp_res = settings.forward.out_res = 2**BITS - 2
    settings.forward.out_bound = 12
    settings.forward.out_noise = 0.02
    settings.modifier.std_dev = PROGRAMMING_SIGMA
    settings.modifier.noise_type = configs.WeightNoiseInjectionType.ADD_NORMAL
    settings.pre_post.input_range.enable = True
    return convert_to_analog(model, settings)


def block(width, tokens, tile, trains, effects, device):
    """A forward pass, or `STEPS` steps of training. With None for the effects, it is the peer's."""
    torch.manual_seed(0)
    model = Block(width).to(device)
    length = min(tokens, 256)
    batches = cycle(torch.randn(16, tokens // length, length, width, device=device))
    if effects is None:
        analog = _by_lightning(model, tile)
    else:
        hardware = _hardware(tile, ["converters", *effects])
        samples = torch.randn(4, 256, width, device=device)
        analog = crossbar.torch.convert(model, hardware, calibration=samples, fresh_errors=True)
    optimiser = torch.optim.SGD(analog.train(trains).parameters(), 1e-3)

    def forward():
        with torch.no_grad():
            return float(analog(next(batches)).square().mean())

    def train():
        for _ in range(STEPS):
            optimiser.zero_grad()
            loss = analog(next(batches)).square().mean()
            loss.backward()
            optimiser.step()
        return loss.item()  # which waits for a GPU

    work = train if trains else forward
    work()
    return work


def programming(effects, settings):
    """All 81 million weights of distilgpt2's linear layers, up to the outputs for one token."""
    from transformers import GPT2Config, GPT2LMHeadModel

    torch.manual_seed(0)
    model = GPT2LMHeadModel(GPT2Config(n_layer=6, use_cache=False)).eval().requires_grad_(False)
    hardware = _hardware(128, effects)
    known = hardware.settings()  # the release that it is held against lacks some
    hardware = hardware.set({key: value for key, value in settings.items() if key in known})
    tokens = torch.randint(model.config.vocab_size, (1, 64))
    analog = crossbar.torch.convert(model, hardware, calibration=tokens)
    return lambda: float(crossbar.torch.reprogram(analog)(tokens[:, :1]).logits.sum())

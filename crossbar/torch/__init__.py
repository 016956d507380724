"""PyTorch models on simulated tiles. This needs the `torch` extra."""

from crossbar.errors import needs_extra

with needs_extra("torch"):
    from crossbar.torch.comparison import compare
    from crossbar.torch.conversion import convert, summary
    from crossbar.torch.inputs import layer_inputs
    from crossbar.torch.life import age, calibrate, reprogram
    from crossbar.torch.modules import layers
    from crossbar.torch.optimiser import PulsedSGD

__all__ = [
    "PulsedSGD",
    "age",
    "calibrate",
    "compare",
    "convert",
    "layer_inputs",
    "layers",
    "reprogram",
    "summary",
]

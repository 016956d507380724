"""Recurrent modules with their matrices on tiles. The gates are digital.

A state here is a tuple of tensors (batch, size): the hidden state, and for an LSTM its cell.
"""

from collections.abc import Mapping, Sequence
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import PackedSequence

from crossbar.torch.modules import AnalogModule, uncompiled
from crossbar.torch.tiles import Linear, Matrix

State = tuple[Tensor, ...]


def _lstm_step(from_input: Tensor, from_hidden: Tensor, state: State) -> State:
    admit, forget, candidate, emit = (from_input + from_hidden).chunk(4, dim=-1)
    cell = forget.sigmoid() * state[1] + admit.sigmoid() * candidate.tanh()
    return emit.sigmoid() * cell.tanh(), cell


def _gru_step(from_input: Tensor, from_hidden: Tensor, state: State) -> State:
    input_reset, input_update, input_new = from_input.chunk(3, dim=-1)
    hidden_reset, hidden_update, hidden_new = from_hidden.chunk(3, dim=-1)
    reset = (input_reset + hidden_reset).sigmoid()
    update = (input_update + hidden_update).sigmoid()
    new = (input_new + reset * hidden_new).tanh()
    return ((1 - update) * new + update * state[0],)


class _Recurrent(AnalogModule):
    """Its matrices have PyTorch's names without `weight_`, such as `ih_l0` or `hh`."""

    def matrix(self, key: str) -> Matrix:
        return Matrix(getattr(self, f"weight_{key}"), getattr(self, f"bias_{key}", None))

    @property
    def _is_lstm(self) -> bool:
        return isinstance(self, nn.LSTM | nn.LSTMCell)

    def _step(self, from_input: Tensor, from_hidden: Tensor, state: State) -> State:
        if self._is_lstm:
            return _lstm_step(from_input, from_hidden, state)
        if isinstance(self, nn.GRU | nn.GRUCell):
            return _gru_step(from_input, from_hidden, state)
        net = from_input + from_hidden
        return (net.relu() if str(self.nonlinearity) == "relu" else net.tanh(),)


class _Cell(_Recurrent, nn.RNNCellBase):
    def matrix_keys(self) -> list[str]:
        return ["ih", "hh"]

    @uncompiled
    def forward(self, input: Tensor, hx: Any = None) -> Any:
        if hx is None:
            zeros = input.new_zeros(*input.shape[:-1], self.hidden_size)
            hx = (zeros, zeros) if self._is_lstm else zeros
        state = tuple(hx) if self._is_lstm else (hx,)
        state = self._step(self.product(input, "ih"), self.product(state[0], "hh"), state)
        return state if self._is_lstm else state[0]


class _Sequence(_Recurrent, nn.RNNBase):
    def matrix_keys(self) -> list[str]:
        weights = (name for name in self._flat_weights_names if name.startswith("weight_"))
        return [name.removeprefix("weight_") for name in weights]

    @uncompiled
    def forward(self, input: Tensor | PackedSequence, hx: Any = None) -> tuple[Any, Any]:
        state = None
        if hx is not None:
            state = tuple(hx) if self._is_lstm else (hx,)
        outputs: Tensor | PackedSequence
        if isinstance(input, PackedSequence):
            outputs, state = self._packed(input, state)
        else:
            outputs, state = self._padded(input, state)
        return outputs, state if self._is_lstm else state[0]

    def _packed(self, packed: PackedSequence, state: State | None) -> tuple[PackedSequence, State]:
        data, batch_sizes, by_length, back = packed
        if state is not None and by_length is not None:
            state = tuple(part[:, by_length] for part in state)
        outputs, state = self._all_layers(data, batch_sizes.tolist(), state)
        if back is not None:
            state = tuple(part[:, back] for part in state)
        return PackedSequence(outputs, batch_sizes, by_length, back), state

    def _padded(self, inputs: Tensor, state: State | None) -> tuple[Tensor, State]:
        batch_axis = 0 if self.batch_first else 1
        if inputs.dim() == 2:  # a single sequence
            state = state and tuple(part[:, None] for part in state)
            outputs, state = self._padded(inputs.unsqueeze(batch_axis), state)
            return outputs.squeeze(batch_axis), tuple(part[:, 0] for part in state)
        by_time = inputs.movedim(batch_axis, 1)
        steps, batch, _ = by_time.shape
        outputs, state = self._all_layers(by_time.flatten(0, 1), [batch] * steps, state)
        return outputs.reshape(steps, batch, -1).movedim(1, batch_axis), state

    def _all_layers(
        self, data: Tensor, batch_sizes: list[int], first: State | None
    ) -> tuple[Tensor, State]:
        """The outputs and the last states.

        Args:
            data: (Σ batch_sizes, inputs), one step after another, with the longest sequences first.
            first: each part is (layers · directions, batch, size).
        """
        directions = ["", "_reverse"] if self.bidirectional else [""]
        sizes = [self.proj_size or self.hidden_size]
        if self._is_lstm:
            sizes.append(self.hidden_size)
        shapes = [(self.num_layers * len(directions), batch_sizes[0], size) for size in sizes]
        first = first or tuple(data.new_zeros(shape) for shape in shapes)
        for part, shape in zip(first, shapes, strict=True):
            self.check_hidden_size(part, shape)
        last: list[State] = []
        for layer in range(self.num_layers):
            if layer:
                data = functional.dropout(data, self.dropout, self.training)
            by_direction = []
            for direction in directions:
                start = tuple(part[len(last)] for part in first)
                outputs, end = self._one_way(f"l{layer}{direction}", data, batch_sizes, start)
                by_direction.append(outputs)
                last.append(end)
            data = torch.cat(by_direction, dim=1)
        return data, tuple(torch.stack(parts) for parts in zip(*last, strict=True))

    def _one_way(
        self, suffix: str, data: Tensor, batch_sizes: list[int], state: State
    ) -> tuple[Tensor, State]:
        """The same for one layer in one direction."""
        from_inputs = torch.split(self.product(data, f"ih_{suffix}"), batch_sizes)
        run = partial(self._steps, from_inputs, state, suffix.endswith("reverse"))
        keys = {kind: f"{kind}_{suffix}" for kind in (["hh", "hr"] if self.proj_size else ["hh"])}

        @cache
        @torch.no_grad()
        def exact_inputs() -> dict[str, list[Tensor]]:
            """What each matrix is given over the steps, so that one chip can serve them all."""
            given: dict[str, list[Tensor]] = {kind: [] for kind in keys}
            matrices = {kind: self.present_matrix(key) for kind, key in keys.items()}

            def exact(kind: str, inputs: Tensor) -> Tensor:
                given[kind].append(inputs)
                return functional.linear(inputs, matrices[kind].weight, matrices[kind].bias)

            run({kind: partial(exact, kind) for kind in keys})
            return given

        def expected(kind: str) -> Tensor:
            return torch.cat(exact_inputs()[kind])

        return run({kind: self.reader(key, partial(expected, kind)) for kind, key in keys.items()})

    def _steps(
        self,
        from_inputs: Sequence[Tensor],
        state: State,
        in_reverse: bool,
        products: Mapping[str, Linear],
    ) -> tuple[Tensor, State]:
        """The same, given the `products` with the hidden matrix `hh` and any projection `hr`."""
        steps = range(len(from_inputs))
        outputs = {}
        for step in reversed(steps) if in_reverse else steps:
            running = len(from_inputs[step])
            before = tuple(part[:running] for part in state)
            hidden, *cell = self._step(from_inputs[step], products["hh"](before[0]), before)
            outputs[step] = products["hr"](hidden) if self.proj_size else hidden
            after = zip((outputs[step], *cell), state, strict=True)
            state = tuple(torch.cat([new, old[running:]]) for new, old in after)
        return torch.cat([outputs[step] for step in steps]), state


class AnalogRNN(_Sequence, nn.RNN):
    pass


class AnalogLSTM(_Sequence, nn.LSTM):
    pass


class AnalogGRU(_Sequence, nn.GRU):
    pass


class AnalogRNNCell(_Cell, nn.RNNCell):
    pass


class AnalogLSTMCell(_Cell, nn.LSTMCell):
    pass


class AnalogGRUCell(_Cell, nn.GRUCell):
    pass

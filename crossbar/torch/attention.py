"""Attention with its projections on tiles. The scores multiply two activations, so are digital."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from crossbar.torch.modules import AnalogModule, uncompiled
from crossbar.torch.tiles import Matrix

_PROJECTIONS = ["q", "k", "v"]


class AnalogMultiheadAttention(AnalogModule, nn.MultiheadAttention):
    """Its `out_proj` is a linear module, which is converted as any other."""

    @property
    def _qkv_same_embed_dim(self) -> bool:
        """If this is true, PyTorch's transformer layers take the weights and pass the module by."""
        return False

    @_qkv_same_embed_dim.setter
    def _qkv_same_embed_dim(self, _: bool) -> None:
        pass

    def matrix_keys(self) -> list[str]:
        return _PROJECTIONS

    def matrix(self, key: str) -> Matrix:
        third = _PROJECTIONS.index(key)
        bias = None if self.in_proj_bias is None else self.in_proj_bias.chunk(3)[third]
        if self.in_proj_weight is None:
            return Matrix(getattr(self, f"{key}_proj_weight"), bias)
        return Matrix(self.in_proj_weight.chunk(3)[third], bias)

    @uncompiled
    def forward(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        key_padding_mask: Tensor | None = None,
        need_weights: bool = True,
        attn_mask: Tensor | None = None,
        average_attn_weights: bool = True,
        is_causal: bool = False,
    ) -> tuple[Tensor, Tensor | None]:
        projected = [self.product(query, "q"), self.product(key, "k"), self.product(value, "v")]
        swaps_axes = self.batch_first and query.dim() == 3
        if swaps_axes:
            projected = [each.transpose(0, 1) for each in projected]
        # With identities for its own projections, PyTorch does just the rest, masks and all.
        identity = torch.eye(self.embed_dim, dtype=query.dtype, device=query.device)
        mixed, weights = functional.multi_head_attention_forward(
            projected[0],
            projected[1],
            projected[2],
            self.embed_dim,
            self.num_heads,
            in_proj_weight=None,
            in_proj_bias=None,
            bias_k=self.bias_k,
            bias_v=self.bias_v,
            add_zero_attn=self.add_zero_attn,
            dropout_p=self.dropout,
            out_proj_weight=identity,
            out_proj_bias=None,
            training=self.training,
            key_padding_mask=key_padding_mask,
            need_weights=need_weights,
            attn_mask=attn_mask,
            use_separate_proj_weight=True,
            q_proj_weight=identity,
            k_proj_weight=identity,
            v_proj_weight=identity,
            average_attn_weights=average_attn_weights,
            is_causal=is_causal,
        )
        return self.out_proj(mixed.transpose(0, 1) if swaps_axes else mixed), weights

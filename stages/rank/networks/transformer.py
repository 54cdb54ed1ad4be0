"""Self-attention over the items of a slate, with positional embeddings (Volkovs et al. 2019, 3.2)."""

from typing import Any, Self

import numpy as np
import torch
from pydantic import model_validator
from torch import Tensor, nn

from stages.core.settings import Count
from stages.core.slates import Slates
from stages.rank.networks.shared.network import ListEncoder, NetworkSettings
from stages.rank.networks.shared.ranker import CPU, NetworkRanker

POSITIONS = 100
MAX_DRAWN_ITEMS = 25


class Settings(NetworkSettings):
    blocks: Count = 3
    heads: Count = 3

    @model_validator(mode="after")
    def _heads_divide_width(self) -> Self:
        if self.width % self.heads:
            raise ValueError(f"width {self.width} must be a multiple of heads {self.heads}")
        return self


class Blocks(ListEncoder):
    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.width = settings.width
        self.positions = nn.Parameter(0.1 * torch.randn(POSITIONS, settings.width))
        self.blocks = nn.ModuleList(
            nn.TransformerEncoderLayer(
                settings.width, settings.heads, 2 * settings.width, dropout=0.0, batch_first=True
            )
            for _ in range(settings.blocks)
        )

    def placed(self, items: Tensor) -> Tensor:
        return items + self.positions[torch.arange(items.shape[1]).clamp(max=POSITIONS - 1)]

    def forward(self, items: Tensor, present: Tensor) -> Tensor:
        items = self.placed(items)
        for block in self.blocks:
            items = block(items, src_key_padding_mask=~present)
        return items


class Ranker(NetworkRanker):
    encoder = staticmethod(Blocks)

    def inspect(self, slates: Slates) -> dict[str, Any]:
        """The first block's attention, heads x items x items, for the longest slate's top items."""
        longest = int(np.argmax(slates.groups.sizes))
        slate = slates.where((slates.groups.owners == longest) & (slates.groups.positions < MAX_DRAWN_ITEMS))
        encoder = self.network.encoder
        with torch.no_grad():
            items = encoder.placed(self.network.item_vectors(self.encode(slate).padded(slice(1), CPU)))
            _, attention = encoder.blocks[0].self_attn(items, items, items, average_attn_weights=False)
        return {
            "attention": attention[0].numpy().round(4).tolist(),
            "attention_query": slate.lists.query_ids[0].as_py(),
        }

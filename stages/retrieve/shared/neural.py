"""Training and using session networks: an encoder's vector against item vectors, under a softmax."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import nn

from stages.core.files import Arrays
from stages.core.parallel import blocks, progress
from stages.core.settings import Count, Positive, Rate, Weight, Whole
from stages.core.tensors import fast_type, restore, start_training, weights_of
from stages.prepare.next_item.history import HalfLife, History
from stages.prepare.next_item.sessions import Sessions
from stages.retrieve.shared.encoder import Encoder
from stages.retrieve.shared.examples import PURCHASE, EncodedViews, Examples
from stages.retrieve.shared.interface import RetrieverSettings
from stages.retrieve.shared.item_embeddings import ItemEmbeddings
from stages.retrieve.shared.matrices import tiled
from stages.retrieve.shared.softmax import SampledSoftmax, sampling_correction
from stages.retrieve.shared.vectors import MAX_ITEMS, exact_products

# A small log gets smaller batches, so that there are still this many updates.
MIN_STEPS = 150


class SessionNetworkSettings(RetrieverSettings):
    """`scale` multiplies the cosines into logits."""

    width: Count = 128
    views: Count = 16
    epochs: Count = 3
    batch: Count = 1024
    learning_rate: Positive = 0.01
    weight_decay: Weight = 0.1
    dropout: Rate = 0.2
    scale: Positive = 11.5
    negatives: Count = 512
    purchase_weight: Positive = 1.5
    reversed_views: Whole = 3
    half_life_days: HalfLife = "auto"
    max_examples: Count = 1_000_000


def _updates(embeddings: nn.Module, encoder: nn.Module, steps: int, settings: SessionNetworkSettings) -> Iterator[int]:
    """Yield each step's number, and apply its gradients once the caller has made them."""
    groups: list[dict[str, Any]] = [
        {"params": embeddings.parameters()},
        {"params": encoder.parameters(), "lr": settings.learning_rate / 3},
    ]
    optimiser = torch.optim.AdamW(groups, settings.learning_rate, weight_decay=settings.weight_decay, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / (0.05 * steps), 1, (steps - step) / (0.7 * steps))
    )
    for step in progress(range(steps), "session network"):
        optimiser.zero_grad()
        yield step
        optimiser.step()
        schedule.step()


def _train(
    embeddings: ItemEmbeddings, encoder: Encoder, examples: Examples, repeats: bool, settings: SessionNetworkSettings
) -> None:
    random, device = np.random.default_rng(settings.seed), embeddings.weight.device
    size = min(settings.batch, max(len(examples) * settings.epochs // MIN_STEPS, 16))
    orders = [random.permutation(len(examples)) for _ in range(settings.epochs)]
    batches = [order[block] for order in orders for block in blocks(len(examples), size)]
    correction = sampling_correction(examples.events.items, embeddings.count, size, settings.negatives)
    softmax = SampledSoftmax(settings.negatives, correction, encoder.item_tower, random)
    for step in _updates(embeddings, encoder, len(batches), settings):
        chosen, table = batches[step], embeddings()
        views, dwell, targets = examples.take(chosen, settings.views)
        hidden = np.column_stack([views * (not repeats), np.zeros_like(targets)])
        weights = examples.weights[chosen] * (hidden != targets[:, None]).all(1)
        with torch.autocast(device.type, torch.bfloat16, enabled=fast_type(device) == torch.bfloat16):
            queries = settings.scale * encoder.encode(table, views, dwell, examples.kinds[chosen])
        softmax.backward(queries, table, targets, hidden, weights)


def fit[N: SessionNetworkSettings](history: History, settings: N, build: Callable[[N], Encoder]) -> Arrays:
    device, attributes, seen = start_training(settings.seed), history.catalogue.attributes, history.activity > 0
    vocabulary = history.busiest(seen | (history.allowed & (np.diff(attributes.indptr) > 0)), MAX_ITEMS)
    weights = history.sessions.groups.spread(history.decay(settings.half_life_days)) * np.where(
        history.bought, settings.purchase_weight, 1
    )
    examples = Examples.of(history, vocabulary, weights, settings.reversed_views, settings.max_examples)
    embeddings = ItemEmbeddings(attributes[vocabulary], seen[vocabulary], settings.width).to(device)
    encoder, allowed = build(settings).to(device), np.flatnonzero(history.allowed[vocabulary])
    if len(examples):
        _train(embeddings, encoder, examples, history.catalogue.repeats, settings)
    with torch.no_grad():
        inputs = embeddings()
        targets = encoder.eval().item_tower(inputs)[allowed + 1]
    tables = {"vectors": inputs[1:].cpu().numpy(), "targets": targets.cpu().numpy()}
    return weights_of(encoder) | tables | {"vocabulary": vocabulary, "columns": vocabulary[allowed]}


def score[N: SessionNetworkSettings](
    model: Arrays, sessions: Sessions, settings: N, build: Callable[[N], Encoder]
) -> sparse.csr_array:
    """Log-probabilities of being bought, over the allowed items; nothing for a session with no known view."""
    sessions, columns = sessions.where(np.isin(sessions.items, model["vocabulary"])), model["columns"]
    warm = sessions.groups.sizes > 0
    anchors = sessions.ends[warm]
    views, dwell = EncodedViews.of(sessions, model["vocabulary"]).leading_to(
        anchors, np.ones_like(anchors), settings.views
    )
    used, codes = np.unique(np.append(0, views), return_inverse=True)
    torch.set_num_threads(1)  # Batches already run side by side.
    with torch.no_grad():
        inputs, kinds = torch.from_numpy(model["vectors"][used - 1]).double(), np.full(len(anchors), PURCHASE)
        queries = restore(build(settings), model).encode(inputs, codes[1:].reshape(views.shape), dwell, kinds)
        cosines = torch.from_numpy(exact_products(queries.numpy(), model["targets"]))
        scores = (settings.scale * cosines).log_softmax(1).numpy()
    return tiled(scores, columns, sessions.item_count, warm)

"""Training and using session networks: an encoder's vector against item vectors, under a softmax."""

from collections.abc import Callable

import numpy as np
import torch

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
from stages.retrieve.shared.products import COARSE, Products
from stages.retrieve.shared.smoothing import smoothed
from stages.retrieve.shared.softmax import Sampler

# A small log gets smaller batches, so that there are still this many updates.
MIN_STEPS = 150
# Attributes start far longer than an item's own vector, so that a rare item lies by its likes. Useless ones shrink.
ATTRIBUTE_LENGTH = 5


class SessionNetworkSettings(RetrieverSettings):
    """`scale` multiplies the cosines into logits. `replay` is how many old examples join each new one in `fit_on`."""

    width: Count = 128
    views: Count = 16
    epochs: Count = 2
    batch: Count = 1024
    learning_rate: Positive = 0.01
    item_learning_rate: Positive = 0.4
    weight_decay: Weight = 0.1
    dropout: Rate = 0.2
    scale: Positive = 10.5
    negatives: Count = 128
    smoothing: Whole = 8
    replay: Weight = 2.0
    purchase_weight: Positive = 1.5
    reversed_views: Whole = 3
    half_life_days: HalfLife = "auto"
    max_examples: Count = 1_000_000


def _examples(history: History, settings: SessionNetworkSettings) -> Examples:
    by_age = history.sessions.groups.spread(history.decay(settings.half_life_days))
    weights = by_age * np.where(history.bought, settings.purchase_weight, 1)
    examples = Examples.of(history, weights, settings.views, settings.reversed_views)
    if len(examples) > settings.max_examples:
        print(f"max_examples: the oldest {len(examples) - settings.max_examples:,} of {len(examples):,} are left out.")
    return examples.take(slice(-settings.max_examples, None))


def _train(
    embeddings: ItemEmbeddings,
    encoder: Encoder,
    examples: Examples,
    vocabulary: np.ndarray,
    settings: SessionNetworkSettings,
) -> None:
    """One pass over the examples, in their order."""
    device, size = next(encoder.parameters()).device, min(settings.batch, max(len(examples) // MIN_STEPS, 16))
    counts = np.bincount(examples.events.items, minlength=embeddings.parts.shape[0])
    sampler = Sampler(counts, vocabulary, size, settings.negatives, np.random.default_rng(settings.seed))
    optimiser = torch.optim.AdamW(encoder.parameters(), weight_decay=settings.weight_decay, fused=True)
    batches = blocks(len(examples), size)
    for step, block in enumerate(progress(batches, "session network")):
        rate = min((step + 1) / (0.02 * len(batches)), 1, (len(batches) - step) / (0.7 * len(batches)))
        batch = examples.take(block)
        sampled = sampler.sample(*batch.read())
        read = embeddings.read(sampled.items)
        table = torch.from_numpy(read[0]).to(device).requires_grad_()
        optimiser.zero_grad()
        with torch.autocast(device.type, torch.bfloat16, enabled=fast_type(device) == torch.bfloat16):
            queries = settings.scale * encoder.encode(table, sampled.views, batch.kinds)
        sampled.backward(queries, encoder.item_tower(table[: len(sampled.correction)]), batch.weights)
        optimiser.param_groups[0]["lr"] = rate * settings.learning_rate / 3
        optimiser.step()
        assert table.grad is not None
        embeddings.update(sampled.items, read, table.grad.cpu().numpy(), rate * settings.item_learning_rate)


def _blank(history: History, width: int) -> Arrays:
    """The state of a network that has seen nothing."""
    attributes = history.catalogue.attributes.shape[1]
    lengths = np.repeat([1, ATTRIBUTE_LENGTH], [history.item_count, attributes]).astype(np.float32) / width**0.5
    return {
        "state.weights": torch.randn(len(lengths), width).numpy() * lengths[:, None],
        "state.squares": np.zeros(len(lengths), np.float32),
        "state.seen": np.zeros(history.item_count, bool),
        "state.end": np.array([0, 0]),
    }


def fit_on[N: SessionNetworkSettings](
    earlier: Arrays, history: History, settings: N, build: Callable[[N], Encoder]
) -> Arrays:
    """Learn the sessions that the `earlier` model has not seen, among older ones drawn at random."""
    device, random = start_training(settings.seed), np.random.default_rng(settings.seed)
    encoder = restore(build(settings), earlier).float().train() if earlier else build(settings)
    state, attributes = earlier or _blank(history, settings.width), history.catalogue.attributes
    seen, weights = state["state.seen"] | (history.activity > 0), state["state.weights"].copy()
    if len(new := np.flatnonzero(seen & ~state["state.seen"])):
        weights[new] = smoothed(history, weights[: history.item_count], new, settings.smoothing)
    embeddings = ItemEmbeddings.of(attributes, seen, weights, state["state.squares"].copy())
    vocabulary = np.flatnonzero(seen | (history.allowed & (np.diff(attributes.indptr) > 0))).astype(np.int32)

    examples, (count, ended) = _examples(history, settings), state["state.end"]
    known = np.searchsorted(history.ended, ended, "right") if ended else min(count, len(history.sessions))
    old = int(np.searchsorted(examples.anchors, history.sessions.groups.offsets[known]))
    fresh = np.arange(old, len(examples))
    replayed = random.permutation(old)[: round(settings.replay * len(fresh) * settings.epochs)]
    order = [random.permutation(np.append(fresh, part)) for part in np.array_split(replayed, settings.epochs)]
    if len(fresh):
        _train(embeddings, encoder.to(device), examples.take(np.concatenate(order)), vocabulary, settings)

    vectors, allowed = embeddings.read(vocabulary)[0], history.allowed[vocabulary]
    model = {"vectors": vectors, "vocabulary": vocabulary, "columns": vocabulary[allowed], "steps": np.array(COARSE)}
    with torch.no_grad():
        targets = encoder.cpu().eval().item_tower(torch.from_numpy(vectors[allowed])).numpy()
    state = {
        "weights": weights,
        "squares": embeddings.squares,
        "seen": seen,
        "end": np.array([len(history.sessions), history.ended[-1]]),
    }
    model |= {} if np.array_equal(targets, vectors) else {"targets": targets}
    return weights_of(encoder) | model | {f"state.{name}": own for name, own in state.items()}


def fit[N: SessionNetworkSettings](history: History, settings: N, build: Callable[[N], Encoder]) -> Arrays:
    return fit_on({}, history, settings, build)


def score[N: SessionNetworkSettings](
    model: Arrays, sessions: Sessions, settings: N, build: Callable[[N], Encoder]
) -> Products:
    """Log-probabilities of being bought, over the allowed items; nothing for a session with no known view."""
    sessions = sessions.where(np.isin(sessions.items, model["vocabulary"]))
    warm = sessions.groups.sizes > 0
    anchors = sessions.ends[warm]
    views = EncodedViews.of(sessions).leading_to(anchors, np.ones_like(anchors), settings.views)
    used, rows = np.unique(views.items, return_inverse=True)
    torch.set_num_threads(1)  # Batches already run side by side.
    with torch.no_grad():
        table = torch.from_numpy(model["vectors"][np.searchsorted(model["vocabulary"], used)]).double()
        queries = restore(build(settings), model).encode(
            table, views._replace(items=rows), np.full(len(anchors), PURCHASE)
        )
    return Products.of(queries.numpy(), warm, model, sessions.item_count, settings.scale)

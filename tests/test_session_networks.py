"""What the session networks and embeddings share: examples, gradients, going on, and scoring any number of items."""

import numpy as np
import pytest
import torch
from helpers import history_of, sessions_of
from scipy import sparse, special
from test_retrievers import fit

from stages.retrieve.shared import products
from stages.retrieve.shared.examples import PURCHASE, REVERSED, VIEW, Examples, Reading
from stages.retrieve.shared.interface import Retriever
from stages.retrieve.shared.item_embeddings import ItemEmbeddings
from stages.retrieve.shared.kernels import top
from stages.retrieve.shared.matrices import unit_rows
from stages.retrieve.shared.products import Products, best_of, scores_in
from stages.retrieve.shared.softmax import Sampler


def test_networks_learn_from_every_prefix_and_short_reversed_ones_but_not_from_repeats():
    examples = Examples.of(history_of([[4, 5, 6, 7], [1, 1]], 8), np.ones(6), views=3, reverse=2)
    views, targets = examples.read()
    assert {
        (kind, tuple(views.items[views.sessions == number]), target)
        for number, (kind, target) in enumerate(zip(examples.kinds, targets, strict=True))
    } == {(VIEW, (4,), 5), (VIEW, (5, 4), 6), (PURCHASE, (6, 5, 4), 7), (REVERSED, (7,), 6), (REVERSED, (6, 7), 5)}
    assert not views.dwell[views.places == 0].any()


def test_the_hand_written_softmax_gradient_equals_autograds():
    torch.manual_seed(0)
    queries, items = torch.randn(4, 3, requires_grad=True), torch.randn(6, 3, requires_grad=True)
    targets, viewed, weights = np.array([1, 2, 3, 1]), np.array([0, 5, 1, 0]), np.array([1.0, 2, 0, 1])
    logits = (queries @ items.T).scatter(1, torch.tensor(viewed[:, None]), -torch.inf)
    losses = torch.nn.functional.cross_entropy(logits, torch.tensor(targets), reduction="none")
    expected = torch.autograd.grad((losses * torch.tensor(weights / 4)).sum(), [queries, items])
    sampler = Sampler(np.ones(6), np.arange(6), 4, 500, np.random.default_rng(0))
    sampled = sampler.sample(Reading(viewed, np.arange(4), np.zeros(4), np.zeros(4)), targets)
    sampled.backward(queries, items[sampled.items], weights)
    torch.testing.assert_close([queries.grad, items.grad], list(expected), atol=0.01, rtol=0.03)


def test_an_update_moves_only_the_rows_read_and_against_autograds_gradient():
    random, attributes = np.random.default_rng(0), sparse.csr_array(np.array([[1, 0], [1, 1], [0, 1], [0, 1]], "f4"))
    weights, gradients, read = random.normal(size=(6, 5)).astype("f4"), random.normal(size=(3, 5)), np.array([2, 0, 1])
    seen, before = np.array([True, True, False, True]), torch.tensor(weights, requires_grad=True)
    parts = torch.tensor(np.hstack([np.diag(seen), unit_rows(attributes).toarray()]), dtype=torch.float32)
    vectors = torch.nn.functional.normalize(parts[read] @ before)
    (vectors * torch.tensor(gradients)).sum().backward()
    embeddings = ItemEmbeddings.of(attributes, seen, weights, np.zeros(6, "f4"))
    np.testing.assert_allclose(embeddings.read(read)[0], vectors.detach(), atol=1e-5)
    embeddings.update(read, embeddings.read(read), gradients.astype("f4"), 0.5)
    steps = 0.5 * torch.nn.functional.normalize(before.grad).numpy()
    np.testing.assert_allclose(weights, before.detach().numpy() - steps, atol=1e-5)
    assert not steps[2:4].any()


@pytest.mark.parametrize("scale", [None, 10.0, 100.0])
@pytest.mark.parametrize("grid", [{}, {"steps": products.COARSE}])
def test_products_in_blocks_equal_the_whole_matrix_ties_included(scale, grid):
    random, warm = np.random.default_rng(0), np.arange(9) != 4
    queries, different = (own / np.linalg.norm(own, axis=1, keepdims=True) for own in random.normal(size=(2, 900, 8)))
    items, columns = different[random.integers(900, size=3000)].astype("f4"), np.arange(3000) * 2
    banned = sparse.random_array((9, 6000), density=0.1, rng=0, format="csr", dtype=np.float32)
    allowed, model = random.random(6000) < 0.8, {"vectors": items, "columns": columns} | grid

    def scores():
        return Products.of(queries[:8], warm, model, 6000, scale)

    whole, cosines = scores().tocsr(), queries[:8] @ items.T
    expected = special.log_softmax(scale * cosines, 1) if scale else cosines
    np.testing.assert_allclose(
        whole.toarray()[warm][:, columns], expected, atol=(scale or 1) * (1e-3 if grid else 1e-5)
    )
    for count in (1, 50, 5000):
        found, wanted = best_of(scores(), count, allowed, banned), top(whole, count, allowed, banned)
        assert all(
            np.array_equal(getattr(found, part), getattr(wanted, part)) for part in ("indptr", "indices", "data")
        )
    np.testing.assert_array_equal(scores_in(scores(), banned), scores_in(whole, banned))


@pytest.mark.parametrize(("kind", "settings"), [("session_network", {"width": 32, "epochs": 1}), ("graph", {})])
def test_the_least_active_of_many_items_is_learnt_and_proposed(kind, settings):
    count = 30_000
    log = [[item, item + 1] for item in range(0, count, 2)]
    retriever = fit(kind, history_of(log + log[1:], count), **settings)
    queries = sessions_of([[0], [count - 2]], count)
    assert list(best_of(retriever.score(queries), 1, np.ones(count, bool), queries.matrix()).indices) == [1, count - 1]


def test_going_on_learns_new_sessions_keeps_old_ones_and_leaves_the_earlier_model_alone(tmp_path):
    old = [[item, item + 1] for item in range(0, 20, 2)] * 30
    history = history_of(old + [[20, 21], [0, 22], [0, 22], [0, 22]] * 30, 23)
    earlier, queries = (
        fit("session_network", history.take(slice(len(old))), width=16),
        sessions_of([[0], [4], [20]], 23),
    )
    before = earlier.score(queries).tocsr().toarray()
    later = Retriever.fit(earlier.kind, earlier.settings, history, earlier)
    assert list(best_of(later.score(queries), 1, history.allowed, queries.matrix()).indices) == [22, 5, 21]
    assert np.array_equal(earlier.score(queries).tocsr().toarray(), before) and not before[2].any()
    later.write(tmp_path, "network")
    assert not [name for name in np.load(tmp_path / "network.npz") if name.startswith("state")]


def test_examples_that_are_left_out_are_counted(capsys):
    fit("session_network", history_of([[0, 1]] * 50, 2), width=4, max_examples=70)
    assert "the oldest 30 of 100 are left out" in capsys.readouterr().out


def test_rectified_towers_have_biases_and_no_negative_output():
    model = fit("two_tower", history_of([[0, 1], [2, 3]] * 20, 4), width=16, rectified=True).model
    assert "weights.items.2.bias" in model and model["targets"].min() == 0 < model["targets"].max()

import torch

from hypercli.models.known_labels import KnownLabels
from tests.support import incidence


def test_columns_match_a_dense_random_walk():
    hyperedges = [[0, 1, 2], [2, 3], [3, 4], [5, 6]]
    H = torch.tensor([[float(v in members) for members in hyperedges] for v in range(7)])
    walk = (H / H.sum(1, keepdim=True)) @ (H / H.sum(0)).T
    own = torch.tensor([[1.0, 0], [0, 1], [0, 0], [0, 0], [0, 1], [0, 0], [0, 0]])
    one, two, three = (torch.nn.functional.normalize(walk.matrix_power(hop) @ own, p=1) for hop in (1, 2, 3))
    around = torch.cat([one - two, two - three, three], 1)
    reached = torch.tensor([1.0, 1, 1, 1, 1, 0, 0])[:, None]
    expected = torch.cat([own, (around - around.mean(0)) / around.std(0) * reached, reached.expand(-1, 3)], 1)

    module, shown, H = KnownLabels(2), torch.tensor([0, 1, -1, -1, 1, -1, -1]), incidence(hyperedges, 7)
    module.calibrate(shown, H)
    torch.testing.assert_close(module.train()(shown, H), expected)
    assert not module(torch.full((7,), -1), H).any()

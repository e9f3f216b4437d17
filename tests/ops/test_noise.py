import numpy as np
import pytest
import torch
from scipy import stats

from hypercli import ops
from hypercli.ops import noise
from tests.support import incidence

CPU = torch.device("cpu")


@pytest.mark.parametrize("rate", [0.05, 0.35, 0.8])
def test_dropout_drops_at_its_rate_and_keeps_the_mean(rate):
    torch.manual_seed(0)
    dropout, x = ops.Dropout(rate), torch.ones(1001, 334, requires_grad=True)
    out = dropout(x)
    out.sum().backward()
    for lane in range(2):  # the two decisions cut from one word
        assert (out.flatten()[lane::2] == 0).float().mean() == pytest.approx(rate, abs=0.006)
    assert out.max().item() == pytest.approx(1 / (1 - rate), rel=1e-4)
    assert torch.equal(x.grad, out)
    assert dropout.eval()(x) is x


def test_draws_are_the_halves_of_murmur3_finalised_words():
    def finalised(h):
        h = (h ^ h >> 16) * 0x85EBCA6B % 2**32
        h = (h ^ h >> 13) * 0xC2B2AE35 % 2**32
        return h ^ h >> 16

    key = noise.Key(torch.tensor([2**31 - 2], dtype=torch.int32), 2**31 - 1)  # so that the sum wraps
    words = np.array([finalised((2**32 - 3 + index) % 2**32) for index in range(6)], "<u4")
    assert noise.draws(key, 2, 5).tolist() == words.view("<i2").reshape(2, 6)[:, :5].tolist()


def test_calls_steps_and_seeds_draw_unrelated_numbers_that_repeat():
    def sample(seed):
        source, rows = ops.Noise(seed, CPU), []
        for _ in range(3):
            with source.next_step():
                rows += [ops.uniform(20_000, CPU), ops.uniform(20_000, CPU)]
                torch.rand(seed + 1)  # torch's own generator has no say
        return torch.stack(rows)

    rows = torch.cat([sample(0), sample(1)])
    assert torch.equal(rows[:6], sample(0))
    assert (rows.corrcoef() - torch.eye(12)).abs().max() < 0.03
    assert stats.kstest(rows.flatten(), "uniform").pvalue > 0.01


def test_normal_draws_are_normal():
    torch.manual_seed(0)
    sample = noise.normal(noise.next_key(CPU), 1000, 101).flatten()
    assert stats.kstest(sample, "norm").pvalue > 0.01
    assert stats.kurtosis(sample) == pytest.approx(0, abs=0.06)


def test_shuffling_sends_each_row_everywhere_and_its_gradient_back():
    torch.manual_seed(0)
    H, z = incidence([range(5)], 5), torch.arange(5.0)[:, None].requires_grad_()
    orders = torch.cat([ops.shuffled_rows(H, z) for _ in range(2000)], dim=1)
    assert (orders.sort(0).values == z).all()
    assert all(350 < count < 450 for row in orders for count in row.long().bincount())
    shuffled = ops.shuffled_rows(H, z)
    assert torch.equal(torch.autograd.grad(shuffled.square().sum(), z)[0], 2 * z)

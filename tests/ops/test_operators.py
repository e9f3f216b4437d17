"""Every back end against a dense float64 calculation, for outputs and gradients."""

from unittest import mock

import pytest
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st

from hypercli import ops
from hypercli.errors import InputError
from hypercli.ops import Incidence, torch_backend
from hypercli.ops.backend import backend_for
from hypercli.ops.incidence import upload

CASES = st.tuples(
    st.integers(1, 9),
    st.integers(1, 9),
    st.sampled_from([0.15, 0.5, 1.0]),
    st.integers(1, 3),
    st.sampled_from([1, 5, 8]),
)


def pattern(mask, backend, device):
    assert backend_for(mask.to(device)).__name__ == f"hypercli.ops.{backend}_backend"
    return Incidence(*mask.to(device).nonzero().T, tuple(mask.shape))


def agree(actual, expected, shapes, device, dtype=torch.float32, tolerance=1e-4):
    inputs = [torch.randn(shape).to(dtype) for shape in shapes]
    ours = [value.to(device).clone().requires_grad_() for value in inputs]
    theirs = [value.double().requires_grad_() for value in inputs]
    out, reference = actual(*ours), expected(*theirs)
    upstream = torch.randn(reference.shape).to(out.dtype)
    results = out, *torch.autograd.grad(out, ours, upstream.to(device))
    references = reference, *torch.autograd.grad(reference, theirs, upstream.double())
    for result, wanted in zip(results, references, strict=True):
        torch.testing.assert_close(result.double().cpu(), wanted, atol=tolerance, rtol=tolerance)


def check_all(mask, heads, depth, backend, device, **precision):
    incidence = pattern(mask, backend, device)
    (rows, cols), entries, width = mask.shape, int(mask.sum()), heads * depth

    def dense(values, fill=0.0):
        return torch.full((rows, cols, heads), fill, dtype=values.dtype).index_put(
            tuple(mask.nonzero().T), values
        )

    def split(x):
        return x.view(-1, heads, depth)

    checks = [
        (
            ops.spmm,
            lambda x, w: torch.einsum("rch,chd->rhd", dense(w), split(x)).flatten(1),
            [(cols, width), (entries, heads)],
        ),
        (
            lambda incidence, a, b: ops.sddmm(incidence, a, b, heads),
            lambda a, b: torch.einsum("rhd,chd->rch", split(a), split(b))[mask],
            [(rows, width), (cols, width)],
        ),
        (ops.segment_softmax, lambda s: dense(s, -1e9).softmax(1)[mask], [(entries, heads)]),
        (ops.segment_sum, lambda v: dense(v).sum(1), [(entries, heads)]),
        (ops.at_rows, lambda v: v[:, None].expand(-1, cols, -1)[mask], [(rows, heads)]),
        (ops.at_cols, lambda v: v[None].expand(rows, -1, -1)[mask], [(cols, heads)]),
        (ops.row_mean, lambda x: mask.double() @ x / mask.sum(1, keepdim=True).clamp(min=1), [(cols, width)]),
    ]
    for operator, reference, shapes in checks:
        agree(lambda *xs, operator=operator: operator(incidence, *xs), reference, shapes, device, **precision)


@settings(max_examples=6)
@given(CASES)
@example((3, 4, 0.0, 2, 3))
@example((2, 3, 1.0, 1, 131))
@example((2, 40, 0.8, 3, 40))  # long and short rows, and heads in two slabs
def test_generated_patterns(backend, device, case):
    rows, cols, density, heads, depth = case
    torch.manual_seed(rows * 10 + cols)
    mask = torch.rand(rows + 1, cols) < density
    mask[rows // 2] = False
    check_all(mask, heads, depth, backend, device)


def test_bfloat16(backend, device):
    torch.manual_seed(0)
    check_all(torch.rand(6, 7) < 0.5, 2, 5, backend, device, dtype=torch.bfloat16, tolerance=0.06)


def test_rows_of_two_and_of_five_thousand(backend, device):
    torch.manual_seed(0)
    mask = torch.zeros(4, 5000, dtype=torch.bool)
    mask[0, :2] = mask[1] = mask[3, 100:165] = True
    incidence, rows = pattern(mask, backend, device), mask.nonzero()[:, 0]
    x, scores = torch.randn(5000, 6), torch.randn(len(rows), 2) * 3 - 200
    weight = ops.segment_softmax(incidence, scores.to(device))
    out = ops.spmm(incidence, x.to(device), weight).cpu()
    for row in range(4):
        wanted = scores[rows == row].double().softmax(0)[:, :, None] * x[mask[row]].view(-1, 2, 3)
        torch.testing.assert_close(out[row].double(), wanted.sum(0).flatten(), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("most", [5, torch_backend.MAX_DOTS_PER_CALL])
def test_the_torch_dot_products_used_off_the_cpu(most, monkeypatch):
    assert 64 * most <= 2**31  # the threads of one launch on a GPU
    monkeypatch.setattr(torch_backend, "MAX_DOTS_PER_CALL", most)
    kernel = mock.Mock(wraps=torch.ops.aten._embedding_bag_per_sample_weights_backward)
    monkeypatch.setattr(torch.ops.aten, "_embedding_bag_per_sample_weights_backward", kernel)
    torch.manual_seed(0)
    mask = torch.rand(5, 6) < 0.4
    incidence, left, right = pattern(mask, "torch", "cpu"), torch.randn(5, 2, 3), torch.randn(6, 2, 3)
    matrix = incidence.derived(torch_backend._as_one_head, 2)
    rows = incidence.derived(torch_backend._one_head_rows, 2)
    dots = torch_backend._bag_weight_gradient(matrix, rows, left.flatten(0, 1), right.flatten(0, 1))
    torch.testing.assert_close(
        dots[matrix.to_heads].view(-1, 2), torch.einsum("rhd,chd->rch", left, right)[mask]
    )
    assert max(len(call.args[2]) for call in kernel.call_args_list) == min(most, len(dots))


def test_uploaded_tables_are_whole_and_aligned():
    tables = [torch.arange(5), torch.arange(0), torch.tensor([-1, 7, 2])]
    moved = upload(tables, torch.device("cpu"))
    assert [table.tolist() for table in moved] == [table.tolist() for table in tables]
    assert [table.storage_offset() for table in moved] == [0, 8, 8]


def test_pairs_are_sorted_and_counted_once():
    incidence = Incidence(torch.tensor([2, 0, 0, 1]), torch.tensor([0, 1, 1, 0]), (4, 2))
    assert (incidence.rows.tolist(), incidence.cols.tolist()) == ([0, 1, 2], [1, 0, 0])
    assert (incidence.T.rows.tolist(), incidence.T.cols.tolist()) == ([0, 0, 1], [1, 2, 0])
    assert incidence.degree.tolist() == [1, 1, 1, 0]


def test_an_index_outside_the_shape_is_refused():
    with pytest.raises(InputError, match="outside the shape"):
        Incidence(torch.tensor([0]), torch.tensor([2]), (1, 2))

"""The additions beyond the papers, each against its definition."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from sklearn.feature_selection import f_classif

from hypercli.models import Features
from hypercli.models.screening import Screen
from hypercli.models.smoothing import smoothed
from hypercli.ops import Incidence
from hypercli.training.consistency import Consistency
from tests.support import incidence
from tests.training.test_loop import steps_for


def test_the_screen_keeps_what_an_f_test_on_the_training_nodes_keeps():
    torch.manual_seed(0)
    labels, x = torch.randint(3, (200,)), torch.randn(200, 40)
    x[:, :4] += labels[:, None] * torch.tensor([1, 0.5, 0.3, 0.2])
    x[:, 5] = 7
    x[100:, 6] += 5 * labels[100:]  # tells the labels of nodes outside training only
    x[:, :3] *= torch.rand(200, 3) < 0.7
    words = x[:, :3]
    features = Features(x[:, 3:], Incidence(*words.nonzero().T, (200, 3)), words[words != 0][:, None])
    screen = Screen(40, false_columns=2, relevance=0.5)
    screen.calibrate(features, labels.masked_fill(torch.arange(200) >= 100, -1))
    with np.errstate(all="ignore"), pytest.warns(UserWarning, match="constant"):
        statistic, chance = f_classif(x[:100].double(), labels[:100])
    statistic = np.nan_to_num(statistic)
    wanted = x * torch.tensor((chance <= 2 / 40) * (statistic / statistic.mean()) ** 0.5).float()
    assert wanted[:, 0].any() and not wanted[:, 6].any()
    torch.testing.assert_close(screen(features).dense, wanted[:, 3:])
    torch.testing.assert_close(screen(features).values[:, 0], wanted[:, :3][words != 0])


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_validation_and_the_checkpoint_use_the_moving_average_and_training_does_not(precision):
    steps, plain = (steps_for("healhgnn", averaging=decay, precision=precision) for decay in (0.6, 0))
    name, average = "network.output.weight", 0
    for step in range(1, 7):
        assert steps.train() == plain.train()
        rate = max(2 / (step + 1), 0.4)
        average = (1 - rate) * average + rate * plain.optimiser.checkpoint()[name]
        scores = steps.validate()
    torch.testing.assert_close(steps.optimiser.checkpoint()[name], average)
    plain.model.load_state_dict(steps.optimiser.checkpoint())
    assert torch.equal(plain.validate(), scores)


def test_consistency_targets_are_sharpened_tilted_and_spare_the_training_nodes():
    torch.manual_seed(0)
    teacher, student = torch.randn(2, 9, 3)
    consistency = Consistency(torch.tensor([0, 0, 1, 2, -1, -1, -1, -1, -1]), 3)
    consistency.remember(teacher)
    sharp = F.normalize(teacher.softmax(1) ** 2, p=1)
    targets = F.normalize(sharp * torch.tensor([0.5, 0.25, 0.25]) / sharp.mean(0), p=1)
    torch.testing.assert_close(
        consistency.loss(student, torch.tensor(20)), F.cross_entropy(student[4:], targets[4:])
    )
    assert consistency.loss(student, torch.tensor(19)) == 0


def test_roots_and_feature_dropout_act_on_the_features_and_not_on_the_labels():
    steps = steps_for("mlp", root_features=True, feature_dropout=0.5)
    x, model = torch.tensor([[-4.0, 9, 0, 1]]).repeat(100, 1), steps.model
    inputs = steps.inputs._replace(x=Features(x))
    clean, dropped = (model.train(mode).features(inputs, steps.train_labels).dense for mode in (False, True))
    assert clean[0, :4].tolist() == [-2, 3, 0, 1]
    assert set(dropped[:, 1].tolist()) == {0, 6}
    assert torch.equal(clean[:, 4:], dropped[:, 4:])


def test_smoothing_is_four_steps_of_a_walk_with_restarts():
    torch.manual_seed(0)
    logits = wanted = torch.randn(4, 3)
    walk = torch.tensor([[2, 2, 0, 0], [1, 2, 1, 0], [0, 2, 2, 0], [0, 0, 0, 4]]) / 4
    for _ in range(4):
        wanted = 0.3 * logits + 0.7 * walk @ wanted
    torch.testing.assert_close(smoothed(logits, incidence([[0, 1], [1, 2]], 4), 0.7), wanted)

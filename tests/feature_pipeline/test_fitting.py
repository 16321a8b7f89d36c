"""Probes, calibration and the model of a case set's acoustics, on numbers whose true likelihood ratio is known."""

import json
import tracemalloc

import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import Ridge

from feature_pipeline.cases import probes
from feature_pipeline.cases.fitting import DomainFit, ToolFit, fit_domain, fit_tool
from voiceenv.errors import DatasetError


def fitted(values, labels, speakers=None, generators=None, train=None):
    count = len(labels)
    speakers = np.arange(count) if speakers is None else speakers
    generators = [""] * count if generators is None else generators
    return fit_tool(values, labels, speakers, generators, np.ones(count, bool) if train is None else train)


def skill(readings, labels):
    return np.mean(1 - 4 * (expit(readings) - labels) ** 2)


@pytest.mark.parametrize("kept_values", [0, 1 << 26])
def test_the_probes_are_the_ridge_regressions_of_scikit_learn(monkeypatch, kept_values):
    monkeypatch.setattr(probes, "_CHUNK_VALUES", 1000)
    monkeypatch.setattr(probes, "_KEPT_VALUES", kept_values)
    rng = np.random.RandomState(0)
    labels, subsets, rows = (rng.rand(200) < 0.3).astype(int), rng.rand(200, 3) < 0.8, np.arange(200)
    values = rng.randn(200, 40) * rng.uniform(1, 9, 40) + labels[:, None]
    weights, intercepts = probes.fit_ridge(
        probes.Design(values, rows, *probes.mean_and_scale(values, rows)), labels, subsets, 0.2
    )
    standard = (values - values.mean(axis=0)) / values.std(axis=0)
    for fit, subset in enumerate(subsets.T):
        shares = 0.5 / np.bincount(labels[subset])[labels[subset]]
        expected = Ridge(0.2).fit(standard[subset], 2 * labels[subset] - 1, shares)
        assert [*weights[:, fit], intercepts[fit]] == pytest.approx([*expected.coef_, expected.intercept_], abs=2e-3)


@pytest.mark.parametrize("direction", [1, -300])
def test_a_reading_is_the_log_likelihood_ratio_whatever_the_direction_and_the_share_of_fakes(direction):
    rng = np.random.RandomState(0)
    labels = (rng.rand(6000) < 0.15).astype(int)
    fit, _ = fitted(direction * (rng.randn(6000) + 2 * labels), labels)
    # For unit Gaussians at 0 and 2, the log likelihood ratio at x is 2x - 2.
    assert fit.read(direction * np.array([0, 1, 2, 50, -50])) == pytest.approx([-2, 0, 2, 6, -6], abs=0.2)


def test_a_number_with_a_long_tail_loses_little_skill():
    rng = np.random.RandomState(0)
    labels = np.arange(2000) % 2
    normal = rng.randn(2000) + 2 * labels
    fit, readings = fitted(np.exp(6 * normal), labels, train=np.arange(2000) < 1000)
    assert skill(readings, labels) > skill(2 * normal - 2, labels) - 0.02
    assert np.array_equal(ToolFit.from_json(json.loads(json.dumps(fit.to_json()))).read([3.0]), fit.read([3.0]))


def test_a_tool_that_only_recognizes_speakers_reads_near_0_on_train():
    rng = np.random.RandomState(0)
    speakers = np.repeat(np.arange(80), 8)
    trials = [rng.randn(80, 300)[speakers] + 0.1 * rng.randn(640, 300) for _ in range(8)]
    assert np.mean([np.abs(fitted(values, speakers % 2, speakers)[1]) for values in trials]) < 0.15
    assert np.abs(fitted(trials[0], speakers % 2)[1]).mean() > 3  # The same rows, if the speakers are not known.


def test_train_reads_like_test_and_the_labels_of_test_are_never_used():
    rng = np.random.RandomState(1)
    speakers = np.repeat(np.arange(600), 4)
    labels, train = speakers % 2, speakers < 300
    values = rng.randn(600, 100)[speakers] + rng.randn(2400, 100) + 0.3 * labels[:, None]
    fit, readings = fitted(values, labels, speakers, train=train)
    assert skill(readings[train], labels[train]) == pytest.approx(skill(readings[~train], labels[~train]), abs=0.08)
    assert skill(readings[~train], labels[~train]) > 0.35
    assert np.array_equal(fitted(values, labels * train, speakers, train=train)[1], readings)
    assert np.array_equal(ToolFit.from_json(fit.to_json()).read(values[~train]), readings[~train])


def test_naming_the_generators_keeps_a_probe_from_being_sure_and_wrong_about_a_new_one():
    rng = np.random.RandomState(0)
    labels, generators = np.arange(1000) % 2, np.arange(1000) // 2 % 5
    values = rng.randn(1000, 30) + 9 * np.eye(30)[generators] * labels[:, None]  # Each has a trace of its own.
    train, new = generators < 4, generators == 4
    unnamed = fitted(values, labels, train=train)[1]
    named = fitted(values, labels, generators=generators.astype(str), train=train)[1]
    assert skill(unnamed[new], labels[new]) < -0.7
    assert skill(named[new], labels[new]) > -0.25
    assert skill(named[train], labels[train]) > 0.7


def test_an_unavailable_value_stays_unavailable_and_changes_no_other_reading():
    rng = np.random.RandomState(0)
    labels = np.arange(200) % 2
    values = rng.randn(200, 3) + labels[:, None]
    values[:10, 1], values[10] = np.nan, np.inf
    fit, readings = fitted(values, labels)
    assert np.isnan(readings[:11]).all()
    assert np.array_equal(readings[11:], fitted(values[11:], labels[11:])[1])
    with pytest.raises(DatasetError, match="gave 2 numbers, but it was fitted on 3"):
        fit.read(np.zeros((1, 2)))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("values", "labels", "speakers"),
    [
        (np.full((40, 5), 0.1), np.arange(40) % 2, np.arange(40)),
        (np.full(40, 7.0), np.arange(40) % 2, np.arange(40)),
        (np.arange(40.0), np.ones(40), np.arange(40)),
        (np.arange(40.0) % 2, np.arange(40) % 2, np.arange(40) % 2),
        (np.zeros((0, 4)), np.zeros(0), np.zeros(0)),
    ],
    ids=["constant vector", "constant number", "one class", "one speaker in each class", "no rows"],
)
def test_a_degenerate_training_set_reads_0(values, labels, speakers):
    fit, readings = fitted(values, labels, speakers)
    assert not readings.any()
    assert not fit.read(values + 1).any()


@pytest.mark.parametrize("width", [1, 500])
def test_a_few_rows_of_noise_read_near_0(width):
    sizes = []
    for seed in range(20):
        values = np.random.RandomState(seed).randn(108, width)
        sizes.append(np.abs(fitted(values, np.arange(108) % 2, train=np.arange(108) < 8)[1]).mean())
    assert np.mean(sizes) < 0.25


def test_memory_grows_no_faster_than_the_rows():
    def peak(count):
        values = np.random.RandomState(0).randn(count, 20)
        tracemalloc.start()
        fitted(values, np.arange(count) % 2, generators=(np.arange(count) % 7).astype(str))
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    assert peak(8000) < 4.4 * peak(2000)


def test_the_domain_fit_chooses_the_channel_and_finds_novel_audio():
    rng = np.random.RandomState(0)
    centres = {"clean": np.zeros(41), "phonecall": np.full(41, -9.0)}
    acoustics = {channel: centre + 3 * rng.randn(400, 41) for channel, centre in centres.items()}
    fit = fit_domain(acoustics, np.arange(400) // 4, np.arange(400) < 200, np.arange(400) % 2)
    fit = DomainFit.from_json(json.loads(json.dumps(fit.to_json())))
    for channel, centre in centres.items():
        assert fit.nearest_channel(centre + 3 * rng.randn(2, 41)) == channel
    novelty = fit.segment_novelty["clean"]
    assert novelty[:200].mean() == pytest.approx(novelty[200:].mean(), abs=0.08)
    assert fit.novelty(np.full((1, 41), 30.0), "clean").min() > novelty.max()

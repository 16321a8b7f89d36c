import json
from itertools import product

import numpy as np
import pytest
from scipy import stats

from voiceenv.cases.fitting import LabelledVoice, fit_posterior, fit_posterior_to_table
from voiceenv.cases.posterior import Posterior
from voiceenv.cases.recordings import MEAN_STRETCH_SEGMENTS
from voiceenv.errors import DatasetError

HUMAN, VOCODER, TTS = [-2.0, -2.0], [2.5, -1.0], [-1.0, 3.0]


def speak(rng, mean, segments=8, spread=0.8):
    """Two tools' readings of one voice, which has an offset of its own."""
    return mean + spread * rng.standard_normal(2) + 0.9 * rng.standard_normal((segments, 2))


def population(rng, means, each=60, **options):
    return [
        LabelledVoice(speak(rng, mean, **options), kind > 0, f"{kind}-{number}", "ab"[kind - 1] if kind else "")
        for kind, mean in enumerate(means)
        for number in range(each)
    ]


def p_whole(model, readings):
    real, synthetic, _ = model.explain(readings).log_likelihoods
    return 1 / (1 + np.exp(real - synthetic))


def skill(model, voices):
    losses = np.array([(p_whole(model, voice.readings) - voice.fake) ** 2 for voice in voices])
    fake = np.array([voice.fake for voice in voices])
    return 1 - 2 * (losses[fake].mean() + losses[~fake].mean())


@pytest.fixture(scope="module")
def model():
    return fit_posterior(population(np.random.default_rng(0), [HUMAN, VOCODER, TTS]), 2)


def test_each_kind_of_generator_is_caught_by_the_tool_that_sees_it(model):
    assert skill(model, population(np.random.default_rng(1), [HUMAN, VOCODER, TTS])) > 0.95
    assert p_whole(model, [[2.5, np.nan]]) > 0.9
    assert 0.2 < p_whole(model, [[-1.5, np.nan]]) < 0.5  # It may still be the generator that this tool misses.


def test_readings_of_one_speaker_are_not_counted_as_independent():
    rng = np.random.default_rng(2)
    means = [[-0.5, 0], [0.5, 0]]
    fitted = fit_posterior(population(rng, means, 150, spread=1.0), 2)
    voices = population(rng, means, 400, spread=1.0)
    added_up = [1 / (1 + np.exp(-voice.readings[:, 0].sum() / (1 + 0.9**2))) - voice.fake for voice in voices]
    assert skill(fitted, voices) > 0.12 > 0 > 1 - 4 * np.mean(np.square(added_up))


def test_two_tools_that_read_the_same_count_as_one():
    rng = np.random.default_rng(3)
    voices = population(rng, [[-0.7, 0], [0.7, 0]], 150, spread=0.2)
    fitted = fit_posterior([LabelledVoice(v.readings[:, [0, 0]], v.fake, v.speaker) for v in voices], 2)
    assert p_whole(fitted, [[0.6, 0.6]]) == pytest.approx(p_whole(fitted, [[0.6, np.nan]]), abs=0.04)


@pytest.mark.parametrize("each", [6, 20, 80])
def test_useless_tools_earn_no_confidence(each):
    rng = np.random.default_rng(each)
    fitted = fit_posterior(population(rng, [HUMAN, HUMAN], each), 2)
    assert skill(fitted, population(rng, [HUMAN, HUMAN], 100)) > -0.1


def test_a_generator_that_reads_like_a_human_is_never_ruled_out(model):
    assert model.explain(np.tile(HUMAN, (500, 1))).p_fake() > 0.02
    assert p_whole(model, np.full((8, 2), -6.0)) > 0.02
    assert p_whole(model, np.full((8, 2), 6.0)) < 0.999


@pytest.mark.parametrize("voices", [[], [(0, 1), (1, 1)], [(0, 50)], [(0, 50), (1, 3)]])
def test_with_almost_no_data_it_states_a_half(voices):
    fitted = fit_posterior([LabelledVoice(np.full((n, 2), 4.0 * fake), fake, str(fake)) for fake, n in voices], 2)
    assert fitted.explain([[4, 4], [4, 4]]).p_fake() == pytest.approx(0.5)


def test_unavailable_readings_say_nothing(model):
    for segments in (0, 1, 30):
        assert model.explain(np.full((segments, 2), np.nan)).p_fake(0.1) == pytest.approx(0.1)
    assert p_whole(model, [[1, 0], *[[np.nan, np.nan]] * 20]) == pytest.approx(p_whole(model, [[1, 0]]), abs=1e-3)


def test_a_table_may_lack_speakers_a_whole_tool_and_any_variation():
    rows = [
        {"label": ("real", "fake")[n // 40], "speaker": "", "recording": n // 2, "generator": ""} for n in range(80)
    ]
    readings = [[6.0 if row["label"] == "fake" else -6.0, np.nan, 0.0] for row in rows]
    fitted = fit_posterior_to_table(readings, rows)
    assert p_whole(fitted, [[6, 3, 0]]) > 0.9 > 0.1 > p_whole(fitted, [[-6, 3, 0]])


def test_a_long_human_call_is_flagged_no_more_often_than_a_short_one(model):
    rng = np.random.default_rng(4)
    calls = [speak(rng, HUMAN, 300) for _ in range(40)]
    short, long = (np.array([model.explain(call[:n]).p_fake() for call in calls]) for n in (4, 300))
    assert (long > 0.5).sum() <= (short > 0.5).sum() + 1
    assert long.mean() < short.mean() + 0.03


def test_synthetic_stretches_in_a_long_call_are_found_where_they_are(model):
    call = speak(np.random.default_rng(5), HUMAN, 3000, spread=0)
    call[1000:1003], call[2000:2040] = VOCODER, TTS
    belief = model.explain(call)
    assert belief.probabilities()[2] > 0.99
    assert np.flatnonzero(belief.segment_p_fake() > 0.5).tolist() == [*range(1000, 1003), *range(2000, 2040)]


def test_two_segments_in_another_voice_are_found_although_the_hosts_offset_does_not_explain_them():
    """Copies of this host would read (-4, 3), but a text-to-speech voice has an offset of its own."""
    model = Posterior(np.zeros(2), 4 * np.eye(2), np.eye(2), np.array([[0.0, 5.0]]), np.ones(1), np.zeros(2))
    call = np.random.default_rng(3).normal([-4.0, -2.0], 1, (200, 2))
    assert model.explain(call).p_fake() < 0.3
    call[100:102] = [[3.0, 1.0], [3.5, 1.5]]
    belief = model.explain(call)
    assert np.flatnonzero(belief.segment_p_fake() > 0.9).tolist() == [100, 101]


def test_a_restless_human_is_not_taken_for_a_spliced_call(model):
    call = HUMAN + 1.8 * np.random.default_rng(7).standard_normal((600, 2))
    assert model.explain(call).p_fake() < 0.5


def test_kinds_of_generator_are_found_without_their_names():
    rng = np.random.default_rng(8)
    unnamed = [LabelledVoice(v.readings, v.fake, v.speaker) for v in population(rng, [HUMAN, VOCODER, TTS])]
    assert 0.2 < p_whole(fit_posterior(unnamed, 2), [[-1.5, np.nan]]) < 0.5


def test_a_long_synthetic_call_is_all_synthetic(model):
    belief = model.explain(speak(np.random.default_rng(6), TTS, 3000, spread=0))
    assert belief.probabilities()[1] > 0.9 and belief.segment_p_fake().min() > 0.9


def test_partly_synthetic_equals_a_sum_over_every_labelling(monkeypatch):
    """The voices have almost no offset here, so each segment has a likelihood ratio of its own."""
    monkeypatch.setattr("voiceenv.cases.recordings._DRIFT", 0.0)
    small = Posterior(np.zeros(1), 1e-9 * np.eye(1), 9 * np.eye(1), np.array([[4.0]]), np.ones(1), np.zeros(2))
    readings = np.array([[-1.0], [1.0], [2.5], [0.0]])
    ratios = stats.t.pdf(readings[:, 0], 30, 4, 3) / stats.t.pdf(readings[:, 0], 30, 0, 3)
    chance_of_fake = {0: 1 / 5, 1: 1 - 1 / MEAN_STRETCH_SEGMENTS}
    labellings = np.array(list(product((0, 1), repeat=4))[1:])
    priors = np.ones(len(labellings))
    for number, labels in enumerate(labellings):
        for before, now in zip((0, *labels), labels, strict=False):
            priors[number] *= chance_of_fake[before] if now else 1 - chance_of_fake[before]
    weights = priors / priors.sum() * (ratios**labellings).prod(axis=1)
    belief = small.explain(readings)
    assert belief.log_likelihoods[2] == pytest.approx(np.log(weights.sum()), abs=1e-5)
    assert belief.in_stretch == pytest.approx(weights @ labellings / weights.sum(), abs=1e-4)


def test_json_keeps_the_model_exactly(model):
    stored = json.loads(json.dumps(model.to_json()))
    assert Posterior.from_json(stored).explain([[1, 2]]).log_likelihoods == model.explain([[1, 2]]).log_likelihoods
    for damaged in ({**stored, "version": 1}, {"version": 2}):
        with pytest.raises(DatasetError, match="build the case set again"):
            Posterior.from_json(damaged)

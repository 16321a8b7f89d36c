import numpy as np
import pytest
from scipy import optimize, stats
from sklearn.calibration import calibration_curve
from sklearn.metrics import accuracy_score, brier_score_loss, roc_curve

from agent_client.evaluation.intervals import ClusteredSample
from agent_client.evaluation.run import SavedSpec
from agent_client.evaluation.summary import estimates
from agent_client.evaluation.t_distribution import critical_value, p_value
from agent_client.evaluation.transcripts import GradedEpisode
from tests.agent_client.evaluation import simulation
from voiceenv.games import offline_spec


def measured(p_fake, truth, speakers=None):
    """NaN stands for a forfeit."""
    outcomes = [
        GradedEpisode(
            task="task",
            seed=seed,
            status="forfeited" if np.isnan(p) else "verdict",
            truth=y,
            p_fake=p,
            correct=not np.isnan(p) and (p > 0.5) == y,
            metrics={"skill": -1 if np.isnan(p) else 1 - 4 * (p - y) ** 2},
            steps=5,
            refused=0,
            tools=(),
            tokens=None,
            sample_id=speakers[seed] if speakers else seed,
            cluster=speakers[seed] if speakers else seed,
            clip={},
        )
        for seed, (p, y) in enumerate(zip(p_fake, truth, strict=True))
    ]
    return estimates(outcomes, SavedSpec.of(offline_spec("clean_detection")), [])


def values(*arguments):
    return {name: estimate.value for name, estimate in measured(*arguments).items()}


@pytest.mark.parametrize("levels", [2, 5, 20, 10**6])
@pytest.mark.parametrize("seed", range(4))
def test_metrics_agree_with_scikit_learn_however_many_ties(levels, seed):
    rng = np.random.default_rng(seed)
    truth = (rng.random(90) < 0.4).astype(int)
    p = (np.floor(rng.beta(2 + truth, 3 - truth) * levels) + 0.37) / levels
    found = values(p, truth)
    # ASVspoof's target class is the human, so its miss is a human rejected.
    false_accept, hit, _ = roc_curve(1 - truth, -p, drop_intermediate=False)
    fake_rate, stated = calibration_curve(truth, p, n_bins=10)
    sizes = np.histogram(p, np.linspace(0, 1, 11))[0]
    assert found["accuracy"] == pytest.approx(accuracy_score(truth, p > 0.5))
    assert found["brier"] == pytest.approx(brier_score_loss(truth, p))
    assert found["eer"] == pytest.approx(optimize.brentq(lambda x: 1 - x - np.interp(x, false_accept, hit), 0, 1))
    assert found["min_dcf"] == pytest.approx(min(1.9 * (1 - hit) + false_accept))
    assert found["calibration_error"] == pytest.approx(np.average(abs(fake_rate - stated), weights=sizes[sizes > 0]))


@pytest.mark.parametrize(
    ("p_fake", "truth", "eer", "min_dcf", "calibration_error"),
    [
        ([0, 0, 1, 1], [0, 0, 1, 1], 0, 0, 0),
        ([1, 1, 0, 0], [0, 0, 1, 1], 1, 1, 1),
        ([0.5] * 4, [0, 0, 1, 1], 0.5, 1, 0),
        # Below 0.6 one human of four is rejected, for 0.475. Above 0.7 one fake of two is accepted, for 0.5.
        ([0.1, 0.1, 0.1, 0.7, 0.6, 0.9], [0, 0, 0, 0, 1, 1], 0.25, 0.475, (0.3 + 0.7 + 0.4 + 0.1) / 6),
    ],
)
def test_metrics_agree_with_cases_worked_by_hand(p_fake, truth, eer, min_dcf, calibration_error):
    found = values(p_fake, truth)
    assert [found["eer"], found["min_dcf"], found["calibration_error"]] == pytest.approx(
        [eer, min_dcf, calibration_error]
    )


def test_one_class_has_no_eer_or_cost_and_keeps_the_rest():
    found = values([0.8, 0.6], [1, 1])
    assert (found["eer"], found["min_dcf"]) == (None, None)
    assert [found["brier"], found["calibration_error"], found["accuracy"]] == pytest.approx([0.1, 0.3, 1])


def test_an_episode_with_no_verdict_lowers_skill_and_accuracy_and_states_no_probability():
    found = values([1, np.nan], [1, 0])
    assert (found["skill"], found["accuracy"], found["brier"]) == (0, 0.5, 0)
    assert set(values([], []).values()) == {None}


def test_playing_the_same_clips_again_makes_no_interval_narrower():
    rng = np.random.default_rng(0)
    truth, speakers = np.arange(60) % 2, list(range(60))
    p = rng.beta(2 + truth, 3 - truth)
    once, thrice = measured(p, truth, speakers), measured(np.tile(p, 3), np.tile(truth, 3), speakers * 3)
    for name in ("skill", "accuracy", "brier", "eer", "min_dcf", "calibration_error"):
        assert thrice[name] == pytest.approx(once[name])


def test_a_class_with_one_speaker_gives_no_interval():
    found = measured([0.1, 0.2, 0.7, 0.9], [0, 0, 1, 1], ["a", "b", "c", "c"])
    assert {estimate.low for estimate in found.values()} == {None}


def test_a_few_right_answers_are_no_certainty():
    found = measured([0.1] * 5 + [0.9] * 5, [0] * 5 + [1] * 5)
    assert found["accuracy"].low < 0.75
    assert found["eer"].high > 0.25
    assert found["skill"].low < 0.2
    assert found["brier"].high > 0.2


@pytest.mark.parametrize("df", [1, 1.5, 4, 29.3, 100_000])
def test_students_t_agrees_with_scipy(df):
    assert critical_value(df) == pytest.approx(stats.t.ppf(0.975, df), rel=1e-4)
    assert p_value(-1.7, df) == pytest.approx(2 * stats.t.sf(1.7, df), rel=1e-4)


@pytest.fixture(scope="module")
def truths():
    return simulation.truths()


@pytest.mark.parametrize(
    "world", ["the smaller class played three times", "40 speakers, 6 clips each", "10 speakers, 25 clips each"]
)
def test_the_intervals_cover_the_truth_about_95_times_in_100(world, truths):
    covered = simulation.coverage(world, truths, 300)
    assert all(0.89 <= share <= 0.995 for share in covered.values()), covered
    assert 0.935 <= np.mean(list(covered.values())) <= 0.975, covered


@pytest.mark.parametrize("world", simulation.WORLDS)
def test_agents_of_equal_skill_are_seldom_called_different(world):
    rng, alarms = np.random.default_rng(0), 0
    for _ in range(400):
        skills = []
        for _ in range(2):
            truth, speakers, evidence = simulation.draw(rng, *simulation.WORLDS[world])
            skills.append(1 - 4 * (simulation.forecasts(evidence)[0] - truth) ** 2)
        alarms += ClusteredSample(truth, speakers).difference(skills[1] - skills[0])[1] < 0.05
    assert alarms / 400 < 0.075

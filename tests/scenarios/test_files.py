import os
import sys
import zipfile

import jax
import numpy as np
import pytest
import scipy.io

import ris_jax
from ris_jax import InputError
from ris_jax.experiments.config import build_scenario, configure
from tests import small
from tests.channel_files import FORMS, LEVELS, links, saved


def read(fields):
    scenario = build_scenario(fields)
    return scenario.problems(jax.random.key(0), np.arange(scenario.draws)).true._asdict()


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("dtype", [np.complex128, np.complex64, np.float64, np.float32])
@pytest.mark.parametrize(
    ("draws", "sizes"), [(8, (3, 2, 4, 2)), (1, (1, 1, 5, 1)), (3, (1, 2, 1, 1))]
)
def test_every_form_gives_the_same_channels(tmp_path, form, dtype, draws, sizes):
    arrays = {
        name: (link if np.issubdtype(dtype, np.complexfloating) else link.real).astype(dtype)
        for name, link in links(draws, sizes).items()
    }
    small.assert_same(read(saved(tmp_path, arrays, form)), jax.tree.map(np.complex64, arrays))


@pytest.mark.parametrize("form", FORMS)
def test_named_axes_a_shared_first_hop_a_conjugate_and_integer_weights(tmp_path, form):
    _, bs_ris, ris_user = links(5, (3, 2, 4, 1)).values()
    arrays = {"G": bs_ris[0, 0].T, "Hr": ris_user[:, 0].T.conj(), "w": np.uint8([[200, 100]])}
    fields = saved(tmp_path, arrays, form, bs_ris="G:nm", ris_user="Hr:mks:conj", weights="w")
    wanted = np.zeros((5, 2, 3)), np.broadcast_to(bs_ris[:1], bs_ris.shape), ris_user
    small.assert_same(tuple(read(fields).values()), tuple(map(np.complex64, wanted)))
    assert build_scenario(fields).weights == (200, 100)


@pytest.mark.parametrize("scale", [1e-8, 1e8])
def test_the_unit_of_the_channels_changes_nothing(tmp_path, scale):
    def rate(name, direct, first, second):
        arrays = {
            k: v * f for (k, v), f in zip(links().items(), (direct, first, second), strict=True)
        }
        (tmp_path / name).mkdir()
        fields = saved(tmp_path / name, arrays, noise_dbm=30 + 20 * np.log10(direct))
        result = ris_jax.solve(fields, methods=["matched"], out=tmp_path / name / "out")
        return result.methods["matched"]["mean"]

    scaled = [rate("one hop", scale, scale, 1), rate("both hops", scale**2, scale, scale)]
    assert scaled == pytest.approx([rate("plain", 1, 1, 1)] * 2, rel=1e-4)


def test_sampled_channels_score_as_the_scenario_does_for_a_policy_without_angles(
    small_run, tmp_path
):
    path = ris_jax.sample(small.SCENARIO, samples=8, mat=True, out=tmp_path / "drawn")
    fields = {"name": "file", "path": path.with_suffix(".mat"), "power_dbm": 60, "noise_dbm": -85}
    result = ris_jax.evaluate(small_run.folder, fields, methods=[], mat=True, out=tmp_path / "out")
    assert result.methods["td3"]["mean"] == pytest.approx(small_run.methods["td3"]["mean"], 1e-5)
    for_matlab = scipy.io.loadmat(result.folder / "solution.mat")
    np.testing.assert_array_equal(for_matlab["td3_precoder"], result.solution()["td3_precoder"])


def test_training_validation_and_test_draws_of_a_file_are_apart(tmp_path):
    arrays = links(20)
    arrays["direct"][:, 0, 0] = np.arange(20)
    scenario = configure(saved(tmp_path, arrays), "td3", seed=3).scenario
    key = jax.random.key(0)
    parts = [
        jax.jit(jax.vmap(scenario.draw))(jax.random.split(key, 300)),
        scenario.problems(key, np.arange(scenario.draw_count(512, "validation")), "validation"),
        scenario.problems(key, np.arange(scenario.draw_count(None))),
    ]
    training, validation, test = (set(part.true.direct[:, 0, 0].real.tolist()) for part in parts)
    assert (len(training), len(validation), len(test)) == (14, 2, 4)
    assert training | validation | test == set(range(20))
    assert set(scenario.record(4)["split"]["test_draws"]) == test


def test_the_channels_of_guo_2020_give_the_published_rates(reference_data, tmp_path):
    axes = {"direct": "Hd:kns", "bs_ris": "G:mns", "ris_user": "Hr:kms", "weights": "omega"}
    fields = LEVELS | axes | {"path": reference_data / "guo2020_channels.mat"}
    result = ris_jax.solve(fields, methods=["no_ris", "ao", "ao_multistart"], out=tmp_path)
    assert (result.summary["unit"], result.summary["samples"]) == ("bit/s/Hz", 100)
    nats = {name: entry["mean"] * np.log(2) for name, entry in result.methods.items()}
    assert nats["no_ris"] == pytest.approx(0.5832, abs=0.001)
    assert 0.940 <= nats["ao"] < nats["ao_multistart"]
    assert 0.955 <= nats["ao_multistart"] < 0.965


def with_value(name, value):
    arrays = links()
    arrays[name][5].flat[-1] = value
    return arrays


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("arrays", "fields", "message"),
    [
        (links(), {"bs_ris": "G:mns"}, r"no variable 'G'.*bs_ris \[8, 2, 4, 3\]"),
        (links(), {"bs_ris": "bs_ris:sgnm"}, "bs_ris .* has 3 elements, but ris_user .* has 4"),
        (links(), {"bs_ris": "bs_ris:sxmn"}, "one letter for each axis"),
        (links(), {"users": 3}, "scenario.users=3, but .* has 2"),
        (with_value("ris_user", np.nan), {}, "ris_user has NaN or infinity in draw 5"),
        (with_value("direct", np.inf), {}, "direct has NaN or infinity in draw 5"),
        (with_value("bs_ris", 1e200), {}, "bs_ris peaks at 1e"),
        (links(1, (1, 1025, 1, 1)), {}, "past the limits"),
    ],
)
def test_bad_contents_are_refused_by_name(tmp_path, compilations, form, arrays, fields, message):
    with pytest.raises(InputError, match=message):
        ris_jax.solve(saved(tmp_path, arrays, form, **fields), out=tmp_path / "out")
    assert not compilations
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("kept", [0, 0.02, 0.5, 0.95])
def test_a_truncated_file_is_refused(tmp_path, form, kept):
    fields = saved(tmp_path, links(), form)
    os.truncate(fields["path"], int(kept * fields["path"].stat().st_size))
    with pytest.raises(InputError, match="truncated"):
        build_scenario(fields)


def test_without_h5py_only_hdf5_files_are_refused(tmp_path, monkeypatch):
    old, new = (saved(tmp_path, links(), form) for form in ("v5 ü.mat", "v73.MAT"))
    monkeypatch.setitem(sys.modules, "h5py", None)
    assert build_scenario(old).draws == 8
    with pytest.raises(InputError, match="needs h5py"):
        build_scenario(new)


class LeavesAMark:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (self.path,)


def test_a_pickled_array_is_never_loaded(tmp_path):
    arrays = links() | {"bs_ris": np.array([LeavesAMark(tmp_path / "mark")])}
    with pytest.raises(InputError, match="bs_ris holds pickled objects"):
        build_scenario(saved(tmp_path, arrays))
    assert not (tmp_path / "mark").exists()


def test_a_huge_variable_is_refused_from_its_header(tmp_path):
    with (
        zipfile.ZipFile(tmp_path / "a.npz", "w") as archive,
        archive.open("bs_ris.npy", "w") as file,
    ):
        header = {"descr": "<c8", "fortran_order": False, "shape": (10**9, 2, 4, 3)}
        np.lib.format.write_array_header_1_0(file, header)
    with pytest.raises(InputError, match=r"bs_ris has shape .* must hold from 1 to"):
        build_scenario(LEVELS | {"path": tmp_path / "a.npz"})


def test_power_and_noise_are_never_assumed_or_inherited(small_run, tmp_path):
    fields = {"name": "file", "path": saved(tmp_path, links())["path"]}
    for call in (ris_jax.solve, lambda scenario: ris_jax.evaluate(small_run.folder, scenario)):
        with pytest.raises(InputError, match=r"give scenario\.power_dbm and scenario\.noise_dbm"):
            call(fields)


def test_a_policy_refuses_a_file_of_other_sizes(small_run, tmp_path, compilations):
    with pytest.raises(InputError, match="trained with users=2 and cannot serve users=3"):
        ris_jax.evaluate(small_run.folder, saved(tmp_path, links(2, (3, 3, 4, 2))))
    assert not compilations

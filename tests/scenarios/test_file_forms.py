"""Workspaces, structs, cells, several files, cascades, and links that are missing."""

import struct
from pathlib import Path

import jax
import numpy as np
import pytest
import scipy.io
import scipy.sparse

import ris_jax
from ris_jax import InputError
from ris_jax.experiments.config import build_scenario
from tests import small
from tests.channel_files import FORMS, LEVELS, MATLAB_FORMS, links, save_v5, saved

SCIPY_DATA = Path(scipy.io.matlab.__file__).parent / "tests" / "data"
ONES = {"G": np.ones((4, 1)), "h": np.ones((1, 4))}
ONES_AXES = {"bs_ris": "G:mn", "ris_user": "h:km"}


def read(fields):
    scenario = build_scenario(fields)
    return scenario.problems(jax.random.key(0), np.arange(scenario.draws)).true._asdict()


def assert_reads_as(fields, arrays):
    small.assert_same(read(fields), jax.tree.map(np.complex64, arrays))


def rate(fields, out, method="matched"):
    return ris_jax.solve(fields, methods=[method], out=out).methods[method]["mean"]


def test_a_workspace_with_a_matlab_string_is_read(tmp_path):
    workspace = (SCIPY_DATA / "testmatlabstring_7_WIN64.mat").read_bytes()
    fields = saved(tmp_path, ONES, "v5 ü.mat", **ONES_AXES)
    # MATLAB keeps the strings' contents last, at an offset that the header gives.
    ours, (offset,) = fields["path"].read_bytes()[128:], struct.unpack("<Q", workspace[116:124])
    head = workspace[:116] + struct.pack("<Q", offset + len(ours)) + workspace[124:offset]
    fields["path"].write_bytes(head + ours + workspace[offset:])
    assert rate(fields, tmp_path / "out") == pytest.approx(np.log2(17), rel=1e-5)
    with pytest.raises(InputError, match="matstring1 holds a MATLAB string"):
        build_scenario(fields | {"bs_ris": "matstring1:mn"})


@pytest.mark.parametrize("dtype", [bool, float])
def test_a_sparse_matrix_is_named(tmp_path, dtype):
    scipy.io.savemat(
        tmp_path / "a.mat", ONES | {"G": scipy.sparse.csc_array(ONES["G"], dtype=dtype)}
    )
    with pytest.raises(InputError, match="G holds a sparse matrix"):
        build_scenario(LEVELS | ONES_AXES | {"path": tmp_path / "a.mat"})


def test_octaves_text_and_an_empty_name_are_named(tmp_path):
    (tmp_path / "a.mat").write_text("# Created by Octave 9.2.0\n# name: G\n# type: matrix\n")
    with pytest.raises(InputError, match=r"Octave's own format; write it with save -v7"):
        build_scenario(LEVELS | {"path": tmp_path / "a.mat"})
    with pytest.raises(InputError, match=r"scenario\.bs_ris names no variable"):
        build_scenario(saved(tmp_path, links(), bs_ris=""))


@pytest.mark.parametrize("form", MATLAB_FORMS)
def test_structs_at_any_depth_and_cells_by_draw_user_or_surface(tmp_path, form):
    direct, bs_ris, ris_user = (arrays := links(5)).values()
    workspace = {
        "ch": {"near": {"D": list(direct)}, "G": list(bs_ris.swapaxes(0, 1))},
        "H": [list(user.swapaxes(0, 1)) for user in ris_user.transpose(2, 0, 1, 3)],
    }
    axes = {"direct": "ch.near.D:kns", "bs_ris": "ch.G:smng", "ris_user": "H:smgk"}
    assert_reads_as(saved(tmp_path, workspace, form, **axes), arrays)


def test_a_struct_array_is_a_cell_array_of_its_fields(tmp_path):
    arrays = links(3)
    records = np.array([[(one,) for one in arrays["direct"]]], [("D", object)])
    scipy.io.savemat(tmp_path / "a.mat", arrays | {"direct": 0, "ch": records})
    assert_reads_as(LEVELS | {"path": tmp_path / "a.mat", "direct": "ch.D:kns"}, arrays)


@pytest.mark.parametrize("form", MATLAB_FORMS)
@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ch:mn", r"ch holds a struct.*name one of ch\.G \[4, 1\]"),
        ("ch.F:mn", r"no variable 'ch\.F'.*ch\.G \[4, 1\]"),
        ("odd:mns", r"cells of different sizes, \[4, 1\] in the first and \[1, 4\] in number 2"),
    ],
)
def test_a_wrong_path_into_a_workspace_says_what_is_there(tmp_path, form, text, message):
    workspace = {"ch": ONES, "odd": list(ONES.values())}
    with pytest.raises(InputError, match=message):
        build_scenario(saved(tmp_path, workspace, form, bs_ris=text, ris_user="ch.h:km"))


def test_one_file_for_each_link(tmp_path):
    direct, bs_ris, ris_user = (arrays := links()).values()
    np.save(tmp_path / "direct.npy", direct)
    save_v5(tmp_path / "first.mat", {"H": bs_ris})
    FORMS["plain.h5"](tmp_path / "second.h5", {"H": ris_user.T})
    paths = [tmp_path / name for name in ("direct.npy", "first.mat", "second.h5")]
    fields = LEVELS | {"path": paths, "bs_ris": "first.H:sgmn", "ris_user": "second.H:mkgs"}
    assert_reads_as(fields, arrays)
    with pytest.raises(InputError, match=r"write first\.H or second\.H"):
        build_scenario(fields | {"bs_ris": "H:sgmn"})


def test_a_cascade_that_does_not_factor_is_solved_to_its_closed_form(tmp_path):
    # Each element reaches one antenna from the user, and no two hops of one antenna each do that.
    random = np.random.default_rng(0)
    paths = random.normal(size=(6, 4, 2)) @ [1, 1j]
    cascade = np.zeros((6, 2, 2, 4), complex)
    cascade[:3, 0, 0], cascade[3:, 1, 1] = paths[:3], paths[3:]
    cascade[:3, 1, 1] = 1e-6
    fields = saved(tmp_path, {"C": cascade}, "v5 ü.mat", cascaded="C:mnks")
    gains = np.stack([np.abs(paths[:3]).sum(0), np.abs(paths[3:]).sum(0)]) ** 2
    powers = np.clip((1 + (1 / gains).sum(0)) / 2 - 1 / gains, 0, 1)
    best = np.log2(1 + powers * gains).sum(0).mean()
    assert rate(fields, tmp_path / "out", "ao") == pytest.approx(best, rel=2e-3)
    with pytest.raises(InputError, match="needs bs_ris and ris_user apart"):
        ris_jax.solve(fields, surface="beyond_diagonal")


def test_a_direct_link_alone(tmp_path):
    result = ris_jax.solve(saved(tmp_path, {"H": np.eye(2)}, direct="H:kn"), out=tmp_path / "out")
    assert list(result.methods) == ["no_ris"]
    assert result.methods["no_ris"]["mean"] == pytest.approx(2 * np.log2(1.5), rel=1e-4)
    assert "2 antennas, 2 users, links: direct alone, power 30 dBm, noise 30 dBm" in repr(result)
    with pytest.raises(InputError, match="has no bs_ris or ris_user, but has G, h"):
        build_scenario(saved(tmp_path, ONES | {"H": np.eye(1)}, direct="H:kn"))


@pytest.mark.parametrize("name", ["Hd", "Direct"])
def test_an_unused_variable_that_fits_the_direct_link_is_asked_about(tmp_path, name):
    fields = saved(tmp_path, ONES | {name: np.array([[3.0]])}, "v5 ü.mat", **ONES_AXES)
    with pytest.raises(
        InputError, match=f"give scenario.direct={name}:AXES, or scenario.direct=null"
    ):
        build_scenario(fields)
    for direct, amplitude in ((f"{name}:kn", 7), (None, 4)):
        found = rate(fields | {"direct": direct}, tmp_path / str(amplitude))
        assert found == pytest.approx(np.log2(1 + amplitude**2), rel=1e-5)


def test_the_heading_shows_swapped_axes(tmp_path):
    fields = saved(tmp_path, {"G": np.ones((4, 1)), "h": np.ones((4, 50))})
    result = ris_jax.solve(
        fields | {"bs_ris": "G:mn", "ris_user": "h:mk"}, methods="no_ris", out=tmp_path / "out"
    )
    heading = "1 antenna, 50 users, 1 surface, 4 elements, links: two hops with no direct link"
    assert heading in repr(result)
    assert heading in repr(ris_jax.gather(tmp_path))


@pytest.mark.parametrize("snr_db", [160, 300])
def test_an_snr_past_single_precision_is_refused_and_stated(tmp_path, snr_db):
    fields = saved(tmp_path, {"H": np.array([[1, 0.3j], [0.7, -1]])}, direct="H:kn")
    with pytest.raises(InputError, match=f"the SNR reaches {snr_db + 2} dB"):
        ris_jax.solve(fields | {"noise_dbm": 30 - snr_db}, out=tmp_path / "out")


def test_the_highest_snr_that_is_taken_is_right(tmp_path):
    h = np.array([[1, 0.3j], [0.7, -1]])
    fields = saved(tmp_path, {"H": h}, direct="H:kn", noise_dbm=30 - 118)
    # So far above the noise, zero forcing with equal powers is the optimum.
    gains = 10**11.8 / np.sum(np.abs(np.linalg.inv(h)) ** 2, 0)
    found = rate(fields, tmp_path / "out", "no_ris")
    assert found == pytest.approx(np.log2(1 + gains / 2).sum(), rel=1e-3)


@pytest.mark.parametrize(
    "fields",
    [
        {"noise_dbm": -300},
        {"name": "secure", "noise": 1e-12, "csi_error": 0},
        {"name": "uav", "noise_dbm": -300},
    ],
)
def test_every_scenario_refuses_such_an_snr(tmp_path, fields):
    with pytest.raises(InputError, match=r"\d+ dB"):
        ris_jax.solve(fields, samples=1, out=tmp_path)

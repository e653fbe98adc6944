import json

import numpy as np
from onnx import TensorProto, helper

from .files import save_data_set, save_model, transpose_model, value

X = np.arange(6, dtype=np.float32).reshape(1, 2, 3)


def transpose_case(folder, *expected, tolerance=None):
    transpose_model(folder / "model.onnx")
    for number, y in enumerate(expected):
        save_data_set(folder, number, [X], [y], tolerance)
    return folder


def test_goes_on_after_failures_and_names_the_worst_element(weft, tmp_path):
    wrong = X.T.copy()
    wrong[0, 1, 0] += 0.5
    wrong[2, 1, 0] += 2
    transpose_case(tmp_path / "a_wrong_later", X.T, wrong)
    transpose_case(tmp_path / "b_broken", X.T).joinpath("model.onnx").write_text("not a model")
    transpose_case(tmp_path / "c_no_data")
    transpose_case(tmp_path / "d_right", X.T)

    done = weft.call("check", tmp_path)
    assert done.returncode == 1
    assert (
        'test_data_set_1: output "y": 2 of 6 elements differ; the worst, at [2, 1, 0], is 5, expected 7' in done.stdout
    )
    assert done.stdout.endswith("1 passed, 3 failed\n")

    *failed, passed = json.loads(weft.call("check", tmp_path, "--json").stdout)["cases"]
    assert [case["name"] for case in failed] == ["a_wrong_later", "b_broken", "c_no_data"]
    assert all(case["error"] and not case["passed"] for case in failed)
    assert passed == {"name": "d_right", "passed": True, "dispatches": 1, "error": None}


def test_a_case_may_set_its_tolerance(weft, tmp_path):
    strict = transpose_case(tmp_path / "strict", X.T + 0.05)
    loose = transpose_case(tmp_path / "loose", X.T + 0.05, tolerance={"atol": 0.1})
    cases = json.loads(weft.call("check", strict, f"{loose}/", "--json").stdout)["cases"]
    assert [(case["name"], case["passed"]) for case in cases] == [("strict", False), ("loose", True)]


def test_a_tolerance_is_read_as_windows_saves_it_and_a_bad_one_is_named(weft, tmp_path):
    settings = transpose_case(tmp_path, X.T + 0.05) / "data.json"
    settings.write_bytes(b'\xef\xbb\xbf{\r\n\t"atol": 1E-1\r\n}\r\n')
    weft.check(tmp_path)
    settings.write_text('{"atol": "0.1"}')
    assert "(/atol) type must be number" in weft.call("check", tmp_path).stdout


def test_sequences(weft, tmp_path):
    def sequence(name):
        return helper.make_tensor_sequence_value_info(name, TensorProto.FLOAT, None)

    nodes = [helper.make_node("SequenceInsert", ["list", "x"], ["longer"])]
    save_model(tmp_path / "model.onnx", nodes, [sequence("list"), value("x", X.shape)], [sequence("longer")])
    save_data_set(tmp_path, 0, [[X + 1], X], [[X + 1, X]])
    assert weft.output_of("check", tmp_path).endswith("1 passed, 0 failed\n")


def test_a_folder_without_cases_is_an_error(weft, tmp_path):
    done = weft.call("check", tmp_path)
    assert done.returncode == 2
    assert "holds no case" in done.stderr

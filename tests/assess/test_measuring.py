from .support import assess, decoder, hollow_chain


def test_a_run_longer_than_the_budget_is_extrapolated(weft, tmp_path):
    """It has 2e12 operations, which would outlast the time limit on a software GPU."""
    model = hollow_chain(tmp_path / "m.onnx", layers=2000, width=128)
    report = assess(weft, model, "--dim", "batch=32768", "--seconds", "0.2")
    assert report["basis"]["run_ms"] == "extrapolated" and report["run_ms"] > 200
    assert "about" in report["verdict"]


def test_a_decoder_is_timed_token_by_token(weft, tmp_path):
    report = assess(weft, decoder(tmp_path / "m.onnx"), "--tokens", "8", "--context", "20", "--seconds", "2")
    assert (report["tokens"], report["context"]) == (8, 20)
    assert report["first_token_ms"] > 0 and report["tokens_per_second"] > 0
    assert "tokens a second" in report["verdict"]


def test_a_model_larger_than_the_machine_will_not_run(weft, tmp_path):
    done = weft.call("assess", hollow_chain(tmp_path / "m.onnx", layers=1500, width=16384))
    assert done.returncode == 1 and "will not run" in done.stdout and "TiB" in done.stdout

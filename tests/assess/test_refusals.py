from cli.test_device_faults import faulty_driver  # noqa: F401

from .support import absent_weight, assess, chain, hollow_chain


def test_a_refused_allocation_is_a_verdict(weft, tmp_path, monkeypatch):
    monkeypatch.setenv("FAULTY_DRIVER_MEMORY", "300000000")
    small = hollow_chain(tmp_path / "small.onnx", 1, 64)
    large = chain(tmp_path / "large.onnx", [absent_weight("w", [64, 100_000])])
    ran, refused = assess(weft, large, small, "--batch", "1000", "--seconds", "0.1")["variants"]
    assert "will not run" in refused["verdict"] and "allocating" in refused["verdict"]
    assert ran["model"] == str(small) and ran["run_ms"] > 0

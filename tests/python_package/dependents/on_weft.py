import onnxruntime
import weft


def use_weft_alone():
    """Changes the provider of every later session, and makes one fail if any node is left to the CPU."""
    provider = weft.register_with_onnxruntime()
    usual = onnxruntime.InferenceSession.__init__

    def create(self, model, sess_options=None, **_):
        options = sess_options or onnxruntime.SessionOptions()
        options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
        usual(self, model, options, providers=[provider], enable_fallback=False)

    onnxruntime.InferenceSession.__init__ = create

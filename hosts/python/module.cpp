// weft.lib._core: the C++ API, with tensors as bytes. python/weft gives it NumPy's types and ONNX Runtime's names.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <mutex>

#include "interrupts.h"

namespace nb = nanobind;

namespace weft::python {
namespace {

// A type's number, a shape, and the elements.
using Input = std::tuple<int, Shape, nb::ndarray<const uint8_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>>;
using Output = std::tuple<int, Shape, nb::ndarray<nb::numpy, uint8_t, nb::ndim<1>>>;
using Declaration = std::tuple<std::string, int, std::optional<Shape>, std::vector<std::string>>;

// Freeing waits for the device, whose present user may be waiting for the GIL to report its progress.
template <class T>
std::shared_ptr<T> freed_without_gil(T* object) {
  return {object, [](T* unused) {
            const nb::gil_scoped_release released;
            delete unused;
          }};
}

struct Shared {
  std::mutex mutex;
  std::optional<Session> session;
  std::vector<std::string> warnings;
};

// Gives what `call` gives, without the GIL and one thread at a time.
template <class Call>
auto perform(Shared& shared, bool is_main_thread, Call call) {
  for (;;) {
    std::vector<std::string> warnings;
    std::optional<decltype(call())> result;
    try {
      const nb::gil_scoped_release released;
      const std::scoped_lock lock(shared.mutex);
      std::optional<AbortOnInterrupt> watch;
      if (is_main_thread) watch.emplace(*shared.session);
      result = call();
      warnings = std::exchange(shared.warnings, {});
    } catch (const Exception& error) {
      // The call is made again if the program's handler lets it go on.
      if (error.kind() != Exception::Kind::aborted) throw;
      if (PyErr_CheckSignals() != 0) throw nb::python_error();
    }
    for (const std::string& text : warnings) {
      if (PyErr_WarnEx(PyExc_RuntimeWarning, text.c_str(), 2) != 0) throw nb::python_error();
    }
    if (result) return std::move(*result);
  }
}

struct PyGeneration {
  std::shared_ptr<Shared> shared;
  std::shared_ptr<Generation> generation;
};

std::vector<Declaration> declarations(const std::vector<ValueInfo>& values) {
  std::vector<Declaration> declared;
  for (const ValueInfo& value : values)
    declared.emplace_back(value.name, value.type ? static_cast<int>(*value.type) : 0, value.shape, value.dimensions);
  return declared;
}

class PySession {
 public:
  PySession(const Device& device, const std::variant<nb::bytes, std::string>& model,
            const std::map<std::string, int64_t>& dims, uint64_t memory_budget, bool f16_products, bool repeatable,
            nb::handle on_progress) {
    SessionOptions options{
        .dims = dims, .memory_budget = memory_budget, .f16_products = f16_products, .repeatable = repeatable};
    options.on_warning = [shared = shared_.get()](const std::string& text) { shared->warnings.push_back(text); };
    options.on_progress = [on_progress](uint64_t loaded, uint64_t total) {
      const nb::gil_scoped_acquire acquired;
      if (PyErr_CheckSignals() != 0) throw nb::python_error();
      if (!on_progress.is_none()) on_progress(loaded, total);
    };
    const nb::bytes* bytes = std::get_if<nb::bytes>(&model);
    const ModelBytes in_memory{bytes != nullptr ? std::span(static_cast<const std::byte*>(bytes->data()), bytes->size())
                                                : std::span<const std::byte>()};
    const nb::gil_scoped_release released;
    shared_->session = bytes != nullptr ? Session::from_memory(device, in_memory, options)
                                        : Session(device, std::get<std::string>(model), options);
  }

  std::vector<Declaration> inputs() const { return declarations(shared_->session->inputs()); }
  std::vector<Declaration> outputs() const { return declarations(shared_->session->outputs()); }

  std::map<std::string, uint64_t> stats() const {
    const Stats stats = perform(*shared_, false, [&] { return shared_->session->stats(); });
    return {{"dispatches", stats.dispatches}, {"plans", stats.plans},
            {"pipelines", stats.pipelines},   {"weight_bytes", stats.weight_bytes},
            {"peak_bytes", stats.peak_bytes}, {"activation_bytes", stats.activation_bytes}};
  }

  std::map<std::string, Output> run(const std::map<std::string, Input>& feeds, const std::vector<std::string>& names,
                                    bool is_main_thread) const {
    Tensors inputs;
    for (const auto& [name, feed] : feeds) {
      const auto& [type, shape, bytes] = feed;
      const std::span elements(const_cast<uint8_t*>(bytes.data()), bytes.size());
      inputs.emplace(name, Tensor::borrow(static_cast<DataType>(type), shape, std::as_writable_bytes(elements)));
    }
    const Tensors results = perform(*shared_, is_main_thread, [&] {
      Tensors tensors = shared_->session->run(inputs, names);
      for (const auto& entry : tensors) entry.second.bytes();  // Downloads a cache.
      return tensors;
    });

    std::map<std::string, Output> outputs;
    for (const auto& [name, tensor] : results) {
      const nb::capsule owner(new Tensor(tensor), [](void* held) noexcept { delete static_cast<Tensor*>(held); });
      outputs[name] = {
          static_cast<int>(tensor.type()), tensor.shape(), {tensor.bytes().data(), {tensor.bytes().size()}, owner}};
    }
    return outputs;
  }

  void tune(bool is_main_thread) const {
    perform(*shared_, is_main_thread, [&] {
      shared_->session->tune();
      return true;
    });
  }

  PyGeneration generate(const std::vector<std::vector<int64_t>>& prompts, GenerateOptions options,
                        const PyGeneration* earlier) const {
    options.from = earlier != nullptr ? earlier->generation.get() : nullptr;
    Generation generation = perform(*shared_, false, [&] { return shared_->session->generate(prompts, options); });
    return {shared_, freed_without_gil(new Generation(std::move(generation)))};
  }

 private:
  std::shared_ptr<Shared> shared_ = freed_without_gil(new Shared);
};

void raise_own_error(const std::exception_ptr& thrown, void* /*payload*/) {
  // In the order of Exception::Kind.
  constexpr const char* kNames[] = {"InvalidInputError", "InvalidModelError", "UnsupportedError",
                                    "DeviceError",       "InternalError",     "InternalError"};
  try {
    std::rethrow_exception(thrown);
  } catch (const Exception& error) {
    const nb::object type = nb::module_::import_("weft._errors").attr(kNames[static_cast<size_t>(error.kind())]);
    const std::string message = error.what();
    PyErr_SetObject(type.ptr(), nb::steal(PyUnicode_DecodeUTF8(message.data(), std::ssize(message), "replace")).ptr());
  }
}

void define(nb::module_& module) {
  nb::register_exception_translator(raise_own_error);
  // A program may end while it still has sessions.
  nb::set_leak_warnings(false);

  nb::class_<Device>(module, "Device")
      .def(
          "__init__", [](Device* self, const std::string& adapter) { new (self) Device({.adapter = adapter}); },
          nb::call_guard<nb::gil_scoped_release>())
      .def_prop_ro("name", &Device::name);

  nb::class_<GenerateOptions>(module, "GenerateOptions")
      .def(nb::init<>())
      .def_rw("max_new_tokens", &GenerateOptions::max_new_tokens)
      .def_rw("stop_tokens", &GenerateOptions::stop_tokens)
      .def_rw("temperature", &GenerateOptions::temperature, nb::arg().none())
      .def_rw("top_k", &GenerateOptions::top_k)
      .def_rw("top_p", &GenerateOptions::top_p)
      .def_rw("repetition_penalty", &GenerateOptions::repetition_penalty)
      .def_rw("seed", &GenerateOptions::seed, nb::arg().none());

  nb::class_<PyGeneration>(module, "Generation")
      .def("next",
           [](const PyGeneration& self, bool is_main_thread) {
             return perform(*self.shared, is_main_thread, [&] { return self.generation->next(); });
           })
      .def_prop_ro("reused_tokens", [](const PyGeneration& self) { return self.generation->reused_tokens(); });

  nb::class_<PySession>(module, "Session")
      .def(nb::init<const Device&, const std::variant<nb::bytes, std::string>&, const std::map<std::string, int64_t>&,
                    uint64_t, bool, bool, nb::handle>(),
           nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none())
      .def("inputs", &PySession::inputs)
      .def("outputs", &PySession::outputs)
      .def("stats", &PySession::stats)
      .def("run", &PySession::run)
      .def("tune", &PySession::tune)
      .def("generate", &PySession::generate, nb::arg(), nb::arg(), nb::arg().none());
}

}  // namespace
}  // namespace weft::python

NB_MODULE(_core, module) { weft::python::define(module); }

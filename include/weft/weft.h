// Weft's C++ API. Calls block, and report failure by throwing weft::Exception.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <initializer_list>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

namespace weft {

namespace cpp {
struct Access;
}

class Exception : public std::runtime_error {
 public:
  enum class Kind : uint8_t {
    bad_input,    // The caller's tensors or arguments.
    bad_model,    // A file that is missing, damaged or against the ONNX specification.
    unsupported,  // A valid model that Weft cannot run, here or at all.
    device,       // No adapter, no memory, or a lost device.
    internal,     // A fault of Weft's.
    aborted,      // See Session::abort.
  };

  Exception(Kind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}
  Kind kind() const { return kind_; }

 private:
  Kind kind_;
};

// Numbered as in ONNX's TensorProto. For a rarer type, such as int4 or float8, cast its number.
enum class DataType : uint8_t {
  f32 = 1,
  u8 = 2,
  i8 = 3,
  u16 = 4,
  i16 = 5,
  i32 = 6,
  i64 = 7,
  boolean = 9,
  f16 = 10,
  f64 = 11,
  u32 = 12,
  u64 = 13,
  bf16 = 16,
};

using Shape = std::vector<int64_t>;

class Device;

// A dense row-major tensor. Copies share their elements. One that is on the GPU, as every KV cache is, stays there
// until its elements are asked for, so that feeding it moves no data.
class Tensor {
 public:
  // All zeros.
  Tensor(DataType type, const Shape& shape);
  // Copies the bytes, which are laid out as ONNX's raw data.
  Tensor(DataType type, const Shape& shape, std::span<const std::byte> bytes);
  // Copies the values.
  template <class T>
  Tensor(const Shape& shape, const std::vector<T>& values)
      : Tensor(type_of<T>(), shape, std::as_bytes(std::span(values))) {}
  // The same. Without it, an int64 scalar's shape, {}, would be taken for a DataType.
  template <class T>
  Tensor(std::initializer_list<int64_t> shape, const std::vector<T>& values) : Tensor(Shape(shape), values) {}

  // Copies nothing: the bytes must last, unchanged during runs, as long as the tensor. Weft never writes to them.
  static Tensor borrow(DataType type, const Shape& shape, std::span<std::byte> bytes);
  template <class T>
  static Tensor borrow(const Shape& shape, std::span<T> values) {
    return borrow(type_of<T>(), shape, std::as_writable_bytes(values));
  }

  // The same elements on that GPU.
  Tensor to(const Device& device) const;
  bool is_on_gpu() const;

  DataType type() const;
  const Shape& shape() const;
  std::span<std::byte> bytes() const;

  // The elements, if T is their type. Types that C++ lacks are reached through bytes().
  template <class T>
  std::span<T> values() const {
    const std::span<std::byte> all = bytes_of(type_of<std::remove_const_t<T>>());
    return {reinterpret_cast<T*>(all.data()), all.size() / sizeof(T)};
  }

 private:
  friend struct cpp::Access;
  struct State;
  explicit Tensor(std::shared_ptr<const State> state) : state_(std::move(state)) {}
  std::span<std::byte> bytes_of(DataType expected) const;

  template <class T>
  static constexpr DataType type_of() {
    static_assert(std::is_arithmetic_v<T> && sizeof(T) <= 8);
    using enum DataType;
    if (std::is_same_v<T, bool>) return boolean;
    if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? f32 : f64;
    if (std::is_signed_v<T>) return sizeof(T) == 1 ? i8 : sizeof(T) == 2 ? i16 : sizeof(T) == 4 ? i32 : i64;
    return sizeof(T) == 1 ? u8 : sizeof(T) == 2 ? u16 : sizeof(T) == 4 ? u32 : u64;
  }

  std::shared_ptr<const State> state_;
};

using Tensors = std::map<std::string, Tensor>;

struct DeviceOptions {
  // An adapter's index, or part of its name. By default the best: a discrete GPU, else any GPU, else software.
  std::string adapter = {};
  // Keeps to WebGPU's default limits, with no optional feature.
  bool default_limits = false;
};

// An open GPU, which its copies and its sessions share and keep alive. Use all of them from one thread at a time.
class Device {
 public:
  explicit Device(const DeviceOptions& options = {});

  const std::string& name() const;
  bool is_software() const;

 private:
  friend struct cpp::Access;
  struct State;
  std::shared_ptr<const State> state_;
};

struct SessionOptions {
  // Fixes free dimensions by name, which lets the compiler treat them as constants.
  std::map<std::string, int64_t> dims = {};
  // The most bytes of GPU memory for weights and activations. 0 means no bound.
  uint64_t memory_budget = 0;
  // Lets subgroup matrices, where the device offers them, multiply an f32 model's matrices rounded to f16.
  bool f16_products = false;
  // Hears how many bytes of weights have reached the GPU. All have when the session's constructor returns.
  std::function<void(uint64_t loaded_bytes, uint64_t total_bytes)> on_progress = {};
  // Hears of what is slow but right, such as compiling again for every call.
  std::function<void(const std::string& text)> on_warning = {};
  // Keeps to one plan for each size, and ignores tuning, so that equal inputs give equal bits.
  bool repeatable = false;
};

// A model in memory. It is not copied, and is needed only until the session has been made.
struct ModelBytes {
  std::span<const std::byte> model;
  std::map<std::string, std::span<const std::byte>> external_data = {};  // By the locations that the model gives.
};

enum class Location : uint8_t { host, gpu };

struct Stats {
  uint64_t dispatches;                                  // In the latest run.
  uint64_t plans, pipelines, buffers, bind_groups;      // Made since the session began.
  uint64_t weight_bytes, activation_bytes, peak_bytes;  // Held now, and the most held at once.
};

// An input or output as the model declares it.
struct ValueInfo {
  std::string name;
  std::optional<DataType> type;
  std::optional<Shape> shape;                // -1 for a free dimension.
  std::vector<std::string> dimensions = {};  // Their names, or "".
};

class Generation;

struct GenerateOptions {
  int64_t max_new_tokens = 256;
  // A prompt ends after giving one of these.
  std::vector<int64_t> stop_tokens = {};
  // 0 takes the likeliest token. That is the default unless top_k or top_p is given, and then it is 1.
  std::optional<double> temperature = {};
  int64_t top_k = 0;
  double top_p = 1;
  double repetition_penalty = 1;
  std::optional<uint32_t> seed = {};
  // A lone prompt goes on from this one's cache, as far as their tokens agree.
  const Generation* from = nullptr;
};

// A decoder's continuation of some prompts. It holds their caches, and can give tokens while its session lives.
class Generation {
 public:
  // The next token of each prompt, or -1 for one that has ended. Empty once all have.
  std::vector<int64_t> next();
  // How many of the prompt's tokens the first step took from the earlier generation.
  size_t reused_tokens() const;

 private:
  friend class Session;
  struct State;
  explicit Generation(std::shared_ptr<State> state) : state_(std::move(state)) {}
  std::shared_ptr<State> state_;
};

// A model compiled for a device, with its weights on the GPU.
class Session {
 public:
  Session(const Device& device, const std::filesystem::path& model, const SessionOptions& options = {});
  static Session from_memory(const Device& device, const ModelBytes& model, const SessionOptions& options = {});
  Session(Session&&) noexcept;
  Session& operator=(Session&&) noexcept;
  ~Session();

  std::vector<ValueInfo> inputs() const;
  std::vector<ValueInfo> outputs() const;
  Stats stats() const;

  // Gives the outputs named, or all of them. An optional output that has no value is left out.
  Tensors run(const Tensors& inputs, const std::vector<std::string>& outputs = {}, Location location = Location::host);
  // Each prompt is a list of token ids. The work is done as the result is asked for tokens.
  Generation generate(const std::vector<std::vector<int64_t>>& prompts, const GenerateOptions& options = {});
  // Times the kernels that have run, remembers the fastest for this GPU, and compiles plans that serve any size.
  void tune();
  // Makes the run or step in progress, or else the next one, throw soon. Any thread may call this.
  void abort();

 private:
  struct State;
  explicit Session(std::unique_ptr<State> state);
  std::unique_ptr<State> state_;
};

struct AssessOptions {
  // As for a session.
  std::map<std::string, int64_t> dims = {};
  uint64_t memory_budget = 0;
  bool f16_products = false;
  // Sizes by their role, which stay free for the compiler. 0 means not given.
  int64_t batch = 0, tokens = 0, context = 0, image_size = 0;
  // For inputs whose values decide shapes. The others are generated.
  Tensors inputs = {};
  // Values that the weights decide, by the node that needs them. "*" stands for every length.
  std::map<std::string, int64_t> hints = {};
  // What to plan for without a device: "default", "phone", "old-desktop", or the path of a saved `weft devices --json`.
  std::string profile = "default";
  // The time budget for running kernels.
  double seconds = 3;
  // Whether to make a small copy of the model, which is assessed alike.
  bool weightless = false;
  // Asked often. Once it is true, assess throws.
  std::function<bool()> should_stop = {};
};

struct Assessment {
  struct Blocker {
    std::string node, op;  // Empty if no single node is at fault.
    std::string message;
  };

  bool runs = false;
  std::string verdict;  // One sentence.
  std::string model;
  std::vector<Blocker> blockers = {};
  std::map<std::string, double> figures = {};  // By their keys in the JSON: "total_bytes", "run_ms", ...
  std::string json;                            // All that `weft assess --json` prints.
  std::vector<std::byte> weightless = {};
  std::string dtype = {};                 // Of a repository: the type to fetch.
  std::vector<Assessment> variants = {};  // Of several models, the best first. The other fields describe that one.
};

// Says whether, in how much memory and how fast a model will run, without its weights. Each model is a path, a URL,
// hf:owner/name/path or the whole repository hf:owner/name; several are ranked.
Assessment assess(const Device& device, const std::vector<std::string>& models, const AssessOptions& options = {});
// Only plans, and needs no GPU.
Assessment assess(const std::vector<std::string>& models, const AssessOptions& options = {});

}  // namespace weft

#include "js_caller.h"

#include "abi.h"
#include "c/objects.h"
#include "json.h"

namespace weft::wasm {

// Each is about the one caller that the current assessment has. js/src/rehearsal.ts is their other side.
namespace js {

bool WEFT_IMPORT(open_caller)(WeftSession* session, const char* description);
void WEFT_IMPORT(feed_caller)(const char* name, ir::DType dtype, const int64_t* shape, size_t rank,
                              const std::byte* bytes, size_t size);
void WEFT_IMPORT(run_caller)(double* milliseconds, Signal* done);
void WEFT_IMPORT(close_caller)();

}  // namespace js

namespace {

class JsCaller final : public assessor::Caller {
 public:
  // The handle does not own the session.
  explicit JsCaller(runtime::Session& session) : handle_{{std::shared_ptr<void>(), &session}} {}
  bool open(const Json& description) { return is_open_ = js::open_caller(&handle_, description.text().c_str()); }
  ~JsCaller() override {
    if (is_open_) js::close_caller();
  }

  void feed(runtime::Feeds feeds) override {
    for (const auto& [name, datum] : feeds) {
      if (datum.items.empty()) continue;
      const ir::HostTensor& data = *datum.items[0].host;
      js::feed_caller(name.c_str(), data.dtype(), data.shape().data(), data.shape().size(), data.bytes().data(),
                      data.bytes().size());
    }
  }

  Task<double> run() override {
    double milliseconds = 0;
    Signal done;
    js::run_caller(&milliseconds, &done);
    co_await done;
    co_return milliseconds;
  }

 private:
  WeftSession handle_;
  bool is_open_ = false;
};

}  // namespace

std::unique_ptr<assessor::Caller> js_caller(runtime::Session& session, const assessor::Caches& caches) {
  const auto pair = [](const auto& cache) { return Json::array(std::array{cache.first, cache.second}); };
  auto caller = std::make_unique<JsCaller>(session);
  return caller->open(values_json(session).add("caches", Json::array(caches, pair))) ? std::move(caller) : nullptr;
}

}  // namespace weft::wasm

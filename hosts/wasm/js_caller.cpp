#include "js_caller.h"

#include "abi.h"
#include "json.h"

namespace weft::wasm {

// Each is about the one caller that the current assessment has. js/src/rehearsal.ts is their other side.
namespace js {

bool WEFT_IMPORT(open_caller)(std::unique_ptr<runtime::Session>* session, const char* description);
void WEFT_IMPORT(feed_caller)(const char* name, ir::DType dtype, const int64_t* shape, size_t rank,
                              const std::byte* bytes, size_t size);
void WEFT_IMPORT(run_caller)(double* milliseconds, Signal* done);
void WEFT_IMPORT(close_caller)();

}  // namespace js

namespace {

class JsCaller final : public assessor::Caller {
 public:
  ~JsCaller() override { js::close_caller(); }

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
};

}  // namespace

std::unique_ptr<assessor::Caller> js_caller(std::unique_ptr<runtime::Session>& session,
                                            const assessor::Caches& caches) {
  const auto pair = [](const auto& cache) { return format("[{},{}]", quote(cache.first), quote(cache.second)); };
  const std::string description = format(R"({{"inputs":{},"outputs":{},"caches":[{}]}})", to_json(session->inputs()),
                                         to_json(session->outputs()), join(caches, ",", pair));
  return js::open_caller(&session, description.c_str()) ? std::make_unique<JsCaller>() : nullptr;
}

}  // namespace weft::wasm

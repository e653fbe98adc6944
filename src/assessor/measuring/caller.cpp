#include "assessor/measuring/caller.h"

#include "assessor/measuring/stopwatch.h"

namespace weft::assessor {
namespace {

class DirectCaller final : public Caller {
 public:
  DirectCaller(runtime::Session& session, Caches caches) : session_(session), caches_(std::move(caches)) {
    for (const auto& [input, output] : caches_) options_.keep_on_gpu.insert(output);
    for (size_t i = 0; i < session.outputs().size(); ++i) places_[session.outputs()[i].name] = i;
  }

  void feed(runtime::Feeds feeds) override {
    for (auto& [name, datum] : feeds) feeds_[name] = std::move(datum);
  }

  Task<double> run() override {
    const Stopwatch stopwatch;
    const std::vector<runtime::Datum> results = co_await session_.run(feeds_, options_);
    for (const auto& [input, output] : caches_) feeds_[input] = results[places_.at(output)];
    co_return stopwatch.milliseconds();
  }

 private:
  runtime::Session& session_;
  Caches caches_;
  runtime::RunOptions options_;
  std::map<std::string, size_t> places_;  // Of the outputs.
  runtime::Feeds feeds_;
};

}  // namespace

std::unique_ptr<Caller> direct_caller(runtime::Session& session, Caches caches) {
  return std::make_unique<DirectCaller>(session, std::move(caches));
}

}  // namespace weft::assessor

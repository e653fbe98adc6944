#pragma once

#include "assessor/hints.h"
#include "assessor/measuring/stand_in_device.h"
#include "assessor/scenario.h"

namespace weft::assessor {

// One model under assessment.
struct Subject {
  std::shared_ptr<Weightless> model;
  runtime::DeviceInfo info;
  const Options& options;
  std::function<void()> check_abort;

  // Without `real`, a dry run.
  std::shared_ptr<StandInDevice> stand_in(std::shared_ptr<runtime::PipelineKeeper> real = nullptr) const {
    return std::make_shared<StandInDevice>(info, std::move(real), *model, check_abort);
  }
};

// A real session, called as an application would call it.
class Rehearsal {
 public:
  Rehearsal(const Subject& subject, Scenario scenario, std::shared_ptr<StandInDevice> device);
  Rehearsal(const Rehearsal&) = delete;
  Rehearsal& operator=(const Rehearsal&) = delete;

  // `options` adds to those of the assessment.
  Task<> load(runtime::SessionOptions options);
  // The only call, or the prompt. Both give their milliseconds.
  Task<double> start();
  Task<double> next_token();
  // Goes on as if the cache held this many tokens.
  void skip_to(int64_t length);

  // The tokens in the cache.
  int64_t length() const { return length_; }
  runtime::Stats stats() const { return session_->stats(); }
  const Hints& hints() const { return hints_; }
  // Takes over the submitting of each stage's dispatches, until it is called again with null.
  void intercept(std::function<Task<>(const runtime::Replay&)> submit) { observer_.run_dispatches = std::move(submit); }

 private:
  void feed(int64_t tokens, int64_t past);

  const Subject& subject_;
  Scenario scenario_;
  std::shared_ptr<StandInDevice> device_;
  Hints hints_;
  runtime::Observer observer_;
  Caches caches_;  // None unless it generates.
  std::unique_ptr<runtime::Session> session_;
  std::unique_ptr<Caller> caller_;
  int64_t length_ = 0;
  bool has_started_ = false;
};

}  // namespace weft::assessor

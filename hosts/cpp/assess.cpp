#include <nlohmann/json.hpp>

#include "cpp/handles.h"

namespace weft {
namespace {

Assessment read_assessment(const nlohmann::ordered_json& json, const WeftCall* call, size_t rank) {
  const auto text = [](const nlohmann::ordered_json& value) { return value.is_null() ? "" : value.get<std::string>(); };
  Assessment result{.runs = json["runs"].get<bool>(),
                    .verdict = text(json["verdict"]),
                    .model = text(json["model"]),
                    .json = json.dump(),
                    .dtype = json.value("dtype", "")};
  for (const auto& blocker : json["blockers"])
    result.blockers.push_back({text(blocker["node"]), text(blocker["op"]), text(blocker["message"])});
  for (const auto& figure : json["basis"].items()) {
    if (json[figure.key()].is_number()) result.figures[figure.key()] = json[figure.key()].get<double>();
  }
  size_t size = 0;
  const auto* copy = static_cast<const std::byte*>(weft_call_weightless(call, rank, &size));
  result.weightless.assign(copy, copy + size);
  for (const auto& variant : json.value("variants", nlohmann::ordered_json::array()))
    result.variants.push_back(read_assessment(variant, call, result.variants.size()));
  return result;
}

Assessment assess_on(const WeftDevice* device, const std::vector<std::string>& locations,
                     const AssessOptions& options) {
  cpp::Call call;
  call.set_common(options);
  call.should_stop = options.should_stop;
  const std::pair<WeftOption, double> numbers[] = {
      {WEFT_BATCH, options.batch},           {WEFT_TOKENS, options.tokens},   {WEFT_CONTEXT, options.context},
      {WEFT_IMAGE_SIZE, options.image_size}, {WEFT_SECONDS, options.seconds}, {WEFT_WEIGHTLESS, options.weightless}};
  for (const auto& [option, value] : numbers) weft_call_set(call.get(), option, value);
  for (const auto& [node, value] : options.hints) weft_call_hint(call.get(), node.c_str(), value);

  std::vector<cpp::Owned<WeftModel>> owned;
  std::vector<const WeftModel*> models;
  for (const std::string& location : locations) models.push_back(owned.emplace_back(cpp::open_model(location)).get());
  const cpp::Owned<WeftFeeds> feeds = cpp::Access::feeds(options.inputs, nullptr);
  call.check(device != nullptr ? weft_assess(call.get(), device, models.data(), models.size(), feeds.get())
                               : weft_assess_for_profile(call.get(), options.profile.c_str(), models.data(),
                                                         models.size(), feeds.get()));
  return read_assessment(nlohmann::ordered_json::parse(weft_call_assessment(call.get())), call.get(), 0);
}

}  // namespace

Assessment assess(const Device& device, const std::vector<std::string>& models, const AssessOptions& options) {
  return assess_on(cpp::Access::handle(device), models, options);
}

Assessment assess(const std::vector<std::string>& models, const AssessOptions& options) {
  return assess_on(nullptr, models, options);
}

}  // namespace weft

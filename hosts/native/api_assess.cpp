#include "native/api_assess.h"

#include <cstdlib>
#include <fstream>
#include <sstream>

#include "native/free_memory.h"
#include "native/local_files.h"
#include "native/remote_ranges.h"

namespace weft::native {
namespace {

assessor::Options core_options(const AssessOptions& options) {
  assessor::Options core{.dims = options.dims,
                         .batch = options.batch,
                         .tokens = options.tokens,
                         .context = options.context,
                         .image_size = options.image_size,
                         .hints = options.hints,
                         .memory_budget = options.memory_budget,
                         .f16_products = options.f16_products,
                         .keeps_copy = options.weightless,
                         .seconds = options.seconds,
                         .free_host_memory = free_memory(),
                         .should_stop = options.should_stop};
  for (const auto& [name, tensor] : options.inputs) {
    const ir::HostTensor data(static_cast<ir::DType>(tensor.type()), tensor.shape());
    std::ranges::copy(tensor.bytes(), data.bytes().begin());
    core.inputs[name] = data;
  }
  return core;
}

assessor::Profile choose_profile(const std::string& wanted) {
  if (!assessor::is_profile_path(wanted)) return assessor::profile_named(wanted);
  std::ostringstream text;
  if (!(text << std::ifstream(wanted).rdbuf()))
    fail(ErrorKind::bad_input, "cannot read {}; save the output of 'weft devices --json' there", quote(wanted));
  return assessor::saved_profile(text.str(), wanted, "");
}

Assessment public_assessment(const std::vector<assessor::Report>& reports) {
  const assessor::Report& best = reports.front();
  Assessment result{.runs = best.runs(),
                    .verdict = verdict(reports),
                    .model = best.model,
                    .json = to_json(reports),
                    .weightless = best.weightless_copy};
  for (const auto& [node, op, message] : best.blockers) result.blockers.push_back({node, op, message});
  for (const assessor::Figure& figure : figures_of(best)) result.figures[figure.key] = figure.value;
  for (size_t i = 0; reports.size() > 1 && i < reports.size(); ++i)
    result.variants.push_back(public_assessment({reports[i]}));
  return result;
}

}  // namespace

Assessment assess_models(const std::shared_ptr<runtime::Device>& device, const std::vector<std::string>& models,
                         const AssessOptions& options) {
  const assessor::Profile profile = device ? assessor::Profile{device->info()} : choose_profile(options.profile);
  const char* program = std::getenv("WEFT_FETCH");
  std::vector<std::shared_ptr<assessor::RangeReader>> readers;
  for (const std::string& model : models) {
    readers.push_back(assessor::is_remote(model) ? remote_ranges(program != nullptr ? program : "weft-fetch", model)
                                                 : assessor::reader_of(local_files(model)));
  }
  return public_assessment(assessor::assess(readers, profile, device, core_options(options)).wait());
}

}  // namespace weft::native

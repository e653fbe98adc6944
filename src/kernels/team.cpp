#include "kernels/team.h"

#include <bit>

#include "base/text.h"

namespace weft::kernels {

// In a large team, a few leaders first combine a share each.
void Team::share(Body& body, const Values& variables, std::string_view type, const Combine& combine,
                 Receiver receiver) const {
  if (size == 1) return;
  const int64_t leaders = size <= 8 ? size : int64_t{1} << (std::bit_width(static_cast<uint64_t>(size)) / 2);
  const auto gather = [&](const std::string& variable, const std::string& at) {
    return format("{} = {};", variable, combine(variable, format("shared_{}[{}]", variable, at)));
  };
  for (const std::string& variable : variables) {
    body.shader().add_code(format("var<workgroup> shared_{}: array<{}, {}>;\n", variable, type, threads));
    body.line(format("shared_{0}[thread] = {0};", variable));
  }
  body.line("workgroupBarrier();");
  if (leaders < size) {
    body.open(format("if ({} < {}u)", member, leaders));
    for (const std::string& variable : variables) {
      for (int64_t offset = leaders; offset < size; offset += leaders) {
        const std::string step = gather(variable, format("thread + {}u", offset));
        body.line(offset + leaders <= size ? step : format("if ({} < {}u) {{ {} }}", member, size - offset, step));
      }
      body.line(format("shared_{0}[thread] = {0};", variable));
    }
    body.close();
    body.line("workgroupBarrier();");
  }
  body.open(receiver == Receiver::all ? "" : format("if ({} == 0u)", member));
  for (const std::string& variable : variables) {
    body.line(format("{0} = shared_{0}[thread - {1}];", variable, member));
    for (int64_t i = 1; i < leaders; ++i) body.line(gather(variable, format("thread - {} + {}u", member, i)));
  }
  body.close();
}

}  // namespace weft::kernels

#include "assessor/config.h"

#include <charconv>

#include "assessor/reading/json_fields.h"

namespace weft::assessor {
namespace {

// A dimension, and a setting that gives it. The first that a model has counts. Other dimensions go by their own names.
constexpr std::pair<const char*, const char*> kSettings[] = {
    {"height", "crop_size.height"},
    {"height", "crop_size"},
    {"height", "size.height"},
    {"height", "size.shortest_edge"},
    {"height", "size"},
    {"height", "image_size"},
    {"width", "crop_size.width"},
    {"width", "size.width"},
    {"width", "height"},
    {"feature_size", "num_mel_bins"},
    {"kv_cache_dim", "head_dim"},
    {"encoder_sequence_length", "nb_max_frames"},
    {"encoder_sequence_length / 2", "max_source_positions"},
    {"encoder_sequence_length_out", "max_source_positions"},
};

}  // namespace

Task<runtime::Sizes> configured_sizes(RangeReader& reader) {
  constexpr int64_t kLargestSetting = 1 << 20;
  runtime::Sizes sizes;
  for (const char* file : {"preprocessor_config.json", "config.json"}) {
    std::vector<JsonField> fields;
    try {
      fields = co_await read_json_fields(reader, file);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::bad_model) throw;
    }
    for (const auto& [parent, key, value] : fields) {
      int64_t size = 0;
      const char* end = value.data() + value.size();
      if (std::from_chars(value.data(), end, size).ptr != end || size < 1 || size > kLargestSetting) continue;
      sizes.emplace(parent.empty() || parent.ends_with("_config") ? key : format("{}.{}", parent, key), size);
    }
  }
  for (const auto& [dimension, setting] : kSettings) {
    if (sizes.contains(setting)) sizes.emplace(dimension, sizes[setting]);
  }
  co_return sizes;
}

}  // namespace weft::assessor

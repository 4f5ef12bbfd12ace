#include "verification/score_model.hpp"

#include <cstring>

#include "core/embed.hpp"
#include "core/errors.hpp"

POLARLOC_EMBED(get_builtin_score_bytes, "src/verification/score_model.bin")
POLARLOC_EMBED(get_builtin_radar_score_bytes, "src/verification/radar_score_model.bin")

namespace polarloc {

const ScoreModel& get_builtin_score_model(ScoreScope scope, bool is_radar) {
  const auto parse_models = [](std::string_view bytes) {
    std::array<ScoreModel, 2> models{};
    if (bytes.size() != models.size() * kScoreModelBytes)
      throw_error("a score model has {} bytes, expected {}", bytes.size(),
                  models.size() * kScoreModelBytes);
    for (std::size_t i = 0; i < models.size(); ++i)
      std::memcpy(static_cast<void*>(&models[i]), &bytes[i * kScoreModelBytes], kScoreModelBytes);
    return models;
  };
  static const std::array models{parse_models(get_builtin_score_bytes()),
                                 parse_models(get_builtin_radar_score_bytes())};
  return models.at(is_radar ? 1 : 0).at(std::to_underlying(scope));
}

}  // namespace polarloc

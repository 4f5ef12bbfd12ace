#pragma once

#include <Eigen/Core>

namespace polarloc {

/// The score never falls when one of the first `kMonotonicFeatureCount` features rises, which keeps
/// it sensible on scans unlike those that it was trained on. The others describe the scene.
inline constexpr int kMonotonicFeatureCount = 21;
inline constexpr int kScoreFeatureCount = 29;
using ScoreFeatures = Eigen::Vector<float, kScoreFeatureCount>;

/// In training, a false hypothesis weighs this many times as much as a true one. A score of 0.5
/// therefore stands for these odds in simulation.
inline constexpr float kFalseMatchCost = 30;

/// What is known before a query is verified. Each scope has its own model.
enum class ScoreScope : std::uint8_t {
  kGlobal,  ///< The query may be anywhere, or outside the map.
  kLocal    ///< It is almost certainly within a few metres of a predicted pose, at its heading.
};

/// A monotonic network with one hidden layer. It maps the statistics of a hypothesis and of one
/// competitor to the log-odds that the hypothesis is correct. Its file is its floats, in order.
struct ScoreModel {
  static constexpr int kUnitCount = 24;
  using Units = Eigen::Array<float, kUnitCount, 1>;

  Eigen::Matrix<float, kUnitCount, kScoreFeatureCount> input_weights;
  Units input_biases;
  Units output_weights;
  float output_bias;

  /// The first half of the units are tanh(u). The others are -softplus(-u), which is unbounded
  /// below, so that weak evidence of one kind can veto the rest.
  static Units activate(const Units& inputs) {
    Units outputs;
    outputs << inputs.head<kUnitCount / 2>().tanh(),
        inputs.tail<kUnitCount / 2>().min(0) - (-inputs.tail<kUnitCount / 2>().abs()).exp().log1p();
    return outputs;
  }

  [[nodiscard]] Units compute_inputs(const ScoreFeatures& features) const {
    return (input_weights * features).array() + input_biases;
  }

  [[nodiscard]] float compute_log_odds(const ScoreFeatures& features) const {
    return (output_weights * activate(compute_inputs(features))).sum() + output_bias;
  }
};

inline constexpr std::size_t kScoreModelBytes =
    sizeof(float) * (ScoreModel::kUnitCount * (kScoreFeatureCount + 2) + 1);

/// From score_model.bin and radar_score_model.bin, which `polarloc train` writes. Each has a model
/// for each scope.
const ScoreModel& get_builtin_score_model(ScoreScope scope, bool is_radar = false);

}  // namespace polarloc

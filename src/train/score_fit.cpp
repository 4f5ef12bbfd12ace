#include <algorithm>

#include "core/angles.hpp"
#include "core/random.hpp"
#include "train/score_training.hpp"

namespace polarloc::train {
namespace {

constexpr int kStepCount = 8000;
constexpr int kBatchSize = 1024;
constexpr float kLearningRate = 0.01F;
/// The L2 penalty on the weights, which spreads them over correlated features.
constexpr float kWeightPenalty = 1e-4F;
/// The noise added to the standardised features. It stands for the differences of real scans.
constexpr float kFeatureNoise = 0.07F;
/// The features of the scene but the last two get more, or the model would learn to recognise
/// single episodes.
constexpr float kSceneFeatureNoise = 0.3F;

/// A wrong prediction puts a local query anywhere, so the local model also learns from the
/// incorrect global hypotheses, at this weight.
constexpr float kKidnappingWeight = 0.03F;

float compute_sample_weight(const ScoreSample& sample, ScoreScope scope) {
  if (scope == ScoreScope::kGlobal) return sample.weight;
  return sample.local_weight * (sample.scope == scope ? 1 : kKidnappingWeight);
}

constexpr int kParameterCount = kScoreModelBytes / sizeof(float);
using Parameters = Eigen::Array<float, kParameterCount, 1>;

Eigen::Map<Parameters> map_parameters(ScoreModel& model) {
  return Eigen::Map<Parameters>(model.input_weights.data());
}

ScoreModel create_zero_model() {
  ScoreModel model{};
  map_parameters(model).setZero();
  return model;
}

const ScoreFeatures& find_strongest_competitor(const ScoreModel& model, const ScoreSample& sample) {
  return *std::ranges::min_element(sample.features, {}, [&](const ScoreFeatures& features) {
    return model.compute_log_odds(features);
  });
}

/// The derivative of the loss by the log-odds. That of a false hypothesis is bounded above 0,
/// since some, such as the unmapped twin of an empty floor, cannot be told from correct ones.
float differentiate_loss(float log_odds, bool is_correct) {
  const float score = 1 / (1 + std::exp(-log_odds));
  return is_correct ? score - 1 : kFalseMatchCost * score * std::min(1.F, 2 * (1 - score));
}

void add_gradient(const ScoreModel& model, const ScoreFeatures& features, bool is_correct,
                  float weight, ScoreModel& gradient) {
  constexpr int kHalf = ScoreModel::kUnitCount / 2;
  const ScoreModel::Units inputs = model.compute_inputs(features);
  const ScoreModel::Units outputs = ScoreModel::activate(inputs);
  ScoreModel::Units slopes;
  slopes << 1 - outputs.head<kHalf>().square(), 1 / (1 + inputs.tail<kHalf>().exp());
  const float error =
      weight *
      differentiate_loss((model.output_weights * outputs).sum() + model.output_bias, is_correct);
  const ScoreModel::Units input_errors = error * model.output_weights * slopes;
  gradient.input_weights.noalias() += input_errors.matrix() * features.transpose();
  gradient.input_biases += input_errors;
  gradient.output_weights += error * outputs;
  gradient.output_bias += error;
}

/// Keeps the model monotonic.
void project_weights(ScoreModel& model) {
  auto monotonic = model.input_weights.leftCols<kMonotonicFeatureCount>();
  monotonic = monotonic.cwiseMax(0);
  model.output_weights = model.output_weights.max(0);
}

ScoreModel fit_standardised(std::span<const ScoreSample> samples, ScoreScope scope) {
  Random random(1);
  ScoreModel model = create_zero_model();
  for (float& weight : model.input_weights.reshaped()) weight = 0.15F * random.normal();
  model.output_weights.setConstant(0.3F);
  model.output_bias = -2;
  Parameters mean = Parameters::Zero();
  Parameters variance = Parameters::Zero();
  for (int step = 1; step <= kStepCount; ++step) {
    project_weights(model);
    ScoreModel gradient = create_zero_model();
    for (int i = 0; i < kBatchSize; ++i) {
      const ScoreSample& sample = samples[random.uniform_index(samples.size())];
      ScoreFeatures features = find_strongest_competitor(model, sample);
      for (int k = 0; k < kScoreFeatureCount; ++k) {
        const bool is_scene = k >= kMonotonicFeatureCount && k + 2 < kScoreFeatureCount;
        features[k] += (is_scene ? kSceneFeatureNoise : kFeatureNoise) * random.normal();
      }
      add_gradient(model, features, sample.is_correct, compute_sample_weight(sample, scope),
                   gradient);
    }
    map_parameters(gradient) /= kBatchSize;
    gradient.input_weights += kWeightPenalty * model.input_weights;
    gradient.output_weights += kWeightPenalty * model.output_weights;
    mean += 0.1F * (map_parameters(gradient) - mean);
    variance += std::max(0.002F, 1.F / static_cast<float>(step)) *
                (map_parameters(gradient).square() - variance);
    const float rate =
        kLearningRate * (1 + std::cos(kPi * static_cast<float>(step) / kStepCount)) / 2;
    map_parameters(model) -= rate * mean / (variance.sqrt() + 1e-6F);
  }
  project_weights(model);
  return model;
}

}  // namespace

float compute_sample_log_odds(const ScoreModel& model, const ScoreSample& sample) {
  return model.compute_log_odds(find_strongest_competitor(model, sample));
}

ScoreModel fit_score_model(std::span<const ScoreSample> all_samples, ScoreScope scope) {
  std::vector<ScoreSample> samples(all_samples.begin(), all_samples.end());
  std::erase_if(samples, [&](const ScoreSample& sample) {
    if (scope == ScoreScope::kLocal) return sample.scope != scope && sample.is_correct;
    return sample.scope != scope || sample.weight == 0;
  });
  Eigen::Array<double, kScoreFeatureCount, 2> moments = decltype(moments)::Zero();
  for (const ScoreSample& sample : samples) {
    moments.col(0) += sample.features[0].cast<double>().array();
    moments.col(1) += sample.features[0].cast<double>().array().square();
  }
  moments /= static_cast<double>(samples.size());
  const ScoreFeatures mean = moments.col(0).cast<float>();
  const ScoreFeatures scale =
      (moments.col(1) - moments.col(0).square()).max(1e-4).rsqrt().cast<float>();
  for (ScoreSample& sample : samples) {
    for (ScoreFeatures& features : sample.features)
      features = (features - mean).cwiseProduct(scale);
  }
  ScoreModel model = fit_standardised(samples, scope);
  model.input_weights = model.input_weights * scale.asDiagonal();
  model.input_biases -= (model.input_weights * mean).array();
  return model;
}

}  // namespace polarloc::train

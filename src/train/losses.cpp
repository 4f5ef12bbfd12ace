#include "train/losses.hpp"

#include <torch/types.h>

#include "core/angles.hpp"

namespace polarloc::train {
namespace {

/// A logit that adds nothing to a softmax. Infinity would give NaN in a row with nothing else.
constexpr float kMaskedLogit = -1e4F;

/// out[i, j, s] is the sum over sectors t of features[i, t] . features[j, t + s].
at::Tensor correlate_cyclically(const at::Tensor& features) {
  const at::Tensor spectra = at::fft_rfft(features, {}, 1).transpose(0, 1);
  const at::Tensor products = spectra.conj().matmul(spectra.transpose(1, 2));
  return at::fft_irfft(products.permute({1, 2, 0}), features.size(1), 2);
}

at::Tensor compute_masked_mean(const at::Tensor& values, const at::Tensor& mask) {
  return (values * mask).sum() / mask.sum().clamp_min(1);
}

bool are_compared(const RadarRecipe& radar, const View& query, const View& place) {
  if (!radar.has_alignment()) return query.is_radar == place.is_radar;
  if (radar.trained_branches == RadarRecipe::kJointly) return !place.is_radar;
  return query.is_radar != place.is_radar &&
         (query.is_radar || radar.trained_branches == RadarRecipe::kBoth);
}

}  // namespace

Relations compute_relations(const std::vector<View>& views, const Recipe& recipe,
                            at::Device device) {
  const std::int64_t n = std::ssize(views);
  const at::Tensor metres = at::empty({n, n});
  const at::Tensor revolutions = at::empty({n, n});
  const at::Tensor compared = at::empty({n, n}, at::kBool);
  auto* distance = metres.data_ptr<float>();
  auto* rotation = revolutions.data_ptr<float>();
  auto* is_compared = compared.data_ptr<bool>();
  for (const View& a : views) {
    for (const View& b : views) {
      *distance++ =
          a.world == b.world ? static_cast<float>((a.position - b.position).norm()) : INFINITY;
      *rotation++ = (a.heading - b.heading) / kTwoPi;
      *is_compared++ = are_compared(recipe.radar, a, b);
    }
  }
  return {
      .positive =
          ((metres <= recipe.batch.positive_metres) & compared).fill_diagonal_(false).to(device),
      .negative = ((metres > recipe.batch.negative_metres) & compared).to(device),
      .compared = compared.to(device),
      .revolutions = revolutions.to(device)};
}

at::Tensor compute_triplet_loss(const at::Tensor& descriptors, const Relations& relations,
                                float margin) {
  const at::Tensor distance = 1 - descriptors.matmul(descriptors.t());
  const at::Tensor hardest_positive = at::where(relations.positive, distance, kMaskedLogit).amax(1);
  const at::Tensor hardest_negative =
      at::where(relations.negative, distance, -kMaskedLogit).amin(1);
  return (hardest_positive - hardest_negative + margin).relu().mean();
}

at::Tensor compute_contrastive_loss(const at::Tensor& descriptors, const Relations& relations,
                                    float temperature) {
  const at::Tensor logits = descriptors.matmul(descriptors.t()) / temperature;
  const at::Tensor negative_logits =
      at::where(relations.negative, logits, kMaskedLogit).logsumexp(1, true);
  return compute_masked_mean(at::softplus(negative_logits - logits), relations.positive);
}

at::Tensor compute_azimuth_loss(const at::Tensor& features, const Relations& relations,
                                float temperature) {
  const std::int64_t sectors = features.size(1);
  const at::Tensor logits = correlate_cyclically(features) / temperature;
  const at::Tensor shift_log_sum = logits.logsumexp(2);
  const at::Tensor negative_logits =
      at::where(relations.negative, shift_log_sum, kMaskedLogit).logsumexp(1, true);
  // The true shift lies between two integer shifts.
  const at::Tensor shift = relations.revolutions.unsqueeze(2) * sectors;
  const at::Tensor below = shift.floor();
  const at::Tensor adjacent_shifts =
      at::cat({below, below + 1}, 2).to(at::kLong).remainder(sectors);
  const at::Tensor weights = at::cat({below + 1 - shift, shift - below}, 2);
  const at::Tensor true_logits = (logits.gather(2, adjacent_shifts) * weights).sum(2);
  return compute_masked_mean(at::logaddexp(negative_logits, shift_log_sum) - true_logits,
                             relations.positive);
}

}  // namespace polarloc::train

#pragma once

#include <Eigen/Core>
#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "registration/correlation_kernels.hpp"

namespace polarloc {

/// Unit descriptors quantised to int16, which halves the memory of a large map and changes an inner
/// product by about 0.00003. Rows are stored in blocks, so that appending never copies them.
class DescriptorTable {
 public:
  using Row = std::span<const std::int16_t>;

  static constexpr std::size_t kBlockRowCount = 1024;

  explicit DescriptorTable(std::size_t dimension_count) : dimension_count_(dimension_count) {}

  static std::vector<std::int16_t> quantise(std::span<const float> descriptor) {
    const auto values = Eigen::VectorXf::Map(descriptor.data(), std::ssize(descriptor));
    const Eigen::ArrayXf scaled = (values.array() * (kScale / std::max(values.norm(), 1.F))).rint();
    return {scaled.begin(), scaled.end()};
  }

  static float to_similarity(std::int32_t product) {
    return static_cast<float>(product) / (kScale * kScale);
  }

  [[nodiscard]] std::size_t size() const { return size_; }

  [[nodiscard]] Row operator[](std::size_t index) const {
    return {&blocks_[index / kBlockRowCount][index % kBlockRowCount * dimension_count_],
            dimension_count_};
  }

  void append(std::span<const float> descriptor) {
    if (size_ % kBlockRowCount == 0)
      blocks_.emplace_back().reserve(kBlockRowCount * dimension_count_);
    blocks_.back().append_range(quantise(descriptor));
    ++size_;
  }

  [[nodiscard]] float compute_similarity(Row query, std::size_t index) const {
    std::int32_t product = 0;
    dot_int16_rows(query, (*this)[index].data(), {&product, 1});
    return to_similarity(product);
  }

 private:
  /// The integer that represents 1.
  static constexpr float kScale = 1 << 14;

  std::size_t dimension_count_;
  std::vector<std::vector<std::int16_t>> blocks_;
  std::size_t size_ = 0;
};

}  // namespace polarloc

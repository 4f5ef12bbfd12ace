#include "map/index.hpp"

#include <algorithm>
#include <array>

namespace polarloc {
namespace {

/// A filter that passes under 1 in this many nodes makes the graph slower than an exact search.
constexpr std::size_t kMaxFilterRatio = 8;
/// One hit from the graph costs about as much as this many descriptors in an exact search.
constexpr std::size_t kGraphCostPerHit = 100;

std::vector<Index::Hit> select_best(std::vector<Index::Hit> hits, std::size_t count) {
  const auto last = hits.begin() + static_cast<std::ptrdiff_t>(std::min(count, hits.size()));
  std::ranges::partial_sort(hits, last, std::greater(), &Index::Hit::similarity);
  hits.erase(last, hits.end());
  return hits;
}

}  // namespace

void Index::add(std::span<const float> descriptor) {
  descriptors_.append(descriptor);
  is_removed_.push_back(false);
}

void Index::scan_range(DescriptorTable::Row query, std::size_t first, std::size_t last,
                       std::vector<Hit>& hits) const {
  std::array<std::int32_t, DescriptorTable::kBlockRowCount> buffer{};
  while (first < last) {
    const std::span products(buffer.data(),
                             std::min(last - first, buffer.size() - first % buffer.size()));
    dot_int16_rows(query, descriptors_[first].data(), products);
    for (const std::int32_t product : products) {
      if (!is_removed_[first]) hits.push_back({DescriptorTable::to_similarity(product), first});
      ++first;
    }
  }
}

std::vector<Index::Hit> Index::search(std::span<const float> query, std::size_t count,
                                      std::size_t limit) const {
  const std::vector<std::int16_t> quantised = DescriptorTable::quantise(query);
  limit = std::min(limit, size());
  const std::size_t first_exact =
      limit * kMaxFilterRatio < graph_.size() || count * kGraphCostPerHit > graph_.size()
          ? 0
          : graph_.size();
  std::vector<Hit> hits;
  if (first_exact > 0) {
    const auto is_eligible = [&](std::size_t index) {
      return index < limit && !is_removed_[index];
    };
    for (const std::size_t index : graph_.search(quantised, count, is_eligible))
      hits.push_back({descriptors_.compute_similarity(quantised, index), index});
  }
  scan_range(quantised, first_exact, limit, hits);
  return select_best(std::move(hits), count);
}

std::vector<Index::Hit> Index::search_subset(std::span<const float> query, std::size_t count,
                                             std::span<const std::size_t> indices) const {
  const std::vector<std::int16_t> quantised = DescriptorTable::quantise(query);
  std::vector<Hit> hits;
  for (const std::size_t index : indices) {
    if (!is_removed_[index])
      hits.push_back({descriptors_.compute_similarity(quantised, index), index});
  }
  return select_best(std::move(hits), count);
}

}  // namespace polarloc

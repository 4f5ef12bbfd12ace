#include "polarloc/descriptor_index.hpp"

#include "core/errors.hpp"
#include "core/files.hpp"
#include "io/npy.hpp"
#include "map/index.hpp"

namespace polarloc {
namespace {

constexpr std::size_t kMaxDescriptorFileBytes = std::size_t{1} << 33;

}  // namespace

struct DescriptorIndex::State {
  explicit State(std::size_t descriptor_size) : dimension(descriptor_size), index(dimension) {}

  void check_dimension(std::span<const float> descriptor) const {
    if (descriptor.size() != dimension)
      throw_error("descriptor must have {} values, got {}", dimension, descriptor.size());
  }

  std::size_t dimension;
  Index index;
};

DescriptorIndex::DescriptorIndex(std::size_t dimension) {
  if (dimension == 0) throw_error("DescriptorIndex dimension must be above 0");
  state_ = std::make_unique<State>(dimension);
}
DescriptorIndex::DescriptorIndex(DescriptorIndex&&) noexcept = default;
DescriptorIndex& DescriptorIndex::operator=(DescriptorIndex&&) noexcept = default;
DescriptorIndex::~DescriptorIndex() = default;

void DescriptorIndex::add(std::span<const float> descriptor) {
  state_->check_dimension(descriptor);
  state_->index.add(descriptor);
}

void DescriptorIndex::build_graph() { state_->index.get_graph().grow_to(state_->index.size()); }

std::vector<DescriptorIndex::Neighbour> DescriptorIndex::search(std::span<const float> query,
                                                                std::size_t count,
                                                                std::size_t limit) const {
  state_->check_dimension(query);
  limit = std::min(limit, state_->index.size());
  std::vector<Neighbour> neighbours;
  for (const auto& [similarity, index] : state_->index.search(query, std::min(count, limit), limit))
    neighbours.push_back({similarity, index});
  return neighbours;
}

Eigen::MatrixXf read_descriptors(const std::filesystem::path& file) {
  return with_path_context(
      file, [&] { return parse_npy_rows(read_file(file, kMaxDescriptorFileBytes)); });
}

}  // namespace polarloc

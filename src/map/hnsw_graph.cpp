#include "map/hnsw_graph.hpp"

#include <array>
#include <cstring>
#include <mutex>
#include <optional>
#include <thread>
#include <usearch/index.hpp>

namespace polarloc {
namespace {

namespace usearch = unum::usearch;

/// Its template arguments are the types of a distance, a key and a node index.
using Graph = usearch::index_gt<float, std::uint32_t, std::uint32_t>;

/// HNSW's M, the links of a node on each upper level. The base level has twice as many.
constexpr std::size_t kLinkCount = 16;
/// The candidate list's size when inserting and when searching: more gives recall, and costs time.
constexpr std::size_t kEfConstruction = 100;
constexpr std::size_t kEfSearch = 100;
/// A node has this many levels with a probability of 2^-124.
constexpr std::int32_t kMaxLevelCount = 32;
constexpr std::int32_t kNoLink = -1;

std::size_t get_link_capacity(std::size_t level) {
  return level == 0 ? 2 * kLinkCount : kLinkCount;
}

/// The negative inner product, from a query or from a node to a node.
struct Metric {
  template <typename Node>
  float operator()(DescriptorTable::Row query, const Node& node) const noexcept {
    return -descriptors->compute_similarity(query, get_slot(node));
  }
  template <typename Node>
  float operator()(const Node& a, const Node& b) const noexcept {
    return (*this)((*descriptors)[get_slot(a)], b);
  }

  const DescriptorTable* descriptors;
};

/// Given valid arguments, USearch fails only when it cannot allocate.
template <typename Result>
void check_allocation(Result& result) {
  if (result.error.release() != nullptr) throw std::bad_alloc();
}

template <typename Value>
void append_bytes(std::string& bytes, const Value& value) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof(value));
}

/// The serialised graph, as int32 values: the node count, the entry node, each node's level count,
/// and then each node's links level by level, padded with `kNoLink`.
class SerialisedGraph {
 public:
  explicit SerialisedGraph(std::string_view bytes) : bytes_(bytes) {}

  /// The same graph in USearch's file format, unless a search could leave its arrays.
  [[nodiscard]] std::optional<std::string> to_usearch_format(std::size_t max_node_count) const {
    if (!has_valid_layout(max_node_count)) return std::nullopt;
    std::string output;
    output.reserve(bytes_.size() + bytes_.size() / 8);
    append_bytes(output,
                 usearch::index_serialized_header_t{
                     .size = get_node_count(),
                     .connectivity = get_link_capacity(1),
                     .connectivity_base = get_link_capacity(0),
                     .max_level = static_cast<std::uint64_t>(get_level_count(get_entry_node()) - 1),
                     .entry_slot = get_entry_node()});
    for (std::uint32_t node = 0; node < get_node_count(); ++node)
      append_bytes(output, static_cast<std::int16_t>(get_level_count(node) - 1));
    std::size_t offset = kHeaderSize + get_node_count();
    for (std::uint32_t node = 0; node < get_node_count(); ++node) {
      append_bytes(output, node);
      append_bytes(output, static_cast<std::int16_t>(get_level_count(node) - 1));
      for (int level = 0; level < get_level_count(node); ++level) {
        const std::size_t capacity = get_link_capacity(level);
        std::uint32_t link_count = 0;
        for (; link_count < capacity && get_value(offset + link_count) != kNoLink; ++link_count) {
          const auto other = static_cast<std::uint32_t>(get_value(offset + link_count));
          if (other >= get_node_count() || get_level_count(other) <= level) return std::nullopt;
        }
        append_bytes(output, link_count);
        output += bytes_.substr(offset * sizeof(std::int32_t), capacity * sizeof(std::int32_t));
        offset += capacity;
      }
    }
    return output;
  }

 private:
  static constexpr std::size_t kHeaderSize = 2;

  [[nodiscard]] std::int32_t get_value(std::size_t index) const {
    std::int32_t value = 0;
    std::memcpy(&value, &bytes_[index * sizeof(value)], sizeof(value));
    return value;
  }
  [[nodiscard]] std::uint32_t get_node_count() const { return get_value(0); }
  [[nodiscard]] std::uint32_t get_entry_node() const { return get_value(1); }
  [[nodiscard]] int get_level_count(std::size_t node) const {
    return get_value(kHeaderSize + node);
  }

  [[nodiscard]] bool has_valid_layout(std::size_t max_node_count) const {
    const std::size_t value_count = bytes_.size() / sizeof(std::int32_t);
    if (value_count < kHeaderSize || get_entry_node() >= get_node_count() ||
        get_node_count() > std::min(max_node_count, value_count - kHeaderSize))
      return false;
    std::size_t expected_count = kHeaderSize + get_node_count();
    for (std::size_t node = 0; node < get_node_count(); ++node) {
      if (get_level_count(node) < 1 || get_level_count(node) > kMaxLevelCount) return false;
      expected_count += get_link_capacity(0) + (get_level_count(node) - 1) * get_link_capacity(1);
    }
    return expected_count == value_count;
  }

  std::string_view bytes_;
};

}  // namespace

struct HnswGraph::State {
  explicit State(const DescriptorTable& descriptors) : metric(&descriptors) {}

  /// USearch has a workspace for each thread index. This waits only if all are in use.
  std::pair<std::size_t, std::unique_lock<std::mutex>> lock_workspace() {
    for (std::size_t i = 0; i < workspace_mutexes.size(); ++i) {
      if (std::unique_lock lock(workspace_mutexes[i], std::try_to_lock); lock)
        return {i, std::move(lock)};
    }
    const std::size_t i =
        std::hash<std::thread::id>()(std::this_thread::get_id()) % workspace_mutexes.size();
    return {i, std::unique_lock(workspace_mutexes[i])};
  }

  void reserve(std::size_t node_count) {
    if (!graph.try_reserve({node_count, workspace_mutexes.size()})) throw std::bad_alloc();
  }

  Metric metric;
  Graph graph{usearch::index_config_t(get_link_capacity(1), get_link_capacity(0))};
  std::vector<std::mutex> workspace_mutexes{std::max(std::thread::hardware_concurrency(), 1U)};
};

HnswGraph::HnswGraph(const DescriptorTable& descriptors)
    : state_(std::make_unique<State>(descriptors)) {}

HnswGraph::~HnswGraph() = default;

std::size_t HnswGraph::size() const { return state_->graph.size(); }

void HnswGraph::grow_to(std::size_t node_count) {
  if (node_count > state_->graph.capacity()) state_->reserve(2 * node_count);
  while (size() < node_count) {
    auto result =
        state_->graph.add(static_cast<std::uint32_t>(size()), (*state_->metric.descriptors)[size()],
                          state_->metric, {.expansion = kEfConstruction});
    check_allocation(result);
  }
}

std::vector<std::size_t> HnswGraph::search(DescriptorTable::Row query, std::size_t count,
                                           const std::function<bool(std::size_t)>& filter) const {
  const auto [workspace, lock] = state_->lock_workspace();
  auto result = state_->graph.search(
      query, count, state_->metric, {.expansion = kEfSearch, .thread = workspace},
      [&](const Graph::member_cref_t& node) { return filter(get_slot(node)); });
  check_allocation(result);
  std::vector<std::size_t> indices(result.size());
  for (std::size_t i = 0; i < indices.size(); ++i) indices[i] = result[i].member.slot;
  return indices;
}

std::string HnswGraph::serialise() const {
  const Graph& graph = state_->graph;
  std::uint32_t entry_node = 0;
  while (entry_node < size() && graph.level_of(entry_node) < graph.max_level()) ++entry_node;
  std::string bytes;
  bytes.reserve(size() * (get_link_capacity(0) + 3) * sizeof(std::int32_t));
  append_bytes(bytes, std::array{static_cast<std::uint32_t>(size()), entry_node});
  for (std::uint32_t node = 0; node < size(); ++node)
    append_bytes(bytes, static_cast<std::int32_t>(graph.level_of(node) + 1));
  for (std::uint32_t node = 0; node < size(); ++node) {
    for (std::size_t level = 0; level <= graph.level_of(node); ++level) {
      const auto links = graph.neighbors(node, level);
      for (std::size_t i = 0; i < get_link_capacity(level); ++i)
        append_bytes(bytes, i < links.size() ? static_cast<std::int32_t>(links[i].slot) : kNoLink);
    }
  }
  return bytes;
}

bool HnswGraph::deserialise(std::string_view bytes) {
  const std::optional<std::string> converted =
      SerialisedGraph(bytes).to_usearch_format(state_->metric.descriptors->size());
  if (!converted) return false;
  std::string_view remaining = *converted;
  auto result = state_->graph.load_from_stream([&](void* buffer, std::size_t byte_count) {
    const std::size_t copied_count = remaining.copy(static_cast<char*>(buffer), byte_count);
    remaining.remove_prefix(copied_count);
    return copied_count == byte_count;
  });
  check_allocation(result);
  state_->reserve(size());
  return true;
}

}  // namespace polarloc

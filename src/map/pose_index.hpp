#pragma once

#include <Eigen/Geometry>
#include <deque>
#include <map>
#include <optional>
#include <vector>

namespace polarloc {

/// Optional poses by index, with a uniform grid over their x and y for radius searches.
class PoseIndex {
 public:
  [[nodiscard]] std::size_t size() const { return poses_.size(); }
  [[nodiscard]] bool has_any_pose() const { return !cells_.empty(); }
  [[nodiscard]] const Eigen::Isometry3d& get_pose(std::size_t index) const {
    return *poses_[index];  // NOLINT(bugprone-unchecked-optional-access): a search found it
  }

  /// New indices have no pose. `count` must be at least `size()`.
  void grow_to(std::size_t count) { poses_.resize(count); }
  void set_pose(std::size_t index, const std::optional<Eigen::Isometry3d>& pose);

  /// The indices below `limit` within `radius` metres of `centre` in x and y, in ascending order.
  [[nodiscard]] std::vector<std::size_t> search_radius(const Eigen::Vector2d& centre, double radius,
                                                       std::size_t limit) const;

 private:
  using Cell = std::pair<std::int64_t, std::int64_t>;

  static Cell get_cell(const Eigen::Vector2d& position);

  std::deque<std::optional<Eigen::Isometry3d>> poses_;
  /// Ordered, so that a search of any radius visits only occupied columns.
  std::map<Cell, std::vector<std::size_t>> cells_;
};

}  // namespace polarloc

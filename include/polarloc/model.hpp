#pragma once

#include <Eigen/Geometry>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "polarloc/scan.hpp"

#ifdef POLARLOC_POSE_ALIGNMENT
// Flags such as -march=native change it, and with it the layout of every struct that holds a pose.
static_assert(alignof(Eigen::Matrix4d) == POLARLOC_POSE_ALIGNMENT,
              "polarloc was built with another Eigen alignment. Build both with the same "
              "CMAKE_CXX_FLAGS, or define EIGEN_MAX_STATIC_ALIGN_BYTES as POLARLOC_POSE_ALIGNMENT");
#endif

namespace polarloc {

struct ScanOptions {
  /// The direction opposite to gravity, in the scan's frame. It need only be within 30 degrees.
  Eigen::Vector3f up = Eigen::Vector3f::UnitZ();
  /// Works at a third of the scale, for rooms and aisles. A map and its queries must agree on it.
  bool indoor = false;
  /// The vehicle's direction of travel, in the scan's frame. Only RLPR models depend on it.
  Eigen::Vector3f forward = Eigen::Vector3f::UnitX();
};

/// What a model made of one scan: enough to add it to a map or to locate it. It does not refer to
/// the scan, never changes, and is cheap to copy.
class Description {
 public:
  struct Data;
  explicit Description(std::shared_ptr<const Data> data) : data_(std::move(data)) {}

  /// Unit length, and the same at any heading.
  [[nodiscard]] std::span<const float> descriptor() const;
  [[nodiscard]] bool is_radar() const;
  /// The ground-aligned frame has z normal to the ground, and its origin on the ground below the
  /// sensor. The translation is in metres.
  [[nodiscard]] Eigen::Isometry3d T_ground_sensor() const;
  /// The downsampled non-ground and ground points, in metres in the ground-aligned frame.
  [[nodiscard]] std::vector<Eigen::Vector3f> points() const;
  [[nodiscard]] std::vector<Eigen::Vector3f> ground_points() const;
  /// For the library's own use.
  [[nodiscard]] const Data& data() const { return *data_; }

 private:
  std::shared_ptr<const Data> data_;
};

/// A trained network and the grid that it reads. Copies share one network, and every method is
/// safe from many threads. `describe` runs on the calling thread alone.
class Model {
 public:
  /// The model that is compiled into the library. It computes in int8. Descriptions from a float
  /// model and from its int8 form serve the same maps.
  static Model shipped();
  static Model load(const std::filesystem::path& file);
  static Model from_onnx(std::string bytes);

  /// The execution providers of the ONNX Runtime in use, such as "cpu" and "cuda".
  static std::vector<std::string> providers();
  /// The same model on one of `providers`; a model begins on "cpu". Descriptions from either serve
  /// the same maps. Throws if the provider is missing, or cannot start.
  [[nodiscard]] Model on(const std::string& provider) const;

  /// Throws `Error` if the scan has no valid point, or is plainly not in metres around its sensor.
  [[nodiscard]] Description describe(const ScanView& scan, const ScanOptions& options = {}) const;

  /// Whether descriptions from the two models serve the same maps.
  [[nodiscard]] bool is_compatible_with(const Model& other) const;

  [[nodiscard]] const std::string& onnx() const;
  /// The TOML that it was trained with.
  [[nodiscard]] const std::string& recipe() const;

  class Runner;
  /// For the library's own use.
  [[nodiscard]] const Runner& runner() const { return *runner_; }

 private:
  explicit Model(std::shared_ptr<const Runner> runner) : runner_(std::move(runner)) {}

  std::shared_ptr<const Runner> runner_;
};

/// A better `ScanOptions::up`, if the scan's ground is clearly not towards -z. Ask it of several
/// scans, since a wall can pass for the ground in one.
std::optional<Eigen::Vector3f> suggest_up(const ScanView& scan);

}  // namespace polarloc

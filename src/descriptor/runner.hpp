#pragma once

#include <memory>
#include <string>

#include "descriptor/description.hpp"
#include "descriptor/grid.hpp"

namespace polarloc {

/// A model file in ONNX Runtime.
class Model::Runner {
 public:
  explicit Runner(std::string onnx, std::string provider = "cpu");
  Runner(const Runner&) = delete;
  Runner& operator=(const Runner&) = delete;
  ~Runner();

  [[nodiscard]] Features run(const Grid& grid) const;
  /// The file of a radar model's LiDAR branch. It is empty for a LiDAR model.
  [[nodiscard]] std::string read_lidar_branch() const;

  [[nodiscard]] const std::string& get_onnx() const { return onnx_; }
  [[nodiscard]] const std::string& get_provider() const { return provider_; }
  [[nodiscard]] const std::string& get_recipe() const { return recipe_; }
  [[nodiscard]] const GridSpec& get_grid() const { return grid_; }
  [[nodiscard]] std::size_t get_descriptor_size() const { return descriptor_size_; }
  [[nodiscard]] std::size_t get_azimuth_size() const { return azimuth_size_; }
  /// Identifies a model within one process. A float model and its int8 form share it.
  [[nodiscard]] std::size_t get_fingerprint() const { return fingerprint_; }

 private:
  struct Engine;

  std::string onnx_;
  std::string provider_;
  std::size_t fingerprint_ = 0;
  std::unique_ptr<Engine> engine_;
  std::string recipe_;
  GridSpec grid_;
  std::size_t descriptor_size_ = 0;
  std::size_t azimuth_size_ = 0;
};

}  // namespace polarloc

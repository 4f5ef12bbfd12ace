#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <filesystem>
#include <functional>

#include "polarloc/polarloc.hpp"
#include "preprocess/point_kernels.hpp"
#include "sim/sequence.hpp"

namespace polarloc::test {

/// Expects an `Error` whose text has `substring` in it.
inline auto throws_error_with(const std::string& substring) {
  return testing::ThrowsMessage<Error>(testing::HasSubstr(substring));
}

/// An empty directory that lasts as long as the object.
class TemporaryDirectory {
 public:
  TemporaryDirectory();
  TemporaryDirectory(const TemporaryDirectory&) = delete;
  TemporaryDirectory& operator=(const TemporaryDirectory&) = delete;
  ~TemporaryDirectory();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  std::filesystem::path write(const std::string& name, std::string_view bytes);

 private:
  std::filesystem::path path_;
};

std::string serialise(const Scan& scan);
/// Translation in metres; roll, pitch and yaw in degrees.
Eigen::Isometry3f create_pose(const Eigen::Vector3f& translation, const Eigen::Vector3f& degrees);
void expect_near(const Eigen::Isometry3d& actual, const Eigen::Isometry3d& expected, double metres,
                 double degrees);

const Model& get_builtin_model();
const sim::World& get_suburb_world();
/// 300 m of the suburb, a scan every 3 m, and the same road back on another day.
const sim::Sequence& get_forward_sequence();
const sim::Sequence& get_reverse_sequence();

/// Runs `check` once with each instruction set that was compiled and that the processor has.
void run_on_every_vector_target(const std::function<void()>& check);

}  // namespace polarloc::test

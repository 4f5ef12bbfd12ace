#include "support.hpp"

#include <hwy/targets.h>

#include <cstdlib>

#include "core/files.hpp"

namespace polarloc::test {

TemporaryDirectory::TemporaryDirectory() {
  std::string name = std::filesystem::temp_directory_path() / "polarloc tést XXXXXX";
  if (mkdtemp(name.data()) == nullptr) throw std::runtime_error("no temporary directory");
  path_ = name;
}

TemporaryDirectory::~TemporaryDirectory() {
  std::error_code ignored;
  remove_all(path_, ignored);
}

std::filesystem::path TemporaryDirectory::write(const std::string& name, std::string_view bytes) {
  create_directories((path_ / name).parent_path());
  write_file(path_ / name, bytes);
  return path_ / name;
}

std::string serialise(const Scan& scan) {
  return {reinterpret_cast<const char*>(scan.data()), scan.size() * sizeof(Point)};
}

Eigen::Isometry3f create_pose(const Eigen::Vector3f& translation, const Eigen::Vector3f& degrees) {
  Eigen::Isometry3f pose = Eigen::Isometry3f::Identity();
  pose.translation() = translation;
  for (const int axis : {2, 1, 0})
    pose.rotate(Eigen::AngleAxisf(degrees[axis] * kDegree, Eigen::Vector3f::Unit(axis)));
  return pose;
}

void expect_near(const Eigen::Isometry3d& actual, const Eigen::Isometry3d& expected, double metres,
                 double degrees) {
  const Eigen::Isometry3d error = expected.inverse() * actual;
  EXPECT_LE(error.translation().norm(), metres);
  EXPECT_LE(Eigen::AngleAxisd(error.linear()).angle() / kDegree, degrees);
}

const Model& get_builtin_model() {
  static const Model model = Model::shipped();
  return model;
}

const sim::World& get_suburb_world() {
  static const sim::World world = sim::make_world(sim::WorldKind::kSuburb, 11, 3);
  return world;
}

const sim::Sequence& get_forward_sequence() {
  static const sim::Sequence drive(get_suburb_world(), {}, {.length = 300, .spacing = 3},
                                   {.beams = 32, .columns = 600});
  return drive;
}

const sim::Sequence& get_reverse_sequence() {
  static const sim::Sequence drive(get_suburb_world(), {.seed = 1},
                                   {.length = 300, .spacing = 3, .reversed = true},
                                   {.beams = 32, .columns = 600});
  return drive;
}

void run_on_every_vector_target(const std::function<void()>& check) {
  const std::vector<std::int64_t> targets = hwy::SupportedAndGeneratedTargets();
  ASSERT_FALSE(targets.empty());
  for (const std::int64_t target : targets) {
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    check();
  }
  hwy::SetSupportedTargetsForTest(0);
}

}  // namespace polarloc::test

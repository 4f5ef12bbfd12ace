#include "io/trajectory.hpp"

#include <algorithm>
#include <cmath>

#include "core/angles.hpp"
#include "core/errors.hpp"
#include "core/files.hpp"
#include "io/table.hpp"
#include "io/timestamps.hpp"

namespace polarloc {
namespace {

using namespace std::chrono_literals;

/// A pose this close in time is used without a neighbour on the other side.
constexpr Time kSameTime = 2ms;

constexpr std::array kTumOrder{Quantity::kTime, Quantity::kX,  Quantity::kY,  Quantity::kZ,
                               Quantity::kQx,   Quantity::kQy, Quantity::kQz, Quantity::kQw};

enum class Rotation : std::uint8_t { kMatrix, kQuaternion, kEuler, kBoreas };

struct PoseFormat {
  Rotation rotation;
  /// The columns of the 3 x 4 matrix in row-major order, or of x, y, z and the rotation.
  std::vector<std::size_t> columns = {};
  std::optional<TimeColumn> time = {};
};

PoseFormat detect_positional_format(std::size_t column_count, bool allows_euler_rows) {
  const auto create_format = [](bool has_time, Rotation rotation, std::size_t value_count) {
    PoseFormat format{.rotation = rotation, .time = has_time ? TimeColumn::find({}) : std::nullopt};
    for (std::size_t i = 0; i < value_count; ++i) format.columns.push_back(i + (has_time ? 1 : 0));
    return format;
  };
  if (column_count == 12 || column_count == 13 || column_count == 16)
    return create_format(column_count == 13, Rotation::kMatrix, 12);
  if (column_count == 8) return create_format(true, Rotation::kQuaternion, 7);
  if (column_count == 7 && allows_euler_rows) return create_format(true, Rotation::kEuler, 6);
  throw_error(
      "has {} columns, expected 12 (KITTI), 8 (TUM), or a header that names x, y, z and either "
      "qx, qy, qz, qw or roll, pitch, yaw",
      column_count);
}

std::optional<PoseFormat> find_vector_format(const Header& header, Rotation rotation,
                                             std::vector<Quantity> quantities) {
  quantities.insert(quantities.begin(), {Quantity::kX, Quantity::kY, Quantity::kZ});
  PoseFormat format{rotation};
  for (const Quantity quantity : quantities) {
    const std::optional<std::size_t> column = find_column(header, quantity);
    if (!column) return std::nullopt;
    format.columns.push_back(*column);
  }
  return format;
}

/// Elements such as `r11`, counted from 0 or 1. The translation may be named x, y and z instead.
std::optional<PoseFormat> find_matrix_format(const Header& header) {
  const auto find_element = [&](int row, int column) -> std::optional<std::size_t> {
    const auto element = std::ranges::find_if(header, [&](const ColumnName& name) {
      return name.quantity == Quantity::kMatrixElement &&
             name.matrix_index == std::array{row, column};
    });
    return element == header.end() ? std::nullopt : std::optional(element - header.begin());
  };
  const int base = find_element(0, 0) ? 0 : 1;
  PoseFormat format{Rotation::kMatrix};
  for (int i = 0; i < 12; ++i) {
    std::optional<std::size_t> column = find_element(base + i / 4, base + i % 4);
    if (!column && i % 4 == 3) column = find_column(header, kTumOrder.at(1 + i / 4));
    if (!column) return std::nullopt;
    format.columns.push_back(*column);
  }
  return format;
}

PoseFormat detect_named_format(const Header& header) {
  using enum Quantity;
  const bool is_boreas = std::ranges::contains(header, "angvel_z", &ColumnName::text);
  auto format = find_vector_format(header, Rotation::kQuaternion, {kQx, kQy, kQz, kQw});
  if (!format && is_boreas)
    format = find_vector_format(header, Rotation::kBoreas, {kRoll, kPitch, kHeading});
  if (!format) format = find_vector_format(header, Rotation::kEuler, {kRoll, kPitch, kYaw});
  if (!format) format = find_matrix_format(header);
  if (!format) {
    throw_error(
        "the header {} must name x, y, z and either qx, qy, qz, qw or roll, pitch, yaw or r11 to "
        "r33",
        format_header(header));
  }
  format->time = TimeColumn::find(header);
  return *format;
}

/// Poses without times are paired with scans by index, so an unrecognised time is an error.
void check_no_unknown_time(const Header& header, TableReader& table) {
  for (std::size_t i = 0; i < header.size(); ++i) {
    if (header[i].quantity == Quantity::kUnknown && (i == 0 || table.is_unix_time(i))) {
      throw_error(R"(the column {:?} is not recognised; name it "time" or "index")",
                  header[i].text);
    }
  }
}

Eigen::Isometry3d create_pose(const Eigen::VectorXd& values, Rotation rotation, std::size_t line) {
  Eigen::Isometry3d pose = Eigen::Isometry3d::Identity();
  pose.translation() = values.head<3>();
  if (rotation == Rotation::kMatrix) {
    pose.affine() = values.reshaped<Eigen::RowMajor>(3, 4);
  } else if (rotation == Rotation::kQuaternion) {
    if (const double norm = values.tail<4>().norm(); std::abs(norm - 1) > 0.02)
      throw_error("line {}: the quaternion has length {:.3g}, expected unit length", line, norm);
    pose.linear() = Eigen::Quaterniond(values.tail<4>()).normalized().matrix();
  } else {
    if (values.tail<3>().cwiseAbs().maxCoeff() > kTwoPi + 0.01)
      throw_error("line {}: angles must be in radians, or have [deg] after their names", line);
    pose.linear() = from_roll_pitch_yaw(values.tail<3>());
    if (rotation == Rotation::kBoreas) pose.linear().transposeInPlace();
  }
  if (!pose.matrix().allFinite() || !pose.linear().isUnitary(0.02) ||
      pose.linear().determinant() < 0) {
    throw_error("line {} is not a rigid pose; give a complete 3 x 4 matrix, row by row", line);
  }
  pose.linear() = Eigen::Quaterniond(pose.linear()).normalized().matrix();
  return pose;
}

Eigen::Isometry3d parse_transform(std::string_view text, std::string_view label) {
  std::vector<double> values;
  std::size_t line = 0;
  if (label.empty()) {
    for (TableReader table(text); table.read_row(); line = table.line_number()) {
      for (std::size_t i = 0; i < table.column_count(); ++i) values.push_back(table.get_number(i));
    }
  } else {
    for (RowReader rows(text); rows.read_row();) {
      if (rows.fields()[0] != label) continue;
      line = rows.line_number();
      for (std::size_t i = 1; i < rows.fields().size(); ++i)
        values.push_back(rows.get_number<double>(i));
    }
    if (values.empty())
      throw_error("has no {} line; use the data set's full calibration files", label);
  }
  if (values.size() != 12 && values.size() != 16)
    throw_error("has {} values; give a 3 x 4 or 4 x 4 matrix", values.size());
  return create_pose(Eigen::VectorXd::Map(values.data(), 12), Rotation::kMatrix, line);
}

}  // namespace

Trajectory parse_trajectory(std::string_view text, bool allows_euler_rows) {
  TableReader table(text);
  if (table.column_count() == 0) throw_error("has no poses");
  const Header header = table.read_header(kTumOrder);
  PoseFormat format = header.empty()
                          ? detect_positional_format(table.column_count(), allows_euler_rows)
                          : detect_named_format(header);
  Eigen::VectorXd scales = Eigen::VectorXd::Ones(std::ssize(format.columns));
  for (Eigen::Index i = 0; i < scales.size() && !header.empty(); ++i)
    scales[i] = get_unit_scale(header[format.columns[i]]).value_or(1);
  Trajectory trajectory;
  Eigen::VectorXd values(scales.size());
  while (table.read_row()) {
    if (!format.time && trajectory.poses.empty()) check_no_unknown_time(header, table);
    for (Eigen::Index i = 0; i < values.size(); ++i)
      values[i] = table.get_number(format.columns[i]) * scales[i];
    if (format.time && values.hasNaN()) continue;
    if (format.time) format.time->append_time(table);
    trajectory.poses.push_back(create_pose(values, format.rotation, table.line_number()));
  }
  if (trajectory.poses.empty()) throw_error("has no poses, only NaN or empty fields");
  if (format.time) {
    trajectory.times = convert_times(format.time->values(), format.time->get_unit());
    trajectory.has_inferred_time_unit = !format.time->has_stated_unit();
  }
  return trajectory;
}

Trajectory read_trajectory(const std::filesystem::path& file, bool allows_euler_rows) {
  return with_path_context(
      file, [&] { return parse_trajectory(read_file(file, kMaxTableBytes), allows_euler_rows); });
}

Eigen::Isometry3d read_transform(const std::filesystem::path& file, std::string_view label) {
  return with_path_context(
      file, [&] { return parse_transform(read_file(file, std::size_t{1} << 16), label); });
}

Poses interpolate(const Trajectory& trajectory, const std::vector<Time>& times) {
  const auto& poses = trajectory.poses;
  const auto& pose_times = trajectory.times;
  const auto interpolate_at = [&](Time time) -> std::optional<Eigen::Isometry3d> {
    const std::size_t next = std::ranges::lower_bound(pose_times, time) - pose_times.begin();
    if (next > 0 && next < pose_times.size() &&
        pose_times[next] - pose_times[next - 1] <= kMaxInterpolationGap) {
      const double fraction = std::chrono::duration<double>(time - pose_times[next - 1]) /
                              (pose_times[next] - pose_times[next - 1]);
      Eigen::Isometry3d pose(Eigen::Quaterniond(poses[next - 1].linear())
                                 .slerp(fraction, Eigen::Quaterniond(poses[next].linear())));
      pose.translation() = poses[next - 1].translation() +
                           fraction * (poses[next].translation() - poses[next - 1].translation());
      return pose;
    }
    if (next < pose_times.size() && pose_times[next] - time <= kSameTime) return poses[next];
    if (next > 0 && time - pose_times[next - 1] <= kSameTime) return poses[next - 1];
    return std::nullopt;
  };
  Poses result(times.size());
  std::ranges::transform(times, result.begin(), interpolate_at);
  return result;
}

Eigen::Matrix3d from_roll_pitch_yaw(const Eigen::Vector3d& radians) {
  const auto rotate_about = [&](int axis) {
    return Eigen::AngleAxisd(radians[axis], Eigen::Vector3d::Unit(axis));
  };
  return (rotate_about(2) * rotate_about(1) * rotate_about(0)).matrix();
}

}  // namespace polarloc

#include "io/cloud_writer.hpp"

#include <algorithm>
#include <fstream>

#include "core/errors.hpp"
#include "io/voxel_set.hpp"
#include "polarloc/output_file.hpp"

// The header names `istream` without its namespace.
using std::istream;
using std::ostream;
#include <laszip/laszip_api.h>

namespace polarloc {
namespace {

namespace fs = std::filesystem;

/// Beyond this, a float's steps are over 4 mm.
constexpr double kMaxFloatCoordinateMetres = 65'536;
/// No LiDAR measures this far, so such a point is corrupt.
constexpr float kMaxPointRangeMetres = 10'000;
constexpr double kLasStepMetres = 0.001;

struct WorldPoint {
  Eigen::Vector3d position;
  float intensity;
};

class CloudEncoder {
 public:
  virtual ~CloudEncoder() = default;

  /// Takes the new points of one scan, whose highest intensity is `max_intensity`.
  virtual void write_points(std::span<const WorldPoint> points, float max_intensity) = 0;
  virtual void finish(std::size_t point_count) = 0;
};

template <typename Scalar>
class PcdEncoder : public CloudEncoder {
 public:
  explicit PcdEncoder(std::ostream& stream) : stream_(stream) { write_header(0); }

  void write_points(std::span<const WorldPoint> points, float /*max_intensity*/) override {
    std::string bytes;
    for (const auto& [position, intensity] : points) {
      const Eigen::Vector3<Scalar> values = position.cast<Scalar>();
      bytes.append(reinterpret_cast<const char*>(values.data()), sizeof(values));
      bytes.append(reinterpret_cast<const char*>(&intensity), sizeof(intensity));
    }
    stream_ << bytes;
  }

  void finish(std::size_t point_count) override {
    stream_.seekp(0);
    write_header(point_count);
  }

 private:
  /// The comment is padded, so that the header has one length for every count.
  void write_header(std::size_t point_count) {
    stream_ << fmt::format(
        "# .PCD v0.7{2:{3}}\nVERSION 0.7\nFIELDS x y z intensity\nSIZE {0} {0} {0} 4\n"
        "TYPE F F F F\nCOUNT 1 1 1 1\nWIDTH {1}\nHEIGHT 1\nVIEWPOINT 0 0 0 1 0 0 0\nPOINTS {1}\n"
        "DATA binary\n",
        sizeof(Scalar), point_count, "", 2 * (21 - std::to_string(point_count).size()));
  }

  std::ostream& stream_;
};

/// LAS 1.2, point format 0.
class LasEncoder : public CloudEncoder {
 public:
  LasEncoder(std::ostream& stream, const Eigen::Vector3d& offset, bool is_compressed)
      : offset_(offset) {
    if (laszip_create(&handle_) != 0) throw std::bad_alloc();
    laszip_header* header = nullptr;
    check_status(laszip_get_header_pointer(handle_, &header));
    header->point_data_format = 0;
    header->point_data_record_length = 20;
    header->x_scale_factor = header->y_scale_factor = header->z_scale_factor = kLasStepMetres;
    header->x_offset = offset.x();
    header->y_offset = offset.y();
    header->z_offset = offset.z();
    check_status(laszip_open_writer_stream(handle_, stream, is_compressed ? 1 : 0, 0));
    is_open_ = true;
    check_status(laszip_get_point_pointer(handle_, &point_));
    point_->return_number = point_->number_of_returns = 1;
  }
  LasEncoder(const LasEncoder&) = delete;
  LasEncoder& operator=(const LasEncoder&) = delete;

  ~LasEncoder() override {
    if (is_open_) laszip_close_writer(handle_);
    laszip_destroy(handle_);
  }

  void write_points(std::span<const WorldPoint> points, float max_intensity) override {
    // LAS has integers, which would lose intensities from 0 to 1.
    const float factor = max_intensity <= 1 ? 255 : 1;
    for (const auto& [position, intensity] : points) {
      if ((position - offset_).cwiseAbs().maxCoeff() >= INT32_MAX * kLasStepMetres)
        throw_error("spans more than the 4,294 km that LAS holds at steps of 1 mm; use .pcd");
      check_status(laszip_set_coordinates(handle_, position.data()));
      point_->intensity = static_cast<laszip_U16>(
          std::lround(std::fmin(std::fmax(factor * intensity, 0.F), float{UINT16_MAX})));
      check_status(laszip_write_point(handle_));
      check_status(laszip_update_inventory(handle_));
    }
  }

  void finish(std::size_t point_count) override {
    if (point_count > UINT32_MAX)
      throw_error("has {} points, and LAS 1.2 holds 2^32; use a larger voxel size", point_count);
    is_open_ = false;
    check_status(laszip_close_writer(handle_));
  }

 private:
  void check_status(laszip_I32 status) const {
    if (status == 0) return;
    const int error_number = errno;
    laszip_CHAR* error = nullptr;
    laszip_get_error(handle_, &error);
    throw_error("cannot be written: {} ({})", error, std::generic_category().message(error_number));
  }

  Eigen::Vector3d offset_;
  laszip_POINTER handle_ = nullptr;
  laszip_point* point_ = nullptr;
  bool is_open_ = false;
};

std::unique_ptr<CloudEncoder> create_cloud_encoder(std::ostream& stream, const fs::path& file,
                                                   const Eigen::AlignedBox3d& bounds) {
  if (file.extension() != ".pcd") {
    return std::make_unique<LasEncoder>(stream, bounds.center().array().round(),
                                        file.extension() == ".laz");
  }
  if (bounds.min().cwiseAbs().cwiseMax(bounds.max().cwiseAbs()).maxCoeff() >
      kMaxFloatCoordinateMetres)
    return std::make_unique<PcdEncoder<double>>(stream);
  return std::make_unique<PcdEncoder<float>>(stream);
}

}  // namespace

bool is_writable_cloud(const fs::path& file) {
  const fs::path extension = file.extension();
  return extension == ".pcd" || extension == ".las" || extension == ".laz";
}

void validate_voxel_size(double voxel_size) {
  if (!(voxel_size >= 0.001 && voxel_size <= 100))
    throw_error("voxel_size must be from 0.001 to 100 metres, got {}", voxel_size);
}

struct CloudWriter::State {
  State(fs::path output_file, double size)
      : file(std::move(output_file)),
        voxel_size(size),
        atomic_file(file),
        stream(atomic_file.path(), std::ios::binary),
        voxels(file) {
    check_stream();
  }

  void check_stream() const {
    if (!stream) {
      throw_error("{}: cannot be written: {}", file.string(),
                  std::generic_category().message(errno));
    }
  }

  fs::path file;
  double voxel_size;
  AtomicFile atomic_file;
  std::ofstream stream;
  VoxelSet voxels;
  std::unique_ptr<CloudEncoder> encoder;
  std::size_t point_count = 0;
};

CloudWriter::CloudWriter(const fs::path& file, double voxel_size,
                         const Eigen::AlignedBox3d& bounds) {
  validate_voxel_size(voxel_size);
  if (!is_writable_cloud(file) || is_output_stream(file) || is_directory(file))
    throw_error("{}: a cloud must be a regular .pcd, .las or .laz file", file.string());
  state_ = std::make_unique<State>(file, voxel_size);
  state_->encoder =
      with_path_context(file, [&] { return create_cloud_encoder(state_->stream, file, bounds); });
}

CloudWriter::~CloudWriter() = default;

void CloudWriter::add_points(std::span<const Point> points,
                             const Eigen::Isometry3d& T_world_points) {
  const double voxels_per_metre = 1 / state_->voxel_size;
  const auto get_index = [&](double metres) {
    const double voxels = metres * voxels_per_metre;
    const auto truncated = static_cast<std::int64_t>(voxels);
    return truncated - (voxels < static_cast<double>(truncated) ? 1 : 0);
  };
  std::vector<WorldPoint> new_points;
  float max_intensity = 0;
  for (const Point& point : points) {
    const Eigen::Vector3f local(point.x, point.y, point.z);
    if (!(local.squaredNorm() < kMaxPointRangeMetres * kMaxPointRangeMetres)) continue;
    max_intensity = std::max(max_intensity, point.intensity);
    const Eigen::Vector3d position =
        T_world_points.linear() * local.cast<double>() + T_world_points.translation();
    if (state_->voxels.insert(
            {get_index(position.x()), get_index(position.y()), get_index(position.z())}))
      new_points.push_back({position, point.intensity});
  }
  state_->voxels.limit_memory();
  with_path_context(state_->file,
                    [&] { state_->encoder->write_points(new_points, max_intensity); });
  state_->check_stream();
  state_->point_count += new_points.size();
}

std::size_t CloudWriter::commit() {
  with_path_context(state_->file, [&] { state_->encoder->finish(state_->point_count); });
  state_->stream.close();
  state_->check_stream();
  state_->atomic_file.commit();
  return state_->point_count;
}

}  // namespace polarloc

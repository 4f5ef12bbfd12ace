#include "io/radar_image.hpp"

#include <png.h>

#include <cmath>
#include <cstring>

#include "core/angles.hpp"
#include "core/errors.hpp"
#include "core/files.hpp"
#include "io/scan_file.hpp"
#include "io/text.hpp"

namespace polarloc {
namespace {

using Pixels = Eigen::Array<std::uint8_t, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using PixelView = Eigen::Map<const Pixels>;

constexpr Eigen::Index kNavtechAzimuthCount = 400;
constexpr float kRadiateMetresPerBin = 100.F / 576;

/// A row in Oxford's format: an int64 time, a uint16 encoder count, a flag, and then power.
constexpr Eigen::Index kEncoderColumn = 8;
constexpr Eigen::Index kPowerColumn = 11;
constexpr int kEncoderCountsPerRevolution = 5600;
constexpr std::int64_t kRevolutionNanoseconds = 250'000'000;

Pixels decode_png(std::string_view bytes) {
  png_image png{};
  png.version = PNG_IMAGE_VERSION;
  const std::unique_ptr<png_image, void (*)(png_image*)> release(&png, png_image_free);
  if (png_image_begin_read_from_memory(&png, bytes.data(), bytes.size()) == 0) {
    throw_error("is truncated or not a PNG image: {}", png.message);
  }
  if (std::size_t{png.width} * png.height > kMaxRadarPixels) {
    throw_error("has {} by {} pixels; the limit is {}", png.width, png.height, kMaxRadarPixels);
  }
  if ((png.format & PNG_FORMAT_FLAG_LINEAR) != 0)
    throw_error("has 16-bit pixels; save logarithmic power in 8 bits");
  png.format = PNG_FORMAT_GRAY;
  Pixels pixels = Pixels::Zero(png.height, png.width);
  if (png_image_finish_read(&png, nullptr, pixels.data(), 0, nullptr) == 0)
    throw_error("is truncated or corrupt: {}", png.message);
  return pixels;
}

template <typename T>
T read_field(const PixelView& pixels, Eigen::Index row, Eigen::Index column) {
  T value;
  std::memcpy(&value, pixels.row(row).data() + column, sizeof(T));
  return value;
}

/// Whether the encoder counts make one revolution, with at most 10 % outliers.
bool has_oxford_format(const PixelView& pixels) {
  if (pixels.cols() <= kPowerColumn) return false;
  Eigen::Index valid_step_count = 0;
  for (Eigen::Index row = 1; row < pixels.rows(); ++row) {
    const int count = read_field<std::uint16_t>(pixels, row, kEncoderColumn);
    const int step = (count - read_field<std::uint16_t>(pixels, row - 1, kEncoderColumn) +
                      kEncoderCountsPerRevolution) %
                     kEncoderCountsPerRevolution;
    valid_step_count += count <= kEncoderCountsPerRevolution && step > 0 &&
                                step * pixels.rows() < 3L * kEncoderCountsPerRevolution
                            ? 1
                            : 0;
  }
  return 10 * valid_step_count > 9 * pixels.rows();
}

/// A polar image is square only by chance, and then small, with an even side and no empty corners.
bool is_cartesian(const PixelView& pixels) {
  const Eigen::Index side = pixels.rows();
  if (side != pixels.cols()) return false;
  const Eigen::Index corner = side / 8;
  return side > kNavtechAzimuthCount || side % 2 == 1 ||
         ((pixels.topLeftCorner(corner, corner) == 0).all() &&
          (pixels.topRightCorner(corner, corner) == 0).all() &&
          (pixels.bottomLeftCorner(corner, corner) == 0).all() &&
          (pixels.bottomRightCorner(corner, corner) == 0).all());
}

/// Sets the ranges of a data set that its bin count and its timestamps identify.
void set_data_set_ranges(RadarImage& image, Eigen::Index bin_count, std::int64_t time) {
  constexpr std::int64_t kMicrosecondsEnd = 10'000'000'000'000'000;
  constexpr std::int64_t kBoreasStartTime = 1'600'000'000'000'000;
  constexpr std::int64_t kBoreasUpgradeTime = 1'632'182'400'000'000;
  if (bin_count == 3360 && time >= kMicrosecondsEnd) {
    image.metres_per_bin = kMulranMetresPerBin;
  } else if (bin_count == 3768) {
    image.metres_per_bin = 0.0438F;
  } else if (time >= kBoreasStartTime && time < kMicrosecondsEnd &&
             bin_count == (time > kBoreasUpgradeTime ? 6848 : 3360)) {
    image.metres_per_bin = time > kBoreasUpgradeTime ? 0.04381F : 0.0596F;
    image.first_range = -0.31F;
  }
}

}  // namespace

RadarImage parse_radar_image(std::string_view bytes, const RadarImageOptions& options) {
  const Pixels pixels = decode_png(bytes);
  return decode_radar_image({pixels.data(), static_cast<std::size_t>(pixels.size())}, pixels.rows(),
                            options);
}

RadarImage decode_radar_image(std::span<const std::uint8_t> pixels, std::size_t row_count,
                              const RadarImageOptions& options) {
  if (pixels.empty() || pixels.size() > kMaxRadarPixels || row_count == 0 ||
      pixels.size() % row_count != 0) {
    throw_error("a radar image must have 1 to {} pixels in equal rows, got {} in {} rows",
                kMaxRadarPixels, pixels.size(), row_count);
  }
  const auto rows = static_cast<Eigen::Index>(row_count);
  const PixelView view(pixels.data(), rows, std::ssize(pixels) / rows);
  const bool is_oxford_format = has_oxford_format(view);
  if (!is_oxford_format && !options.has_azimuth_rows && is_cartesian(view)) {
    throw_error(
        "seems to be a Cartesian image, {0} by {0}; give the polar one. If it is polar, add "
        "`has_azimuth_rows`",
        rows);
  }
  const bool has_azimuth_rows =
      options.has_azimuth_rows.value_or(rows == kNavtechAzimuthCount && view.cols() > rows);
  const Pixels power =
      is_oxford_format || has_azimuth_rows
          ? Pixels(view.rightCols(view.cols() - (is_oxford_format ? kPowerColumn : 0)))
          : Pixels(view.transpose());
  RadarImage image{.power = {power.data(), power.data() + power.size()}, .azimuths = {}};
  const bool has_navtech_size = !is_oxford_format && power.rows() == kNavtechAzimuthCount;
  if (has_navtech_size && power.cols() == 3360) image.metres_per_bin = kMulranMetresPerBin;
  if (has_navtech_size && power.cols() == 576) image.metres_per_bin = kRadiateMetresPerBin;
  const bool is_known_data_set = image.metres_per_bin > 0;
  if (is_oxford_format)
    set_data_set_ranges(image, power.cols(), read_field<std::int64_t>(view, 0, 0));
  image.metres_per_bin = options.metres_per_bin.value_or(image.metres_per_bin);

  const bool lacks_direction = !options.clockwise && !is_oxford_format && !is_known_data_set;
  if (image.metres_per_bin == 0 || lacks_direction) {
    throw_error("has {} ranges and {} azimuths, and no metadata for them; give {}{}{}",
                power.cols(), power.rows(),
                image.metres_per_bin == 0 ? "`metres_per_bin` in metres a bin" : "",
                image.metres_per_bin == 0 && lacks_direction ? " and " : "",
                lacks_direction ? "`clockwise`, seen from above (a Navtech's is clockwise)" : "");
  }
  for (Eigen::Index row = 0; row < power.rows(); ++row) {
    const float revolutions =
        is_oxford_format
            ? static_cast<float>(read_field<std::uint16_t>(view, row, kEncoderColumn)) /
                  kEncoderCountsPerRevolution
            : static_cast<float>(row) / static_cast<float>(power.rows());
    image.azimuths.push_back(revolutions * (options.clockwise.value_or(true) ? -kTwoPi : kTwoPi));
  }
  return image;
}

std::string encode_radar_image(const RadarImage& image, std::int64_t nanoseconds) {
  const Eigen::Index rows = std::ssize(image.azimuths);
  const Eigen::Index bin_count = std::ssize(image.power) / rows;
  Pixels pixels = Pixels::Constant(rows, kPowerColumn + bin_count, 255);
  pixels.rightCols(bin_count) = Pixels::Map(image.power.data(), rows, bin_count);
  for (Eigen::Index row = 0; row < rows; ++row) {
    const std::int64_t time = nanoseconds + row * kRevolutionNanoseconds / rows;
    const auto count = static_cast<std::uint16_t>(
        (std::lround(-image.azimuths[row] / kTwoPi * kEncoderCountsPerRevolution) +
         kEncoderCountsPerRevolution) %
        kEncoderCountsPerRevolution);
    std::memcpy(&pixels(row, 0), &time, sizeof(time));
    std::memcpy(&pixels(row, kEncoderColumn), &count, sizeof(count));
  }
  png_image png{};
  png.version = PNG_IMAGE_VERSION;
  png.width = pixels.cols();
  png.height = rows;
  png.flags = PNG_IMAGE_FLAG_FAST;
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(png);
  std::string bytes(size, '\0');
  if (png_image_write_to_memory(&png, bytes.data(), &size, 0, pixels.data(), 0, nullptr) == 0)
    throw_error("cannot encode a radar image: {}", png.message);
  bytes.resize(size);
  return bytes;
}

RadarScan read_radar_detections(const std::filesystem::path& file, RadarKind kind,
                                std::string_view format) {
  Records records = read_timed_scan(file, format);
  return {
      .kind = kind, .detections = std::move(records.points), .doppler = std::move(records.doppler)};
}

RadarScan read_radar(const std::filesystem::path& file, RadarKind kind,
                     const RadarImageOptions& options) {
  if (const float value = options.metres_per_bin.value_or(1); !(value > 0 && std::isfinite(value)))
    throw_error("`metres_per_bin` must be finite and above 0, got {}", value);
  const bool image = to_lower_case(file.extension().string()) == ".png";
  if (image != (kind == RadarKind::kScanning)) {
    throw_error("{}: {}", file.string(),
                image ? "is an image, which needs `radar`=scanning"
                      : "is not the PNG image of a scanning radar");
  }
  if (!image) return read_radar_detections(file, kind, {});
  return {.kind = kind, .image = with_path_context(file, [&] {
                          return parse_radar_image(read_file(file, kScanLimits.bytes), options);
                        })};
}

}  // namespace polarloc

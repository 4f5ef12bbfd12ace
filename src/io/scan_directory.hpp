#pragma once

#include <filesystem>
#include <optional>
#include <string_view>
#include <vector>

#include "polarloc/sequence.hpp"

namespace polarloc {

/// The scans in `directory`, or in the subdirectory that contains them, in natural order: 2
/// before 10. Throws if there are none, or if the choice is ambiguous.
std::vector<std::filesystem::path> find_scans(const std::filesystem::path& directory);

/// Whether `find_scans` has candidates, other than text files, which a bag's poses may be.
bool has_scans(const std::filesystem::path& directory);

/// The cloud files in `directory` itself, in the same order. Text files count only if there are no
/// others, and if their names have a digit. Throws if there are none.
std::vector<std::filesystem::path> find_cloud_tiles(const std::filesystem::path& directory);

/// The PNG files in `directory` itself, in the same order.
std::vector<std::filesystem::path> find_images(const std::filesystem::path& directory);

/// From its times.txt or KITTI's timestamps.txt, or else from names that are Unix times; or empty.
std::vector<Time> read_scan_times(const Sequence& sequence);

/// The file in `directory` that has the lower-case `name`, in any case.
std::optional<std::filesystem::path> find_file(const std::filesystem::path& directory,
                                               std::string_view name);

/// The table row of each scan. Scans that are a subset of a longer sequence, with
/// frame numbers such as 0, 20 and 52 for names, take those rows. Throws if the counts do not fit.
std::vector<std::size_t> select_table_rows(const std::vector<std::filesystem::path>& scans,
                                           std::size_t row_count);

/// Sets `up` and `forward` for the LiDAR of `data_set`, which is a raw format or a layout.
void set_sensor_axes(std::string_view data_set, Sequence& sequence);

}  // namespace polarloc

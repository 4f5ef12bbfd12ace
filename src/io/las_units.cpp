#include "io/las_units.hpp"

#include <cmath>
#include <cstdint>
#include <cstring>
#include <map>

#include "core/errors.hpp"
#include "io/text.hpp"

namespace polarloc {
namespace {

constexpr double kFootMetres = 0.3048;
constexpr double kUsSurveyFootMetres = 1200.0 / 3937;

constexpr std::uint16_t kWktRecordId = 2112;
constexpr std::uint16_t kGeoKeyRecordId = 34735;
constexpr std::uint16_t kGeoAsciiRecordId = 34737;

struct Units {
  std::optional<double> horizontal = {};
  std::optional<double> vertical = {};
  bool is_geographic = false;
};

/// 0 beyond the end of `bytes`.
template <typename T>
T read_value(std::string_view bytes, std::size_t offset) {
  T value{};
  if (offset <= bytes.size() && sizeof(T) <= bytes.size() - offset)
    std::memcpy(&value, &bytes[offset], sizeof(T));
  return value;
}

using ProjectionRecords = std::map<std::uint16_t, std::string_view>;

/// `Length` is the type of a record's length field, which is wider in extended records.
template <typename Length>
void collect_records(std::string_view bytes, std::size_t offset, std::size_t record_count,
                     ProjectionRecords& records) {
  constexpr std::size_t kHeaderSize = 52 + sizeof(Length);
  bytes.remove_prefix(std::min(offset, bytes.size()));
  for (std::size_t i = 0; i < record_count && bytes.size() >= kHeaderSize; ++i) {
    const std::string_view payload = bytes.substr(kHeaderSize, read_value<Length>(bytes, 20));
    if (bytes.substr(2).starts_with("LASF_Projection"))
      records[read_value<std::uint16_t>(bytes, 18)] = payload;
    bytes.remove_prefix(kHeaderSize + payload.size());
  }
}

/// The factor of the last `UNIT["name",factor]` or `LENGTHUNIT[...]`, which is that of the axes.
std::optional<double> find_last_length_unit(std::string_view wkt) {
  for (std::size_t start = 0; (start = wkt.rfind("unit[")) != std::string_view::npos;) {
    const std::string_view unit = wkt.substr(start + 5);
    wkt = wkt.substr(0, start);
    if (wkt.ends_with("angle") || wkt.ends_with("scale") || wkt.ends_with("time")) continue;
    std::vector<std::string_view> fields;
    split_fields(unit.substr(0, unit.find(']')), ',', fields);
    const auto factor = fields.size() < 2 ? std::nullopt : parse_number<double>(fields[1]);
    if (!factor || !std::isnormal(*factor) || *factor < 0)
      throw_error("its WKT has the invalid unit {:?}", unit.substr(0, 60));
    return factor;
  }
  return std::nullopt;
}

Units parse_wkt(std::string_view payload) {
  std::string text = to_lower_case(payload);
  std::erase_if(text, [](char c) { return c == '\n' || c == '\r' || c == ' '; });
  // What follows TARGETCRS describes another coordinate system.
  const std::string_view wkt = std::string_view(text).substr(0, text.find("targetcrs["));
  const std::size_t vertical_start =
      std::min({wkt.find("vert_cs["), wkt.find("vertcs["), wkt.find("vertcrs["), wkt.size()});
  const std::string_view horizontal = wkt.substr(0, vertical_start);
  const bool is_geographic = (horizontal.contains("geogcs[") || horizontal.contains("geogcrs[")) &&
                             !horizontal.contains("projcs[") && !horizontal.contains("projcrs[");
  return {.horizontal = is_geographic ? std::nullopt : find_last_length_unit(horizontal),
          .vertical = find_last_length_unit(wkt.substr(vertical_start)),
          .is_geographic = is_geographic};
}

std::optional<double> get_epsg_unit_metres(std::uint16_t code) {
  if (code == 0) return std::nullopt;
  if (code == 9001) return 1;
  if (code == 9002) return kFootMetres;
  if (code == 9003) return kUsSurveyFootMetres;
  throw_error("its unit has the EPSG code {}, expected 9001 (metre), 9002 or 9003 (feet)", code);
}

Units parse_geo_keys(std::string_view directory, std::string_view citations) {
  constexpr std::uint16_t kModelTypeKey = 1024;
  constexpr std::uint16_t kLinearUnitKey = 3076;
  constexpr std::uint16_t kVerticalUnitKey = 4099;
  constexpr std::uint16_t kGeographicModel = 2;
  Units units;
  // Writers that give only an EPSG code cite its name, which ends in the unit unless it is metres.
  if (citations.contains("(ftUS)")) units.horizontal = kUsSurveyFootMetres;
  if (citations.contains("(ft)")) units.horizontal = kFootMetres;
  // After an 8-byte header, each key is four uint16: id, location, count and value.
  for (std::size_t offset = 8; offset + 8 <= directory.size(); offset += 8) {
    const auto key = read_value<std::uint16_t>(directory, offset);
    const auto value = read_value<std::uint16_t>(directory, offset + 6);
    if (key == kModelTypeKey) units.is_geographic = value == kGeographicModel;
    if (key == kLinearUnitKey) units.horizontal = get_epsg_unit_metres(value);
    if (key == kVerticalUnitKey) units.vertical = get_epsg_unit_metres(value);
  }
  return units;
}

}  // namespace

std::array<double, 3> parse_las_units(std::string_view bytes) {
  constexpr std::size_t kVersion14HeaderSize = 375;
  const auto header_size = read_value<std::uint16_t>(bytes, 94);
  ProjectionRecords records;
  collect_records<std::uint16_t>(bytes, header_size, read_value<std::uint32_t>(bytes, 100),
                                 records);
  if (header_size >= kVersion14HeaderSize) {
    collect_records<std::uint64_t>(bytes, read_value<std::uint64_t>(bytes, 235),
                                   read_value<std::uint32_t>(bytes, 243), records);
  }
  Units units = parse_wkt(records[kWktRecordId]);
  if (!units.horizontal && !units.is_geographic)
    units = parse_geo_keys(records[kGeoKeyRecordId], records[kGeoAsciiRecordId]);
  // Some tools label local coordinates as WGS 84. Real degrees need a step of under a metre.
  if (units.is_geographic && read_value<double>(bytes, 131) <= 1e-5)
    throw_error("its x and y are degrees of longitude and latitude; project it to metres");
  const double horizontal = units.horizontal.value_or(1);
  return {horizontal, horizontal, units.vertical.value_or(horizontal)};
}

}  // namespace polarloc

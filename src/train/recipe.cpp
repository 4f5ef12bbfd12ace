#include "train/recipe.hpp"

#include <fmt/ranges.h>
#include <toml++/toml.h>

#include <span>
#include <sstream>

#include "core/embed.hpp"
#include "core/errors.hpp"
#include "core/files.hpp"
#include "network/rlpr_network.hpp"

POLARLOC_EMBED(default_recipe, "recipes/default.toml")
POLARLOC_EMBED(refe_recipe, "recipes/refe.toml")
POLARLOC_EMBED(radar_recipe, "recipes/radar.toml")
POLARLOC_EMBED(rlpr_recipe, "recipes/rlpr.toml")
POLARLOC_EMBED(rlpr_pretraining_recipe, "recipes/rlpr-pretraining.toml")
POLARLOC_EMBED(fine_tuning_recipe, "recipes/fine-tuning.toml")

namespace polarloc::train {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kMaxRecipeBytes = 1 << 16;
constexpr int kMaxBaseCount = 8;

void overlay_table(toml::table& base, const toml::table& changes) {
  for (const auto& [key, value] : changes) {
    toml::node* const base_value = base.get(key);
    if (base_value == nullptr || base_value->is_table() != value.is_table()) {
      throw_error("line {}: unknown key '{}'; recipes/refe.toml lists them all",
                  key.source().begin.line, key.str());
    }
    if (value.is_table()) {
      overlay_table(*base_value->as_table(), *value.as_table());
    } else {
      base.insert_or_assign(key, value);
    }
  }
}

/// A recipe's own keys on top of those of its base.
toml::table resolve_recipe(std::string_view text, const fs::path& directory, int depth);

toml::table load_table(const std::string& source, const fs::path& directory, int depth) {
  if (source == "refe") return toml::parse(refe_recipe());
  for (const auto& [name, text] :
       {std::pair("default", default_recipe()), std::pair("radar", radar_recipe()),
        std::pair("rlpr", rlpr_recipe()),
        std::pair("rlpr-pretraining", rlpr_pretraining_recipe())}) {
    if (source == name) return resolve_recipe(text, {}, depth);
  }
  const fs::path file = directory / source;
  return with_path_context(file, [&] {
    const std::string text = read_file(file, kMaxRecipeBytes);
    if (text.empty()) throw_error("is empty; for the paper's recipe, give refe");
    return resolve_recipe(text, file.parent_path(), depth);
  });
}

void apply_changes(toml::table& base, const toml::table& changes) {
  overlay_table(base, changes);
  if (changes.at_path("optimiser.steps") && !changes.at_path("optimiser.epochs")) {
    overlay_table(base, toml::parse("optimiser.epochs = 0"));
  }
}

toml::table resolve_recipe(std::string_view text, const fs::path& directory, int depth) try {
  toml::table changes = toml::parse(text);
  if (changes.contains("base") && !changes["base"].is_string())
    throw_error("base must be a name in quotes");
  if (depth > kMaxBaseCount)
    throw_error("has more than {} bases; does one name itself?", kMaxBaseCount);
  toml::table table = load_table(changes["base"].value_or("refe"), directory, depth + 1);
  changes.erase("base");
  apply_changes(table, changes);
  return table;
} catch (const toml::parse_error& error) {
  throw_error("line {}: {}", error.source().begin.line, error.description());
}

struct RecipeFields {
  toml::table table;

  template <typename T>
  [[nodiscard]] T read_number(const std::string& key, T min, T max) const {
    const std::optional<T> value = table.at_path(key).value<T>();
    if (!value || !(*value >= min && *value <= max)) {
      throw_error("{} must be {} from {} to {}", key,
                  std::is_integral_v<T> ? "an integer" : "a number", min, max);
    }
    return *value;
  }

  [[nodiscard]] bool read_flag(const char* key) const {
    const std::optional<bool> value = table.at_path(key).value_exact<bool>();
    if (!value) throw_error("{} must be true or false", key);
    return *value;
  }

  /// The index of the value among `names`.
  [[nodiscard]] int read_choice(const char* key,
                                std::initializer_list<std::string_view> names) const {
    const auto* const name =
        std::ranges::find(names, table.at_path(key).value_or(std::string_view()));
    if (name == names.end())
      throw_error("{} must be {:?}", key, fmt::join(std::span(names), " or "));
    return static_cast<int>(name - names.begin());
  }

  [[nodiscard]] std::vector<std::string> read_strings(const char* key) const {
    const toml::array* const array = table.at_path(key).as_array();
    if (array == nullptr || !(array->empty() || array->is_homogeneous<std::string>()))
      throw_error("{} must be a list of names in quotes", key);
    std::vector<std::string> values;
    for (const toml::node& item : *array) values.emplace_back(item.value_or(""));
    return values;
  }

  [[nodiscard]] std::vector<int> read_widths(const char* key) const {
    const toml::array* const array = table.at_path(key).as_array();
    if (array == nullptr) throw_error("{} must be a list of integers", key);
    std::vector<int> values(array->size());
    for (std::size_t i = 0; i < values.size(); ++i) {
      values[i] = read_number(fmt::format("{}[{}]", key, i), 4, 2048);
    }
    return values;
  }
};

RadarRecipe read_radar_recipe(const RecipeFields& fields) {
  using enum RadarKind;
  const std::array<std::vector<RadarKind>, 5> kinds{
      {{}, {kScanning}, {k4d}, {kChip}, {kScanning, k4d, kChip}}};
  RadarRecipe radar{
      .kinds =
          kinds.at(fields.read_choice("radar.sensor", {"none", "scanning", "4d", "chip", "all"})),
      .trained_branches = static_cast<RadarRecipe::TrainedBranches>(
          fields.read_choice("radar.learns", {"alone", "lidar", "radar", "both", "jointly"})),
      .simultaneous = fields.read_flag("radar.simultaneous")};
  if (radar.kinds.empty()) return {.kinds = {}, .simultaneous = radar.simultaneous};
  if (fields.table.at_path("grid.kind") == "dhi")
    throw_error("a radar model needs a bands or a counts grid");
  if (!radar.has_alignment() && fields.read_number("batch.views", 2, 16) < 4)
    throw_error("radar.learns = \"alone\" needs batch.views of at least 4");
  if (radar.trained_branches == RadarRecipe::kJointly &&
      fields.read_number("batch.views", 2, 16) < 3)
    throw_error("radar.learns = \"jointly\" needs batch.views of at least 3");
  return radar;
}

Recipe read_recipe(toml::table table) {
  const RecipeFields fields{std::move(table)};
  const int input = fields.read_choice("network.input", {"all", "density", "height", "intensity"});
  if (input > 0 && fields.table.at_path("grid.kind") != "dhi")
    throw_error("only a dhi grid has the channel that network.input names");
  const float positive_metres = fields.read_number("batch.positive_metres", 0.1F, 100.F);
  return {
      .seed = fields.read_number("seed", 0, 1'000'000'000),
      .grid = make_grid_spec(fields.table.at_path("grid.kind").value_or(""),
                             fields.read_number("grid.rings", 2, 1024),
                             fields.read_number("grid.sectors", 16, 1024),
                             fields.read_number("grid.range", 1.F, 1000.F),
                             fields.read_number("grid.degrees", 10.F, 360.F)),
      .network = {.stages = fields.read_widths("network.stages"),
                  .bottlenecks = fields.read_number("network.bottlenecks", 0, 9),
                  .projection = fields.read_number("network.projection", 0, 2048),
                  .layers = fields.read_number("network.layers", 0, 32),
                  .heads = fields.read_number("network.heads", 1, 64),
                  .expansion = fields.read_number("network.expansion", 1, 8),
                  .clusters = fields.read_number("network.clusters", 1, 256),
                  .descriptor = fields.read_number("network.descriptor", 8, 4096),
                  .azimuth_head = fields.read_flag("network.azimuth_head"),
                  .only_channel = input > 0 ? std::optional(input - 1) : std::nullopt,
                  .axial = fields.read_flag("network.axial"),
                  .cpe = fields.read_flag("network.cpe"),
                  .crpb = fields.read_flag("network.crpb"),
                  .rlpr = fields.read_choice("network.kind", {"polar", "rlpr"}) == 1,
                  .enhancer = fields.read_flag("network.enhancer")},
      .batch = {.worlds = fields.read_number("batch.worlds", 1, 64),
                .places = fields.read_number("batch.places", 2, 1024),
                .views = fields.read_number("batch.views", 2, 16),
                .positive_metres = positive_metres,
                .negative_metres =
                    fields.read_number("batch.negative_metres", positive_metres, 100.F)},
      .loss = {.triplet = fields.read_choice("loss.kind", {"triplet", "infonce"}) == 0,
               .margin = fields.read_number("loss.margin", 0.F, 2.F),
               .temperature = fields.read_number("loss.temperature", 0.001F, 10.F),
               .azimuth_weight = fields.read_number("loss.azimuth_weight", 0.F, 100.F)},
      .optimiser = {.muon = fields.read_choice("optimiser.kind", {"muon", "adam"}) == 0,
                    .learning_rate = fields.read_number("optimiser.learning_rate", 0.F, 1.F),
                    .weight_decay = fields.read_number("optimiser.weight_decay", 0.F, 1.F),
                    .warmup = fields.read_number("optimiser.warmup", 0, 100'000'000),
                    .steps = fields.read_number("optimiser.steps", 1, 100'000'000),
                    .epochs = fields.read_number("optimiser.epochs", 0, 10'000),
                    .decay = fields.read_number("optimiser.decay", 0.F, 1.F)},
      .data = {.all_worlds = fields.read_choice("data.worlds", {"streets", "all"}) == 1,
               .rigs = static_cast<RigSet>(fields.read_choice("data.rigs", {"any", "car", "all"})),
               .repeats = fields.read_number("data.repeats", 1, 32),
               .training = fields.read_strings("data.training"),
               .validation = fields.read_strings("data.validation")},
      .radar = read_radar_recipe(fields),
      .toml = (std::ostringstream() << fields.table).str()};
}

}  // namespace

network::Graph create_network_graph(const Recipe& recipe) {
  return (recipe.network.rlpr ? network::create_rlpr_network : network::create_polar_network)(
      recipe.grid, recipe.network);
}

Recipe parse_recipe(std::string_view toml) { return read_recipe(resolve_recipe(toml, {}, 0)); }

Recipe load_recipe(const std::string& source) {
  toml::table table = load_table(source, {}, 0);
  return with_path_context(source, [&] { return read_recipe(std::move(table)); });
}

Recipe remove_radar_branch(const Recipe& recipe) {
  toml::table table = toml::parse(recipe.toml);
  overlay_table(table, toml::parse(R"(radar = { sensor = "none", learns = "alone" })"));
  return read_recipe(std::move(table));
}

Recipe make_fine_tuning_recipe(const Recipe& recipe) {
  toml::table table = toml::parse(recipe.toml);
  const toml::table original = table;
  apply_changes(table, toml::parse(fine_tuning_recipe()));
  // A frozen LiDAR branch keeps its maps usable.
  if (recipe.radar.trained_branches == RadarRecipe::kJointly)
    overlay_table(table, toml::parse(R"(radar.learns = "radar")"));
  for (const auto& [section, key] : {std::pair("optimiser", "learning_rate"),
                                     std::pair("batch", "worlds"), std::pair("batch", "places")}) {
    if (table[section][key].value_or(0.0) > original[section][key].value_or(0.0))
      table[section].as_table()->insert_or_assign(key, *original[section][key].node());
  }
  return read_recipe(std::move(table));
}

}  // namespace polarloc::train

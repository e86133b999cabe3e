#include "formats/caffe/state.hpp"

#include <algorithm>

#include "core/text.hpp"

namespace tenfold::caffe {
namespace {

using Names = std::set<std::string_view>;

/// Each try reads all the layers, so a file with many stages would take quadratic time.
constexpr std::size_t kMaxTries = 16;

Names texts_of(const Field& message, std::string_view field) {
  Names texts;
  for (const Field* each : message.all(field)) texts.insert(each->text());
  return texts;
}

bool is_layer(const Field& field) { return field.name == "layer" || field.name == "layers"; }

/// The file's own stages, and then those together with the ones that each rule asks for.
std::vector<Names> stages_to_try(const Field& network) {
  std::vector<Names> tries = {texts_of(network.message("state"), "stage")};
  for (const Field& field : network.fields) {
    if (!is_layer(field)) continue;
    for (const Field* rule : field.all("include")) {
      if (tries.size() == kMaxTries || !rule->has("stage")) continue;
      Names stages = texts_of(*rule, "stage");
      stages.insert(tries[0].begin(), tries[0].end());
      if (std::ranges::count(tries, stages) == 0) tries.push_back(std::move(stages));
    }
  }
  return tries;
}

}  // namespace

State State::of(const Field& network) {
  const std::vector<Names> tries = stages_to_try(network);
  State state;
  state.level_ = network.message("state").integer("level", 0);
  for (const Names& stages : tries) {
    state.stages_ = stages;
    state.adds_stages_ = stages != tries[0];
    for (const bool training : {false, true}) {
      state.training_ = training;
      if (state.is_whole(network)) return state;
    }
  }
  // Reading the usual state will say what it lacks.
  state.stages_ = tries[0];
  state.training_ = state.adds_stages_ = false;
  return state;
}

bool State::trains(const Field& layer) const {
  return layer.choice("phase", {"TRAIN", "TEST"}, 0, training_ ? 0 : 1) == 0;
}

bool State::meets(const Field& rule) const {
  rule.allow({"phase", "min_level", "max_level", "stage", "not_stage"});
  const auto is_on = [this](const Field* stage) { return stages_.contains(stage->text()); };
  return trains(rule) == training_ && level_ >= rule.integer("min_level", level_) &&
         level_ <= rule.integer("max_level", level_) &&
         std::ranges::all_of(rule.all("stage"), is_on) &&
         std::ranges::none_of(rule.all("not_stage"), is_on);
}

std::vector<const Field*> State::layers_of(const Field& network) const {
  const auto is_met = [this](const Field* rule) { return meets(*rule); };
  std::vector<const Field*> layers;
  for (const Field& field : network.fields) {
    if (!is_layer(field)) continue;
    if (field.has("include") ? std::ranges::any_of(field.all("include"), is_met)
                             : std::ranges::none_of(field.all("exclude"), is_met))
      layers.push_back(&field);
  }
  return layers;
}

/// Some layer reads a blob, and each blob that is read has been given.
bool State::is_whole(const Field& network) const {
  Names blobs = texts_of(network, "input");
  bool reads = false;
  for (const Field* layer : layers_of(network)) {
    for (const Field* bottom : layer->all("bottom")) {
      if (!blobs.contains(bottom->text())) return false;
      reads = true;
    }
    blobs.merge(texts_of(*layer, "top"));
  }
  return reads;
}

std::string State::text() const {
  std::string text = training_ ? ", training phase" : "";
  if (adds_stages_) text += ", stage " + printable(joined(stages_));
  return text;
}

}  // namespace tenfold::caffe

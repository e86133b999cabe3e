#include "formats/caffe/schema.hpp"

#include <algorithm>
#include <array>

#include "core/text.hpp"

namespace tenfold::caffe {
namespace {

// In these lists, spaces part the names.

struct Block {
  std::string_view type;
  std::string_view name;
  std::string_view fields;
};

constexpr std::string_view kConvolutionFields =
    "num_output bias_term pad kernel_size stride dilation pad_h pad_w kernel_h kernel_w stride_h "
    "stride_w group weight_filler bias_filler engine axis force_nd_im2col";

/// The blocks that Tenfold reads. Many forks have ceil_mode in place of round_mode.
constexpr auto kBlocks = std::to_array<Block>({
    {"ArgMax", "argmax_param", "out_max_val top_k axis"},
    {"Bias", "bias_param", "axis num_axes filler"},
    {"Clip", "clip_param", "min max"},
    {"Concat", "concat_param", "axis concat_dim"},
    {"Convolution", "convolution_param", kConvolutionFields},
    {"Deconvolution", "convolution_param", kConvolutionFields},
    {"Dropout", "dropout_param", "dropout_ratio engine"},
    {"ELU", "elu_param", "alpha"},
    {"Eltwise", "eltwise_param", "operation coeff stable_prod_grad engine"},
    {"Exp", "exp_param", "base scale shift"},
    {"Flatten", "flatten_param", "axis end_axis"},
    {"InnerProduct", "inner_product_param",
     "num_output bias_term weight_filler bias_filler axis transpose"},
    {"Input", "input_param", "shape"},
    {"Log", "log_param", "base scale shift"},
    {"Pooling", "pooling_param",
     "pool global_pooling kernel_size kernel_h kernel_w pad pad_h pad_w stride stride_h stride_w "
     "round_mode ceil_mode engine"},
    {"Power", "power_param", "power scale shift"},
    {"ReLU", "relu_param", "negative_slope engine"},
    {"Reduction", "reduction_param", "operation axis coeff"},
    {"Reshape", "reshape_param", "shape axis num_axes"},
    {"Scale", "scale_param", "axis num_axes filler bias_term bias_filler"},
    {"Sigmoid", "sigmoid_param", "engine"},
    {"Softmax", "softmax_param", "axis engine"},
    {"Swish", "swish_param", "beta"},
    {"TanH", "tanh_param", "engine"},
    {"Threshold", "threshold_param", "threshold"},
    {"Tile", "tile_param", "axis tiles"},
});

/// Any layer may have any of these too. The last three are from the old `layers` blocks.
constexpr std::string_view kLayerFields =
    "name type bottom top phase loss_weight param blobs propagate_down include exclude engine "
    "transform_param loss_param accuracy_param batch_norm_param contrastive_loss_param crop_param "
    "data_param dummy_data_param embed_param hdf5_data_param hdf5_output_param hinge_loss_param "
    "image_data_param infogain_loss_param lrn_param memory_data_param mvn_param parameter_param "
    "prelu_param python_param recurrent_param spp_param slice_param window_data_param "
    "blobs_lr weight_decay blob_share_mode";

constexpr std::string_view kNetworkFields =
    "name layer layers input input_shape input_dim state force_backward debug_info engine";

constexpr std::string_view kSolverFields = "net train_net net_param base_lr lr_policy max_iter";

std::vector<std::string_view> names_in(std::string_view list) {
  std::vector<std::string_view> names;
  while (!list.empty()) {
    names.push_back(list.substr(0, list.find(' ')));
    list.remove_prefix(std::min(names.back().size() + 1, list.size()));
  }
  return names;
}

/// One letter is added, dropped or changed, or two neighbours are swapped.
bool is_slip_for(std::string_view typed, std::string_view meant) {
  // Forks name further axes and sides by a last letter, as in pad_d.
  if (typed.size() > 1 && typed[typed.size() - 2] == '_') return false;
  while (!typed.empty() && !meant.empty() && typed.front() == meant.front()) {
    typed.remove_prefix(1);
    meant.remove_prefix(1);
  }
  while (!typed.empty() && !meant.empty() && typed.back() == meant.back()) {
    typed.remove_suffix(1);
    meant.remove_suffix(1);
  }
  return (typed.size() <= 1 && meant.size() <= 1) ||
         (typed.size() == 2 && std::ranges::is_permutation(typed, meant));
}

}  // namespace

const Field* Known::foreign() const {
  for (const Field& field : message.fields) {
    if (std::ranges::count(fields, field.name) == 0) return &field;
  }
  return nullptr;
}

void Known::check_spelling() const {
  for (const std::string_view meant : fields) {
    if (message.has(meant)) continue;
    for (const Field& field : message.fields) {
      if (is_slip_for(field.name, meant) && std::ranges::count(fields, field.name) == 0)
        field.place.fail(formatted("{} has no field {}; did you mean {}?", printable(message.name),
                                   in_quotes(field.name), meant));
    }
  }
}

Known known_in_network(const Field& network) {
  for (const std::string_view name : names_in(kSolverFields)) {
    for (const Field* field : network.all(name))
      field->place.fail(
          formatted("a network has no field {}, which is a solver's", in_quotes(name)));
  }
  return {network, names_in(kNetworkFields)};
}

Known known_in_layer(const Field& layer) {
  Known known = {layer, names_in(kLayerFields)};
  for (const Block& block : kBlocks) known.fields.push_back(block.name);
  return known;
}

Known known_in_parameters(std::string_view type, const Field& layer) {
  const auto* row = std::ranges::find(kBlocks, type, &Block::type);
  const Block block = row == kBlocks.end() ? Block() : *row;
  return {layer.message(block.name), names_in(block.fields)};
}

}  // namespace tenfold::caffe

#pragma once

#include "extension/bridge.hpp"

namespace tenfold::openvino {

/// The attribute of a TopK that `join_last_index_args` has made. Its one output is the index.
inline constexpr const char* kLastIndex = "select_last_index";

/// OpenVINO spells an ArgMax or an ArgMin that prefers the last index as n - i - 1, where i is from
/// a TopK of the reversed input. Run like that, it would find the last NaN instead of the first. So
/// each such formula becomes one layer, in the place of its last. No layer moves.
std::vector<bridge::Layer> join_last_index_args(std::vector<bridge::Layer> layers,
                                                const std::vector<bridge::Port>& results);

}  // namespace tenfold::openvino

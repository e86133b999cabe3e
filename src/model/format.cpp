#include "model/format.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "formats/tflite/tflite.hpp"

namespace tenfold {

Format format_of(std::string_view bytes, const std::optional<std::filesystem::path>& path) {
  if (tflite::is_marked(bytes)) return Format::tflite;
  // ONNX's writers put the IR version first.
  if (bytes.starts_with('\x08')) return Format::onnx;
  const std::string extension = lower_case(path ? path->extension().string() : "");
  if (extension == ".tflite") return Format::tflite;
  if (extension == ".xml") return Format::openvino;
  if (extension == ".prototxt") return Format::caffe;
  if (extension == ".bin")
    fail(ErrorCode::bad_file,
         "it is no model; if it holds OpenVINO's weights, give the .xml beside it");
  if (extension == ".caffemodel")
    fail(ErrorCode::bad_file, "it holds Caffe's weights; give the network's .prototxt");

  const std::string_view head = bytes.substr(0, 4096);
  // A byte order mark and space may come first.
  const std::size_t first = head.find_first_not_of("\xEF\xBB\xBF \t\r\n");
  if (first != std::string_view::npos && head[first] == '<') return Format::openvino;
  const bool is_text = std::ranges::all_of(head, [](unsigned char byte) {
    return byte >= ' ' || byte == '\t' || byte == '\n' || byte == '\r';
  });
  return is_text && bytes.find("layer") != std::string_view::npos ? Format::caffe : Format::onnx;
}

}  // namespace tenfold

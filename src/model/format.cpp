#include "model/format.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "formats/caffe/caffe.hpp"
#include "formats/npy/npy.hpp"
#include "formats/openvino/openvino.hpp"
#include "formats/safetensors/safetensors.hpp"
#include "formats/tflite/tflite.hpp"
#include "formats/zip/zip.hpp"
#include "io/mapped_file.hpp"

namespace tenfold {
namespace {

enum class Format : std::uint8_t { onnx, tflite, openvino, caffe };

/// By its bytes where they tell, and otherwise by its name.
Format format_of(std::string_view bytes, const std::optional<std::filesystem::path>& path) {
  if (tflite::is_marked(bytes)) return Format::tflite;
  if (bytes.starts_with("GGUF"))
    fail(ErrorCode::bad_file, "it is a GGUF file, which Tenfold does not read");
  // ONNX's writers put the IR version first.
  if (bytes.starts_with('\x08')) return Format::onnx;
  const std::string extension = lower_case(path ? path->extension().string() : "");
  if (extension == ".tflite") return Format::tflite;
  if (extension == ".xml") return Format::openvino;
  if (extension == ".prototxt") return Format::caffe;
  if (holds_only_tensors(bytes, extension) || extension == ".json")
    fail(ErrorCode::bad_file, "it holds data, not a model; `tenfold describe` shows what is in it");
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

}  // namespace

bool holds_only_tensors(std::string_view bytes, std::string_view extension) {
  return npy::is_marked(bytes) || zip::is_marked(bytes) || safetensors::is_marked(bytes) ||
         extension == ".npy" || extension == ".npz" || extension == ".safetensors";
}

std::optional<onnx::Document> read_model(std::string_view bytes,
                                         const std::optional<std::filesystem::path>& path,
                                         graph::Module& module) {
  if (bytes.empty()) fail(ErrorCode::bad_file, "it is empty");
  if (io::is_git_lfs_pointer(bytes)) fail(ErrorCode::bad_file, "it {}", io::kGitLfsAdvice);
  switch (format_of(bytes, path)) {
    case Format::onnx:
      return onnx::read(bytes, path, module);
    case Format::tflite:
      tflite::read(bytes, module);
      break;
    case Format::openvino:
      openvino::read(bytes, path, module);
      break;
    case Format::caffe:
      caffe::read(bytes, module);
      break;
  }
  return std::nullopt;
}

}  // namespace tenfold

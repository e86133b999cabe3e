#include "data/tensor_file.hpp"

#include <algorithm>
#include <set>

#include "core/dtype_traits.hpp"
#include "core/fail.hpp"
#include "data/small_floats.hpp"
#include "formats/npy/npy.hpp"
#include "formats/safetensors/safetensors.hpp"
#include "formats/zip/zip.hpp"
#include "io/scratch.hpp"
#include "model/format.hpp"

namespace tenfold::data {
namespace {

namespace fs = std::filesystem;
using Owner = std::shared_ptr<const void>;

[[noreturn]] void refuse_pickle() {
  fail(ErrorCode::bad_file,
       "it is a pickle, which Tenfold never loads since that can run code; save the tensors as "
       ".safetensors or .npz");
}

std::span<const std::byte> bytes_of(std::string_view text) {
  return std::as_bytes(std::span(text));
}

Tensor of_npy(std::span<const std::byte> file, Owner owner) {
  const npy::Listing found = npy::list(file);
  const Dims& shape = found.layout.shape;
  Tensor tensor = {found.dtype, {shape.begin(), shape.end()}, {}, found.refusal, std::move(owner)};
  if (found.array) tensor.view = found.array->view();
  return tensor;
}

Tensor of_member(const zip::Member& member, const Owner& owner) {
  if (member.stored) {
    member.verify();
    return of_npy(bytes_of(*member.stored), owner);
  }
  const auto room = std::make_shared<io::Scratch>(member.size);
  member.expand(room->bytes());
  return of_npy(room->bytes(), room);
}

Tensor of_note(const zip::Member& member) {
  return {"bytes", {static_cast<std::int64_t>(member.size)}, {}, "it is no .npy file", {}, true};
}

Tensor of_entry(const safetensors::Entry& entry, const Owner& owner) {
  Tensor tensor = {entry.dtype, entry.shape, {}, {}, owner};
  if (entry.read_as && entry.shape.size() <= max_rank) {
    tensor.view = npy::Array({*entry.read_as, Dims(entry.shape)}, bytes_of(entry.bytes)).view();
    return tensor;
  }
  if (entry.dtype.starts_with("F8_") && entry.shape.size() <= max_rank) {
    const View codes = {bytes_of(entry.bytes).data(), DType::uint8, Dims(entry.shape)};
    return of_small_floats(entry.dtype, codes).value_or(tensor);
  }
  tensor.refusal = entry.shape.size() > max_rank
                       ? formatted("it has over {} axes", max_rank)
                       : formatted("Tenfold does not compute with {}", printable(entry.dtype));
  return tensor;
}

std::vector<Listed> members_in(std::string_view archive, const std::string& file,
                               const Owner& owner) {
  constexpr std::string_view kSuffix = ".npy";
  std::vector<Listed> listed;
  const std::vector<zip::Member> members = zip::members_of(archive);
  for (const zip::Member& member : members) {
    if (member.name.ends_with(".pkl")) refuse_pickle();
    // As in NumPy, an array is known by its first bytes, whatever its name.
    const bool is_archivers = member.name.ends_with('/') || member.name.starts_with("__MACOSX/");
    const bool has_suffix = member.name.ends_with(kSuffix);
    if ((has_suffix && !is_archivers) || npy::is_marked(member.head())) {
      const std::string name =
          member.name.substr(0, member.name.size() - (has_suffix ? kSuffix.size() : 0));
      listed.push_back({file, name, [=] { return of_member(member, owner); }});
    } else if (!is_archivers) {
      listed.push_back({file, member.name, [=] { return of_note(member); }, true});
    }
  }
  if (!members.empty() && std::ranges::all_of(listed, &Listed::is_note))
    fail(ErrorCode::bad_file, "no member of the archive is a .npy file; unpack it first");
  return listed;
}

Tensor of_weight(const graph::Module& module, const graph::Value& value, const Owner& owner) {
  Tensor tensor = {std::string(value.declared.element.name), {}};
  for (const graph::Dim dim : value.declared.shape.value_or(graph::Shape()))
    tensor.shape.push_back(dim.known() ? dim.number() : -1);
  const graph::Data& stored = value.stored ? value.stored : value.stored_float8;
  if (!stored) {
    tensor.refusal = !module.unreadable.empty()     ? module.unreadable.begin()->second.what()
                     : value.declared.element.dtype ? "it is sparse, in segments or in another file"
                                                    : "Tenfold does not read its type";
    return tensor;
  }
  const auto held = std::make_shared<std::pair<graph::Tensor, Owner>>(stored(), owner);
  if (auto widened = of_small_floats(tensor.dtype, held->first.view())) return *widened;
  tensor.dtype = name_of(held->first.dtype);
  tensor.view = held->first.view();
  tensor.owner = held;
  return tensor;
}

std::vector<Listed> weights_in(std::string_view bytes, const fs::path& path, const Owner& file) {
  struct Read {
    graph::Module module;
    std::optional<onnx::Document> document;
  };
  const auto read = std::make_shared<Read>();
  read->module.storage.push_back(file);
  read->document = read_model(bytes, path, read->module);
  std::vector<Listed> listed;
  for (const graph::Value& value : read->module.values) {
    if (value.name.empty() || (value.role != graph::Value::Role::constant && !value.has_default))
      continue;
    listed.push_back({path.string(), std::string(value.name),
                      [read, &value] { return of_weight(read->module, value, read); }});
  }
  return listed;
}

/// The message of a fault that shows only when a tensor is loaded names it too.
std::vector<Listed> with_names_in_messages(std::vector<Listed> listed) {
  for (Listed& each : listed) {
    std::string where = each.file + (each.name.empty() ? "" : ": " + in_quotes(each.name));
    each.load = [where, load = std::move(each.load)] {
      return graph::with_context([&] { return where; }, load);
    };
  }
  return listed;
}

std::vector<Listed> read_file(const fs::path& path, bool may_be_an_index) {
  const auto file = std::make_shared<const io::MappedFile>(path);
  const std::string_view bytes = file->text();
  const std::string extension = lower_case(path.extension().string());
  return graph::with_context(
      [&] { return path.string(); },
      [&]() -> std::vector<Listed> {
        if (io::is_git_lfs_pointer(bytes) && extension != ".npy")
          fail(ErrorCode::bad_file, "it {}", io::kGitLfsAdvice);
        if (holds_only_tensors(bytes, extension)) return tensors_in(bytes, path.string(), file);
        if (bytes.starts_with('\x80')) refuse_pickle();
        if (extension == ".csv" || extension == ".txt")
          fail(ErrorCode::bad_file,
               "it is text; Tenfold reads .npy, .npz, .safetensors and models");
        if (extension != ".json") return with_names_in_messages(weights_in(bytes, path, file));
        if (!may_be_an_index) fail(ErrorCode::bad_file, "an index cannot be a shard");
        std::vector<Listed> all;
        auto shards = safetensors::shards_in(bytes);
        std::set<std::string> indexed;
        for (const auto& [shard, names] : shards) indexed.insert(names.begin(), names.end());
        for (auto& [shard, wanted] : shards) {
          for (Listed& each : read_file(path.parent_path() / shard, false)) {
            // Only a tensor that the index places in another shard is passed over.
            if (wanted.erase(each.name) != 0 || !indexed.contains(each.name))
              all.push_back(std::move(each));
          }
          if (!wanted.empty())
            fail(ErrorCode::bad_file, "{} lacks {}", in_quotes(shard), in_quotes(*wanted.begin()));
        }
        return all;
      });
}

/// Its indexes, and the files of tensors that they do not name.
std::vector<Listed> read_folder(const fs::path& folder) {
  std::set<fs::path> indexes;
  std::set<fs::path> files;
  std::error_code failure;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, failure)) {
    const fs::path& path = entry.path();
    const std::string name = lower_case(path.filename().string());
    if (name.starts_with('.')) continue;
    const bool is_index =
        name.ends_with(".json") && name.find(".safetensors.index.") != std::string::npos;
    if (is_index) indexes.insert(path);
    if (holds_only_tensors({}, lower_case(path.extension().string()))) files.insert(path);
  }
  if (failure) fail(ErrorCode::io, "{}: cannot open it: {}", folder.string(), failure.message());
  if (indexes.empty() && files.empty()) {
    fail(ErrorCode::bad_file, "{}: no .safetensors, .npz or .npy file lies directly in this folder",
         folder.string());
  }
  std::vector<Listed> all;
  for (const fs::path& index : indexes)
    std::ranges::move(read_file(index, true), std::back_inserter(all));
  for (const Listed& each : all) files.erase(each.file);
  for (const fs::path& file : files)
    std::ranges::move(read_file(file, false), std::back_inserter(all));
  return all;
}

}  // namespace

std::vector<Listed> tensors_in(const fs::path& path) {
  std::error_code is_no_folder;
  return fs::is_directory(path, is_no_folder) ? read_folder(path) : read_file(path, true);
}

std::vector<Listed> tensors_in(std::string_view bytes, const std::string& file,
                               const Owner& owner) {
  if (zip::is_marked(bytes) && !safetensors::is_marked(bytes))
    return with_names_in_messages(members_in(bytes, file, owner));
  std::vector<Listed> listed;
  if (safetensors::is_marked(bytes) || lower_case(file).ends_with(".safetensors")) {
    for (const safetensors::Entry& entry : safetensors::read(bytes))
      listed.push_back({file, entry.name, [=] { return of_entry(entry, owner); }});
  } else {
    listed.push_back({file, "", [=] { return of_npy(bytes_of(bytes), owner); }});
  }
  return with_names_in_messages(std::move(listed));
}

}  // namespace tenfold::data

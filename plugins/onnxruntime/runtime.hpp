#pragma once

// ONNX Runtime's C API, with its statuses as exceptions.

#include <onnxruntime_c_api.h>

#include <stdexcept>
#include <string>
#include <vector>

namespace tenfold::ort {

/// The version of the API that the plugin asks for, whatever headers it was built with.
inline constexpr std::uint32_t kApiVersion = 24;

inline constexpr const char* kProviderName = "TenfoldExecutionProvider";

/// Set when the library is registered.
inline const OrtApi* runtime = nullptr;

inline void check(OrtStatus* status) {
  if (status == nullptr) return;
  const std::runtime_error error(runtime->GetErrorMessage(status));
  runtime->ReleaseStatus(status);
  throw std::runtime_error(error);
}

/// The value that a function writes through its last argument.
template <class Object, class Result>
Result ask(OrtStatus* (*function)(Object, Result*) noexcept, std::type_identity_t<Object> object) {
  Result result = {};
  check(function(object, &result));
  return result;
}

template <class Object, class Item>
std::vector<Item> ask_list(OrtStatus* (*count)(Object, std::size_t*) noexcept,
                           OrtStatus* (*fill)(Object, Item*, std::size_t) noexcept,
                           std::type_identity_t<Object> object) {
  std::vector<Item> items(ask(count, object));
  if (!items.empty()) check(fill(object, items.data(), items.size()));
  return items;
}

/// The text that a function writes through its last two arguments, a buffer and its size.
template <class Function, class... Arguments>
std::string ask_text(Function function, Arguments... arguments) {
  std::size_t size = 0;
  check(function(arguments..., nullptr, &size));
  std::string text(size, '\0');
  check(function(arguments..., text.data(), &size));
  text.resize(size - 1);
  return text;
}

/// No exception may cross into the runtime.
template <class Work>
OrtStatus* guarded(const Work& work) noexcept {
  try {
    work();
    return nullptr;
  } catch (const std::exception& error) {
    return runtime->CreateStatus(ORT_FAIL, error.what());
  }
}

}  // namespace tenfold::ort

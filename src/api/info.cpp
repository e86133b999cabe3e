#include "tenfold/info.hpp"

#include "cpu/instruction_sets.hpp"
#include "cuda/runtime.hpp"

namespace tenfold {

std::string_view version() { return TENFOLD_VERSION; }

std::string_view instruction_set() { return cpu::active_table().name; }

std::vector<std::string_view> available_instruction_sets() {
  std::vector<std::string_view> names;
  for (const cpu::KernelTable* table : cpu::runnable_tables()) names.emplace_back(table->name);
  return names;
}

std::string cuda_status() { return cuda::status(); }

void require_device(DeviceType type) {
  if (type != DeviceType::cpu) cuda::require();
}

void synchronize(Device device, void* stream) {
  if (device.type != DeviceType::cpu) cuda::wait_for(device.index, stream);
}

}  // namespace tenfold

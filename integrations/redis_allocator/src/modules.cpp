#include "modules.h"

#include <link.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <string_view>

#include "system.h"

namespace ouro::allocator {
namespace {

constexpr std::size_t kBuildBytes = 8;

std::string build_in(std::string_view notes, std::size_t alignment) {
  std::string digits;
  for (ElfW(Nhdr) note{}; notes.size() >= sizeof note;) {
    std::memcpy(&note, notes.data(), sizeof note);
    const std::size_t content = rounded_up(sizeof note + note.n_namesz, alignment);
    if (content + note.n_descsz > notes.size()) break;
    const std::string_view owner = notes.substr(sizeof note, note.n_namesz);
    // NOLINTNEXTLINE(bugprone-string-constructor): the name ends with its zero.
    if (note.n_type == NT_GNU_BUILD_ID &&
        owner == std::string_view(ELF_NOTE_GNU, sizeof ELF_NOTE_GNU)) {
      for (const char each : notes.substr(content, note.n_descsz).substr(0, kBuildBytes)) {
        const auto byte = static_cast<unsigned char>(each);
        digits += {"0123456789abcdef"[byte / 16], "0123456789abcdef"[byte % 16]};
      }
      break;
    }
    notes.remove_prefix(std::min(rounded_up(content + note.n_descsz, alignment), notes.size()));
  }
  return digits;
}

Module module_of(const dl_phdr_info& info) {
  Module module{info.dlpi_name, "", info.dlpi_addr, {UINTPTR_MAX, 0}};
  for (const ElfW(Phdr)* part = info.dlpi_phdr; part != info.dlpi_phdr + info.dlpi_phnum; ++part) {
    const std::uintptr_t begin = module.base + part->p_vaddr;
    if (part->p_type == PT_LOAD) {
      module.mapped.begin = std::min(module.mapped.begin, begin);
      module.mapped.end = std::max(module.mapped.end, begin + part->p_memsz);
    } else if (part->p_type == PT_NOTE && module.build.empty()) {
      const auto* notes =
          reinterpret_cast<const char*>(begin);  // NOLINT(performance-no-int-to-ptr)
      module.build = build_in({notes, part->p_memsz}, part->p_align == 8 ? 8 : 4);
    }
  }
  return module;
}

}  // namespace

std::vector<Module> loaded_modules() {
  std::vector<Module> modules;
  const auto add = [](dl_phdr_info* info, std::size_t, void* found) {
    static_cast<std::vector<Module>*>(found)->push_back(module_of(*info));
    return 0;
  };
  dl_iterate_phdr(add, &modules);
  modules.front().path = "/proc/self/exe";
  for (Module& module : modules) {
    std::error_code missing;
    module.path = std::filesystem::canonical(module.path, missing);
  }
  return modules;
}

}  // namespace ouro::allocator

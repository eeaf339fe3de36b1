// The format is that of DWARF 5, section 6.4, with the changes of the Linux Standard Base, 10.6.
#include "frame_rule.h"

#include <array>
#include <cstddef>

namespace ouro::allocator {
namespace {

#if defined(__x86_64__)
constexpr bool kKnownCpu = true;
#else
constexpr bool kKnownCpu = false;
#endif
constexpr std::uint64_t kFramePointer = 6, kStackPointer = 7, kReturnAddress = 16, kNone = ~0ULL;

struct Reader {
  const std::uint8_t* at;

  std::uint64_t fixed(unsigned bytes) {
    std::uint64_t value = 0;
    for (unsigned k = 0; k < bytes; ++k) value |= std::uint64_t{*at++} << 8 * k;
    return value;
  }

  std::uint64_t leb(bool is_signed = false) {
    std::uint64_t value = 0, byte = 0x80;
    unsigned shift = 0;
    for (; (byte & 0x80) != 0 && shift < 64; shift += 7) value |= ((byte = *at++) & 0x7F) << shift;
    return is_signed && (byte & 0x40) != 0 && shift < 64 ? value | kNone << shift : value;
  }

  std::int64_t number(bool is_signed) { return static_cast<std::int64_t>(leb(is_signed)); }

  void skip_block() {
    const std::uint64_t length = leb();
    at += length;
  }
};

// Of an encoded pointer; 0 for an unusual one.
unsigned bytes_of(std::uint64_t encoding) {
  const std::uint64_t format = encoding & 7;
  return (encoding & 0x70) == 0x50 ? 0 : format == 3 ? 4 : format == 0 || format == 4 ? 8 : 0;
}

struct Place {
  enum { kKept, kSaved, kUndefined, kElsewhere } how = kKept;
  std::int64_t offset = 0;
};

struct Row {
  std::uint64_t base = kNone;
  std::int64_t offset = 0;
  Place frame_pointer, stack_pointer, return_address;

  void set(std::uint64_t which, Place place) {
    if (which == kFramePointer) frame_pointer = place;
    if (which == kStackPointer) stack_pointer = place;
    if (which == kReturnAddress) return_address = place;
  }
};

class Table {
 public:
  Table(std::uintptr_t function, std::uintptr_t address) : place_(function), address_(address) {}

  // Each is false for what it does not know.
  bool read(const std::uint8_t* entry) {
    Reader own{entry};
    const std::uint64_t length = own.fixed(4);
    if (length >= 0xFFFFFFF0) return false;
    const std::uint8_t* const from = own.at;
    if (!read_common_part(from - own.fixed(4))) return false;
    own.at += std::size_t{2} * pointer_bytes_;
    own.skip_block();
    return run(own, from + length);
  }

  const Row& row() const { return row_; }

 private:
  bool read_common_part(const std::uint8_t* start) {
    Reader in{start};
    const std::uint64_t length = in.fixed(4);
    if (length >= 0xFFFFFFF0 || in.fixed(4) != 0 || in.fixed(1) != 1) return false;
    const std::uint8_t* letter = in.at;
    while (in.fixed(1) != 0) continue;
    if (*letter++ != 'z' || in.leb() != 1) return false;
    factor_ = in.number(true);
    if (in.fixed(1) != kReturnAddress) return false;
    Reader more = in;
    in.skip_block();
    for (more.leb(); *letter != 0; ++letter) {
      if (*letter != 'P' && *letter != 'L' && *letter != 'R') return false;
      const unsigned bytes = bytes_of(more.fixed(1));
      if (bytes == 0 && *letter != 'L') return false;
      if (*letter == 'P') more.at += bytes;
      if (*letter == 'R') pointer_bytes_ = bytes;
    }
    return run(in, start + 4 + length);
  }

  bool run(Reader in, const std::uint8_t* end) {
    while (in.at < end && place_ < address_) {
      const std::uint64_t code = in.fixed(1), low = code & 0x3F;
      if (code >> 6 == 1) place_ += low;
      if (code >> 6 == 2) row_.set(low, {Place::kSaved, in.number(false) * factor_});
      if (code >> 6 == 3) row_.set(low, {});
      if (code >> 6 == 0 && !run_long(code, in)) return false;
    }
    return true;
  }

  bool run_long(std::uint64_t code, Reader& in) {
    const bool names_register = (code >= 0x05 && code <= 0x09) || code == 0x0C || code == 0x0D ||
                                (code >= 0x10 && code <= 0x12) || code == 0x16;
    const std::uint64_t which = names_register ? in.leb() : kNone;
    switch (code) {
      case 0x00:  // nop
        return true;
      case 0x02:  // advance_loc1, 2 and 4
      case 0x03:
      case 0x04:
        place_ += in.fixed(1U << (code - 2));
        return true;
      case 0x05:  // offset_extended, and its signed form
      case 0x11:
        row_.set(which, {Place::kSaved, in.number(code == 0x11) * factor_});
        return true;
      case 0x06:  // restore_extended, undefined, same_value
      case 0x07:
      case 0x08:
        row_.set(which, {code == 0x07 ? Place::kUndefined : Place::kKept});
        return true;
      case 0x09:  // register
        in.leb();
        row_.set(which, {Place::kElsewhere});
        return true;
      case 0x0A:  // remember_state
        if (depth_ == kept_.size()) return false;
        kept_[depth_++] = row_;
        return true;
      case 0x0B:  // restore_state
        if (depth_ == 0) return false;
        row_ = kept_[--depth_];
        return true;
      case 0x0C:  // def_cfa, and its signed form
      case 0x12:
        row_.base = which;
        row_.offset = code == 0x12 ? in.number(true) * factor_ : in.number(false);
        return true;
      case 0x0D:  // def_cfa_register
        row_.base = which;
        return true;
      case 0x0E:  // def_cfa_offset, and its signed form
      case 0x13:
        row_.offset = code == 0x13 ? in.number(true) * factor_ : in.number(false);
        return true;
      case 0x0F:  // def_cfa_expression
        in.skip_block();
        row_.base = kNone;
        return true;
      case 0x10:  // expression, val_expression
      case 0x16:
        in.skip_block();
        row_.set(which, {Place::kElsewhere});
        return true;
      case 0x2E:  // GNU_args_size
        in.leb();
        return true;
      default:
        return false;
    }
  }

  std::uintptr_t place_, address_;
  std::int64_t factor_ = 0;
  unsigned pointer_bytes_ = 8;
  Row row_;
  std::array<Row, 2> kept_;
  std::size_t depth_ = 0;
};

}  // namespace

FrameRule frame_rule(const void* entry, std::uintptr_t function, std::uintptr_t address) {
  using End = FrameRule::End;
  using FramePointer = FrameRule::FramePointer;
  Table table(function, address);
  if (!kKnownCpu || !table.read(static_cast<const std::uint8_t*>(entry))) return {};
  const Row& row = table.row();
  if (row.return_address.how == Place::kUndefined) return {End::kOutermost};
  const bool is_plain = row.return_address.how == Place::kSaved &&
                        row.return_address.offset == -8 && row.stack_pointer.how == Place::kKept;
  if (!is_plain || (row.base != kStackPointer && row.base != kFramePointer)) return {};
  const auto how = row.frame_pointer.how;
  return {row.base == kStackPointer ? End::kFromStackPointer : End::kFromFramePointer, row.offset,
          how == Place::kKept    ? FramePointer::kKept
          : how == Place::kSaved ? FramePointer::kSaved
                                 : FramePointer::kUnknown,
          row.frame_pointer.offset};
}

}  // namespace ouro::allocator

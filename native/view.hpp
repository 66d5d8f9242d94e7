// The one way in which a kernel reads or writes a caller's array. Every access is checked.

#pragma once

#include <stdexcept>
#include <type_traits>

[[noreturn, gnu::cold]] inline void throw_outside() { throw std::out_of_range("no such index"); }

// A table of T, such as State, each of which is some `Number`s of a contiguous array. The rows are
// the array's first axis. A plain index counts through all of them.
template <typename T, typename Number = std::conditional_t<std::is_arithmetic_v<T>, T, double>>
struct View {
  T* data = nullptr;
  std::size_t rows = 0, columns = 0;

  std::size_t size() const { return rows * columns; }
  T* begin() const { return data; }
  T* end() const { return data + size(); }
  T& operator[](std::size_t index) const { return *part(index, 1).data; }
  View row(std::size_t index) const { return part(index < rows ? index * columns : -1, columns); }
  View part(std::size_t first, std::size_t count) const {
    if (first > size() || count > size() - first) throw_outside();
    return {data + first, 1, count};
  }
};

// Raises Python's ValueError unless a condition holds.
inline void require(bool condition, const char* fault) {
  if (!condition) throw std::invalid_argument(fault);
}

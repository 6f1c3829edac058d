// Lets the host learn what kind each parameter of a kernel is, by reading the mangled name of `describe`.
#pragma once

namespace conformance_prelude {

enum Kind { pointer, integer, floating, other };

template <class T>
inline constexpr int kind = is_pointer_v<T>                    ? pointer
                            : is_integral_v<T> || is_enum_v<T> ? integer
                            : is_floating_point_v<T>           ? floating
                                                               : other;

template <int...> struct Kinds {};
template <class... Parameters> __device__ Kinds<kind<Parameters>...> kinds_of(void (*)(Parameters...));
template <class> __global__ void describe() {}

}  // namespace conformance_prelude

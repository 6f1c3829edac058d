// The part of <type_traits> that kernels use.
#pragma once

namespace conformance_std {

template <class T, T Value> struct integral_constant {
    using value_type = T;
    using type = integral_constant;
    static constexpr T value = Value;
    __device__ constexpr operator T() const { return Value; }
    __device__ constexpr T operator()() const { return Value; }
};
template <bool Value> using bool_constant = integral_constant<bool, Value>;
using true_type = bool_constant<true>;
using false_type = bool_constant<false>;

template <class...> using void_t = void;
template <class T> __device__ T&& declval() noexcept;

// Transformations

template <class T> struct type_identity { using type = T; };
template <bool, class T = void> struct enable_if {};
template <class T> struct enable_if<true, T> : type_identity<T> {};
template <bool, class Then, class Else> struct conditional : type_identity<Then> {};
template <class Then, class Else> struct conditional<false, Then, Else> : type_identity<Else> {};
template <bool Condition, class T = void> using enable_if_t = typename enable_if<Condition, T>::type;
template <bool Condition, class Then, class Else>
using conditional_t = typename conditional<Condition, Then, Else>::type;

#define CONFORMANCE_TRANSFORM(name, ...)                               \
    template <class T> struct name : type_identity<__VA_ARGS__> {};    \
    template <class T> using name##_t = typename name<T>::type

CONFORMANCE_TRANSFORM(remove_const, T);
template <class T> struct remove_const<const T> : type_identity<T> {};
CONFORMANCE_TRANSFORM(remove_volatile, T);
template <class T> struct remove_volatile<volatile T> : type_identity<T> {};
CONFORMANCE_TRANSFORM(remove_cv, remove_const_t<remove_volatile_t<T>>);
CONFORMANCE_TRANSFORM(remove_reference, T);
template <class T> struct remove_reference<T&> : type_identity<T> {};
template <class T> struct remove_reference<T&&> : type_identity<T> {};
CONFORMANCE_TRANSFORM(remove_cvref, remove_cv_t<remove_reference_t<T>>);
CONFORMANCE_TRANSFORM(remove_extent, T);
template <class T> struct remove_extent<T[]> : type_identity<T> {};
template <class T, size_t N> struct remove_extent<T[N]> : type_identity<T> {};
CONFORMANCE_TRANSFORM(remove_pointer, T);
template <class T> struct remove_pointer<T*> : type_identity<T> {};
template <class T> struct remove_pointer<T* const> : type_identity<T> {};
template <class T> struct remove_pointer<T* __restrict__> : type_identity<T> {};
CONFORMANCE_TRANSFORM(add_const, const T);
CONFORMANCE_TRANSFORM(add_pointer, remove_reference_t<T>*);
CONFORMANCE_TRANSFORM(underlying_type, __underlying_type(T));
template <class T> using type_identity_t = typename type_identity<T>::type;

// Predicates

template <class, class> struct is_same : false_type {};
template <class T> struct is_same<T, T> : true_type {};
template <class A, class B> inline constexpr bool is_same_v = is_same<A, B>::value;
template <class T, class... Choices> inline constexpr bool is_one_of = (is_same_v<remove_cv_t<T>, Choices> || ...);

#define CONFORMANCE_PREDICATE(name, ...)                                \
    template <class T> struct name : bool_constant<(__VA_ARGS__)> {};   \
    template <class T> inline constexpr bool name##_v = name<T>::value

CONFORMANCE_PREDICATE(is_void, is_one_of<T, void>);
CONFORMANCE_PREDICATE(is_integral, is_one_of<T, bool, char, signed char, unsigned char, wchar_t, char16_t, char32_t,
                                             short, ushort, int, uint, long, ulong, int64_t, uint64_t>);
CONFORMANCE_PREDICATE(is_floating_point, is_one_of<T, float, double, long double>);
CONFORMANCE_PREDICATE(is_arithmetic, is_integral_v<T> || is_floating_point_v<T>);
CONFORMANCE_PREDICATE(is_const, !is_same_v<T, remove_const_t<T>>);
CONFORMANCE_PREDICATE(is_volatile, !is_same_v<T, remove_volatile_t<T>>);
CONFORMANCE_PREDICATE(is_reference, !is_same_v<T, remove_reference_t<T>>);
CONFORMANCE_PREDICATE(is_lvalue_reference, false);
template <class T> struct is_lvalue_reference<T&> : true_type {};
CONFORMANCE_PREDICATE(is_pointer, !is_same_v<T, remove_pointer_t<T>>);
CONFORMANCE_PREDICATE(is_array, !is_same_v<T, remove_extent_t<T>>);
CONFORMANCE_PREDICATE(is_enum, __is_enum(T));
CONFORMANCE_PREDICATE(is_class, __is_class(T));
CONFORMANCE_PREDICATE(is_empty, __is_empty(T));
CONFORMANCE_PREDICATE(is_scalar, is_arithmetic_v<T> || is_enum_v<T> || is_pointer_v<T>);
CONFORMANCE_PREDICATE(is_trivial, __is_trivial(T));
CONFORMANCE_PREDICATE(is_trivially_copyable, __is_trivially_copyable(T));
CONFORMANCE_PREDICATE(is_standard_layout, __is_standard_layout(T));

template <class T, bool = is_arithmetic_v<T>> struct holds_negatives : false_type {};
template <class T> struct holds_negatives<T, true> : bool_constant<(T(-1) < T(0))> {};
CONFORMANCE_PREDICATE(is_signed, holds_negatives<T>::value);
CONFORMANCE_PREDICATE(is_unsigned, is_arithmetic_v<T> && !is_signed_v<T>);

template <class Base, class T> struct is_base_of : bool_constant<__is_base_of(Base, T)> {};
template <class Base, class T> inline constexpr bool is_base_of_v = is_base_of<Base, T>::value;
template <class T, class... From> struct is_constructible : bool_constant<__is_constructible(T, From...)> {};
template <class T, class... From> inline constexpr bool is_constructible_v = is_constructible<T, From...>::value;

template <class T> __device__ void takes(T);
template <class From, class To, class = void> struct is_convertible : false_type {};
template <class From, class To> struct is_convertible<From, To, decltype(takes<To>(declval<From>()))> : true_type {};
template <class From, class To> inline constexpr bool is_convertible_v = is_convertible<From, To>::value;

template <class... T> struct conjunction : bool_constant<(T::value && ...)> {};
template <class... T> struct disjunction : bool_constant<(T::value || ...)> {};
template <class... T> inline constexpr bool conjunction_v = conjunction<T...>::value;
template <class... T> inline constexpr bool disjunction_v = disjunction<T...>::value;
CONFORMANCE_PREDICATE(negation, !T::value);

// Transformations that need the predicates

template <class T, class Char, class Short, class Int, class Long, class LongLong>
using of_same_rank = conditional_t<sizeof(T) == 1, Char,
                     conditional_t<sizeof(T) == 2, Short,
                     conditional_t<sizeof(T) == 4, Int,
                     conditional_t<is_one_of<T, long, unsigned long>, Long, LongLong>>>>;
CONFORMANCE_TRANSFORM(make_signed, of_same_rank<T, int8_t, int16_t, int32_t, long, int64_t>);
CONFORMANCE_TRANSFORM(make_unsigned, of_same_rank<T, uint8_t, uint16_t, uint32_t, unsigned long, uint64_t>);
CONFORMANCE_TRANSFORM(decay, conditional_t<is_array_v<remove_reference_t<T>>,
                                           remove_extent_t<remove_reference_t<T>>*, remove_cvref_t<T>>);

template <class First, class... Rest> struct common_type : decay<First> {};
template <class A, class B, class... Rest>
struct common_type<A, B, Rest...> : common_type<decltype(false ? declval<A>() : declval<B>()), Rest...> {};
template <class... T> using common_type_t = typename common_type<T...>::type;

#undef CONFORMANCE_TRANSFORM
#undef CONFORMANCE_PREDICATE

}  // namespace conformance_std

// What a call to an MFMA or WMMA builtin becomes. Operands may be of any type that has the right size.
#pragma once

namespace emulator {

// The builtin's own parameter types would convert a scalar argument.
template <Element type, int nbytes, class T> auto operand(T value) {
    if constexpr (!is_arithmetic_v<T> || sizeof(T) == nbytes && is_integral_v<T> == (bytes_of(type) == 1)) {
        static_assert(sizeof(T) == nbytes, "an operand of this matrix builtin has the wrong size");
        return value;
    } else {
        using Scalar = conditional_t<type == Element::f64, double,
                                     conditional_t<type == Element::f32, float, conditional_t<nbytes == 4, int, long>>>;
        static_assert(sizeof(Scalar) == nbytes, "an operand of this matrix builtin has the wrong size");
        return Scalar(value);
    }
}

template <LaneLayout layout, int m, int k, int blocks, Element a_type, Element b_type, Element d_type>
struct MatrixInstruction {
    static constexpr bool is_gfx11 = layout == LaneLayout::wmma_gfx11;
    static constexpr int operand_bytes = (is_gfx11 ? k : m * k * blocks / warpSize) * bytes_of(a_type);
    static constexpr int result_bytes = m * m * blocks / warpSize * (is_gfx11 ? 4 : bytes_of(d_type));
    static constexpr MatrixOperation plain = {Family::EMULATOR_FAMILY, layout, m, k, blocks, a_type, b_type, d_type};

    template <class A, class B, class C> static auto run(MatrixOperation operation, A a, B b, C c, CallSite site) {
        auto left = operand<a_type, operand_bytes>(a);
        auto right = operand<b_type, operand_bytes>(b);
        auto result = operand<d_type, result_bytes>(c);
        operation.a = &left, operation.b = &right, operation.d = &result;
        emulator_multiply(&operation, site);
        return result;
    }

    // MFMA
    template <class A, class B, class C, LaneLayout l = layout, enable_if_t<l == LaneLayout::mfma, int> = 0>
    auto operator()(A a, B b, C c, int cbsz, int abid, int blgp, EMULATOR_SITE) const {
        if (d_type == Element::f64 && (cbsz || abid || blgp)) {
            emulator_stop("skipped", "gives a float64 MFMA modifiers, which the emulator does not model", site);
        }
        MatrixOperation operation = plain;
        operation.cbsz = blocks > 1 ? cbsz : 0, operation.abid = abid, operation.blgp = blgp;
        return run(operation, a, b, c, site);
    }

    // WMMA on floats
    template <class A, class B, class C> auto operator()(A a, B b, C c, bool high_half = false, EMULATOR_SITE) const {
        MatrixOperation operation = plain;
        operation.high_half = high_half;
        return run(operation, a, b, c, site);
    }

    // WMMA on floats, on gfx1250. The last two flags are hints.
    template <class A, class B, class C>
    auto operator()(bool negate_a, A a, bool negate_b, B b, short c_modifier, C c, bool, bool, EMULATOR_SITE) const {
        if (negate_a || negate_b || c_modifier) {
            emulator_stop("skipped", "gives a WMMA modifiers, which the emulator does not model", site);
        }
        return run(plain, a, b, c, site);
    }

    // WMMA on integers
    template <class A, class B, class C, LaneLayout l = layout, enable_if_t<l != LaneLayout::mfma, int> = 0>
    auto operator()(bool is_a_signed, A a, bool is_b_signed, B b, C c, bool saturate, EMULATOR_SITE) const {
        MatrixOperation operation = plain;
        operation.a_type = is_a_signed ? Element::i8 : Element::u8;
        operation.b_type = is_b_signed ? Element::i8 : Element::u8;
        operation.saturate = saturate;
        return run(operation, a, b, c, site);
    }
};

// Lets a call compile on an architecture that lacks the instruction. The kernel must not reach it.
struct AbsentInstruction {
    template <class A, class B, class C, class... Flags> C operator()(A, B, C c, Flags...) const { return c; }
    template <class A, class B, class C> C operator()(bool, A, bool, B, C c, bool) const { return c; }
    template <class A, class B, class C> C operator()(bool, A, bool, B, short, C c, bool, bool) const { return c; }
};

}  // namespace emulator

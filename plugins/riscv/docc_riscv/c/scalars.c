/* What scalar code needs on RV64GCV. docc_sdk/cgen/snippets.py describes the format. */

//: vl
#include <riscv_vector.h>

//: opaque
/* RV64GC has no float16 instructions, and libgcc has no routines for them before version 13. So
   conversions work on the bits, and clang must not see enough to make float16 arithmetic of that. */
docc_inline uint32_t docc_opaque(uint32_t bits) {
    __asm__("" : "+r"(bits));
    return bits;
}

//: widen_f16
docc_inline float docc_widen_f16(_Float16 a) {
    const union { _Float16 value; uint16_t bits; } half = {a};
    const uint32_t bits = docc_opaque(half.bits), size = bits & 0x7fff;
    union { uint32_t bits; float value; } wide = {size << 13};
    if (size >= 0x7c00) wide.bits |= 0x7f800000;
    else wide.value *= 0x1p112f;
    wide.bits |= (bits & 0x8000) << 16;
    return wide.value;
}

//: round_f16
static inline _Float16 docc_round_f16(double a) {
    const double size = __builtin_fabs(a);
    union { double value; uint64_t bits; } power = {size < 0x1p-14 ? 0x1p-14 : size}, sum;
    const uint64_t exponent = power.bits >> 52;
    /* The last place of the sum is that of the result, so the addition rounds. */
    power.bits = (exponent + 42) << 52;
    sum.value = power.value + size;
    const uint16_t finite = (uint16_t)(((exponent - 1009) << 10) + (sum.bits - power.bits));
    const uint16_t bits = size < 65520 ? finite : a != a ? 0x7e00 : 0x7c00;
    const union { uint16_t bits; _Float16 value; } half = {
        (uint16_t)docc_opaque(bits | !!__builtin_signbit(a) << 15)};
    return half.value;
}

//: narrow_f16
docc_inline _Float16 docc_narrow_f16(float a) { return docc_round_f16(a); }

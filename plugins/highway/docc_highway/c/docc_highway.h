/* Vectors for generated code, on top of Google Highway. */
#ifndef DOCC_HIGHWAY_H
#define DOCC_HIGHWAY_H

#define HWY_COMPILE_ONLY_STATIC
#define HWY_IS_DEBUG_BUILD 0
/* The lanes are counted while compiling, so vectors of a scalable size cannot serve.
   For AVX3_DL, Highway 1.0.3 narrows integers wrongly: it swaps the operands of a permutation. */
#define HWY_DISABLED_TARGETS (HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV | HWY_AVX3_DL)

#include <hwy/highway.h>

#include <hwy/contrib/math/math-inl.h>
#include <cmath>
#include <type_traits>
#include <utility>

#if HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128
#error "Highway has no vectors for this processor"
#endif

namespace hn = hwy::HWY_NAMESPACE;

namespace docc_simd {

#define DOCC_OP static inline __attribute__((always_inline))

/* In the place of a mask: all lanes. */
struct All {};

/* Vectors of any type with as many lanes as one register has for a type of `Widest` bytes.
   An operation that takes a mask touches no memory for the other lanes. */
template <size_t Widest>
struct Lanes {
    static constexpr int64_t N = HWY_LANES(uint8_t) / Widest;
    template <class T> using D = hn::CappedTag<T, N>;
    template <class T> using Vec = hn::Vec<D<T>>;
    template <class V> using Of = hn::TFromV<V>;
    using Word = hwy::SignedFromSize<Widest>;
    using Mask = hn::Mask<D<Word>>;
    template <class T> struct Array { alignas(sizeof(T) * N) T at[N]; };

    template <class T> DOCC_OP Vec<T> set(T value) { return hn::Set(D<T>(), value); }

    DOCC_OP auto iota(int64_t first) { return hn::Add(set(first), hn::Iota(D<int64_t>(), 0)); }

    template <class V> DOCC_OP Array<Of<V>> lanes(V v) {
        Array<Of<V>> array;
        hn::StoreU(v, D<Of<V>>(), array.at);
        return array;
    }

    /* A scalar function on each lane, for what Highway lacks. The compiler may vectorize it. */
    template <class R, class F, class... V> DOCC_OP Vec<R> each(F function, V... operands) {
        return each_of<R>(function, lanes(operands)...);
    }

    template <class R, class F, class... A> DOCC_OP Vec<R> each_of(F function, const A &...operands) {
        Array<R> result;
#pragma omp simd
        for (int64_t lane = 0; lane < N; ++lane) result.at[lane] = function(operands.at[lane]...);
        return hn::LoadU(D<R>(), result.at);
    }

    /* Conversions. */

    template <class To, class V> DOCC_OP Vec<To> convert(V v) {
        using From = Of<V>;
        constexpr bool from_float = hwy::IsFloat<From>(), to_float = hwy::IsFloat<To>();
        if constexpr (std::is_same_v<From, To>) {
            return v;
        } else if constexpr (from_float && to_float) {
            if constexpr (sizeof(To) == 8) return hn::PromoteTo(D<To>(), v);
            else return hn::DemoteTo(D<To>(), v);
        } else if constexpr (to_float) {
            if constexpr (sizeof(From) < 4) return convert<To>(convert<int32_t>(v));
            else if constexpr (sizeof(From) > sizeof(To)) return each<To>([](From a) { return (To)a; }, v);
            else if constexpr (sizeof(From) == sizeof(To)) return hn::ConvertTo(D<To>(), v);
            else if constexpr (hwy::IsSigned<From>()) return hn::PromoteTo(D<To>(), v);
            else return convert<To>(convert<int64_t>(v));
        } else if constexpr (from_float) {
            /* As in scalar code, a number that is out of range counts as the least integer. */
            constexpr bool is_long = sizeof(To) == 8 || std::is_same_v<To, uint32_t>;
            if constexpr (is_long && sizeof(From) == 4) {
                return convert<To>(convert<double>(v));
            } else {
                using Through = std::conditional_t<is_long, int64_t, int32_t>;
                const auto limit = set<From>(is_long ? 0x1p63 : 0x1p31);
                v = hn::IfThenElse(hn::Lt(hn::Abs(v), limit), v, hn::Neg(limit));
                if constexpr (sizeof(Through) < sizeof(From)) return convert<To>(hn::DemoteTo(D<Through>(), v));
                else return convert<To>(hn::ConvertTo(D<Through>(), v));
            }
        } else if constexpr (sizeof(To) == sizeof(From)) {
            return hn::BitCast(D<To>(), v);
        } else if constexpr (sizeof(To) < sizeof(From)) {
            const auto wide = convert<hwy::MakeUnsigned<From>>(v);
            return convert<To>(hn::TruncateTo(D<hwy::MakeUnsigned<To>>(), wide));
        } else if constexpr (sizeof(From) == 1 && sizeof(To) >= 4) {
            return convert<To>(hn::PromoteTo(D<int32_t>(), v));
        } else {
            return convert<To>(hn::PromoteTo(D<hwy::MakeWide<From>>(), v));
        }
    }

    /* Masks. Each has the lanes of the widest type. */

    template <class T, class M> DOCC_OP Mask mask_of(M mask) {
        if constexpr (sizeof(T) == Widest) return hn::RebindMask(D<Word>(), mask);
        else return hn::MaskFromVec(convert<Word>(hn::BitCast(D<hwy::MakeSigned<T>>(), hn::VecFromMask(D<T>(), mask))));
    }

    template <class T> DOCC_OP auto mask_for(Mask mask) {
        if constexpr (sizeof(T) == Widest) return hn::RebindMask(D<T>(), mask);
        else return hn::MaskFromVec(hn::BitCast(D<T>(), convert<hwy::MakeSigned<T>>(hn::VecFromMask(D<Word>(), mask))));
    }

    DOCC_OP Mask first(int64_t count) { return hn::FirstN(D<Word>(), (size_t)(count < N ? count : N)); }
    DOCC_OP Mask truth(bool value) { return hn::MaskFromVec(set<Word>(value ? -1 : 0)); }
    DOCC_OP Mask both(All, Mask mask) { return mask; }
    DOCC_OP Mask both(Mask a, Mask b) { return hn::And(a, b); }
    DOCC_OP bool any(Mask mask) { return !hn::AllFalse(D<Word>(), mask); }

    DOCC_OP uint64_t bits(Mask mask) {
        uint64_t word = 0;
        hn::StoreMaskBits(D<Word>(), mask, (uint8_t *)&word);
        return word;
    }

    template <class V> DOCC_OP Mask eq(V a, V b) { return mask_of<Of<V>>(hn::Eq(a, b)); }
    template <class V> DOCC_OP Mask ne(V a, V b) { return hn::Not(eq(a, b)); }
    template <class V> DOCC_OP Mask lt(V a, V b) { return mask_of<Of<V>>(hn::Lt(a, b)); }
    template <class V> DOCC_OP Mask gt(V a, V b) { return lt(b, a); }
    template <class V> DOCC_OP Mask ge(V a, V b) { return le(b, a); }

    template <class V> DOCC_OP Mask le(V a, V b) {
        if constexpr (hwy::IsFloat<Of<V>>()) return mask_of<Of<V>>(hn::Le(a, b));
        else return hn::Not(lt(b, a));
    }

    template <class V> DOCC_OP Mask nonzero(V a) { return ne(a, set<Of<V>>(0)); }
    template <class T> DOCC_OP Vec<T> number(Mask mask) { return hn::IfThenElseZero(mask_for<T>(mask), set<T>(1)); }
    DOCC_OP Mask select(Mask mask, Mask a, Mask b) { return hn::Or(hn::And(mask, a), hn::AndNot(mask, b)); }
    template <class V> DOCC_OP V select(Mask mask, V a, V b) { return hn::IfThenElse(mask_for<Of<V>>(mask), a, b); }

    /* Memory. */

    /* Elsewhere Highway's masked loads and stores may touch the lanes that are off. */
    template <class T>
    static constexpr bool has_masks = HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2 && sizeof(T) >= 4 && sizeof(T) * N >= 16;

    template <class T> DOCC_OP Vec<T> load(All, const T *at) { return hn::LoadU(D<T>(), at); }
    template <class T> DOCC_OP void store(All, Vec<T> v, T *at) { hn::StoreU(v, D<T>(), at); }

    template <class T> DOCC_OP Vec<T> load(Mask on, const T *at) {
        if constexpr (has_masks<T>) return hn::MaskedLoad(mask_for<T>(on), D<T>(), at);
        else return load_some(bits(on), at, 1);
    }

    template <class T> DOCC_OP void store(Mask on, Vec<T> v, T *at) {
        if constexpr (has_masks<T>) hn::BlendedStore(v, mask_for<T>(on), D<T>(), at);
        else store_some(bits(on), v, at, 1);
    }

    template <class T> DOCC_OP Vec<T> load(All, const T *at, int64_t step) {
        if (__builtin_constant_p(step) && step == -1) return reversed(load(All(), at - (N - 1)));
        return collect<T>([=](int64_t lane) { return at[lane * step]; }, std::make_index_sequence<N>());
    }

    template <class T> DOCC_OP void store(All, Vec<T> v, T *at, int64_t step) {
        if (__builtin_constant_p(step) && step == -1) return store(All(), reversed(v), at - (N - 1));
        const auto values = lanes(v);
#pragma GCC unroll 16
        for (int64_t lane = 0; lane < N; ++lane) at[lane * step] = values.at[lane];
    }

    template <class T> DOCC_OP Vec<T> load(Mask on, const T *at, int64_t step) { return load_some(bits(on), at, step); }
    template <class T> DOCC_OP void store(Mask on, Vec<T> v, T *at, int64_t step) { store_some(bits(on), v, at, step); }

    template <class T, class I> DOCC_OP Vec<T> gather(All, const T *base, I where) {
        if constexpr (sizeof(T) == 8) {
            return hn::GatherIndex(D<T>(), base, where);
        } else {
            const auto places = lanes(where);
            return collect<T>([&](int64_t lane) { return base[places.at[lane]]; }, std::make_index_sequence<N>());
        }
    }

    /* The lanes that are off read the element of one that is on. */
    template <class T, class I> DOCC_OP Vec<T> gather(Mask on, const T *base, I where) {
        if (!any(on)) return set<T>(0);
        return gather(All(), base, select(on, where, set(lanes(where).at[__builtin_ctzll(bits(on))])));
    }

    template <class T, class I> DOCC_OP void scatter(All, Vec<T> v, T *base, I where) {
        const auto values = lanes(v);
        const auto places = lanes(where);
#pragma GCC unroll 16
        for (int64_t lane = 0; lane < N; ++lane) base[places.at[lane]] = values.at[lane];
    }

    template <class T, class I> DOCC_OP void scatter(Mask on, Vec<T> v, T *base, I where) {
        const auto values = lanes(v);
        const auto places = lanes(where);
        for (uint64_t rest = bits(on); rest; rest &= rest - 1)
            base[places.at[__builtin_ctzll(rest)]] = values.at[__builtin_ctzll(rest)];
    }

    /* Arithmetic, with NumPy's treatment of NaN. */

    /* `a < b ? a : b` and `a > b ? a : b`, which is how x86 defines its instructions. */
    template <class V> DOCC_OP V lesser(V a, V b) { return HWY_ARCH_X86 ? hn::Min(a, b) : hn::IfThenElse(hn::Lt(a, b), a, b); }
    template <class V> DOCC_OP V greater(V a, V b) { return HWY_ARCH_X86 ? hn::Max(a, b) : hn::IfThenElse(hn::Lt(b, a), a, b); }
    template <class V> DOCC_OP V min(V a, V b) { return hn::IfThenElse(hn::IsNaN(a), a, lesser(a, b)); }
    template <class V> DOCC_OP V max(V a, V b) { return hn::IfThenElse(hn::IsNaN(a), a, greater(a, b)); }
    template <class V> DOCC_OP V fmin(V a, V b) { return hn::IfThenElse(hn::IsNaN(b), a, lesser(a, b)); }
    template <class V> DOCC_OP V fmax(V a, V b) { return hn::IfThenElse(hn::IsNaN(b), a, greater(a, b)); }
    template <class V> DOCC_OP V square(V a) { return hn::Mul(a, a); }
    template <class V> DOCC_OP Mask isnan(V a) { return mask_of<Of<V>>(hn::IsNaN(a)); }
    template <class V> DOCC_OP Mask isinf(V a) { return mask_of<Of<V>>(hn::IsInf(a)); }
    template <class V> DOCC_OP Mask isfinite(V a) { return mask_of<Of<V>>(hn::IsFinite(a)); }

    /* Before SSE4, Highway emulates these, and loses the sign of zero. */
#define DOCC_ROUNDING(name, Name)                                                           \
    template <class V> DOCC_OP V name(V x) {                                                \
        if constexpr (!HWY_ARCH_X86 || HWY_TARGET <= HWY_SSE4) return hn::Name(x);          \
        else return each<Of<V>>([](Of<V> a) { return std::name(a); }, x);                   \
    }

    DOCC_ROUNDING(floor, Floor)
    DOCC_ROUNDING(ceil, Ceil)
    DOCC_ROUNDING(trunc, Trunc)
    DOCC_ROUNDING(rint, Round)

    template <class V> DOCC_OP Mask signbit(V a) {
        using Bits = hwy::MakeSigned<Of<V>>;
        return lt(hn::BitCast(D<Bits>(), a), set<Bits>(0));
    }

    template <class V> DOCC_OP Mask add_overflows(V a, V b) {
        const V sum = hn::Add(a, b);
        return signbit(hn::And(hn::Xor(sum, a), hn::Xor(sum, b)));
    }

    template <class V> DOCC_OP Mask sub_overflows(V a, V b) {
        return signbit(hn::And(hn::Xor(a, b), hn::Xor(hn::Sub(a, b), a)));
    }

    /* Highway's functions are right within a range only. The C library does the other lanes. */

#define DOCC_MATH(name, is_usual, usual)                                                    \
    template <class M, class V> DOCC_OP V name(M on, V x) {                                 \
        using T = Of<V>;                                                                    \
        const D<T> d;                                                                       \
        const V result = usual;                                                             \
        const Mask odd = both(on, hn::Not(mask_of<T>(is_usual)));                           \
        if (__builtin_expect(!any(odd), 1)) return result;                                  \
        auto mended = lanes(result);                                                        \
        mend<T>(bits(odd), lanes(x).at, mended.at, [](T a) { return std::name(a); });       \
        return hn::LoadU(d, mended.at);                                                     \
    }
#define DOCC_BY_TYPE(single, twice) set<T>(sizeof(T) == 4 ? (T)(single) : (T)(twice))
#define DOCC_BELOW(x, single, twice) hn::Lt(x, DOCC_BY_TYPE(single, twice))
#define DOCC_FINITE(x) hn::Lt(x, hn::Inf(d))
/* Zero and the negative numbers are common where both sides of a selection are computed. */
#define DOCC_LOGARITHM(name, Name)                                                          \
    DOCC_MATH(name, DOCC_FINITE(x),                                                         \
              hn::IfThenElse(hn::Gt(x, hn::Zero(d)), hn::Name(d, x),                        \
                             hn::IfThenElse(hn::Lt(x, hn::Zero(d)), hn::NaN(d), hn::Neg(hn::Inf(d)))))

    DOCC_MATH(exp, DOCC_BELOW(x, 88, 706), hn::Exp(d, x))
    DOCC_LOGARITHM(log, Log)
    DOCC_LOGARITHM(log2, Log2)
    DOCC_LOGARITHM(log10, Log10)
    DOCC_MATH(expm1, DOCC_BELOW(x, 88, 706), hn::CopySign(hn::Expm1(d, x), x))
    DOCC_MATH(sin, DOCC_BELOW(hn::Abs(x), 39000, 39000), hn::IfThenElse(hn::Eq(x, hn::Zero(d)), x, hn::Sin(d, x)))
    DOCC_MATH(cos, DOCC_BELOW(hn::Abs(x), 39000, 39000), hn::Cos(d, x))
    DOCC_MATH(tanh, hn::Eq(x, x), hn::Tanh(d, x))
    DOCC_MATH(sinh, DOCC_BELOW(hn::Abs(x), 88, 706), hn::Sinh(d, x))
    DOCC_MATH(atan, DOCC_FINITE(hn::Abs(x)), hn::Atan(d, x))
    DOCC_MATH(asin, DOCC_BELOW(hn::Abs(x), 1, 1), hn::Asin(d, x))
    DOCC_MATH(acos, DOCC_BELOW(hn::Abs(x), 1, 1), hn::Acos(d, x))

private:
    template <class T, class F>
    static __attribute__((noinline, cold)) void mend(uint64_t odd, const T *x, T *result, F function) {
        for (; odd; odd &= odd - 1) result[__builtin_ctzll(odd)] = function(x[__builtin_ctzll(odd)]);
    }

    template <class V> DOCC_OP V reversed(V v) {
        if constexpr (sizeof(Of<V>) >= 4) return hn::Reverse(D<Of<V>>(), v);
        const auto values = lanes(v);
        return collect<Of<V>>([&](int64_t lane) { return values.at[N - 1 - lane]; }, std::make_index_sequence<N>());
    }

    /* As an initializer, this is built in registers. */
    template <class T, class F, size_t... Lane> DOCC_OP Vec<T> collect(F element, std::index_sequence<Lane...>) {
        typedef T Whole __attribute__((vector_size(sizeof(T) * N)));
        const Whole whole = {element(Lane)...};
        return hn::LoadU(D<T>(), (const T *)&whole);
    }

    template <class T> static __attribute__((noinline)) Vec<T> load_some(uint64_t on, const T *at, int64_t step) {
        Array<T> values = {};
        for (; on; on &= on - 1) values.at[__builtin_ctzll(on)] = at[__builtin_ctzll(on) * step];
        return hn::LoadU(D<T>(), values.at);
    }

    template <class T> static __attribute__((noinline)) void store_some(uint64_t on, Vec<T> v, T *at, int64_t step) {
        const auto values = lanes(v);
        for (; on; on &= on - 1) at[__builtin_ctzll(on) * step] = values.at[__builtin_ctzll(on)];
    }
};

}  // namespace docc_simd

#endif

"""How types, numbers, names and paths are written in C."""

from __future__ import annotations

import math
import os
import re

from docc.ir import DType

_KEYWORDS = """
    alignas alignof and and_eq asm auto bitand bitor bool break case catch char class compl complex
    concept const const_cast consteval constexpr constinit continue decltype default delete do
    double dynamic_cast else enum explicit export extern false float for friend goto if imaginary
    inline int long mutable namespace new noexcept noreturn not not_eq nullptr operator or or_eq
    private protected public register reinterpret_cast requires restrict return short signed sizeof
    static static_assert static_cast struct switch template this thread_local throw true try
    typedef typeid typename typeof typeof_unqual union unsigned using virtual void volatile while
    xor xor_eq
    EOF I INFINITY NAN NULL errno i386 linux offsetof stderr stdin stdout unix
"""
_MATH = """
    acos acosh asin asinh atan atan2 atanh cabs cacos cacosh carg casin casinh catan catanh cbrt
    ccos ccosh ceil cexp cimag clog conj copysign cos cosh cpow cproj creal csin csinh csqrt ctan
    ctanh drem erf erfc exp exp10 exp2 expm1 fabs fdim finite floor fma fmax fmin fmod frexp gamma
    hypot ilogb isinf isnan j0 j1 jn ldexp lgamma llrint llround log log10 log1p log2 logb lrint
    lround modf nan nearbyint nextafter pow pow10 remainder remquo rint round roundeven scalb scalbn
    signbit significand sin sincos sinh sqrt tan tanh tgamma trunc y0 y1 yn
"""
_LIBC = """
    abort abs accept access advance alarm alloca assert atexit atof atoi atol bcmp bcopy bind
    bsearch bzero calloc clock clock_gettime clone close connect div dup error exit ffs fork
    fprintf fputs free fwrite getchar getenv index isalnum isalpha isdigit isfinite isspace kill
    labs link listen madvise main malloc memchr memcmp memcpy memmove memset mmap open pause pipe
    poll printf putchar puts qsort raise rand random read realloc remove rename rewind
    rindex scanf select send signal sleep sprintf srand stat step strcat strchr strcmp strcpy
    strlen sync system time times tolower toupper truncate wait write
    aligned_alloc llabs sigfillset usleep
"""
_LIBC_FAMILIES = re.compile(r"(pthread|sched|sem|va)_\w+|dl(open|sym)|lgamma[fl]?_r")
_RESERVED = frozenset(_KEYWORDS.split())
_FUNCTIONS = frozenset(
    [*_LIBC.split(), *(name + ending for name in _MATH.split() for ending in ("", "f", "l"))]
)
_RESERVED_START = re.compile(r"_|\d|$|docc|DOCC|omp_|GOMP_|scipy_")
_RESERVED_FORM = re.compile(r"\w*_t|U?INT\w*_C|[A-Z][A-Z0-9_]*_(MIN|MAX|WIDTH)")


class Names:
    """Gives each name of an SDFG a distinct C identifier that stays close to it."""

    def __init__(self) -> None:
        self._given: dict[str, str] = {}
        self.taken: set[str] = set()

    def __getitem__(self, name: str) -> str:
        if name not in self._given:
            self._given[name] = self.fresh(name)
        return self._given[name]

    def fresh(self, hint: str, *, external: bool = False) -> str:
        """A new identifier. An `external` one also avoids the functions of the C library."""
        stem = re.sub(r"[^A-Za-z0-9_]", lambda match: f"u{ord(match[0]):04x}", hint)
        if _RESERVED_START.match(stem):
            stem = "v" + "_" * (not stem.startswith("_")) + stem
        is_libc = external and (stem in _FUNCTIONS or _LIBC_FAMILIES.fullmatch(stem))
        if stem in _RESERVED or _RESERVED_FORM.fullmatch(stem) or is_libc:
            stem += "_"
        name, count = stem, 1
        while name in self.taken:
            count += 1
            name = f"{stem}_{count}"
        self.taken.add(name)
        return name


_TYPES = {
    DType.BOOL: "uint8_t",
    DType.FLOAT16: "_Float16",
    DType.BFLOAT16: "uint16_t",
    DType.FLOAT32: "float",
    DType.FLOAT64: "double",
    DType.COMPLEX64: "float _Complex",
    DType.COMPLEX128: "double _Complex",
}


def c_type(dtype: DType) -> str:
    return _TYPES.get(dtype) or f"{dtype.value}_t"


def suffix(dtype: DType) -> str:
    """What ends the names of the helpers for a type, as in ``docc_min_f64``."""
    return "bf16" if dtype is DType.BFLOAT16 else f"{dtype.kind}{dtype.bits}"


def is_half(dtype: DType) -> bool:
    """Whether values of a type are stored in 16 bits and computed as float32."""
    return dtype.is_float and dtype.bits == 16


def integer_literal(value: int) -> str:
    if value == -(2**63):
        return "INT64_MIN"
    return f"{value}u" if value >= 2**63 else str(value)


def float_literal(value: float, dtype: DType) -> str:
    """A float32 or float64 constant."""
    ending = "f" if dtype is DType.FLOAT32 else ""
    if math.isnan(value):
        return f'__builtin_nan{ending}("")'
    if math.isinf(value):
        return "-" * (value < 0) + f"__builtin_inf{ending}()"
    # A float32 literal would round the decimal digits, not the double that they stand for.
    if ending and not (abs(value) < 2**16 and (value * 256).is_integer()):
        return f"(float){value!r}"
    return f"{value!r}{ending}"


def string_literal(text: str) -> str:
    """Any text as a C string that can also stand inside a comment."""
    plain = (chr(b) if 32 <= b < 127 and b not in b'"\\?*' else f"\\{b:03o}" for b in _bytes(text))
    return f'"{"".join(plain)}"'


def _bytes(text: str) -> bytes:
    try:
        return os.fsencode(text).replace(b"\0", b" ")
    except UnicodeError:
        return text.encode(errors="replace").replace(b"\0", b" ")
